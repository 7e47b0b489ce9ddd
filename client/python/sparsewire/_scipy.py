"""Conversion between SciPy or NumPy matrices and the C++ library's CSR matrices."""

import copy
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import _native
from ._dtypes import INT32, INT64, to_contiguous

# The classes whose arrays the native module reads directly.
IS_CSC_BY_CLASS = {
    sparse.csr_array: False,
    sparse.csr_matrix: False,
    sparse.csc_array: True,
    sparse.csc_matrix: True,
}

# Builds a validated matrix with fixed indices from an array of values, or from None a pattern.
MatrixBuilder: TypeAlias = Callable[[Any], _native.Matrix]


def extract_dense_entries(
    matrix: Any, name: str, absent_value: float
) -> tuple[MatrixBuilder, NDArray[Any]]:
    """Returns a builder for the elements that are not `absent_value`, and their values."""
    dense = to_ndarray(matrix, name)
    if dense.ndim != 2:
        raise ValueError(f"{name} has the shape {dense.shape}; reshape it to two dimensions")
    rows, columns = (dense if absent_value == 0 else dense != absent_value).nonzero()
    return _make_coo_builder(name, dense.shape, rows, columns), dense[rows, columns]


def extract_sparse_arrays(matrix: Any, name: str) -> tuple[MatrixBuilder, NDArray[Any], bool]:
    """Splits `matrix` into a builder for its indices, and its values.

    The third element is true if the builder gives the transpose of `matrix`, as it does for CSC.
    A one-dimensional array becomes a single row.
    """
    shape = matrix.shape
    if len(shape) == 1:
        shape = (1, *shape)
    elif len(shape) != 2:
        raise ValueError(f"{name} has the shape {shape}; reshape it to two dimensions")
    matrix_format = matrix.format
    if matrix_format == "bsr":
        return *_extract_blocks(name, matrix), False
    if matrix_format not in ("csr", "csc", "coo"):
        matrix, matrix_format = _convert_to_csr(matrix), "csr"
    if matrix.data.ndim != 1:
        raise ValueError(f"{name}: data has the shape {matrix.data.shape}, not one dimension")
    if matrix_format == "coo":
        return _make_coo_builder(name, shape, matrix.row, matrix.col), matrix.data, False
    if matrix_format == "csc":
        return *_extract_compressed(f"{name} transposed", shape[::-1], matrix), True
    return *_extract_compressed(name, shape, matrix), False


def to_ndarray(array_like: Any, name: str) -> NDArray[Any]:
    """Like np.asarray(), but rejects objects that are not numeric arrays, and masked elements."""
    if type(array_like) is np.ndarray:
        return array_like
    # np.asarray() would expose the values under the mask.
    if isinstance(array_like, np.ma.MaskedArray) and np.ma.is_masked(array_like):
        raise ValueError(f"{name} has masked values; replace them with filled()")
    try:
        array = np.asarray(array_like)
    except ValueError as error:
        raise ValueError(f"{name} cannot be converted to an array: {error}") from None
    if array.ndim == 0 and array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must be an array or a matrix, not {type(array_like).__name__}")
    return array


@cache
def infer_csr_class(*factor_classes: type) -> type:
    """Returns the class of a product of these factors: csr_array or csr_matrix.

    As in SciPy, the first sparse factor decides. Without one, any np.matrix gives a csr_matrix.
    """
    for factor_class in factor_classes:
        if issubclass(factor_class, sparse.sparray | sparse.spmatrix):
            is_matrix = not issubclass(factor_class, sparse.sparray)
            break
    else:
        is_matrix = any(issubclass(factor_class, np.matrix) for factor_class in factor_classes)
    csr_class: type = sparse.csr_matrix if is_matrix else sparse.csr_array
    return csr_class


def to_scipy(
    matrix: _native.Matrix | _native.UnsortedArrays,
    csr_class: type = sparse.csr_array,
    indptr: NDArray[Any] | None = None,
) -> Any:
    """Returns a `csr_class` that shares the values and columns of `matrix`.

    `indptr` is given if `matrix` shares its pattern with a plan. It is the result of to_indptr()
    for that pattern. The result then has copies of both index arrays.
    """
    values, columns, row_offsets = matrix.get_arrays()
    result: Any = object.__new__(csr_class)  # These two lines are a faster copy.copy().
    is_canonical = type(matrix) is _native.Matrix
    vars(result).update(_get_result_attributes(csr_class, matrix.shape, is_canonical))
    result.data = np.ones(len(columns), bool) if values is None else values
    result.indptr = to_indptr(row_offsets) if indptr is None else indptr.copy()
    # SciPy requires one dtype for both arrays.
    result.indices = columns.astype(result.indptr.dtype, copy=indptr is not None)
    return result


def to_indptr(row_offsets: NDArray[np.int64]) -> NDArray[Any]:
    """Returns a copy of `row_offsets`, which is int32 if possible."""
    return row_offsets.astype(INT32 if row_offsets.item(-1) < 2**31 else INT64)


