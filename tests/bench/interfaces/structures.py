"""Generates operands with sparsity structures that no kernel was tuned for."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from generated import make_pattern

VECTOR_COUNT = 8

Random = np.random.Generator
Structure = Callable[[int, Random], tuple[Any, Any]]  # Returns A and B, given A's row count.


def make_dense_row(n: int, _: Random) -> tuple[Any, Any]:
    a = sparse.eye_array(n) + make_pattern(np.full(n, n // 2), np.arange(n), (n, n))
    return a, a


def make_dense_column(n: int, random: Random) -> tuple[Any, Any]:
    a = make_dense_row(n, random)[0].T
    return a, a


def make_permutation(n: int, random: Random) -> tuple[Any, Any]:
    a = make_pattern(np.arange(n), random.permutation(n), (n, n))
    return a, a


def make_tall(n: int, random: Random) -> tuple[Any, Any]:
    a = make_pattern(np.arange(2 * n) // 2, random.integers(16, size=2 * n), (n, 16))
    return a, make_pattern(np.arange(48) // 3, random.integers(16, size=48), (16, 16))


def make_empty_rows(n: int, random: Random) -> tuple[Any, Any]:
    """One row in 50 is non-empty, and its entries index only non-empty rows."""
    rows = random.choice(n, n // 50, replace=False)
    a = make_pattern(np.repeat(rows, 6), random.choice(rows, 6 * len(rows)), (n, n))
    return a, a


def make_shuffled_mesh(n: int, random: Random) -> tuple[Any, Any]:
    side = round(n**0.5)
    tridiagonal = sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    permutation = random.permutation(side * side)
    a = sparse.csr_array(sparse.kronsum(tridiagonal, tridiagonal))[permutation][:, permutation]
    return a, a


STRUCTURES: dict[str, Structure] = {
    "dense-row": make_dense_row,
    "dense-column": make_dense_column,
    "permutation": make_permutation,
    "tall": make_tall,
    "empty-rows": make_empty_rows,
    "shuffled-mesh": make_shuffled_mesh,
}


def assign_values(pattern: Any, random: Random) -> Any:
    """Returns `pattern` as f64 CSR with values from 1 to 3, for which every type is exact."""
    rows, columns = (indices.astype(np.int32) for indices in pattern.nonzero())
    values = random.integers(1, 4, len(rows)).astype(float)
    return sparse.csr_array((values, (rows, columns)), pattern.shape)


def make_operands(structure: str, row_count: int) -> dict[str, Any]:
    """Returns the operands by the stem of their file. a1 and b1 are A and B with ones as values."""
    random = np.random.default_rng(0)
    a, b = (assign_values(each, random) for each in STRUCTURES[structure](row_count, random))
    xs = random.integers(1, 4, (a.shape[1], VECTOR_COUNT)).astype(float)
    matrices = {"a": a, "at": a.T.tocsr(), "a1": a.sign(), "b": b, "b1": b.sign()}
    return matrices | {"mask": assign_values(a, random), "x": xs[:, :1].copy(), "xs": xs}
