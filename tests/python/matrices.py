"""Test operands in every format and memory layout, and reference results from SciPy."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

FORMATS = ("csr", "csc", "coo", "bsr", "dia", "dok", "lil")
DTYPES = ("f8", "f4", "?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8")

# 10¹² scalar multiplications that need little memory. Every test cancels them.
_COLUMN = sparse.csr_array(np.ones((1_000_000, 1)))
LONG_PRODUCT = {"a": _COLUMN, "b": _COLUMN.T, "top_k": 1, "threads": 1}


def make_random_csr(
    rows: int, cols: int, entries_per_row: int, dtype: DTypeLike = float, seed: int = 0
) -> Any:
    """The values are small integers, so that every kernel gives bitwise equal results."""
    generator = np.random.default_rng(seed)
    columns = generator.integers(cols, size=rows * entries_per_row, dtype=np.int32)
    values = generator.choice([-3, -2, -1, 1, 2, 3], size=len(columns)).astype(dtype)
    offsets = np.arange(rows + 1, dtype=np.int32) * entries_per_row
    matrix = sparse.csr_array((values, columns, offsets), (rows, cols))
    matrix.sum_duplicates()
    return matrix


def to_pattern(matrix: Any) -> Any:
    """Returns a canonical matrix with the value 1 at each stored entry of `matrix`."""
    pattern = sparse.csr_array(matrix, copy=True)
    pattern.data = np.ones(len(pattern.data))
    pattern.sum_duplicates()
    pattern.data[:] = 1
    return pattern


def assert_csr_equal(actual: Any, expected: Any) -> None:
    assert type(actual) is (sparse.csr_matrix if sparse.isspmatrix(expected) else sparse.csr_array)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    for array in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(actual, array), getattr(expected, array), array)


def gather_at_pattern(values: NDArray[Any], pattern: Any) -> Any:
    """Returns a canonical matrix with the elements of `values` where `pattern` is nonzero."""
    result = sparse.csr_array(pattern)
    result.sort_indices()
    result.data = values[result.nonzero()]
    return result


def multiply_reference(a: Any, b: Any) -> Any:
    """Returns SciPy's A·B, plus the explicit zeros that SciPy drops."""
    return gather_at_pattern((a @ b).toarray(), to_pattern(a) @ to_pattern(b))


def get_result_dtype(a: DTypeLike, b: DTypeLike) -> DTypeLike:
    """Implements the type promotion of docs/semantics.md and docs/python.md."""
    type_codes = {np.dtype(a).str[1:], np.dtype(b).str[1:]}
    if type_codes == {"b1"}:
        return bool
    if type_codes == {"i1"}:
        return np.int32
    if not type_codes & {"f4", "f8"}:
        return np.int64
    return np.float32 if type_codes <= {"b1", "i1", "f4"} else np.float64


def get_result_class(*factors: Any) -> Any:
    """Returns csr_matrix if the first sparse factor is a SciPy matrix, and otherwise csr_array."""
    first_sparse = next(filter(sparse.issparse, factors), None)
    return sparse.csr_matrix if sparse.isspmatrix(first_sparse) else sparse.csr_array


def serialize(matrix: Any) -> bytes:
    return pickle.dumps(matrix, protocol=4)


def _make_strided(array: NDArray[Any]) -> NDArray[Any]:
    return np.repeat(array, 2, axis=-1)[..., ::2]


def _make_unaligned(array: NDArray[Any]) -> NDArray[Any]:
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def _make_read_only(array: NDArray[Any]) -> NDArray[Any]:
    array = array.copy()
    array.flags.writeable = False
    return array


MEMORY_LAYOUTS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "contiguous": np.copy,
    "read-only": _make_read_only,
    "strided": _make_strided,
    "reversed": lambda array: array[::-1].copy()[::-1],
    "unaligned": _make_unaligned,
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "Fortran": np.asfortranarray,
}
memory_layouts = st.sampled_from(list(MEMORY_LAYOUTS.values()))


@st.composite
def coo_arrays(draw: st.DrawFn, rows: int, cols: int, dtype: DTypeLike) -> Any:
    """A strategy for COO arrays in random order, with duplicates and explicit zeros."""
    count = draw(st.integers(0, min(2 * rows * cols, 30)))
    generator = np.random.default_rng(draw(st.integers(0, 2**16)))
    coordinates = [generator.integers(max(size, 1), size=count) for size in (rows, cols)]
    values = generator.integers(-3 if np.dtype(dtype).kind in "if" else 0, 4, size=count)
    return sparse.coo_array((values.astype(dtype), tuple(coordinates)), (rows, cols))


@st.composite
def representations(draw: st.DrawFn, coo: Any) -> tuple[Any, Any]:
    """A strategy for pairs: `coo` in any format and layout, and the equal canonical CSR array."""
    sparse_format = draw(st.sampled_from([*FORMATS, "unsorted", "dense"]))
    if sparse_format == "dense":
        return draw(memory_layouts)(coo.toarray()), sparse.csr_array(coo.toarray())
    if sparse_format == "unsorted":
        order = np.argsort(coo.row, kind="stable")
        offsets = np.searchsorted(coo.row[order], np.arange(coo.shape[0] + 1))
        matrix = sparse.csr_array((coo.data[order], coo.col[order], offsets), coo.shape)
    else:
        matrix = draw(st.sampled_from([sparse.coo_array, sparse.coo_matrix]))(coo, copy=True)
        matrix = matrix.asformat(sparse_format)
    canonical = sparse.csr_array(matrix.copy().tocsr())
    canonical.sum_duplicates()

    def vary_indices(indices: NDArray[Any]) -> Any:
        return draw(memory_layouts)(indices.astype(draw(st.sampled_from([np.int32, np.int64]))))

    if matrix.format == "coo":
        matrix.coords = tuple(map(vary_indices, matrix.coords))
    elif matrix.format in ("csr", "csc", "bsr"):
        matrix.indices, matrix.indptr = vary_indices(matrix.indices), vary_indices(matrix.indptr)
    if matrix.format not in ("dok", "lil"):
        matrix.data = draw(memory_layouts)(matrix.data)
    return matrix, canonical
