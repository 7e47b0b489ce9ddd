"""Flags operations whose time grows faster than their necessary work on skewed matrices.

Each operation runs on one thread at two sizes, the second 10 times the first. Its excess growth is
the ratio of the two times divided by the ratio of the necessary work: about 1 if the algorithm is
linear in that work, and about 10 if it is quadratic. The exit status is 1 if any case is flagged.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import sparsewire
from cases import count_products
from generated import make_pattern
from interfaces.structures import VECTOR_COUNT, assign_values
from interfaces.timing import format_duration, measure_seconds
from tables import format_markdown_table

SIZE_FACTOR = 10
# The larger size may exceed a cache that holds the smaller one, which alone causes up to about 3.
MAX_EXCESS_GROWTH = 4.0
# A case whose necessary work exceeds this multiple of its input is inherently superlinear, as
# hub·hub is without a mask. It is skipped.
MAX_WORK_PER_ELEMENT = 20


def make_path(n: int) -> Any:
    return sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(n, n))


def make_long_row(n: int, row: int) -> Any:
    """Returns a path graph in which `row` is dense."""
    return make_path(n) + make_pattern(np.full(n, row), np.arange(n), (n, n))


def make_hub(n: int, vertex: int) -> Any:
    """Returns a path graph in which `vertex` is adjacent to every vertex."""
    long_row = make_long_row(n, vertex)
    return long_row + long_row.T


PATTERNS: dict[str, Callable[[int], Any]] = {
    "path": make_path,
    "hub": lambda n: make_hub(n, n // 2),
    "long-row": lambda n: make_long_row(n, n // 2),
    "single-row": lambda n: make_pattern(np.zeros(n, int), np.arange(n), (1, n)),
    "scalar": lambda _: sparse.eye_array(1),
    # The strictly lower triangle, as in triangle counting.
    "lower-hub-first": lambda n: sparse.tril(make_hub(n, 0), -1),
    "lower-hub-middle": lambda n: sparse.tril(make_hub(n, n // 2), -1),
    "lower-hub-last": lambda n: sparse.tril(make_hub(n, n - 1), -1),
}
SYMMETRIC_PATTERNS = ("path", "hub", "scalar")


class Structure(NamedTuple):
    """The names of three patterns. A name that ends in ".T" denotes the transpose."""

    a: str
    b: str
    mask: str


# list_structures() adds the transpose of each.
STRUCTURES = [
    Structure("hub", "hub", "hub"),
    Structure("hub", "path", "hub"),
    Structure("long-row", "long-row", "long-row"),
    Structure("long-row", "long-row.T", "hub"),
    Structure("long-row.T", "long-row", "hub"),
    Structure("single-row", "path", "single-row"),
    Structure("single-row", "hub", "single-row"),
    Structure("single-row", "single-row.T", "scalar"),
    Structure("single-row.T", "single-row", "path"),
    *(Structure(*[f"lower-hub-{position}"] * 3) for position in ("first", "middle", "last")),
]


def transpose_name(name: str) -> str:
    if name in SYMMETRIC_PATTERNS:
        return name
    return name.removesuffix(".T") if name.endswith(".T") else f"{name}.T"


def list_structures() -> list[Structure]:
    transposes = [Structure(*map(transpose_name, (b, a, mask))) for a, b, mask in STRUCTURES]
    return list(dict.fromkeys(STRUCTURES + transposes))


@cache
def make_matrix(name: str, n: int) -> Any:
    pattern = PATTERNS[name.removesuffix(".T")](n)
    return assign_values(pattern.T if name.endswith(".T") else pattern, np.random.default_rng(0))


def count_elements(*matrices: Any) -> int:
    return sum(int(matrix.nnz + matrix.shape[0]) for matrix in matrices)


def count_spgemm_work(a: Any, b: Any, mask: Any) -> int:
    return count_elements(a, b, mask) + count_products(a, b)


def count_masked_work(a: Any, b: Any, mask: Any) -> int:
    """An entry of the mask needs at most the shorter of its row of A and its column of B."""
    rows, columns = mask.nonzero()
    column_lengths = np.bincount(b.indices, minlength=b.shape[1])
    intersection_work = int(np.minimum(np.diff(a.indptr)[rows], column_lengths[columns]).sum())
    return count_elements(a, b, mask) + min(intersection_work, count_products(a, b))


def count_spmm_work(a: Any, _b: Any, _mask: Any) -> int:
    return count_elements(a) + int(a.shape[1])


TimedCall = Callable[[], object]


@dataclass(frozen=True)
class Operation:
    # Takes A, B and the mask, and does the untimed set-up. Returns None if it does not apply.
    bind: Callable[[Any, Any, Any], TimedCall | None]
    count_work: Callable[[Any, Any, Any], int] = count_spgemm_work


def bind_spgemm(a: Any, b: Any, **options: Any) -> TimedCall:
    return partial(sparsewire.spgemm, a, b, threads=1, **options)


def bind_analyze(a: Any, b: Any, **options: Any) -> Callable[[], sparsewire.Plan]:
    return partial(sparsewire.analyze, a, b, threads=1, **options)


def bind_plan(a: Any, b: Any, **options: Any) -> TimedCall:
    return partial(bind_analyze(a, b, **options)().multiply, a.data, b.data)


def reverse_rows(matrix: Any) -> Any:
    """Returns an equal matrix whose column indices decrease within each row."""
    order = np.lexsort((-matrix.indices, matrix.tocoo().row))
    return sparse.csr_array(
        (matrix.data[order], matrix.indices[order], matrix.indptr), matrix.shape
    )


def make_spgemm(**options: Any) -> Operation:
    return Operation(lambda a, b, _: bind_spgemm(a, b, **options))


def make_masked(bind: Callable[..., TimedCall], **options: Any) -> Operation:
    return Operation(lambda a, b, mask: bind(a, b, mask=mask, **options), count_masked_work)


def make_spmm(vector_count: int, *, transpose_a: bool = False) -> Operation:
    def bind(a: Any, _b: Any, _mask: Any) -> TimedCall:
        x = np.ones((a.shape[0 if transpose_a else 1], vector_count))
        return partial(sparsewire.spmm, a, x, transpose_a=transpose_a, threads=1)

    return Operation(bind, count_spmm_work)


def make_prepare(vector_count: int, **options: Any) -> Operation:
    """Times the preparation of A together with its first multiplication."""

    def bind(a: Any, _b: Any, _mask: Any) -> TimedCall | None:
        if "reorder" in options and a.shape[0] != a.shape[1]:
            return None
        x = np.ones((a.shape[1], vector_count))
        return lambda: sparsewire.prepare(a, **options).multiply(x, threads=1)

    return Operation(bind, count_spmm_work)


OPERATIONS = {
    "spgemm": make_spgemm(),
    "unsorted-input": Operation(lambda a, b, _: bind_spgemm(reverse_rows(a), reverse_rows(b))),
    "transpose-a": Operation(lambda a, b, _: bind_spgemm(a.T.tocsr(), b, transpose_a=True)),
    "transpose-b": Operation(lambda a, b, _: bind_spgemm(a, b.T.tocsr(), transpose_b=True)),
    "third": Operation(
        lambda a, b, _: bind_spgemm(a, b, third=sparse.eye_array(b.shape[1], format="csr"))
    ),
    "addend": Operation(lambda a, b, mask: bind_spgemm(a, b, addend=mask)),
    "min-plus": make_spgemm(semiring="min-plus"),
    "threshold": make_spgemm(threshold=4),
    "top-3": make_spgemm(top_k=3),
    "top-tenth": Operation(lambda a, b, _: bind_spgemm(a, b, top_k=b.shape[1] // 10 + 1)),
    "sum": make_spgemm(sum=True),
    "estimate": Operation(lambda a, b, _: partial(sparsewire.estimate, a, b, threads=1)),
    "analyze": Operation(lambda a, b, _: bind_analyze(a, b)),
    "plan": Operation(lambda a, b, _: bind_plan(a, b)),
    "complement": Operation(lambda a, b, mask: bind_spgemm(a, b, mask=mask, complement_mask=True)),
    "masked": make_masked(bind_spgemm),
    "masked-top-3": make_masked(bind_spgemm, top_k=3),
    "masked-analyze": make_masked(bind_analyze),
    "masked-plan": make_masked(bind_plan),
    "triangles": make_masked(bind_spgemm, semiring="plus-pair", sum=True),
    "spmv": make_spmm(1),
    "spmm": make_spmm(VECTOR_COUNT),
    "spmm-transpose": make_spmm(VECTOR_COUNT, transpose_a=True),
    "prepare-spmv": make_prepare(1),
    "prepare-spmm": make_prepare(VECTOR_COUNT),
    **{f"reorder-{name}": make_prepare(1, reorder=name) for name in ("random", "bfs", "metis")},
}


class Growth(NamedTuple):
    excess: float
    small_seconds: float
    large_seconds: float
    label: str


def measure_growth(operation: Operation, structure: Structure, n: int, label: str) -> Growth | None:
    """Returns None if the operation does not apply to `structure` or is inherently superlinear."""
    small, large = (
        [make_matrix(name, size) for name in structure] for size in (n, SIZE_FACTOR * n)
    )
    large_work = operation.count_work(*large)
    if large_work > MAX_WORK_PER_ELEMENT * count_elements(*large):
        return None
    run_small, run_large = operation.bind(*small), operation.bind(*large)
    if run_small is None or run_large is None:
        return None
    small_seconds = measure_seconds(run_small, batch_count=2)
    large_seconds = measure_seconds(run_large, batch_count=2)
    excess = (large_seconds / small_seconds) / (large_work / operation.count_work(*small))
    return Growth(excess, small_seconds, large_seconds, label)


def measure_operation(operation: Operation, n: int) -> Iterator[Growth]:
    # SpMM uses only A, so structures with the same A get the same label and run once.
    label_format = "{0}" if operation.count_work is count_spmm_work else "{0} · {1}"
    structures = {label_format.format(*structure): structure for structure in list_structures()}
    for label, structure in structures.items():
        if growth := measure_growth(operation, structure, n, label):
            if growth.excess > MAX_EXCESS_GROWTH:  # Measured again, in case it was noise.
                growth = min(growth, measure_growth(operation, structure, n, label) or growth)
            yield growth


def format_row(name: str, growth: Growth) -> list[str]:
    times = map(format_duration, (growth.small_seconds, growth.large_seconds))
    growth_status = "flagged" if growth.excess > MAX_EXCESS_GROWTH else ""
    return [name, growth.label, *times, f"{growth.excess:.1f}", growth_status]


def main() -> int:
    parser = argparse.ArgumentParser("./dev bench growth", description=__doc__)
    names = list(OPERATIONS)
    parser.add_argument("--operations", nargs="+", choices=names, default=names)
    parser.add_argument("--size", type=int, default=20_000, help="the smaller matrix order")
    arguments = parser.parse_args()
    rows = []
    is_any_flagged = False
    for name in arguments.operations:
        print(name, file=sys.stderr)
        results = sorted(measure_operation(OPERATIONS[name], arguments.size), reverse=True)
        flagged = [growth for growth in results if growth.excess > MAX_EXCESS_GROWTH]
        is_any_flagged |= bool(flagged)
        rows += [format_row(name, growth) for growth in flagged or results[:1]]
    sizes = [f"n = {size:,}" for size in (arguments.size, SIZE_FACTOR * arguments.size)]
    print(format_markdown_table(["operation", "operands", *sizes, "excess", ""], rows), end="")
    return int(is_any_flagged)


if __name__ == "__main__":
    sys.exit(main())
