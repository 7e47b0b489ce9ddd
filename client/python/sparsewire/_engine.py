"""The operations that have the same interface in this process and on a server."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, Literal, Unpack, overload

from numpy import ndarray
from numpy.typing import ArrayLike, NDArray

from . import _bench, _native, _spmm
from ._dtypes import DTYPE_BY_VALUE_TYPE
from ._operands import LOCAL_ENGINE
from ._plan import Plan
from ._records import Report, SpMMReport
from ._request import SpGEMMRequest, read_flag
from ._scipy import IS_CSC_BY_CLASS, to_scipy, to_scipy_bsr, try_bsr_product
from ._types import (
    BenchOptions,
    CsrResult,
    Estimate,
    MatrixLike,
    RemoteArrayBase,
    SpGEMMOptions,
    SpMMOptions,
)


class Engine:
    """Runs operations on `native`, which computes either locally or on a server."""

    def __init__(self, native: _native.Engine) -> None:
        self._native = native
        self._is_local = not native.is_remote

    def __reduce__(self) -> tuple[Any, ...]:
        """Makes the module's functions, which are bound methods of a local engine, picklable."""
        return create_local_engine, ()

    @overload
    def spgemm(
        self,
        a: MatrixLike,
        b: MatrixLike,
        *,
        sum: Literal[False] = False,
        sort_indices: bool | None = None,
        format: Literal["csr", "bsr"] | None = None,
        return_report: Literal[False] = False,
        **options: Unpack[SpGEMMOptions],
    ) -> CsrResult: ...

    @overload
    def spgemm(
        self,
        a: MatrixLike,
        b: MatrixLike,
        *,
        sum: Literal[True],
        sort_indices: bool | None = None,
        format: Literal["csr", "bsr"] | None = None,
        return_report: Literal[False] = False,
        **options: Unpack[SpGEMMOptions],
    ) -> float: ...

    @overload
    def spgemm(
        self,
        a: MatrixLike,
        b: MatrixLike,
        *,
        sum: bool = False,
        sort_indices: bool | None = None,
        format: Literal["csr", "bsr"] | None = None,
        return_report: Literal[True],
        **options: Unpack[SpGEMMOptions],
    ) -> tuple[Any, Report]: ...

    def spgemm(
        self,
        a: MatrixLike,
        b: MatrixLike,
        *,
        sum: bool = False,
        sort_indices: bool | None = None,
        format: Literal["csr", "bsr"] | None = None,
        return_report: bool = False,
        **options: Unpack[SpGEMMOptions],
    ) -> Any:
        """Returns A·B in CSR format with sorted rows. An entry that sums to zero stays stored.

        As in SciPy, the result is a csr_matrix or a csr_array according to the first sparse factor,
        and a one-dimensional factor removes a dimension from it.

        `sort_indices=False` saves time by leaving the columns of each row in any order, as SciPy's
        `A @ B` does. `format="bsr"` returns BSR format, whose blocks have the height of those of
        A and the width of those of the last factor.

        With `sum`, the result is the sum of all entries. With `return_report`, returns the tuple
        (result, Report). SpGEMMOptions lists the other keywords.
        """
        if format == "bsr" and self._is_local:
            has_defaults = sum is False and sort_indices is None and return_report is False
            result = try_bsr_product(a, b, options) if has_defaults else None
            if result is not None:
                return result
        request = SpGEMMRequest.from_arguments(self._native, a, b, options)
        if sum := read_flag("sum", sum):
            request.options["sum"] = True
        return_report = read_flag("return_report", return_report)
        if sort_indices is None:
            sort_indices = not read_flag("sort_by_value", options.get("sort_by_value"))
        if format not in (None, "csr", "bsr"):
            raise ValueError(f'format is {format!r}; it must be "csr" or "bsr"')
        block_size = request.infer_block_size() if format == "bsr" else None
        is_sorted = read_flag("sort_indices", sort_indices) or block_size is not None
        multiply: Any = self._native.spgemm if is_sorted else self._native.spgemm_unsorted
        matrix, report = multiply(request.get_native_operands(), request.options)
        if sum:
            result = matrix.get_arrays()[0].item()
            # The library returns the exact sum of an int8 product as f64.
            if isinstance(result, float) and request.is_int8_product():
                result = int(result)
        elif block_size:
            csr_class = request.infer_result_format().csr_class
            result = to_scipy_bsr(matrix, csr_class, block_size)
        else:
            result_format = request.infer_result_format()
            result = result_format.squeeze(to_scipy(matrix, result_format.csr_class))
        return (result, report.to_record()) if return_report else result

    @overload
    def spmm(
        self,
        a: MatrixLike,
        x: RemoteArrayBase,
        *,
        return_report: bool = False,
        **options: Unpack[SpMMOptions],
    ) -> Any: ...

    @overload
    def spmm(
        self,
        a: MatrixLike,
        x: ArrayLike,
        *,
        return_report: Literal[False] = False,
        **options: Unpack[SpMMOptions],
    ) -> NDArray[Any]: ...

    @overload
    def spmm(
        self,
        a: MatrixLike,
        x: ArrayLike,
        *,
        return_report: Literal[True],
        **options: Unpack[SpMMOptions],
    ) -> tuple[NDArray[Any], SpMMReport]: ...

    def spmm(
        self,
        a: MatrixLike,
        x: ArrayLike | RemoteArrayBase,
        *,
        return_report: bool = False,
        **options: Unpack[SpMMOptions],
    ) -> Any:
        """Returns αA·X + βZ for a dense vector or matrix X. SpMMOptions lists the keywords.

        On a server, the result is a StoredArray if X is one.
        """
        addend = _spmm.extract_addend(options)
        is_csc = IS_CSC_BY_CLASS.get(type(a))
        if is_csc is not None and self._is_local and type(x) is ndarray and return_report is False:
            y = self._native.try_fast_spmm(a, is_csc, x, addend, options)
            if y is not None:
                return y
        return _spmm.run_engine_spmm(self._native, a, x, addend, options, return_report)

    def estimate(self, a: MatrixLike, b: MatrixLike, **options: Unpack[SpGEMMOptions]) -> Estimate:
        """Returns the exact size of A·B, without storing the result."""
        request = SpGEMMRequest.from_arguments(self._native, a, b, options)
        request.reject_sum("estimate")
        products, shape, nnz, value_type, size_bytes = self._native.estimate(
            request.get_native_operands(), request.options
        )
        return Estimate(
            products,
            request.infer_result_format().squeeze_shape(shape),
            nnz,
            DTYPE_BY_VALUE_TYPE[value_type],
            size_bytes,
        )

    def analyze(self, a: MatrixLike, b: MatrixLike, **options: Unpack[SpGEMMOptions]) -> Plan:
        """Runs the symbolic phase of A·B, and returns a plan that accepts new values."""
        return Plan(self._native, a, b, options)

    def bench(
        self,
        matrices: Mapping[str, MatrixLike] | None = None,
        *,
        baseline: str | PathLike[str] | None = None,
        tolerance: float | None = None,
        html: str | PathLike[str] | None = None,
        **options: Unpack[BenchOptions],
    ) -> dict[str, Any]:
        """Times every kernel on the named `matrices`, or on a generated suite.

        Returns the object that `sparsewire bench --json` prints. `baseline` is the path of such an
        object; times that differ from it by over `tolerance` percent beyond their spread are listed
        in result["baseline"]["changes"]. `html` is the path of a report with charts to write.
        """
        return _bench.run_bench(self._native, matrices, baseline, tolerance, html, dict(options))


def create_local_engine() -> Engine:
    return Engine(LOCAL_ENGINE)
