"""SpMM, a sparse matrix times dense vectors: dtype conversion, and prepared matrices."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from . import _dtypes, _native
from ._dtypes import FLOAT64, DType, to_contiguous
from ._operands import LOCAL_ENGINE, Operand, get_absent_value, get_default_semiring
from ._operator import MatrixOperator
from ._records import SpMMReport
from ._request import read_flag, read_operand, split_complex_scales
from ._scipy import infer_csr_class, to_ndarray
from ._types import (
    MatrixLike,
    RemoteArrayBase,
    SpMMLayoutOptions,
    SpMMRunOptions,
    ValidatedMatrix,
    is_sparse_operand,
)

# Computes Y from the native X, and the native addend or None.
NativeSpMM: TypeAlias = Callable[[Any, Any], tuple[Any, _native.SpMMReport]]

# The shape and dtype of X, and the semiring.
_PlanKey: TypeAlias = tuple[tuple[int, ...], DType, str]

# A layout is about as large as A, so a prepared matrix caches only the most recently used ones.
MAX_CACHED_LAYOUTS = 4


def _read_sparse_operand(
    engine: _native.Engine, a: MatrixLike, keywords: Mapping[str, Any]
) -> tuple[Operand, dict[str, Any]]:
    """Returns A with `transpose_a` applied, and the keywords with that for its native matrix."""
    operand = read_operand(engine, "a", a, None, get_absent_value(keywords.get("semiring")))
    if read_flag("transpose_a", keywords.get("transpose_a")) and not operand.is_vector:
        operand = operand.transpose()
    return operand, {**keywords, "transpose_a": operand.transposed}


def extract_addend(options: Any) -> Any:
    """Converts `options` in place to the library's keywords, and returns the addend or None."""
    if "alpha" in options or "beta" in options:
        split_complex_scales(options)
    return options.pop("addend", None)


def _select_semiring(keywords: Mapping[str, Any], a: Operand, x: Any, addend: Any) -> Any:
    """Returns the keyword `semiring`, or else the default for these native operands."""
    if (semiring := keywords.get("semiring")) is not None:
        return semiring
    addend_dtype = None if addend is None else _get_dtype(addend)
    return get_default_semiring({a.dtype, _get_dtype(x), addend_dtype})


def to_dense_operand(array: NDArray[Any], name: str, allow_rounding: bool = False) -> NDArray[Any]:
    """Returns a contiguous block in the storage dtype; a vector becomes a column.

    With `allow_rounding`, uint64 values that int64 cannot represent give float64.
    """
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} has the shape {array.shape}; it must have one or two dimensions")
    storage_dtype = _dtypes.get_storage_dtype(array.dtype, name)
    if message := _dtypes.find_int64_overflow(array, name):
        if not allow_rounding:
            raise OverflowError(message)
        storage_dtype = FLOAT64
    return to_contiguous(array if array.ndim == 2 else array[:, None], storage_dtype)


def run_engine_spmm(
    engine: _native.Engine,
    a: MatrixLike,
    x: ArrayLike | RemoteArrayBase,
    addend: Any,
    options: Mapping[str, Any],
    return_report: bool,
) -> Any:
    """Implements Engine.spmm() for any operands."""
    operand, keywords = _read_sparse_operand(engine, a, options)

    def multiply(vectors: Any, native_addend: Any) -> tuple[Any, _native.SpMMReport]:
        keywords["semiring"] = _select_semiring(keywords, operand, vectors, native_addend)
        stores_result = isinstance(vectors, _native.StoredArray)
        return engine.spmm(operand.native, vectors, native_addend, stores_result, keywords)

    return _run_spmm(operand, x, addend, multiply, return_report, engine.is_remote)


def _run_spmm(
    a: Operand,
    x_like: ArrayLike | RemoteArrayBase,
    addend: Any,
    multiply: NativeSpMM,
    return_report: bool,
    is_remote: bool = False,
) -> Any:
    """Converts X and the addend, calls `multiply`, and converts Y to SciPy's result."""
    return_report = read_flag("return_report", return_report)
    x, ndim = _read_dense_operand(a, x_like, "X", is_remote)
    a.check_fits(_get_dtype(x))
    if addend is not None:
        addend, _ = _read_dense_operand(a, addend, "the addend", is_remote)
        if a.is_vector:
            addend = addend.reshape(1, math.prod(addend.shape))
    y, report = multiply(x, addend)
    if isinstance(y, _native.StoredArray):
        assert isinstance(x_like, RemoteArrayBase)
        y = x_like._wrap(y, ndim)
    elif ndim == 1:
        y = y[:, 0]
    if a.is_vector:
        y = y[0]
    elif (
        isinstance(x_like, np.matrix)
        and infer_csr_class(a.source_class, np.matrix) is sparse.csr_matrix
    ):
        y = y.view(np.matrix)
    return (y, report.to_record()) if return_report else y


def _read_dense_operand(a: Operand, value: Any, name: str, is_remote: bool) -> tuple[Any, int]:
    """Returns the native operand, and the number of dimensions of `value`."""
    if type(value) is not np.ndarray:
        if is_remote and isinstance(value, RemoteArrayBase):
            return value._get_native(), len(value.shape)
        if sparse.issparse(value):
            raise TypeError(
                f"{name} must be a NumPy array, not {type(value).__name__}; use spgemm()"
            )
    array = to_ndarray(value, name)
    return to_dense_operand(array, name, allow_rounding=a.scipy_dtype.kind in "fc"), array.ndim


