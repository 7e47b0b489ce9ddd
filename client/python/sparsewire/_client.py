"""The client of a server, and the plans that are stored on one."""

import builtins
import math
import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self, Unpack, get_args, overload

from numpy.typing import DTypeLike

from . import _native
from ._async import run_async
from ._dtypes import DTYPE_BY_VALUE_TYPE
from ._engine import Engine
from ._operands import Operand, get_absent_value, to_operand
from ._plan import Plan
from ._records import Report, ServerInfo, TunedProfile
from ._request import SpGEMMRequest, read_flag
from ._stored import RemoteObject
from ._stored_array import StoredArray
from ._stored_matrix import TRANSPOSE_SUFFIX, StoredMatrix
from ._types import (
    CallOptions,
    ClientOptions,
    MatrixLike,
    PlanOperands,
    Semiring,
    SpGEMMOptions,
    Traffic,
    ValidatedMatrix,
    is_sparse_operand,
)


class Client(Engine):
    """Multiplies on the server at `address`: HOST:PORT, or any gRPC target.

    It connects on the first call, and is thread-safe. If the address resolves to several servers,
    calls are distributed round-robin, and all stored objects go to one of them. Pickling saves the
    address and options.
    """

    def __init__(self, address: str, **options: Unpack[ClientOptions]) -> None:
        keywords = {
            name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for name, value in options.items()
        }
        if not isinstance(address, str):
            raise TypeError(f'the address must be a string such as "board:50051", not {address!r}')
        super().__init__(_native.Engine.create_remote(address, keywords))
        self.address = address
        self.options = options

    def __repr__(self) -> str:
        return f"Client({self.address!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), self.address, **self.options), ()

    def close(self) -> None:
        """Cancels active calls, releases the stored objects that are not detached, and disconnects.

        Active and later calls raise ConnectionAbortedError. Closing again has no effect.
        """
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await run_async(self.close)

    SpGEMM = Engine.spgemm

    @overload
    def spgemm_and_store(
        self,
        a: MatrixLike,
        b: MatrixLike,
        *,
        return_report: Literal[False] = False,
        **options: Unpack[SpGEMMOptions],
    ) -> StoredMatrix: ...

    @overload
    def spgemm_and_store(
        self,
        a: MatrixLike,
        b: MatrixLike,
        *,
        return_report: Literal[True],
        **options: Unpack[SpGEMMOptions],
    ) -> tuple[StoredMatrix, Report]: ...

    def spgemm_and_store(
        self,
        a: MatrixLike,
        b: MatrixLike,
        *,
        return_report: bool = False,
        **options: Unpack[SpGEMMOptions],
    ) -> Any:
        """Like spgemm(), but stores the result on the server."""
        return_report = read_flag("return_report", return_report)
        request = SpGEMMRequest.from_arguments(self._native, a, b, options)
        request.reject_sum("spgemm_and_store")
        result, report = _store_result(
            self, request, self._native.spgemm_and_store, request.options
        )
        return (result, report.to_record()) if return_report else result

    def analyze(
        self, a: MatrixLike, b: MatrixLike, **options: Unpack[SpGEMMOptions]
    ) -> "RemotePlan":
        """Creates a plan on the server. Each use transfers values only, in both directions."""
        plan = RemotePlan(self._native, a, b, options)
        plan.client = self
        return plan

    def store(
        self,
        matrix: MatrixLike,
        *,
        dtype: DTypeLike | None = None,
        semiring: Semiring | None = None,
        **call_options: Unpack[CallOptions],
    ) -> Any:
        """Uploads a sparse matrix as a StoredMatrix, or a dense array as a StoredArray.

        With `semiring`, a dense `matrix` gives a StoredMatrix without the elements that are the
        semiring's identity.
        """
        name = "the matrix"
        if isinstance(matrix, RemoteObject):
            raise TypeError(f"{name} is stored already; fetch() it to store it elsewhere")
        if semiring is None and not is_sparse_operand(matrix, ValidatedMatrix):
            return StoredArray.from_array(self, matrix, dtype, call_options)
        if semiring not in (None, *get_args(Semiring)):
            raise ValueError(f"semiring is {semiring!r}; it must be one of {get_args(Semiring)}")
        operand = to_operand(matrix, name, dtype, get_absent_value(semiring))
        operand.reject_vector(name)
        operand.check_fits()
        operand = operand.with_orientation(False)
        stored = self._native.store(operand.get_local_matrix(), dict(call_options))
        return StoredMatrix(self, replace(operand, native=stored))

    def find(self, handle: str, **call_options: Unpack[CallOptions]) -> Any:
        """Returns the StoredMatrix or two-dimensional StoredArray with `handle`, detached."""
        if not isinstance(handle, str):
            raise TypeError(f"handle must be a string, not {handle!r}")
        matrix = self._wrap(
            self._native.find(handle.removesuffix(TRANSPOSE_SUFFIX), dict(call_options))
        )
        return matrix.T if handle.endswith(TRANSPOSE_SUFFIX) else matrix

    def list(
        self, **call_options: Unpack[CallOptions]
    ) -> "builtins.list[StoredMatrix | StoredArray | ListedPlan]":
        """Returns the matrices, then the arrays and then the plans with this client's `owner`.

        Each group is oldest first. Like the result of find(), the objects are detached.
        """
        start, timeout = time.monotonic(), call_options.get("timeout")
        objects: builtins.list[Any] = []
        for list_objects in (self._native.list_matrices, self._native.list_arrays):
            objects += map(self._wrap, list_objects({**call_options, "progress": None}))
            if timeout is not None:
                call_options["timeout"] = max(timeout - (time.monotonic() - start), math.ulp(0))
        plans = self._native.list_plans(dict(call_options))
        return [*objects, *(ListedPlan(self, plan) for plan in plans)]

    def info(self, **call_options: Unpack[CallOptions]) -> ServerInfo:
        """Returns the server's hardware, kernels, limits and memory usage."""
        return self._native.get_server_info(dict(call_options))

    def tune(self, **call_options: Unpack[CallOptions]) -> TunedProfile:
        """Measures a machine profile on the server, which uses it for all later calls."""
        return self._native.tune(dict(call_options))

    @property
    def traffic(self) -> Traffic:
        """The bytes transferred by all calls of this client."""
        return Traffic(*self._native.get_traffic())

    def _wrap(
        self, stored: _native.StoredMatrix | _native.StoredArray
    ) -> StoredMatrix | StoredArray:
        if isinstance(stored, _native.StoredArray):
            return StoredArray(self, stored, stored.shape)
        return StoredMatrix(self, Operand(stored, DTYPE_BY_VALUE_TYPE.get(stored.value_type)))


