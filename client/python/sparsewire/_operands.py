"""Operands: validated native matrices, with the properties that only Python tracks."""

import copyreg
import math
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from . import _dtypes, _native, _scipy
from ._dtypes import BOOL, COMPLEX128, FLOAT64, INT8, INT64, DType, to_contiguous
from ._scipy import MatrixBuilder
from ._types import MatrixLike, Pattern, ValidatedMatrix

LOCAL_ENGINE: _native.Engine = _native.Engine.create_local()


@dataclass(slots=True)
class Operand:
    """A valid local or stored matrix, and what the caller passed it as."""

    native: _native.Matrix | _native.StoredMatrix
    dtype: DType | None  # None for a pattern.
    transposed: bool = False  # The operand is the transpose of `native`, as for a CSC matrix.
    # Set if integers did not fit in `dtype`, so that `native` holds them in a wider type. It is the
    # message of the OverflowError that check_fits() raises.
    overflow_message: str | None = None
    source_class: type = sparse.csr_array  # The class of the caller's object.
    is_vector: bool = False  # The caller's sparse array has one dimension.
    absent_value: float | None = None  # The value of the dense elements that `native` omits.
    block_size: tuple[int, int] = (1, 1)  # Of `native`, if the caller's matrix has BSR format.

    @property
    def shape(self) -> tuple[int, int]:
        rows, cols = self.native.shape
        return (cols, rows) if self.transposed else (rows, cols)

    @property
    def nnz(self) -> int:
        return self.native.nnz

    @property
    def scipy_dtype(self) -> DType:
        """The dtype of this operand as a SciPy array, which is bool for a pattern."""
        return BOOL if self.dtype is None else self.dtype

    def check_fits(self, *dtypes: DType | None) -> None:
        """Raises OverflowError if the values overflowed, unless one of `dtypes` widens them."""
        if self.overflow_message is None:
            return
        for dtype in dtypes:
            if dtype is not None and (dtype.kind in "fc" or self.dtype == INT8 != dtype):
                return
        raise OverflowError(self.overflow_message)

    def reject_vector(self, name: str) -> None:
        if self.is_vector:
            raise ValueError(f"{name} has one dimension; reshape it to two dimensions")

    def get_local_matrix(self, timeout: float | None = None) -> _native.Matrix:
        """Returns `native`, fetching it first if it is stored on a server."""
        if isinstance(self.native, _native.StoredMatrix):
            return self.native.fetch({"timeout": timeout})
        return self.native

    def transpose(self) -> "Operand":
        """Returns the transpose, which shares `native`."""
        return replace(self, transposed=not self.transposed)

    def with_orientation(self, transposed: bool, timeout: float | None = None) -> "Operand":
        """Returns an equal operand with this `transposed` flag, transposing `native` if needed."""
        if self.transposed == transposed:
            return self
        native = self.native
        if isinstance(native, _native.StoredMatrix):
            native = native.transpose({"timeout": timeout})
        else:
            native = native.transpose()
        return replace(self, native=native, transposed=transposed, block_size=self.block_size[::-1])

    def astype(self, dtype: DTypeLike | None, name: str) -> "Operand":
        """Applies the keyword `dtype`."""
        if dtype is None:
            return self
        value_type = _dtypes.parse_dtype_option(dtype)
        native = self.native
        if isinstance(native, _native.Matrix):
            native = native.astype(value_type, name)
        elif native.value_type != value_type:
            raise ValueError(f"{name} is stored as {native.value_type}, so dtype cannot change it")
        return replace(self, native=native, dtype=_dtypes.DTYPE_BY_VALUE_TYPE[value_type])


def get_absent_value(semiring: str | None) -> float:
    """Returns the additive identity of `semiring`: the value that a dense operand omits."""
    add_operator = semiring.partition("-")[0] if isinstance(semiring, str) else None
    return math.inf if add_operator == "min" else -math.inf if add_operator == "max" else 0


def get_default_semiring(dtypes: set[DType | None]) -> str:
    """Returns the semiring of SciPy's product of operands with `dtypes`. None is a pattern."""
    return "or-and" if BOOL in dtypes and dtypes <= {BOOL, None} else "plus-times"


