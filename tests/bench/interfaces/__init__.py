"""Benchmarks each operation through each interface. docs/performance.md explains the output."""