class ListedPlan(RemoteObject):
    """A plan that Client.list() returned. It can be released, but cannot multiply."""

    def __init__(self, client: Client, native: _native.ListedPlan) -> None:
        self.client = client
        self._native = native
        self.shape = native.shape  # Of the plan's result, as is `nnz`.
        self.nnz = native.nnz

    def __repr__(self) -> str:
        rows, cols = self.shape
        return f"<plan for a {rows}×{cols} result with {self.nnz} entries on {self.client.address}>"


class RemotePlan(Plan, RemoteObject):
    """The result of Client.analyze(): a plan that is stored on the server."""

    def multiply_and_store(
        self,
        a: MatrixLike | None = None,
        b: MatrixLike | None = None,
        **keywords: Unpack[PlanOperands],
    ) -> StoredMatrix:
        """Like multiply(), but stores the result on the server."""
        request, call_options = self._replace_operands(a, b, keywords)
        return _store_result(self.client, request, self._native.multiply_and_store, call_options)[0]


def _store_result(
    client: Client,
    request: SpGEMMRequest,
    multiply_and_store: Callable[..., tuple[_native.StoredMatrix, _native.Report]],
    keywords: dict[str, Any],
) -> tuple[StoredMatrix, _native.Report]:
    """Checks that the result of `request` can be stored, and calls `multiply_and_store`."""
    result_format = request.infer_result_format()
    if not result_format.is_two_dimensional:
        raise ValueError("a stored result must have two dimensions; reshape the 1-D factor")
    stored, report = multiply_and_store(request.get_native_operands(), keywords)
    dtype = DTYPE_BY_VALUE_TYPE[stored.value_type]
    operand = Operand(stored, dtype, source_class=result_format.csr_class)
    return StoredMatrix(client, operand), report
