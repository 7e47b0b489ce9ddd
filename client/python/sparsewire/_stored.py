"""The base classes of objects on a server, with the operators that matrices and arrays share."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from numpy.typing import DTypeLike

from ._dtypes import DType, parse_dtype_option
from ._types import CallOptions, RemoteArrayBase

if TYPE_CHECKING:
    from ._client import Client

# The ufuncs that NumPy calls for an operator with an ndarray on its left.
_OPERATOR_BY_UFUNC: dict[np.ufunc, str] = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.divide: "truediv",
    np.power: "pow",
    np.matmul: "matmul",
}

# For each other ufunc: the operation, and any operand that follows the ufunc's own.
_OPERATION_BY_UFUNC: dict[np.ufunc, tuple[Any, ...]] = {
    np.maximum: ("maximum",),
    np.minimum: ("minimum",),
    np.negative: ("negative",),
    np.absolute: ("abs",),
    np.conjugate: ("conj",),
    np.sqrt: ("power", 0.5),
    np.square: ("power", 2),
}


class RemoteObject:
    """An object that a server stores until it is released, garbage-collected or expired."""

    client: "Client"
    _native: Any

    @property
    def handle(self) -> str:
        """An unguessable identifier. Anyone who has it can use and release the object."""
        return str(self._native.handle)

    def release(self, **call_options: Unpack[CallOptions]) -> None:
        """Frees the object now, or once the calls that use it have ended."""
        self._native.release(dict(call_options))

    def detach(self) -> None:
        """Prevents garbage collection of this Python object from releasing the stored one."""
        self._native.detach()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(LookupError, ConnectionError):  # Already released, or left to expire.
            self.release()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("an object on a server cannot be pickled; pass its handle to find()")


class StoredOperand(RemoteObject):
    """A stored matrix or array. Each operation is one RPC, whose result is stored too."""

    shape: tuple[int, ...]
    dtype: DType
    _storage: list[Any]  # One element, which views share, and which `*=` replaces.

    def _apply(self, operation: str, *operands: Any, **options: Any) -> Any:
        """Runs an array operation, whose one or two `operands` include this object.

        Returns NotImplemented if the class of the other operand must run it.
        """
        raise NotImplementedError

    def __add__(self, other: Any) -> Any:
        return self._apply("add", self, other)

    def __radd__(self, other: Any) -> Any:
        return self._apply("add", other, self)

    def __sub__(self, other: Any) -> Any:
        return self._apply("subtract", self, other)

    def __rsub__(self, other: Any) -> Any:
        return self._apply("subtract", other, self)

    def __mul__(self, other: Any) -> Any:
        return self._apply("multiply", self, other)

    def __rmul__(self, other: Any) -> Any:
        return self._apply("multiply", other, self)

    def __truediv__(self, other: Any) -> Any:
        return self._apply("divide", self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._apply("divide", other, self)

    def __pow__(self, other: Any) -> Any:
        return self._apply("power", self, other)

    def __rpow__(self, other: Any) -> Any:
        return self._apply("power", other, self)

    def __eq__(self, other: object) -> bool:
        raise TypeError(
            "stored objects cannot be compared; fetch() them, or reduce their difference"
        )

    __hash__ = RemoteObject.__hash__

    def __neg__(self) -> Any:
        return self._apply("negative", self)

    def __abs__(self) -> Any:
        return self._apply("abs", self)

    def conj(self) -> Any:
        """Returns the complex conjugate."""
        return self._apply("conj", self)

    def astype(
        self, dtype: DTypeLike, *, copy: bool = True, **call_options: Unpack[CallOptions]
    ) -> Any:
        """Returns the values converted to `dtype`. Without `copy`, that may be this object."""
        if not copy and self.dtype == dtype:
            return self
        return self._apply("astype", self, type=parse_dtype_option(dtype), **call_options)

    def copy(self) -> Any:
        """Returns an equal object with its own handle."""
        return self._apply("slice-rows", self)

    def transpose(self, axes: None = None) -> Any:
        """Returns `T`."""
        _check_is_none("axes", axes)
        return self.T  # type: ignore[attr-defined]

    def sum(self, axis: int | None = None, *, out: None = None, keepdims: bool = False) -> Any:
        """Returns the sum as a NumPy scalar, or the sums along `axis` as a StoredArray."""
        _check_is_none("out", out)
        return self._reduce("sum", axis, keepdims)

    def max(self, axis: int | None = None, *, out: None = None, keepdims: bool = False) -> Any:
        """Returns the maximum as a NumPy scalar, or the maxima along `axis` as a StoredArray."""
        _check_is_none("out", out)
        return self._reduce("max", axis, keepdims)

    def _reduce(self, operation: str, axis: int | None, keepdims: bool) -> Any:
        ndim = len(self.shape)
        if axis is not None and not -ndim <= axis < ndim:
            raise np.exceptions.AxisError(axis, ndim)
        if axis is None or ndim == 1:
            scalar = self._apply(operation, self)
            return scalar.reshape((1,) * ndim) if keepdims else scalar
        result = self._apply(operation, self, axis=axis % ndim)
        return result if keepdims else result.ravel()

    def _assign(self, result: Any) -> Self:
        """Replaces the values by those of the temporary `result`, under NumPy's rules for `+=`."""
        if type(result) is not type(self) or result.shape != self.shape:
            raise ValueError(f"cannot assign {result!r} to {self!r}")
        if not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(f"cannot assign {result.dtype} values to an array of {self.dtype}")
        self._storage[0] = result.astype(self.dtype, copy=False)._storage[0]
        return self

    def _slice_rows(self, rows: slice) -> Any:
        begin, end, step = rows.indices(self.shape[0])
        if step != 1:
            raise IndexError(f"a slice of a stored object must have the step 1, not {step}")
        return self._apply("slice-rows", self, row_begin=begin, row_end=max(begin, end))

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **keywords: Any
    ) -> Any:
        if method != "__call__" or keywords or all(x is not self for x in inputs):
            return NotImplemented
        if name := _OPERATOR_BY_UFUNC.get(ufunc):
            x, y = inputs
            result = (
                getattr(self, f"__{name}__")(y) if x is self else getattr(self, f"__r{name}__")(x)
            )
        elif ufunc in _OPERATION_BY_UFUNC:
            operation, *constants = _OPERATION_BY_UFUNC[ufunc]
            result = self._apply(operation, *inputs, *constants)
        else:
            return NotImplemented
        if out is None or result is NotImplemented:
            return result
        if isinstance(out[0], RemoteArrayBase):
            return out[0]._assign(result)  # type: ignore[attr-defined]
        np.copyto(out[0], np.asarray(result))  # NumPy passes `out` for `ndarray += x`.
        return out[0]


def _check_is_none(name: str, value: Any) -> None:
    """Checks a keyword that exists only because NumPy's functions pass it to a matrix's method."""
    if value is not None:
        raise TypeError(f"{name} must be None for a stored object, not {value!r}")


def is_number(value: Any) -> bool:
    """Returns whether `value` is a Python number, whose precision follows the other operand's."""
    return type(value) in (float, complex) or (type(value) is int and -(2**63) <= value < 2**63)
