"""Maps NumPy dtypes to the C++ library's value types. The library decides how types combine."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype(np.bool_)
INT8: DType = np.dtype(np.int8)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
COMPLEX64: DType = np.dtype(np.complex64)
COMPLEX128: DType = np.dtype(np.complex128)

DTYPE_BY_VALUE_TYPE = {
    "f32": FLOAT32,
    "f64": FLOAT64,
    "i8": INT8,
    "i32": INT32,
    "i64": INT64,
    "c64": COMPLEX64,
    "c128": COMPLEX128,
    "bool": BOOL,
}
_VALUE_TYPE_BY_DTYPE = {dtype: value_type for value_type, dtype in DTYPE_BY_VALUE_TYPE.items()}
_DTYPE_NAMES = ", ".join(dtype.name for dtype in _VALUE_TYPE_BY_DTYPE)


def get_storage_dtype(dtype: DType, name: str) -> DType:
    """Returns the dtype in which the library receives the values of the operand `name`."""
    if dtype.kind == "f" and dtype.itemsize <= 8:
        return FLOAT64 if dtype.itemsize == 8 else FLOAT32
    if dtype.kind == "c" and dtype.itemsize <= 16:
        return COMPLEX128 if dtype.itemsize == 16 else COMPLEX64
    if dtype.kind == "b":
        return BOOL
    if dtype.kind in "iu":
        return INT8 if dtype == INT8 else INT64
    raise TypeError(
        f"{name} has {dtype.name} values; sparsewire multiplies bool, integers, float32, float64, "
        "complex64 and complex128"
    )


def parse_dtype_option(dtype: DTypeLike) -> str:
    """Returns the name of the library's value type that the keyword `dtype` selects."""
    try:
        parsed = np.dtype(dtype)
    except TypeError:
        raise TypeError(f"dtype must be one of {_DTYPE_NAMES}, not {dtype!r}") from None
    if parsed not in _VALUE_TYPE_BY_DTYPE:
        raise ValueError(f"dtype is {parsed.name}; it must be one of {_DTYPE_NAMES}")
    return _VALUE_TYPE_BY_DTYPE[parsed]


def find_int64_overflow(values: NDArray[Any], name: str) -> str | None:
    """Returns an error message if `values` are uint64, and int64 cannot represent one of them."""
    if values.dtype.kind != "u" or values.itemsize < 8 or values.max(initial=0) < 2**63:
        return None
    index = int(values.argmax())
    return f"{name}: values[{index}] is {values.flat[index]}, which int64 cannot represent"


def to_contiguous(array: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """Returns a C-contiguous, aligned array of `dtype`; `array` itself if it already is one."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()