def to_operand(
    matrix: MatrixLike,
    name: str,
    dtype: DTypeLike | None = None,
    absent_value: float = 0,
    *,
    pattern_only: bool = False,
) -> Operand:
    """Validates `matrix`, and shares its arrays where the library can use them without a copy.

    A dense `matrix` has an entry for each element that is not `absent_value`. A one-dimensional
    sparse array becomes a single row.
    """
    is_csc = _scipy.IS_CSC_BY_CLASS.get(type(matrix))
    if is_csc is not None and dtype is None:
        # This gives None unless `matrix` is valid and needs none of the conversions below.
        native = _native.Matrix.try_from_scipy(matrix, is_csc, pattern_only)
        if native is not None:
            value_dtype = None if pattern_only else _dtypes.DTYPE_BY_VALUE_TYPE[native.value_type]
            return Operand(native, value_dtype, is_csc, source_class=type(matrix))
    if isinstance(matrix, ValidatedMatrix):
        validated: Operand = matrix._operand
        return validated.astype(dtype, name)
    if is_sparse := sparse.issparse(matrix):
        build_matrix, values, transposed = _scipy.extract_sparse_arrays(matrix, name)
    elif isinstance(matrix, Pattern):
        if isinstance(matrix.matrix, ValidatedMatrix):
            raise TypeError(
                f"{name} is a prepared or stored matrix's Pattern; "
                "prepare or store the Pattern instead"
            )
        return to_operand(matrix.matrix, name, dtype, absent_value, pattern_only=True)
    else:
        build_matrix, values = _scipy.extract_dense_entries(matrix, name, absent_value)
        transposed = False
    if pattern_only:
        operand = Operand(build_matrix(None), None).astype(dtype, name)
    else:
        operand = build_operand(build_matrix, values, name, dtype)
    operand.transposed = transposed
    operand.source_class = type(matrix)
    if is_sparse:
        operand.is_vector = matrix.ndim == 1  # type: ignore[union-attr]
        if matrix.format == "bsr":  # type: ignore[union-attr]
            operand.block_size = matrix.blocksize  # type: ignore[union-attr]
    elif operand.nnz < math.prod(operand.shape):
        operand.absent_value = absent_value
    return operand


def build_operand(
    build_matrix: MatrixBuilder, values: NDArray[Any], name: str, dtype: DTypeLike | None
) -> Operand:
    """Builds an operand from `values` in their storage dtype, and applies the keyword `dtype`."""
    storage_dtype = _dtypes.get_storage_dtype(values.dtype, name)
    if dtype is not None:
        target_dtype = _dtypes.DTYPE_BY_VALUE_TYPE[_dtypes.parse_dtype_option(dtype)]
        # Widens the values before duplicate entries are summed.
        if storage_dtype not in (BOOL, target_dtype):
            is_exact = storage_dtype.kind == "i" and target_dtype.kind in "bi"
            wide_dtype = COMPLEX128 if storage_dtype.kind == "c" else FLOAT64
            storage_dtype = INT64 if is_exact else wide_dtype
    message = None
    if storage_dtype is INT64:
        message = _dtypes.find_int64_overflow(values, name)
    if message is None:
        try:
            native = build_matrix(to_contiguous(values, storage_dtype))
            return Operand(native, storage_dtype).astype(dtype, name)
        except ValueError as error:
            if storage_dtype.kind != "i" or dtype is not None:
                raise
            message = str(error)
    # Either an integer or a sum of duplicates does not fit, or this raises the same error again.
    native = build_matrix(to_contiguous(values, INT64 if storage_dtype is INT8 else FLOAT64))
    if dtype is not None:
        raise OverflowError(message)
    return Operand(native, storage_dtype, overflow_message=message)


def _pickle_matrix(matrix: _native.Matrix) -> tuple[Any, ...]:
    return _unpickle_matrix, (matrix.shape, *matrix.get_arrays())


def _unpickle_matrix(
    shape: tuple[int, int],
    values: NDArray[Any] | None,
    columns: NDArray[Any],
    row_offsets: NDArray[Any],
) -> _native.Matrix:
    # The arrays are copied, because out-of-band pickling may leave them unaligned or shared.
    values = None if values is None else values.copy()
    return _native.Matrix.from_csr("the matrix", *shape, row_offsets.copy(), columns.copy(), values)


copyreg.pickle(_native.Matrix, _pickle_matrix)
