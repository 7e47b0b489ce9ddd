"""Whole algorithms whose data stays on a server: python algorithms.py HOST:PORT GRAPH.mtx

Each function takes SciPy's csr_array and NumPy arrays, or the stored objects of Client.store().
"""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import io, sparse

import sparsewire

UNREACHABLE = 1e300  # A finite distance, so that differences are never NaN.


def normalize_rows(matrix: Any, total: float = 1) -> Any:
    """Scales each row of a nonnegative matrix so that it sums to `total`, unless it is zero."""
    sums = np.maximum(matrix.sum(axis=1), sys.float_info.min)
    return matrix.multiply((total / sums)[:, None]).tocsr()


def cluster_markov(graph: Any, step_count: int = 12, threshold: float = 1e-3) -> Any:
    """Returns the flow matrix of a graph with self-loops. Row i has the attractors of vertex i."""
    flow = normalize_rows(graph)
    for _ in range(step_count):
        expanded = sparsewire.prune(flow @ flow, threshold=threshold)
        flow = normalize_rows(expanded.power(2))
    return flow


def compute_pagerank(links: Any, damping: float = 0.85, tolerance: float = 1e-8) -> Any:
    """Solves x = dPᵀx + 1, whose normalized solution also accounts for pages without links."""
    transition = normalize_rows(links, damping).T
    rank = np.ones_like(links.diagonal(), dtype=float)
    # Each iteration multiplies the error by at most `damping`.
    for _ in range(math.ceil(math.log(tolerance, damping))):
        rank = transition @ rank + 1
    return rank / rank.sum()


def solve_conjugate_gradients(
    a: Any, b: Any, tolerance: float = 1e-8, max_iterations: int = 10_000
) -> Any:
    """Solves A·x = b for a symmetric positive definite A."""
    x, residual, direction = np.zeros_like(b), b.copy(), b
    squared_norm = residual @ residual
    limit = (tolerance * np.linalg.norm(b)) ** 2
    for _ in range(max_iterations):
        if squared_norm <= limit:
            break
        product = a @ direction
        step = squared_norm / (direction @ product)
        x += step * direction
        residual -= step * product
        previous_squared_norm, squared_norm = squared_norm, residual @ residual
        direction = residual + (squared_norm / previous_squared_norm) * direction
    return x


def find_shortest_paths(lengths: Any, distances: Any, spmm: Callable[..., Any]) -> Any:
    """Runs Bellman-Ford from `distances`: 0 at the source, and UNREACHABLE elsewhere.

    SciPy has no min-plus product, so `spmm` is sparsewire.spmm or that of a Client.
    """
    for _ in range(lengths.shape[0]):
        shorter = spmm(lengths.T, distances, semiring="min-plus", addend=distances)
        if (distances - shorter).max() == 0:
            return distances
        distances = shorter
    raise ValueError("lengths has a cycle of negative length")


def find_similar_rows(sets: Any, spgemm: Callable[..., Any], top_k: int = 10) -> Any:
    """Returns each row's `top_k` Jaccard similarities to other rows, without the full product.

    `spgemm` is sparsewire.spgemm, or the spgemm_and_store of a Client.
    """
    return spgemm(sets, sets.T, similarity="jaccard", drop_diagonal=True, top_k=top_k)


def main(address: str, path: str) -> None:
    graph = sparse.csr_array(io.mmread(path), dtype=float)
    order = graph.shape[0]
    with sparsewire.Client(address) as client:
        links = abs(client.store(graph))
        identity = sparse.eye_array(order, format="csr")
        print("highest PageRank:", compute_pagerank(links).max())

        flow = cluster_markov(links + identity).fetch()
        print("clusters:", len(np.unique(flow.argmax(axis=1))))

        undirected = links.maximum(links.T)
        degrees = undirected.sum(axis=1)
        laplacian = client.store(identity).multiply(degrees + 1) - undirected
        print(
            "norm of the solution:", np.linalg.norm(solve_conjugate_gradients(laplacian, degrees))
        )

        start = client.store(np.where(np.arange(order) == 0, 0, UNREACHABLE))
        distances = find_shortest_paths(links, start, client.spmm).fetch()
        print("reachable from vertex 0:", np.count_nonzero(distances < UNREACHABLE))

        print("highest similarity:", find_similar_rows(links, client.spgemm_and_store).max())
        print(client.traffic)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: algorithms.py HOST:PORT GRAPH.mtx")
    main(*sys.argv[1:])
