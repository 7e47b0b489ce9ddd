"""Dense vectors and blocks on a server, with NumPy's interface."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from ._dtypes import DTYPE_BY_VALUE_TYPE, parse_dtype_option
from ._native import StoredArray as NativeArray
from ._operands import LOCAL_ENGINE
from ._scipy import to_ndarray
from ._spmm import to_dense_operand
from ._stored import StoredOperand, is_number
from ._types import CallOptions, RemoteArrayBase, RemoteMatrixBase, is_sparse_operand

if TYPE_CHECKING:
    from ._client import Client

_NORM_BY_ORDER = {1: "one", 2: "two", math.inf: "infinity"}


class StoredArray(StoredOperand, RemoteArrayBase):
    """A dense array with one or two dimensions on a server.

    Operators such as `+=` replace the stored values, also for the views that reshape() returned.
    Slices and the transposes of blocks are copies.
    """

    def __init__(self, client: "Client", native: NativeArray, shape: tuple[int, ...]) -> None:
        self.client = client
        self.shape = shape
        self.dtype = DTYPE_BY_VALUE_TYPE[native.value_type]
        self._storage = [native]  # Its shape may differ from that of a view.

    @classmethod
    def from_array(
        cls, client: "Client", array_like: Any, dtype: DTypeLike | None, call_options: CallOptions
    ) -> "StoredArray":
        """Implements Client.store()."""
        array = to_ndarray(array_like, "the array")
        value_type = None if dtype is None else parse_dtype_option(dtype)
        allow_rounding = value_type is not None and DTYPE_BY_VALUE_TYPE[value_type].kind in "fc"
        values = to_dense_operand(array, "the array", allow_rounding)
        if value_type is not None:
            values = LOCAL_ENGINE.apply_array_operation(
                "astype", values, None, {"type": value_type}
            )
        return cls(client, client._native.store_array(values, dict(call_options)), array.shape)

    @property
    def _native(self) -> Any:
        return self._storage[0]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<{self.dtype} array of shape {self.shape} on {self.client.address}>"

    def fetch(self, **call_options: Unpack[CallOptions]) -> NDArray[Any]:
        """Downloads the array. So does np.asarray()."""
        return np.reshape(self._native.fetch(dict(call_options)), self.shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a stored array cannot be converted without a copy")
        return np.asarray(self.fetch(), dtype)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.fetch())

    def __bool__(self) -> bool:
        return bool(self.fetch())

    def reshape(self, *shape: Any) -> "StoredArray":
        """Returns a view with one or two dimensions, of which one may be -1. Sends no request."""
        new_shape = np.broadcast_to(False, self.shape).reshape(*shape).shape
        if len(new_shape) not in (1, 2):
            raise ValueError(f"the shape is {new_shape}; it must have one or two dimensions")
        return self._make_view(new_shape)

    def ravel(self) -> "StoredArray":
        """Returns a view with one dimension."""
        return self._make_view((self.size,))

    # SciPy's sums of a csr_matrix are an np.matrix, whose ravel() has this name.
    A1 = property(ravel)

    def flatten(self) -> Any:
        """Returns a copy with one dimension."""
        return self.ravel().copy()

    @property
    def T(self) -> "StoredArray":
        if self.ndim == 1 or 1 in self.shape:
            return self._make_view(self.shape[::-1])
        transpose: StoredArray = self._apply("slice-rows", self, transpose_x=True)
        return transpose

    def __getitem__(self, key: Any) -> Any:
        """Supports a row or a slice of rows, `v[:, None]` and `v[None, :]`."""
        first, *others = key if isinstance(key, tuple) else (key,)
        if self.ndim == 1 and first is None and (not others or _is_full_slice(*others)):
            return self._make_view((1, self.size))
        if self.ndim == 1 and _is_full_slice(first) and len(others) == 1 and others[0] is None:
            return self._make_view((self.size, 1))
        if not others or (self.ndim == 2 and _is_full_slice(*others)):
            if isinstance(first, slice):
                return self._slice_rows(first)
            if isinstance(first, int | np.integer) and not isinstance(first, bool):
                index = range(len(self))[first]
                row = self._slice_rows(slice(index, index + 1))
                return row.fetch()[0] if self.ndim == 1 else row.ravel()
        raise IndexError(f"a stored array supports rows and slices of rows, not the index {key!r}")

    def __setitem__(self, key: Any, value: Any) -> None:
        """Supports `x[:] = value`."""
        if key is not Ellipsis and not _is_full_slice(key):
            raise IndexError(f"a stored array supports assignment to [:], not to the index {key!r}")
        self._assign(_fill_like(self, value))

    def __iadd__(self, other: Any) -> Self:
        return self._assign(self + other)

    def __isub__(self, other: Any) -> Self:
        return self._assign(self - other)

    def __imul__(self, other: Any) -> Self:
        return self._assign(self * other)

    def __itruediv__(self, other: Any) -> Self:
        return self._assign(self / other)

    def __ipow__(self, other: Any) -> Self:
        return self._assign(self**other)

    def dot(self, other: Any) -> Any:
        """Returns `self @ other`, or the product with a scalar."""
        return _dot(self, other)

    def __matmul__(self, other: Any) -> Any:
        return self._multiply_matrices(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return self._multiply_matrices(other, self)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if function not in _IMPLEMENTATIONS:
            raise TypeError(
                f"{function.__module__}.{function.__name__} does not accept a stored array; "
                "download it with np.asarray()"
            )
        return _IMPLEMENTATIONS[function](*args, **kwargs)

    def _get_native(self, ndim: int = 1) -> NativeArray:
        shape = self.shape
        if len(shape) == 1:
            shape = (shape[0], 1) if ndim == 1 else (1, shape[0])
        native: NativeArray = self._native
        return native if native.shape == shape else native.reshape(*shape)

    def _wrap(self, native: NativeArray, ndim: int) -> "StoredArray":
        return StoredArray(self.client, native, native.shape[:ndim])

    def _make_view(self, shape: tuple[int, ...]) -> "StoredArray":
        view = StoredArray(self.client, self._native, shape)
        view._storage = self._storage
        return view

    def _apply(self, operation: str, *operands: Any, **options: Any) -> Any:
        if any(is_sparse_operand(operand, RemoteMatrixBase) for operand in operands):
            return NotImplemented
        operands = tuple(map(read_dense_operand, operands))
        ndim = max([getattr(operand, "ndim", 0) for operand in operands])
        x, y, *_ = *[to_native_operand(operand, ndim) for operand in operands], None
        result = self.client._native.apply_array_operation(operation, x, y, options)
        return result[0, 0] if type(result) is np.ndarray else self._wrap(result, ndim)

    def _multiply_matrices(self, left: Any, right: Any) -> Any:
        if isinstance(right, RemoteMatrixBase):
            return NotImplemented
        if sparse.issparse(right):
            return self.client.spmm(right.T, self.T).T
        left, right = read_dense_operand(left), read_dense_operand(right)
        shapes = np.shape(left), np.shape(right)
        if () in shapes or shapes[0][-1] != shapes[1][0]:
            raise ValueError(f"dimension mismatch: cannot multiply the shapes {shapes}")
        if left.ndim == 1 and right.ndim == 1:
            return self._apply("dot", left, right)
        if right.ndim == 1:
            return (left * right).sum(axis=1)
        if left.ndim == 1:
            return (left[:, None] * right).sum(axis=0)
        # The server has no dense matrix product, so the left block becomes the A of an SpMM.
        block = np.asarray(left)
        entries = sparse.csr_array(np.ones(block.shape, block.dtype))
        entries.data = block.ravel()
        x = right if isinstance(right, StoredArray) else self.client.store(right)
        return self.client.spmm(entries, x)


def read_dense_operand(value: Any) -> Any:
    """Returns `value` as a Python number, a StoredArray or an ndarray."""
    if type(value) is StoredArray or is_number(value):
        return value
    if type(value) is int:  # As in NumPy, the integer is valid with floating-point values.
        return float(value)
    return to_ndarray(value, "the operand")


def to_native_operand(operand: Any, ndim: int) -> Any:
    """Converts a result of read_dense_operand(). A vector is a row if `ndim` is 2."""
    if type(operand) is StoredArray:
        return operand._get_native(ndim)
    if type(operand) is not np.ndarray:
        return operand
    is_row = operand.ndim == 0 or (operand.ndim == 1 and ndim == 2)
    return to_dense_operand(operand.reshape(1, -1) if is_row else operand, "the operand")


def _is_full_slice(*indices: Any) -> bool:
    return len(indices) == 1 and isinstance(indices[0], slice) and indices[0] == slice(None)


def _dot(a: Any, b: Any) -> Any:
    return a * b if np.isscalar(a) or np.isscalar(b) else a @ b


def _vdot(a: Any, b: Any) -> Any:
    return (a if isinstance(a, StoredArray) else b)._apply("vdot", a, b)


def _compute_norm(x: StoredArray, ord: Any = None) -> Any:
    is_default = ord is None or (ord == "fro" and x.ndim == 2)
    if not is_default and (x.ndim == 2 or ord not in _NORM_BY_ORDER):
        raise ValueError(
            f'ord is {ord!r}; it must be 1, 2 or inf for a stored vector, and "fro" for a block'
        )
    return x._apply("norm", x, norm="two" if is_default else _NORM_BY_ORDER[ord])


def _fill_like(a: StoredArray, fill_value: Any, dtype: DTypeLike | None = None) -> Any:
    dtype = a.dtype if dtype is None else dtype
    if not isinstance(fill_value, StoredArray):
        fill_value = np.asarray(fill_value, dtype)
    zeros = a.astype(bool) * False  # Unlike `a * 0`, also for an infinity or a NaN.
    return (zeros + fill_value).astype(dtype, copy=False)


# The NumPy functions that accept a stored array. The others raise TypeError.
_IMPLEMENTATIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.dot: _dot,
    np.vdot: _vdot,
    np.linalg.norm: _compute_norm,
    np.sum: StoredArray.sum,
    np.max: StoredArray.max,
    np.amax: StoredArray.max,
    np.copy: StoredArray.copy,
    np.reshape: StoredArray.reshape,
    np.ravel: StoredArray.ravel,
    np.transpose: StoredArray.transpose,
    np.atleast_1d: StoredArray.fetch,  # SciPy's diags_array() converts its argument with this.
    np.shape: operator.attrgetter("shape"),
    np.ndim: operator.attrgetter("ndim"),
    np.full_like: _fill_like,
    np.empty_like: lambda a, dtype=None: _fill_like(a, 0, dtype),
    np.zeros_like: lambda a, dtype=None: _fill_like(a, 0, dtype),
    np.ones_like: lambda a, dtype=None: _fill_like(a, 1, dtype),
}
