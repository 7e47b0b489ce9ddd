"""Sparse matrices on a server, with SciPy's interface, and the selections that SciPy lacks."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, matrix_power

from . import _native
from ._dtypes import DTYPE_BY_VALUE_TYPE
from ._operands import LOCAL_ENGINE, Operand, to_operand
from ._operator import MatrixOperator
from ._scipy import infer_csr_class, to_scipy
from ._stored import StoredOperand
from ._stored_array import StoredArray, read_dense_operand, to_native_operand
from ._types import CallOptions, CsrResult, MatrixLike, RemoteMatrixBase, is_sparse_operand

if TYPE_CHECKING:
    from ._client import Client

# Appended to the handle of a transposed view. The server does not know such a handle.
TRANSPOSE_SUFFIX = ".T"


class StoredMatrix(StoredOperand, RemoteMatrixBase, MatrixOperator):
    """A sparse matrix on a server, and a SciPy LinearOperator.

    `@` returns a NumPy array for a local dense operand. Every other result is stored too. `*` and
    `**` have the meaning that they have for the class that fetch() returns.
    """

    shape: tuple[int, int]

    def __init__(self, client: "Client", operand: Operand) -> None:
        assert isinstance(operand.native, _native.StoredMatrix)
        MatrixOperator.__init__(self, operand)
        self.client = client
        self._is_transposed = operand.transposed
        self._storage = [operand]

    @property
    def _operand(self) -> Operand:
        operand: Operand = self._storage[0]
        return operand if operand.transposed == self._is_transposed else operand.transpose()

    @property
    def _native(self) -> Any:
        return self._storage[0].native

    @property
    def handle(self) -> str:
        """An unguessable identifier for Client.find(), which also encodes a transposed view."""
        return super().handle + (TRANSPOSE_SUFFIX if self._is_transposed else "")

    @property
    def nnz(self) -> int:
        return self._operand.nnz

    def fetch(self, **call_options: Unpack[CallOptions]) -> CsrResult:
        """Downloads the matrix: a csr_matrix if it came from a SciPy matrix, else a csr_array."""
        matrix = self._native.fetch(dict(call_options))
        if self._is_transposed:
            matrix = matrix.transpose()
        return to_scipy(matrix, infer_csr_class(self._operand.source_class))

    def tocsr(self) -> Self:
        """Returns this matrix. SciPy needs the call after operations that return COO format."""
        return self

    def multiply(self, other: Any) -> Any:
        """Returns the elementwise product with a matrix, a scalar, or a row or column vector."""
        return self._apply("multiply", self, other)

    def maximum(self, other: Any) -> Any:
        """Returns the elementwise maximum with a matrix, or with a scalar that is not positive."""
        return self._apply("maximum", self, other)

    def minimum(self, other: Any) -> Any:
        """Returns the elementwise minimum with a matrix, or with a scalar that is not negative."""
        return self._apply("minimum", self, other)

    def power(self, n: Any) -> Any:
        """Raises each entry to the nonzero power `n`."""
        return self._apply("power", self, n)

    def diagonal(self, k: int = 0) -> Any:
        """Returns the elements (i, i + k) as a StoredArray."""
        return self._apply("diagonal", self, diagonal_offset=k).ravel()

    def __getitem__(self, key: Any) -> Any:
        """Supports a slice of rows."""
        rows, columns = key if isinstance(key, tuple) and len(key) == 2 else (key, slice(None))
        if isinstance(rows, slice) and isinstance(columns, slice) and columns == slice(None):
            return self._slice_rows(rows)
        raise IndexError(f"a stored matrix supports slices of rows, not the index {key!r}")

    def __add__(self, other: Any) -> Any:
        if _is_other_operator(other):
            return LinearOperator.__add__(self, other)
        return super().__add__(other)

    def __sub__(self, other: Any) -> Any:
        if _is_other_operator(other):
            return LinearOperator.__add__(self, -other)
        return super().__sub__(other)

    def __mul__(self, other: Any) -> Any:
        if _is_other_operator(other):
            return LinearOperator.dot(self, other)
        return (
            self._apply("multiply", self, other) if _is_elementwise(self, other) else self @ other
        )

    def __rmul__(self, other: Any) -> Any:
        if _is_elementwise(other, self):
            return self._apply("multiply", other, self)
        return self.__rmatmul__(other)

    def __truediv__(self, other: Any) -> Any:
        if isinstance(other, np.number) and self.dtype.kind != "c":
            other = other * np.float64(1)  # SciPy divides a real matrix in double precision.
        return super().__truediv__(other)

    def __pow__(self, other: Any) -> Any:
        return matrix_power(self, other) if _has_matrix_semantics(self) else self.power(other)

    def __imul__(self, other: Any) -> Any:
        return self._scale_in_place(operator.mul, other)

    def __itruediv__(self, other: Any) -> Any:
        return self._scale_in_place(operator.truediv, other)

    def _scale_in_place(self, scale: Callable[[Any, Any], Any], other: Any) -> Any:
        """As in SciPy, only a scalar changes this object and its transposed views."""
        if not _is_scalar(other):
            return NotImplemented
        untransposed = self.T if self._is_transposed else self
        untransposed._assign(scale(untransposed, other))
        return self

    def dot(self, other: Any) -> Any:
        """Returns `self @ other`, or the product with a scalar."""
        return self.multiply(other) if np.isscalar(other) else self @ other

    __call__ = dot  # The LinearOperator of SciPy 1.12 would use `*`.

    def __matmul__(self, other: Any) -> Any:
        if not is_sparse_operand(other, RemoteMatrixBase):
            return super().__matmul__(other)
        return self._multiply_sparse(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        if isinstance(other, StoredArray):
            return (self.T @ other.T).T
        if not is_sparse_operand(other, RemoteMatrixBase):
            return super().__rmatmul__(other)
        return self._multiply_sparse(other, self)

    def _multiply_sparse(self, a: Any, b: Any, **options: Any) -> Any:
        """Stores the result, unless it has one dimension, which a stored matrix cannot have."""
        if any(getattr(factor, "ndim", 2) == 1 for factor in (a, b)):
            return self.client.spgemm(a, b, **options)
        return self.client.spgemm_and_store(a, b, **options)

    def _matmat(self, x: ArrayLike) -> NDArray[Any]:
        return self.client.spmm(self, x)

    def _transpose(self) -> Self:
        """Returns a view. The server caches the transpose when an operation first uses it."""
        view = type(self)(self.client, self._operand.transpose())
        view._storage = self._storage
        return view

    def _reduce(self, operation: str, axis: int | None, keepdims: bool) -> Any:
        """As in SciPy, the sums of a csr_matrix keep both dimensions."""
        keepdims = keepdims or (axis is not None and _has_matrix_semantics(self))
        return super()._reduce(operation, axis, keepdims)

    def _apply(self, operation: str, *operands: Any, **options: Any) -> Any:
        natives = []
        for name, value in zip("xy", operands, strict=False):
            if is_sparse_operand(value, RemoteMatrixBase):
                operand = to_operand(value, name)
                operand.check_fits(self.dtype)
                options[f"transpose_{name}"] = operand.transposed
                natives.append(operand.native)
            else:
                natives.append(to_native_operand(read_dense_operand(value), ndim=2))
        x, y, *_ = *natives, None
        result = self.client._native.apply_array_operation(operation, x, y, options)
        if isinstance(result, np.ndarray):
            return result[0, 0]
        if isinstance(result, _native.StoredArray):
            return StoredArray(self.client, result, result.shape)
        operand = Operand(result, DTYPE_BY_VALUE_TYPE.get(result.value_type))
        operand.source_class = _infer_result_class(*operands)
        operand.absent_value = self._operand.absent_value
        return StoredMatrix(self.client, operand)

    def __repr__(self) -> str:
        rows, cols = self.shape
        return (
            f"<{rows}×{cols} {self.dtype} matrix with {self.nnz} entries on {self.client.address}>"
        )


def prune(
    matrix: MatrixLike,
    *,
    threshold: float | None = None,
    drop_zeros: bool = False,
    top_k: int | None = None,
    largest: bool = True,
    **call_options: Unpack[CallOptions],
) -> Any:
    """Keeps the entries with |value| ≥ `threshold`, and then the `top_k` of each row.

    The result is stored if `matrix` is, and otherwise in CSR format.
    """
    options = {"threshold": threshold, "drop_zeros": drop_zeros, "top_k": top_k, "largest": largest}
    return _select_entries("prune", matrix, **options, **call_options)


def triu(matrix: MatrixLike, k: int = 0, **call_options: Unpack[CallOptions]) -> Any:
    """Keeps the entries on and above diagonal `k`. The result is stored if `matrix` is."""
    return _select_entries("triangle", matrix, triangle="upper", diagonal_offset=k, **call_options)


def tril(matrix: MatrixLike, k: int = 0, **call_options: Unpack[CallOptions]) -> Any:
    """Keeps the entries on and below diagonal `k`. The result is stored if `matrix` is."""
    return _select_entries("triangle", matrix, triangle="lower", diagonal_offset=k, **call_options)


def _select_entries(operation: str, matrix: MatrixLike, **options: Any) -> Any:
    if isinstance(matrix, StoredMatrix):
        return matrix._apply(operation, matrix, **options)
    operand = to_operand(matrix, "the matrix")
    operand.check_fits()
    operand.reject_vector("the matrix")
    options["transpose_x"] = operand.transposed
    result = LOCAL_ENGINE.apply_array_operation(operation, operand.native, None, options)
    if result.nnz == operand.nnz:  # It may share the caller's arrays.
        result = result.copy()
    return to_scipy(result, infer_csr_class(operand.source_class))


def _is_other_operator(value: Any) -> bool:
    return isinstance(value, LinearOperator) and not isinstance(value, StoredMatrix)


def _is_scalar(value: Any) -> bool:
    return bool(np.isscalar(value)) or (isinstance(value, np.ndarray) and value.ndim == 0)


def _infer_result_class(*operands: Any) -> type:
    return infer_csr_class(
        *(x._operand.source_class if isinstance(x, StoredMatrix) else type(x) for x in operands)
    )


def _has_matrix_semantics(*operands: Any) -> bool:
    """Returns whether the first sparse operand follows SciPy's matrices rather than its arrays."""
    return _infer_result_class(*operands) is sparse.csr_matrix


def _is_elementwise(left: Any, right: Any) -> bool:
    """Returns whether `left * right` is elementwise rather than a matrix product."""
    if _is_scalar(left) or _is_scalar(right):
        return True
    if _has_matrix_semantics(left, right):
        return False
    if all(
        is_sparse_operand(x, RemoteMatrixBase) or isinstance(x, StoredArray) for x in (left, right)
    ):
        return True
    # SciPy's sparse arrays and its LinearOperators differ here, and a stored matrix acts as both.
    raise TypeError(
        "* is ambiguous for a stored matrix and a local dense array; use multiply() or @"
    )
