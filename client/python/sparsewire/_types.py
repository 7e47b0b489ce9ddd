"""Operand and result types, and the keyword arguments of each function for type checkers.

Passing None for a keyword selects its default.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse


@dataclass(frozen=True)
class Pattern:
    """Marks an operand whose entries all count as 1. Its values are neither read nor sent."""

    matrix: sparse.sparray | sparse.spmatrix | ArrayLike


class ValidatedMatrix:
    """Base class of prepared and stored matrices, which a call need not convert or validate."""

    _operand: Any  # An _operands.Operand.


class RemoteMatrixBase(ValidatedMatrix):
    """Base class of StoredMatrix, by which the modules that it imports recognize one."""


class RemoteArrayBase:
    """Base class of StoredArray, by which the modules that it imports recognize one."""

    shape: tuple[int, ...]

    def _get_native(self, ndim: int = 1) -> Any:
        """Returns the native array in this shape. A vector is a column, or a row if `ndim` is 2."""
        raise NotImplementedError

    def _wrap(self, native: Any, ndim: int) -> Any:
        """Returns a result on the same server. If `ndim` is 1, `native` must be a column."""
        raise NotImplementedError


def is_sparse_operand(value: Any, validated_class: type | tuple[()] = ()) -> bool:
    """Returns whether `value` is a SciPy sparse matrix, a Pattern or a `validated_class`."""
    return sparse.issparse(value) or isinstance(value, (Pattern, validated_class))


MatrixLike: TypeAlias = sparse.sparray | sparse.spmatrix | ArrayLike | Pattern | ValidatedMatrix
CsrResult: TypeAlias = sparse.csr_array | sparse.csr_matrix
Backend: TypeAlias = Literal["auto", "scalar", "rvv", "avx2", "cuda"]
Baseline: TypeAlias = Literal["sampled", "full", "none"]
Semiring: TypeAlias = Literal[
    "plus-times",
    "plus-pair",
    "plus-first",
    "plus-second",
    "or-and",
    "min-plus",
    "min-max",
    "min-times",
    "min-first",
    "min-second",
    "max-plus",
    "max-min",
    "max-times",
]


class CallOptions(TypedDict, total=False):
    """Keywords of every function that computes or sends a request."""

    timeout: float | None  # In seconds, for all attempts together.
    # Called with the completed fraction, from 0 to 1. An exception in it cancels the call.
    progress: Callable[[float], object] | None


class SpGEMMOptions(CallOptions, total=False):
    """Keywords of SpGEMM. They apply in the order mask, scale and add, triangle, prune, top-k."""

    third: MatrixLike | None  # A third factor: the result is A·B·third.
    mask: MatrixLike | None  # Only its sparsity pattern is used.
    addend: MatrixLike | None  # The C of αAB + βC.
    dtype: DTypeLike | None  # Converts the operands first.
    transpose_a: bool
    transpose_b: bool
    conjugate_a: bool
    conjugate_b: bool
    semiring: Semiring | None
    # Compares row i of A with column j of B: the cosine by values, and the others by patterns.
    similarity: Literal["none", "jaccard", "cosine", "dice"] | None
    complement_mask: bool
    alpha: complex
    beta: complex
    alpha_imag: float  # The imaginary part of a real `alpha`.
    beta_imag: float
    triangle: Literal["full", "upper", "lower", "strict-upper", "strict-lower"] | None
    drop_diagonal: bool
    diagonal_offset: int  # For those two, the diagonal is the entries (i, i + diagonal_offset).
    threshold: float | None  # Keeps entries with |c| ≥ threshold.
    drop_zeros: bool
    top_k: int | None  # Keeps each row's k largest signed values; 0 keeps all.
    largest: bool  # If False, top_k keeps the smallest values.
    sort_by_value: bool  # Orders each row by rank in the top k, not by column.
    backend: Backend
    policy: str
    tile_width: int | None
    threads: int | None  # 0 uses all threads; 1 uses only the calling thread.
    baseline: Baseline


class PlanOperands(CallOptions, total=False):
    """Keywords of Plan.multiply()."""

    third: MatrixLike | None
    addend: MatrixLike | None


class SpMMLayoutOptions(TypedDict, total=False):
    """Keywords that select the storage format (layout) into which SpMM converts A."""

    transpose_a: bool
    conjugate_a: bool
    semiring: Semiring | None
    backend: Backend
    policy: str
    block_rows: int | None
    block_cols: int | None
    tile_width: int | None
    reorder: Literal["none", "random", "bfs", "metis"]
    stationary: Literal["auto", "output", "weight", "input"]


class SpMMRunOptions(CallOptions, total=False):
    """Keywords of one multiplication by a prepared A."""

    iterations: int  # The n of Y = Aⁿ·X.
    split: Literal["nonzeros", "rows"]  # The quantity that is divided equally among threads.
    threads: int | None
    baseline: Baseline
    addend: ArrayLike | None  # Z, which has the shape of Y.
    alpha: complex  # The α and β of Y = αA·X + βZ.
    beta: complex
    alpha_imag: float
    beta_imag: float


class SpMMOptions(SpMMLayoutOptions, SpMMRunOptions, total=False):
    """Keywords of spmm(), which prepares A and multiplies in one call."""


class BenchOptions(CallOptions, total=False):
    """Keywords of bench(). Its `timeout` applies to each multiplication separately."""

    operations: str | Sequence[str] | None  # Of spgemm, masked, spmv, spmm and microbenchmarks.
    dtypes: str | Sequence[str] | None  # Value types such as "f32"; by default, all.
    threads: int | None  # The thread counts are 1, 2, 4 and so on, up to this.
    repeat: int  # The number of runs of each kernel.
    vectors: int  # The number of dense vectors in the operation spmm.
    scale: float  # Multiplies the sizes of the built-in matrices and the microbenchmark table.
    label: str | None  # The machine's name in the report.


class ClientOptions(TypedDict, total=False):
    """Keywords of Client(). Any TLS or token keyword enables TLS."""

    tls: bool  # Without tls_ca_file, the system's certificate authorities are trusted.
    tls_ca_file: str | PathLike[str] | None
    tls_cert_file: str | PathLike[str] | None
    tls_key_file: str | PathLike[str] | None
    tls_server_name: str | None  # The name in the certificate, if it differs from the address.
    token_file: str | PathLike[str] | None
    owner: str | None  # A secret. Client.list() returns what was stored with the same owner.
    max_attempts: int  # Attempts per call while the server is unreachable or busy.
    max_result_bytes: int | None  # The server rejects a larger result before sending it.
    compression: Literal["auto", "on", "off"]  # Whether matrices are compressed on the wire.
    single_server: bool | None  # Sends all calls to one of the address's servers.


@dataclass(frozen=True)
class Estimate:
    """The exact size of an SpGEMM and its result."""

    products: int  # The number of scalar multiplications.
    shape: tuple[int, ...]
    nnz: int
    dtype: np.dtype[Any]
    bytes: int  # The size of the result's arrays, which fetching it from a server transfers.


class Traffic(NamedTuple):
    """Bytes of RPC messages, without the framing of HTTP/2 and TLS."""

    sent_bytes: int
    received_bytes: int
