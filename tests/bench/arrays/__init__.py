"""The benchmark of array operations."""
