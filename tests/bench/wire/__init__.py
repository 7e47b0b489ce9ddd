"""Benchmarks of whole remote calls: `./dev bench wire`."""
