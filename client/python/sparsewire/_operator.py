"""The LinearOperator protocol of prepared and stored matrices."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse.linalg import LinearOperator

from ._dtypes import DType
from ._operands import Operand
from ._types import RemoteMatrixBase, is_sparse_operand


class MatrixOperator(LinearOperator):  # type: ignore[misc]
    """A matrix as a SciPy LinearOperator. Subclasses define the methods that raise here.

    It must be a subclass: aslinearoperator() would otherwise multiply one column at a time.
    """

    shape: tuple[int, int]
    dtype: DType  # bool for a pattern.

    def __init__(self, operand: Operand) -> None:
        super().__init__(operand.scipy_dtype, operand.shape)

    @cached_property
    def T(self) -> Self:
        """The transpose, which shares this matrix's storage."""
        return self._transpose()

    def matvec(self, x: ArrayLike) -> NDArray[Any]:
        """Returns A·x."""
        return self._matmat(x)

    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, LinearOperator):
            return super().__matmul__(other)
        return self._matmat(other)

    def __rmatmul__(self, other: Any) -> Any:
        if isinstance(other, LinearOperator):
            return super().__rmatmul__(other)
        return self.T._matmat(np.asanyarray(other).T).T

    def _matvec(self, x: ArrayLike) -> NDArray[Any]:
        return self._matmat(x)

    def _matmat(self, x: ArrayLike) -> NDArray[Any]:
        """Returns A·X, where X has one or two dimensions."""
        raise NotImplementedError

    def _transpose(self) -> Self:
        raise NotImplementedError

    def _rmatmat(self, x: ArrayLike) -> NDArray[Any]:
        """Returns Aᴴ·X."""
        if self.dtype.kind != "c":
            return self.T._matmat(x)
        return self.T._matmat(np.conj(x)).conj()

    _rmatvec = _rmatmat

    def _adjoint(self) -> LinearOperator:
        return ComplexAdjoint(self) if self.dtype.kind == "c" else self.T

    def _multiply_sparse(self, a: Any, b: Any, **options: Any) -> Any:
        """Returns the SpGEMM of `a` and `b`, one of which is this matrix or its transpose."""
        raise NotImplementedError


class ComplexAdjoint(LinearOperator):  # type: ignore[misc]
    """The conjugate transpose of a complex MatrixOperator, which shares its storage."""

    def __init__(self, matrix: MatrixOperator) -> None:
        super().__init__(matrix.dtype, matrix.shape[::-1])
        self._matrix = matrix

    def __matmul__(self, other: Any) -> Any:
        if not self._is_sparse_operand(other):
            return super().__matmul__(other)
        return self._matrix._multiply_sparse(self._matrix.T, other, conjugate_a=True)

    def __rmatmul__(self, other: Any) -> Any:
        if not self._is_sparse_operand(other):
            return super().__rmatmul__(other)
        return self._matrix._multiply_sparse(other, self._matrix.T, conjugate_b=True)

    def _is_sparse_operand(self, other: Any) -> bool:
        is_stored = isinstance(self._matrix, RemoteMatrixBase)
        return is_sparse_operand(other, RemoteMatrixBase if is_stored else ())

    def _matmat(self, x: ArrayLike) -> NDArray[Any]:
        return self._matrix._rmatmat(x)

    _matvec = _matmat

    def _adjoint(self) -> MatrixOperator:
        return self._matrix