def _get_dtype(native: NDArray[Any] | _native.StoredArray) -> DType:
    if isinstance(native, np.ndarray):
        return native.dtype
    return _dtypes.DTYPE_BY_VALUE_TYPE[native.value_type]


@dataclass(slots=True)
class _PlanCache:
    """The SpMM plans of one orientation of a matrix, least recently used first."""

    plans: dict[_PlanKey, _native.SpMMPlan] = field(default_factory=dict)
    fast_path_plan: _native.SpMMPlan | None = None  # The last plan used without an addend.


class PreparedMatrix(ValidatedMatrix, MatrixOperator):
    """The result of prepare(): a SciPy LinearOperator that caches its SpMM layouts.

    It is also an operand of spgemm(), for which it caches its transpose and its converted forms.
    `@` with a sparse matrix calls spgemm().
    """

    _operand: Operand

    def __init__(
        self,
        operand: Operand,
        layout_options: Mapping[str, Any],
        caches: tuple[_PlanCache, _PlanCache] | None = None,
    ) -> None:
        """`caches` belong to this matrix and to its transpose, which shares them."""
        if caches is None:
            operand = replace(operand, native=operand.get_local_matrix().prepare())
        super().__init__(operand)
        self._operand = operand
        self._layout_options = {**layout_options, "transpose_a": operand.transposed}
        self._cache, self._transpose_cache = caches or (_PlanCache(), _PlanCache())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._operand, self._layout_options)

    @overload
    def multiply(
        self,
        x: ArrayLike,
        *,
        return_report: Literal[False] = False,
        **options: Unpack[SpMMRunOptions],
    ) -> NDArray[Any]: ...

    @overload
    def multiply(
        self, x: ArrayLike, *, return_report: Literal[True], **options: Unpack[SpMMRunOptions]
    ) -> tuple[NDArray[Any], SpMMReport]: ...

    def multiply(
        self, x: ArrayLike, *, return_report: bool = False, **options: Unpack[SpMMRunOptions]
    ) -> Any:
        """Returns A·X. The first X of each shape and dtype also builds a layout of A for it."""
        addend = extract_addend(options) if options else None
        plan = self._cache.fast_path_plan
        if plan and type(x) is np.ndarray and addend is None and return_report is False:
            y = plan.try_fast_multiply(x, options)
            if y is not None:
                return y
        return self._multiply_any(x, addend, dict(options), return_report)

    _matmat = matvec = multiply

    def __matmul__(self, other: Any) -> Any:
        if type(other) is np.ndarray:
            return self.multiply(other)
        if is_sparse_operand(other):
            return self._multiply_sparse(self, other)
        return super().__matmul__(other)

    def __rmatmul__(self, other: Any) -> Any:
        if is_sparse_operand(other):
            return self._multiply_sparse(other, self)
        # X·A is computed as (Aᵀ·Xᵀ)ᵀ, which would exchange the operands of the multiply operator.
        if (semiring := self._layout_options.get("semiring") or "").endswith(("first", "second")):
            raise ValueError(f"the semiring {semiring} requires the dense operand on the right")
        return super().__rmatmul__(other)

    def _multiply_sparse(self, a: MatrixLike, b: MatrixLike, **options: Any) -> Any:
        from . import spgemm  # Its module imports this one.

        return spgemm(a, b, semiring=self._layout_options.get("semiring"), **options)

    def _transpose(self) -> Self:
        caches = self._transpose_cache, self._cache
        return type(self)(self._operand.transpose(), self._layout_options, caches)

    def _multiply_any(
        self, x: ArrayLike, addend: Any, keywords: dict[str, Any], return_report: bool
    ) -> Any:
        """Implements multiply() for operands that need conversion or a new plan."""

        def multiply(vectors: Any, native_addend: Any) -> tuple[Any, _native.SpMMReport]:
            semiring = _select_semiring(self._layout_options, self._operand, vectors, native_addend)
            plan = self._get_plan(vectors, semiring, keywords.get("timeout"))
            if native_addend is None:
                self._cache.fast_path_plan = plan
            return plan.multiply(vectors, native_addend, keywords)

        return _run_spmm(self._operand, x, addend, multiply, return_report)

    def _get_plan(
        self, vectors: NDArray[Any], semiring: str, timeout: float | None
    ) -> _native.SpMMPlan:
        """Returns the plan for the shape and dtype of `vectors`, and creates it if needed."""
        key: _PlanKey = vectors.shape, vectors.dtype, semiring
        plans = dict(self._cache.plans)  # Copy on write, because other threads may be reading it.
        if (plan := plans.pop(key, None)) is None:
            keywords = {**self._layout_options, "semiring": semiring, "timeout": timeout}
            plan = LOCAL_ENGINE.prepare_spmm(self._operand.get_local_matrix(), vectors, keywords)
        plans[key] = plan
        self._cache.plans = dict(list(plans.items())[-MAX_CACHED_LAYOUTS:])
        return plans[key]


def prepare(a: MatrixLike, **layout_options: Unpack[SpMMLayoutOptions]) -> PreparedMatrix:
    """Copies A for repeated multiplication by dense or sparse operands in this process."""
    _native.validate_layout_keywords(dict(layout_options))
    operand, _ = _read_sparse_operand(LOCAL_ENGINE, a, layout_options)
    operand.reject_vector("A")
    matrix = operand.get_local_matrix().copy()
    # Conjugating the copy makes the option hold in SpGEMM too.
    if layout_options.pop("conjugate_a", False) and operand.scipy_dtype.kind == "c":
        matrix = matrix.with_values(matrix.get_arrays()[0].conj())
    return PreparedMatrix(replace(operand, native=matrix), layout_options)