@lru_cache(maxsize=256)
def _get_result_attributes(
    csr_class: type, shape: tuple[int, int], is_canonical: bool
) -> dict[str, Any]:
    """Returns the attributes of a matrix of `shape` without row offsets, for to_scipy() to copy.

    SciPy's constructor takes longer to validate its arguments than a small SpGEMM takes.
    """
    prototype = csr_class(shape)
    if is_canonical:  # Otherwise SciPy inspects the rows when it needs to know.
        prototype.has_canonical_format = True
    prototype.indptr = None  # Its size is proportional to the row count.
    return dict(vars(prototype))


def to_scipy_bsr(matrix: _native.Matrix, csr_class: type, block_size: tuple[int, int]) -> Any:
    """Returns the BSR counterpart of `csr_class`. Partial blocks are filled with zeros."""
    arrays = matrix.try_get_blocks(*block_size)
    if arrays is None:
        return to_scipy(matrix, csr_class).tobsr(block_size)
    pattern, blocks = arrays
    return _assemble_bsr(pattern, blocks, csr_class, block_size)


def try_bsr_product(a: Any, b: Any, options: Mapping[str, Any]) -> Any:
    """Multiplies BSR factors block by block in this process. Returns None if it is unsupported."""
    third = options.get("third")
    factors = [a, b] if third is None else [a, b, third]
    are_bsr = all(type(factor) in (sparse.bsr_array, sparse.bsr_matrix) for factor in factors)
    if not (are_bsr and options.keys() <= {"third", "threads"}):
        return None
    arrays = _native.try_fast_bsr_product(factors, {"threads": options.get("threads")})
    if arrays is None:
        return None
    block_size = a.blocksize[0], factors[-1].blocksize[1]
    return _assemble_bsr(*arrays, infer_csr_class(a.__class__), block_size)


def _assemble_bsr(
    pattern: _native.UnsortedArrays,
    blocks: NDArray[Any],
    csr_class: type,
    block_size: tuple[int, int],
) -> Any:
    """Wraps a canonical `pattern` and its `blocks` in the BSR counterpart of `csr_class`."""
    _, columns, row_offsets = pattern.get_arrays()
    shape = pattern.shape[0] * block_size[0], pattern.shape[1] * block_size[1]
    bsr_class = sparse.bsr_array if csr_class is sparse.csr_array else sparse.bsr_matrix
    result = bsr_class((blocks.reshape(-1, *block_size), columns, to_indptr(row_offsets)), shape)
    result.has_canonical_format = True
    return result


def _convert_to_csr(matrix: Any) -> Any:
    if not matrix.dtype.isnative:
        # SciPy stores values in either byte order, but converts only those in native order.
        matrix = copy.copy(matrix)
        matrix.data = matrix.data.astype(matrix.dtype.newbyteorder("="))
    return matrix.tocsr()


def _extract_blocks(name: str, matrix: Any) -> tuple[MatrixBuilder, NDArray[Any]]:
    """Returns a builder for the entries of a BSR matrix, and their values block by block."""
    block_size = matrix.data.shape[1:]
    if len(block_size) != 2 or 0 in block_size or any(np.remainder(matrix.shape, block_size)):
        raise ValueError(
            f"{name}: data has the shape {matrix.data.shape}, which does not tile {matrix.shape}"
        )
    shape_in_blocks = matrix.shape[0] // block_size[0], matrix.shape[1] // block_size[1]
    build_matrix, blocks = _extract_compressed(name, shape_in_blocks, matrix, block_size)
    return build_matrix, blocks.reshape(-1)


def _extract_compressed(
    name: str, shape: tuple[int, int], matrix: Any, block_size: tuple[int, ...] = ()
) -> tuple[MatrixBuilder, NDArray[Any]]:
    """Reads `indptr`, `indices` and `data` as a CSR matrix of `shape`, or with `block_size` BSR."""
    row_offsets = _to_index_array(matrix.indptr, name)
    columns, values = _to_index_array(matrix.indices, name), matrix.data
    # SciPy allows unused capacity after the last entry.
    if len(row_offsets) and 0 <= (nnz := row_offsets.item(-1)) < len(columns) == len(values):
        columns, values = columns[:nnz], values[:nnz]
    create: Any = _native.Matrix.from_bsr if block_size else _native.Matrix.from_csr
    return partial(create, name, *block_size, *shape, row_offsets, columns), values


def _make_coo_builder(
    name: str, shape: tuple[int, int], rows: NDArray[Any], columns: NDArray[Any]
) -> MatrixBuilder:
    indices = _to_index_array(rows, name), _to_index_array(columns, name)
    return partial(_native.Matrix.from_coo, name, *shape, *indices)


def _to_index_array(array: NDArray[Any], name: str) -> NDArray[Any]:
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} has {array.dtype.name} indices; they must be integers")
    fits_int32 = array.dtype.kind == "i" and array.itemsize <= 4
    return to_contiguous(array, INT32 if fits_int32 else INT64)
