"""Times similarity search, one-row queries and BSR Galerkin products from Python, on one thread."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import graphblas
import numpy as np
import pyamg
from numpy.typing import NDArray
from scipy import io, sparse
from sparse_dot_topn import sp_matmul_topn

import sparsewire
from generated import make_name_vectors
from interfaces.timing import format_duration, measure_seconds

TOP_K = 10
THRESHOLD = 0.8
QUERY_COUNT = 100

spgemm = partial(sparsewire.spgemm, threads=1)


@dataclass(frozen=True)
class Comparison:
    """Two functions for one task. Their results were checked against each other."""

    title: str
    run_sparsewire: Callable[[], Any]
    run_reference: Callable[[], Any]


def assert_close(actual: Any, expected: Any) -> None:
    assert abs(actual - expected).max() <= 1e-5 * abs(expected).max()


def multiply_galerkin(r: Any, a: Any, p: Any) -> Any:
    return r @ a @ p


def compare_galerkin() -> Iterator[Comparison]:
    """The first two levels of smoothed aggregation, whose blocks are 2×2 and then 3×3."""
    for side in (60, 200):
        a, near_null_space = pyamg.gallery.linear_elasticity((side, side))
        levels = pyamg.smoothed_aggregation_solver(a, near_null_space, max_levels=3).levels
        for index, level in enumerate(levels[:2]):
            run = partial(spgemm, level.R, level.A, third=level.P, format="bsr")
            run_reference = partial(multiply_galerkin, level.R, level.A, level.P)
            assert run().blocksize == run_reference().blocksize
            assert_close(run(), run_reference())
            yield Comparison(f"{side}×{side} grid, level {index}", run, run_reference)


def compare_top_k() -> Iterator[Comparison]:
    """sparse_dot_topn has no triangle, so it computes both halves."""
    for count, dtype in (10_000, np.float32), (10_000, np.float64), (20_000, np.float32):
        a = sparse.csr_matrix(make_name_vectors(count), dtype=dtype)
        run = partial(spgemm, a, a.T, top_k=TOP_K, threshold=THRESHOLD, triangle="strict-upper")
        run_reference = partial(sp_matmul_topn, a, a.T, top_n=TOP_K, threshold=THRESHOLD)
        expected = run_reference()
        assert np.diff(expected.indptr).max() < TOP_K  # So the triangle changes no row's top k.
        assert_close(run(), sparse.triu(expected, 1))
        yield Comparison(f"{count:,} names, {np.dtype(dtype)}", run, run_reference)


def search_with_sparsewire(graph: sparsewire.PreparedMatrix) -> NDArray[np.int64]:
    """Returns the breadth-first level of each vertex from vertex 0, or 0 if it is unreachable."""
    levels = np.zeros(graph.shape[0], np.int64)
    frontier, level = sparse.eye_array(1, len(levels), format="csr"), 1
    while frontier.nnz:
        levels[frontier.indices] = level
        frontier = spgemm(frontier, graph)
        frontier.data[:] = levels.take(frontier.indices) == 0
        frontier.eliminate_zeros()
        level += 1
    return levels


def search_with_graphblas(graph: Any) -> Any:
    """As search_with_sparsewire(), with the levels as a complemented mask."""
    levels = graphblas.Vector(np.int64, graph.nrows)
    frontier, level = graphblas.Vector.from_coo([0], True, size=graph.nrows), 1
    while frontier.nvals:
        levels(frontier.S) << level
        frontier(~levels.S, replace=True) << frontier.vxm(graph, graphblas.semiring.any_pair[bool])
        level += 1
    return levels.to_dense(0)


def compare_queries(title: str, queries: sparse.csr_array, b: sparse.csr_array) -> Comparison:
    rows = [queries[[row]] for row in range(QUERY_COUNT)]
    vectors = [graphblas.Vector.from_coo(row.indices, row.data, size=b.shape[0]) for row in rows]
    prepared, matrix = sparsewire.prepare(b), graphblas.io.from_scipy_sparse(b)
    assert_close(spgemm(rows[0], prepared).toarray()[0], vectors[0].vxm(matrix).new().to_dense(0))
    return Comparison(
        f"{QUERY_COUNT} queries, {title}",
        lambda: [spgemm(row, prepared).nnz for row in rows],
        lambda: [vector.vxm(matrix).new().nvals for vector in vectors],
    )


def compare_graph_steps(path: Path) -> Iterator[Comparison]:
    graph = sparse.csr_array(io.mmread(path), dtype=np.float64)
    yield compare_queries(path.name, graph, graph)
    tiled = sparse.block_diag([graph] * 10, format="csr")
    yield compare_queries("10 copies of it", tiled, tiled)
    names = make_name_vectors(40_000)
    yield compare_queries("40,000 names", names, names.T.tocsr())
    run = partial(search_with_sparsewire, sparsewire.prepare(graph))
    run_reference = partial(search_with_graphblas, graphblas.io.from_scipy_sparse(graph))
    np.testing.assert_array_equal(run(), run_reference())
    yield Comparison(f"BFS of {path.name}", run, run_reference)


def print_suite(reference: str, target: float, comparisons: Iterator[Comparison]) -> None:
    print(f"| case | sparsewire | {reference} | speedup |\n| --- | ---: | ---: | ---: |")
    speedups = []
    for comparison in comparisons:
        seconds = measure_seconds(comparison.run_sparsewire)
        reference_seconds = measure_seconds(comparison.run_reference)
        speedups.append(reference_seconds / seconds)
        durations = f"{format_duration(seconds)} | {format_duration(reference_seconds)}"
        print(f"| {comparison.title} | {durations} | {speedups[-1]:.2f}× |")
    print(f"\nGeometric mean {geometric_mean(speedups):.2f}×; the target is {target:g}×.\n")


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench search", description=__doc__)
    parser.add_argument("graph", type=Path, help="a Matrix Market file, such as usroads-48")
    names = ["galerkin", "top-k", "queries"]
    parser.add_argument("--suites", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    graphblas.init(blocking=False)
    graphblas.ss.config["nthreads"] = 1
    suites = {
        "galerkin": ("SciPy", 2, compare_galerkin()),
        "top-k": ("sparse_dot_topn", 4, compare_top_k()),
        "queries": ("python-graphblas", 1, compare_graph_steps(arguments.graph)),
    }
    for name in arguments.suites:
        print_suite(*suites[name])


if __name__ == "__main__":
    main()
