"""Sparse matrix products for SciPy, in this process or on a RISC-V server.

C = sparsewire.spgemm(A, B)
C = sparsewire.Client("board:50051").spgemm(A, B)
"""

from . import _native
from ._async import run_async
from ._client import Client, ListedPlan, RemotePlan
from ._engine import create_local_engine as _create_local_engine
from ._plan import Plan
from ._records import (
    Kernel,
    KernelShare,
    MachineInfo,
    Report,
    ServerInfo,
    ServerLimits,
    SpMMReport,
    TunedProfile,
)
from ._spmm import PreparedMatrix, prepare
from ._stored_array import StoredArray
from ._stored_matrix import StoredMatrix, prune, tril, triu
from ._types import (
    BenchOptions,
    ClientOptions,
    Estimate,
    Pattern,
    SpGEMMOptions,
    SpMMLayoutOptions,
    SpMMOptions,
    SpMMRunOptions,
    Traffic,
)

__all__ = [
    "BenchOptions",
    "Client",
    "ClientOptions",
    "Estimate",
    "Kernel",
    "KernelShare",
    "ListedPlan",
    "MachineInfo",
    "Pattern",
    "Plan",
    "PreparedMatrix",
    "RemotePlan",
    "Report",
    "ServerInfo",
    "ServerLimits",
    "SpGEMMOptions",
    "SpMMLayoutOptions",
    "SpMMOptions",
    "SpMMReport",
    "SpMMRunOptions",
    "StoredArray",
    "StoredMatrix",
    "Traffic",
    "TunedProfile",
    "analyze",
    "bench",
    "estimate",
    "info",
    "prepare",
    "prune",
    "run_async",
    "spgemm",
    "spmm",
    "tril",
    "triu",
]

_local_engine = _create_local_engine()

spgemm = _local_engine.spgemm
spmm = _local_engine.spmm
estimate = _local_engine.estimate
analyze = _local_engine.analyze
bench = _local_engine.bench


def info() -> MachineInfo:
    """Returns the instruction set, threads, memory and kernels available to this process."""
    return _native.get_machine_info()


__version__ = info().version
