"""The benchmark of the programs in examples/."""
