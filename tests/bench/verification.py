"""Compares a rounded result with SciPy's f64 result, entry by entry.

Operand values are positive, so a sum of n terms has a relative error of at most about n times the
unit roundoff, in any order of summation.
"""

from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cases import OPERAND_DIRECTORY, Case, compute_expected, is_spmm, read_operand


def write_result(path: Path, operation: str, result: sparse.csr_array) -> None:
    """Writes the format of DigestCsr() in harness.h, or for SpMM that of spmm/problem.h."""
    with path.open("wb") as file:
        result.sort_indices()
        if not is_spmm(operation):
            result.indptr.astype(np.int64).tofile(file)
            result.indices.astype(np.int32).tofile(file)
        values = result.toarray() if is_spmm(operation) else result.data
        values.astype(np.float64).tofile(file)


def read_result(path: Path, operation: str, case: Case) -> sparse.csr_array:
    with path.open("rb") as file:
        if is_spmm(operation):
            return sparse.csr_array(np.fromfile(file, np.float64).reshape(case.rows, case.cols))
        offsets = np.fromfile(file, np.int64, case.rows + 1)
        columns = np.fromfile(file, np.int32, offsets[-1])
        values = np.fromfile(file, np.float64)
    return sparse.csr_array((values, columns, offsets), (case.rows, case.cols))


@lru_cache(maxsize=1)  # Consecutive measurements use the same case.
def compute_reference(
    operation: str, operand_names: tuple[str, ...]
) -> tuple[sparse.csr_array, NDArray[np.int64]]:
    """Returns the expected result, and for each row a bound on the roundings in one entry."""
    operands = [read_operand(OPERAND_DIRECTORY / name, np.float64) for name in operand_names]
    expected = compute_expected(operation, operands)
    expected.sort_indices()
    a, b, *_ = operands
    # One for each term of the sum, and one for converting each operand's values.
    rounding_counts = np.diff(a.indptr) + len(operands)
    if operation == "rap":  # Covers the second sum of both (R·A)·P and R·(A·P).
        rounding_counts += np.diff((a @ b).indptr) + np.diff(b.indptr).max()
    return expected, rounding_counts


def verify_rounded_result(path: Path, operation: str, dtype: str, case: Case) -> None:
    """Raises ValueError if the result in `path` has a wrong pattern or exceeds the error bound."""
    expected, rounding_counts = compute_reference(operation, tuple(case.operands))
    actual = read_result(path, operation, case)
    if not np.array_equal(actual.indptr, expected.indptr):
        raise ValueError("wrong result: its row offsets differ from SciPy's")
    rows = np.repeat(np.arange(case.rows), np.diff(expected.indptr))
    if operation == "top10":  # Rounding can swap near ties, so only the sorted values are compared.
        actual_values, expected_values = (
            matrix.data[np.lexsort((matrix.data, rows))] for matrix in (actual, expected)
        )
    elif np.array_equal(actual.indices, expected.indices):
        actual_values, expected_values = actual.data, expected.data
    else:
        raise ValueError("wrong result: its column indices differ from SciPy's")
    # Twice the unit roundoff, which also covers the error of `expected`.
    epsilon = float(np.finfo(np.float32 if dtype in ("f32", "c64") else np.float64).eps)
    tolerances = epsilon * rounding_counts[rows] * expected_values
    is_within_tolerance = abs(actual_values - expected_values) <= tolerances
    if not is_within_tolerance.all():
        i = is_within_tolerance.argmin()
        raise ValueError(
            f"wrong result: row {rows[i]} has {actual_values[i]}, "
            f"expected {expected_values[i]} ± {tolerances[i]:.1e}"
        )
