"""Defines each operation once, for SciPy, C++ (see bound_operation.h), Python and the CLI."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import norm
from sparse_dot_topn import sp_matmul_topn

import sparsewire


@dataclass(frozen=True)
class Operation:
    # "spgemm", "unsorted", "plan", "spmm", "prepared-spmm", or the name of an ArrayOperation.
    function: str
    operands: Mapping[str, str]  # Maps a parameter to a key of structures.make_operands().
    run_reference: Callable[..., Any]  # SciPy, or sparse_dot_topn for top-k.
    options: Mapping[str, object] = field(default_factory=dict)
    dtypes: Sequence[str] = ("f64",)
    # Whether the operands and the result stay on the server. Python then runs `run_reference`.
    is_stored: bool = False

    def bind_python(self, client: sparsewire.Client, inputs: Sequence[Any]) -> Callable[[], Any]:
        """Does the untimed set-up, and returns the timed call."""
        if self.is_stored:
            return partial(self.run_reference, *map(client.store, inputs))
        keywords: dict[str, Any] = dict(zip(self.operands, inputs, strict=True))
        a, b = keywords.pop("a"), keywords.pop("b")
        keywords |= {**self.options, "threads": 1}
        match self.function:
            case "plan":
                return partial(sparsewire.analyze(a, b, **keywords).multiply, a.data, b.data)
            case "prepared-spmm":
                return partial(sparsewire.prepare(a).multiply, b, **keywords)
            case "spmm":
                return partial(sparsewire.spmm, a, b, **keywords)
            case "unsorted":
                keywords["sort_indices"] = False
        return partial(sparsewire.spgemm, a, b, **keywords)

    def get_cli_arguments(self) -> list[str]:
        """Returns [] for an operation that needs state between calls, which the CLI lacks."""
        commands = {
            "spgemm": ["multiply"],
            "unsorted": ["multiply", "--unsorted"],
            "spmm": ["spmm"],
        }
        if self.is_stored or self.function not in commands:
            return []
        paths = {name: f"{stem}.mtx" for name, stem in self.operands.items()}
        arguments = [*commands[self.function], paths.pop("a"), paths.pop("b")]
        flags = {**paths, **self.options}
        return arguments + [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]


def _sort_rows(matrix: Any) -> Any:
    result = matrix.tocsr()
    result.sort_indices()
    return result


def _multiply_sorted(a: Any, b: Any) -> Any:
    return _sort_rows(a @ b)


def _multiply_top_3(a: Any, b: Any) -> Any:
    return sp_matmul_topn(sparse.csr_matrix(a), sparse.csr_matrix(b), top_n=3)


def _compute_cosines(a: Any, b: Any) -> Any:
    c = _multiply_sorted(a, b)
    c.data /= np.repeat(norm(a, axis=1), np.diff(c.indptr)) * norm(b, axis=0)[c.indices]
    return c


NUMERIC_TYPES = ("f64", "f32", "c128", "i64", "i8")
A_B = {"a": "a", "b": "b"}
A_VECTOR = {"a": "a", "b": "x"}
A_BLOCK = {"a": "a", "b": "xs"}

make_stored = partial(Operation, is_stored=True)

OPERATIONS = {
    "product": Operation("spgemm", A_B, _multiply_sorted, dtypes=NUMERIC_TYPES),
    "or-and": Operation(
        "spgemm", {"a": "a1", "b": "b1"}, _multiply_sorted, {"semiring": "or-and"}, ("bool",)
    ),
    "unsorted": Operation("unsorted", A_B, operator.matmul),
    "transposed": Operation(
        "spgemm", A_B | {"a": "at"}, lambda at, b: _multiply_sorted(at.T, b), {"transpose_a": True}
    ),
    "masked": Operation("spgemm", A_B | {"mask": "mask"}, lambda a, b, m: (a @ b).multiply(m)),
    "addend": Operation(
        "spgemm",
        A_B | {"addend": "mask"},
        lambda a, b, c: _sort_rows(2 * (a @ b) + c),
        {"alpha": 2},
    ),
    "third": Operation("spgemm", A_B | {"third": "b"}, lambda a, b, c: _sort_rows(a @ b @ c)),
    "triangle": Operation(
        "spgemm", A_B, lambda a, b: sparse.triu(a @ b, format="csr"), {"triangle": "upper"}
    ),
    # SciPy has no semirings. Its plain product has the same pattern.
    "min-plus": Operation("spgemm", A_B, _multiply_sorted, {"semiring": "min-plus"}),
    "cosine": Operation("spgemm", A_B, _compute_cosines, {"similarity": "cosine"}),
    "top-3": Operation("spgemm", A_B, _multiply_top_3, {"top_k": 3}),
    "plan": Operation("plan", A_B, _multiply_sorted),
    "spmv": Operation("spmm", A_VECTOR, operator.matmul),
    "spmv-prepared": Operation("prepared-spmm", A_VECTOR, operator.matmul),
    "spmm": Operation("spmm", A_BLOCK, operator.matmul, dtypes=NUMERIC_TYPES),
    "spmm-prepared": Operation("prepared-spmm", A_BLOCK, operator.matmul),
    "stored-product": make_stored("spgemm", A_B, operator.matmul),
    "stored-spmv": make_stored("prepared-spmm", A_VECTOR, operator.matmul),
    "stored-add": make_stored("add", {"a": "a", "b": "mask"}, operator.add),
    "stored-abs": make_stored("abs", {"a": "a"}, abs),
    "stored-row-sums": make_stored("sum", {"a": "a"}, lambda a: a.sum(axis=1), {"axis": 1}),
    "stored-dense-add": make_stored("add", {"a": "xs", "b": "xs"}, operator.add),
    "stored-dense-sum": make_stored("sum", {"a": "xs"}, lambda x: x.sum()),
}
