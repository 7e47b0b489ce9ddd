"""Compares sparsewire.spgemm(A, B) with SciPy's plain `A @ B` on matrix files."""

import operator
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from scipy import io, sparse

import sparsewire

from .timing import format_duration, get_cpu_seconds, measure_seconds

# Each function returns `count` random values.
VALUE_GENERATORS: dict[str, Callable[[np.random.Generator, int], Any]] = {
    "f64": lambda random, count: random.uniform(0.5, 1.5, count),
    "f32": lambda random, count: random.uniform(0.5, 1.5, count).astype(np.float32),
    "c128": lambda random, count: random.random(count) + 1j * random.random(count),
    "i64 below 16": lambda random, count: random.integers(1, 16, count),
    "i64 below 2^27": lambda random, count: random.integers(1, 2**27, count),
}


class Configuration(NamedTuple):
    values: str = "f64"
    rows: int | None = None  # The number of leading rows. None selects all.
    threads: int | None = 1


CONFIGURATIONS = {
    **{f"{values}, one thread": Configuration(values) for values in VALUE_GENERATORS},
    "f64, all threads": Configuration(threads=None),
    **{f"f64, {rows} rows": Configuration(rows=rows) for rows in (1000, 100)},
}


def compare_with_scipy(paths: Sequence[Path]) -> Iterator[str]:
    """Yields report lines for A·A, or A·Aᵀ if A is not square.

    It measures CPU time on one thread, and wall time on all threads.
    """
    speedups: dict[str, list[float]] = {name: [] for name in CONFIGURATIONS}
    for path in paths:
        matrix = sparse.csr_array(io.mmread(path))
        is_square = matrix.shape[0] == matrix.shape[1]
        for name, (values, rows, threads) in CONFIGURATIONS.items():
            matrix.data = VALUE_GENERATORS[values](np.random.default_rng(0), matrix.nnz)
            a = matrix[:rows, :rows] if is_square else matrix[:rows]
            b = a if is_square else a.T.tocsr()
            clock = get_cpu_seconds if threads else time.monotonic
            measure = partial(measure_seconds, batch_count=7, clock=clock)
            seconds = measure(partial(sparsewire.spgemm, a, b, threads=threads))
            speedups[name].append(measure(partial(operator.matmul, a, b)) / seconds)
            yield f"{path.name}, {name}: {format_duration(seconds)}, {speedups[name][-1]:.2f}×"
    for name, ratios in speedups.items():
        yield f"{name}: mean {geometric_mean(ratios):.2f}×, min {min(ratios):.2f}×"
