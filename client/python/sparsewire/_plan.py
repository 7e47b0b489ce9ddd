"""SpGEMM plans: one symbolic phase, reused for new values in the same sparsity patterns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Unpack, overload

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import _native
from ._operands import LOCAL_ENGINE, Operand, build_operand, get_absent_value
from ._records import Report
from ._request import OPERAND_NAMES, SpGEMMRequest, read_flag, read_operand
from ._scipy import to_indptr, to_ndarray, to_scipy
from ._types import CsrResult, MatrixLike, PlanOperands, ValidatedMatrix, is_sparse_operand

_NO_CALL_OPTIONS = dict.fromkeys(("timeout", "progress"))


class Plan:
    """The result of analyze(). It owns a copy of the operands, and is thread-safe."""

    _indptr: NDArray[Any] | None = None  # That of every result. Copying is faster than converting.

    def __init__(
        self, engine: _native.Engine, a: MatrixLike, b: MatrixLike, options: Mapping[str, Any]
    ) -> None:
        request = SpGEMMRequest.from_arguments(engine, a, b, options)
        copies = {id(operand): _copy_operand(operand) for operand in request.operands.values()}
        request.operands = {
            keyword: copies[id(operand)] for keyword, operand in request.operands.items()
        }
        matrices = {**options, "a": a, "b": b}
        # The operands for which multiply() accepts a one-dimensional array of values.
        self._accepts_value_array = {
            keyword
            for keyword, operand in request.operands.items()
            if _has_same_entry_order(matrices[keyword], operand)
        }
        self._native = engine.analyze(request.get_native_operands(), request.options)
        self._dtype_option = options.get("dtype")
        # `timeout` and `progress` applied only to the symbolic phase.
        self._request = replace(request, options=request.options | _NO_CALL_OPTIONS)

    def __getstate__(self) -> dict[str, Any]:
        """Pickles the operands and options. Unpickling repeats the symbolic phase."""
        request = self._request
        arguments = request.operands, request.options
        return vars(self) | {"_native": None, "_indptr": None, "_request": arguments}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._request = request = SpGEMMRequest(LOCAL_ENGINE, *state["_request"])
        self._native = LOCAL_ENGINE.analyze(request.get_native_operands(), request.options)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the result."""
        return self._request.infer_result_format().squeeze_shape(self._native.shape)

    @property
    def nnz(self) -> int:
        """The number of entries in the result."""
        return self._native.nnz

    @property
    def report(self) -> Report:
        """The report of the symbolic phase."""
        return self._native.get_report().to_record()

    @overload
    def multiply(
        self,
        a: MatrixLike | None = None,
        b: MatrixLike | None = None,
        *,
        return_report: Literal[False] = False,
        **keywords: Unpack[PlanOperands],
    ) -> CsrResult: ...

    @overload
    def multiply(
        self,
        a: MatrixLike | None = None,
        b: MatrixLike | None = None,
        *,
        return_report: Literal[True],
        **keywords: Unpack[PlanOperands],
    ) -> tuple[CsrResult, Report]: ...

    def multiply(
        self,
        a: MatrixLike | None = None,
        b: MatrixLike | None = None,
        *,
        return_report: bool = False,
        **keywords: Unpack[PlanOperands],
    ) -> Any:
        """Computes the result for new values. An omitted operand keeps those passed to analyze().

        Each operand is a matrix with the analysed pattern and dtype, or a one-dimensional array
        that replaces the analysed matrix's `data`.
        """
        return_report = read_flag("return_report", return_report)
        request, call_options = self._replace_operands(a, b, keywords)
        matrix, report = self._native.multiply(request.get_native_operands(), call_options)
        if self._indptr is None:
            self._indptr = to_indptr(matrix.get_arrays()[2])
        result_format = request.infer_result_format()
        result = result_format.squeeze(to_scipy(matrix, result_format.csr_class, self._indptr))
        return (result, report.to_record()) if return_report else result

    def _replace_operands(
        self, a: MatrixLike | None, b: MatrixLike | None, keywords: Mapping[str, Any]
    ) -> tuple[SpGEMMRequest, dict[str, Any]]:
        """Returns the request with the new operands, and the remaining keywords."""
        call_options = dict(keywords)
        matrices = {
            "a": a,
            "b": b,
            "third": call_options.pop("third", None),
            "addend": call_options.pop("addend", None),
        }
        operands = dict(self._request.operands)
        for keyword, matrix in matrices.items():
            if matrix is None:
                continue
            if keyword not in operands:
                raise ValueError(f"the plan was made without {OPERAND_NAMES[keyword]}")
            if keyword == "b" and b is a and operands[keyword] is self._request.operands["a"]:
                operands["b"] = operands["a"]
            else:
                operands[keyword] = self._read_replacement(keyword, matrix)
        request = SpGEMMRequest(self._request.engine, operands, self._request.options)
        request.check_operands_fit()
        return request, call_options

    def _read_replacement(self, keyword: str, matrix: MatrixLike) -> Operand:
        """Converts a new matrix or array of values to the orientation of the analysed operand."""
        request = self._request
        analysed, name = request.operands[keyword], OPERAND_NAMES[keyword]
        is_dense = not is_sparse_operand(matrix, ValidatedMatrix)
        if is_dense and (array := to_ndarray(matrix, name)).ndim == 1:
            operand = self._replace_values(keyword, array)
        else:
            absent_value = get_absent_value(request.options.get("semiring"))
            operand = read_operand(
                request.engine, keyword, matrix, self._dtype_option, absent_value
            )
            if operand.is_vector and analysed.shape[0] != 1:
                operand = operand.transpose()
            operand = operand.with_orientation(analysed.transposed)
            if operand.is_vector != analysed.is_vector:
                operand = replace(operand, is_vector=analysed.is_vector)
        return operand

    def _replace_values(self, keyword: str, values: NDArray[Any]) -> Operand:
        analysed, name = self._request.operands[keyword], OPERAND_NAMES[keyword]
        if keyword not in self._accepts_value_array:
            raise ValueError(
                f"{name} was not analysed as a CSR matrix with sorted rows and no duplicates, "
                "so the plan stores its values in another order; pass the whole matrix"
            )
        if len(values) != analysed.nnz:
            raise ValueError(f"{name} has {len(values)} values, but the plan takes {analysed.nnz}")
        build_matrix = analysed.get_local_matrix().with_values
        operand = build_operand(build_matrix, values, name, self._dtype_option)
        operand.transposed = analysed.transposed
        operand.source_class = analysed.source_class
        operand.is_vector = analysed.is_vector
        return operand


def _copy_operand(operand: Operand) -> Operand:
    native = operand.native
    return replace(operand, native=native.copy()) if isinstance(native, _native.Matrix) else operand


def _has_same_entry_order(source: Any, operand: Operand) -> bool:
    """Returns whether `operand` stores its values in the order of `source.data`."""
    return (
        sparse.issparse(source)
        and source.format == ("csc" if operand.transposed else "csr")
        and np.array_equal(source.indices, operand.get_local_matrix().get_arrays()[1])
    )
