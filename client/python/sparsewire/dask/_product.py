"""Partitions an SpGEMM into row blocks, and computes one block on a server."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import _native
from .._client import Client
from .._operands import LOCAL_ENGINE
from .._request import ResultFormat, SpGEMMRequest
from .._scipy import to_scipy
from .._stored_matrix import StoredMatrix
from .._types import CsrResult, MatrixLike, Pattern

# Scalar multiplications per block. A result has at most one entry for each, so this limits a
# block's result to about 200 MB.
MAX_BLOCK_PRODUCTS = 2**24

# The limit where a mask, top-k or sum reduces the result on the server. It is about one second of
# a board's time, so that one Dask scheduler can keep hundreds of boards busy.
MAX_REDUCED_BLOCK_PRODUCTS = 2**28


@dataclass(frozen=True)
class BlockedProduct:
    """The validated operands, with all transposes applied, and the options of one SpGEMM."""

    matrices: dict[str, sparse.csr_array]  # By keyword. A pattern is held as booleans.
    pattern_keywords: frozenset[str]
    options: dict[str, Any]
    result_format: ResultFormat

    @classmethod
    def from_arguments(
        cls, a: MatrixLike, b: MatrixLike, keywords: Mapping[str, Any]
    ) -> "BlockedProduct":
        if keywords.get("third") is not None:
            raise ValueError("sparsewire.dask does not support third; multiply B by it first")
        if keywords.get("progress") is not None:
            raise ValueError("sparsewire.dask does not support progress; use Dask's dashboard")
        request = SpGEMMRequest.from_arguments(LOCAL_ENGINE, a, b, keywords)
        # Servers receive only blocks, so they cannot detect every shape mismatch. They do validate
        # the kernel options, since their kernels may differ from this machine's.
        kernel_defaults = dict.fromkeys(("backend", "policy", "tile_width"))
        _native.validate_spgemm(request.get_native_operands(), request.options | kernel_defaults)
        matrices = {}
        for keyword, operand in request.operands.items():
            matrix = operand.get_local_matrix()
            if request.options.pop(f"transpose_{keyword}", False):
                matrix = matrix.transpose()
            matrices[keyword] = to_scipy(matrix)
        pattern_keywords = frozenset(
            keyword for keyword, operand in request.operands.items() if operand.dtype is None
        )
        return cls(matrices, pattern_keywords, request.options, request.infer_result_format())

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.matrices["a"].shape[0]), int(self.matrices["b"].shape[1])

    @property
    def b(self) -> MatrixLike:
        return self._restore_pattern("b", self.matrices["b"])

    @property
    def b_bytes(self) -> int:
        """The approximate size of B on a server."""
        b = self.matrices["b"]
        return int(8 * len(b.indptr) + 4 * b.nnz + b.data.nbytes)

    def partition_rows(self, min_block_count: int) -> list[int]:
        """Returns the first row of each block, then the row count. Blocks have equal work."""
        a, b = self.matrices["a"], self.matrices["b"]
        cumulative_products = np.zeros(a.nnz + 1, np.int64)
        np.cumsum(np.diff(b.indptr)[a.indices], out=cumulative_products[1:])
        # Each row adds one unit of work, so that rows without products are distributed too.
        work: NDArray[np.int64] = cumulative_products[a.indptr] + np.arange(len(a.indptr))
        is_masked = "mask" in self.matrices and not self.options.get("complement_mask")
        is_reduced = is_masked or self.options.get("top_k") or self.options.get("sum")
        max_products = MAX_REDUCED_BLOCK_PRODUCTS if is_reduced else MAX_BLOCK_PRODUCTS
        block_count = max(min_block_count, -(-int(work[-1]) // max_products))
        inner_bounds = np.searchsorted(work, np.linspace(0, work[-1], block_count + 1)[1:-1])
        return [0, *np.setdiff1d(inner_bounds, [0, a.shape[0]]).tolist(), int(a.shape[0])]

    def multiply_rows(
        self, client: Client, stored_b: StoredMatrix | None, start: int, stop: int
    ) -> Any:
        """Returns rows [start, stop) of the result, or their sum. Bisects them on MemoryError."""
        try:
            return self._multiply_in_one_call(client, stored_b, slice(start, stop))
        except MemoryError:
            if stop - start <= 1:
                raise
        middle = (start + stop) // 2
        top = self.multiply_rows(client, stored_b, start, middle)
        bottom = self.multiply_rows(client, stored_b, middle, stop)
        return top + bottom if self.options.get("sum") else stack_blocks([top, bottom])

    def _multiply_in_one_call(
        self, client: Client, stored_b: StoredMatrix | None, rows: slice
    ) -> Any:
        block = {key: matrix[rows] for key, matrix in self.matrices.items() if key != "b"}
        if stored_b is None and self.options.get("similarity") not in (None, "none"):
            block["b"] = self.matrices["b"]  # The norms of its columns depend on all of its rows.
        elif stored_b is None:
            # Send only the rows of B that this block indexes, and renumber A's columns to match.
            a = block["a"]
            b_rows, columns = np.unique(a.indices, return_inverse=True)
            block["a"] = sparse.csr_array((a.data, columns, a.indptr), (a.shape[0], len(b_rows)))
            block["b"] = self.matrices["b"][b_rows]
        operands: dict[str, Any] = {"b": stored_b}
        operands |= {key: self._restore_pattern(key, matrix) for key, matrix in block.items()}
        options = dict(self.options)
        if options.get("triangle") not in (None, "full") or options.get("drop_diagonal"):
            options["diagonal_offset"] = (options.get("diagonal_offset") or 0) + rows.start
        return client.spgemm(**operands, **options)

    def _restore_pattern(self, keyword: str, matrix: sparse.csr_array) -> MatrixLike:
        return Pattern(matrix) if keyword in self.pattern_keywords else matrix


def stack_blocks(blocks: list[CsrResult], csr_class: type = sparse.csr_array) -> CsrResult:
    return csr_class(sparse.vstack(blocks, format="csr"))
