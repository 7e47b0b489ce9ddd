"""Measures algorithms and single operations on a one-thread loopback server, against SciPy."""

import argparse
import operator
import socket
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

import algorithms
import sparsewire
from interfaces.timing import format_duration
from servers import Server

# The offset of tcpi_bytes_acked in Linux's struct tcp_info. tcpi_bytes_received follows it.
TCP_INFO_BYTES_OFFSET = 120

CG_ITERATIONS = 30
PAGERANK_ITERATIONS = 114  # Those of algorithms.compute_pagerank().

# The sparse A and B and the dense x and y have the given entry count; v has one value for each row.
EXPRESSIONS = """
    A + B; A - B; A * 2.5; A / 2.5; A.multiply(B); A.multiply(v); A.multiply(v[:, None])
    A.maximum(B); A.minimum(B); A.power(2); abs(A); A.astype(np.float32); A.conj(); A.sum()
    A.sum(axis=0); A.sum(axis=1); A.max(); A.max(axis=0); A.max(axis=1); A.diagonal()
    A[A.shape[0] // 2 :]; triu(A); prune(A, threshold=0.5); A @ v
    x + y; 2.5 * x; x / y; np.sqrt(x); np.minimum(x, y); x @ y; np.linalg.norm(x); x.sum()
"""


def measure_wall_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def count_socket_bytes() -> int:
    """Returns the TCP payload of this process's open connections, including HTTP/2 headers."""
    total = 0
    for descriptor in Path("/proc/self/fd").iterdir():
        with (
            suppress(OSError),
            socket.fromfd(int(descriptor.name), socket.AF_INET, socket.SOCK_STREAM) as copy,
        ):
            info = copy.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 256)
            total += sum(struct.unpack_from("QQ", info, TCP_INFO_BYTES_OFFSET))
    return total


def measure_bytes(function: Callable[[], object]) -> int:
    initial_bytes = count_socket_bytes()
    function()
    return count_socket_bytes() - initial_bytes


def prune_with_scipy(matrix: Any, threshold: float, in_place: bool = False) -> Any:
    """Requires nonnegative values."""
    matrix = matrix if in_place else matrix.copy()
    matrix.data *= matrix.data >= threshold
    matrix.eliminate_zeros()
    return matrix


def cluster_with_scipy(graph: Any, multiply: Callable[[Any, Any], Any] = operator.matmul) -> Any:
    """algorithms.cluster_markov() on the CSR arrays in place, which is SciPy's fastest way."""
    flow = algorithms.normalize_rows(graph)
    for _ in range(12):
        flow = prune_with_scipy(multiply(flow, flow), 1e-3, in_place=True)
        flow.data *= flow.data
        flow.data /= np.repeat(flow.sum(axis=1), np.diff(flow.indptr))
    return flow


def run_fused_clustering(client: sparsewire.Client, graph: Any) -> Any:
    """algorithms.cluster_markov(), pruned within the SpGEMM so that no full product is stored."""
    flow = algorithms.normalize_rows(graph)
    for _ in range(12):
        flow = client.spgemm_and_store(flow, flow, threshold=1e-3)
        flow = algorithms.normalize_rows(flow.power(2))
    return flow


def run_power_method(links: Any) -> Any:
    """PageRank with five operations in each iteration, of which two test for convergence."""
    transition = algorithms.normalize_rows(links, 0.85).T
    rank = np.full_like(links.diagonal(), 1 / links.shape[0])
    while True:
        previous_rank, rank = rank, transition @ rank
        rank += (1 - rank.sum()) / len(rank)
        if np.linalg.norm(rank - previous_rank, 1) < 1e-8:
            return rank


def run_fused_pagerank(client: sparsewire.Client, links: Any, call_count: int) -> Any:
    """algorithms.compute_pagerank() with its iterations in `call_count` calls of spmm()."""
    transition = algorithms.normalize_rows(links, 0.85).T
    rank = ones = np.ones_like(links.diagonal())
    for _ in range(call_count):
        rank = client.spmm(
            transition, rank, addend=ones, iterations=PAGERANK_ITERATIONS // call_count
        )
    return rank / rank.sum()


def make_poisson_matrix(side: int) -> Any:
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sparse.csr_array(sparse.kronsum(line, line, format="csr"))


def read_graph(path: Path) -> Any:
    return sparse.csr_array(io.mmread(path), dtype=bool).astype(float)


def print_times(
    title: str, run_scipy: Callable[[], Any], run_stored: Callable[[], Any], repeat: int
) -> None:
    """The two alternate, so that a change in the machine's load affects both."""
    times = [[measure_wall_seconds(run) for run in (run_scipy, run_stored)] for _ in range(repeat)]
    scipy_seconds, stored_seconds = np.min(times, axis=0)
    print(
        f"{title}: SciPy {format_duration(scipy_seconds)}, "
        f"stored {format_duration(stored_seconds)}, {scipy_seconds / stored_seconds:.2f}×"
    )


def print_bytes(title: str, run_products: Callable[[], Any], run_stored: Callable[[], Any]) -> None:
    product_bytes, stored_bytes = measure_bytes(run_products), measure_bytes(run_stored)
    print(
        f"{title}: {product_bytes:,} bytes with only products on the server, {stored_bytes:,} "
        f"stored, {stored_bytes / product_bytes:.2%}"
    )


def measure_clustering(client: sparsewire.Client, arguments: argparse.Namespace) -> None:
    graph = read_graph(arguments.clustering_graph)
    graph = sparse.csr_array(graph.maximum(sparse.eye_array(graph.shape[0])))
    stored, run_scipy = client.store(graph), partial(cluster_with_scipy, graph)
    run_stored = partial(algorithms.cluster_markov, stored)
    print_bytes("Markov clustering", partial(run_scipy, client.spgemm), run_stored)
    run_fused = partial(run_fused_clustering, client, stored)
    for title, run in ("Markov clustering", run_stored), ("With `threshold`", run_fused):
        assert abs(run().fetch() - run_scipy()).max() < 1e-6
        print_times(title, run_scipy, run, arguments.repeat)


def measure_pagerank(client: sparsewire.Client, arguments: argparse.Namespace) -> None:
    links = read_graph(arguments.pagerank_graph)
    stored = client.store(links)
    functions: list[Callable[[Any], Any]] = [algorithms.compute_pagerank, run_power_method]
    for function in functions:
        np.testing.assert_allclose(function(stored).fetch(), function(links), rtol=1e-5)
        print_times(
            function.__name__, partial(function, links), partial(function, stored), arguments.repeat
        )
    run_scipy = partial(algorithms.compute_pagerank, links)
    for call_count in (PAGERANK_ITERATIONS, 1):
        run_stored = partial(run_fused_pagerank, client, stored, call_count)
        np.testing.assert_allclose(run_stored().fetch(), run_scipy())
        print_times(
            f"PageRank, spmm() calls: {call_count}", run_scipy, run_stored, arguments.repeat
        )


def measure_cg(client: sparsewire.Client, arguments: argparse.Namespace) -> None:
    solve = algorithms.solve_conjugate_gradients
    a, b = make_poisson_matrix(200), np.ones(200**2)
    stored_a = client.store(a)
    print_bytes(
        "CG, 40,000 unknowns",
        partial(solve, stored_a, b),
        partial(solve, stored_a, client.store(b)),
    )
    a, b = make_poisson_matrix(1000), np.ones(1000**2)
    run_scipy = partial(solve, a, b, max_iterations=CG_ITERATIONS)
    run_stored = partial(solve, client.store(a), client.store(b), max_iterations=CG_ITERATIONS)
    np.testing.assert_allclose(run_stored().fetch(), run_scipy(), rtol=1e-6)
    print_times(
        f"CG, a million unknowns, {CG_ITERATIONS} iterations",
        run_scipy,
        run_stored,
        arguments.repeat,
    )


def make_random_operands(entry_count: int) -> dict[str, Any]:
    random, order = np.random.default_rng(0), entry_count // 10
    operands = {"x": random.random(entry_count), "y": random.random(entry_count)}
    operands["v"] = random.random(order)
    for name in "AB":
        columns = np.sort(random.integers(order, size=(order, 10), dtype=np.int32)).ravel()
        offsets = np.arange(0, entry_count + 1, 10, dtype=np.int32)
        matrix = sparse.csr_array((random.random(entry_count), columns, offsets), (order, order))
        matrix.sum_duplicates()
        operands[name] = matrix
    return operands


def measure_operations(client: sparsewire.Client, arguments: argparse.Namespace) -> None:
    for entry_count in arguments.entries:
        operands = make_random_operands(entry_count)
        local = {"np": np, "triu": sparse.triu, "prune": prune_with_scipy, **operands}
        stored = {"np": np, "triu": sparsewire.triu, "prune": sparsewire.prune}
        stored |= {name: client.store(operand) for name, operand in operands.items()}
        for expression in map(str.strip, EXPRESSIONS.strip().replace("\n", ";").split(";")):
            run = partial(eval, compile(expression, "<expression>", "eval"))
            title = f"{entry_count:,} entries, {expression}"
            print_times(title, partial(run, local), partial(run, stored), arguments.repeat)


def main() -> None:
    parts = {
        "clustering": measure_clustering,
        "pagerank": measure_pagerank,
        "cg": measure_cg,
        "operations": measure_operations,
    }
    parser = argparse.ArgumentParser(prog="./dev bench stored", description=__doc__)
    parser.add_argument("clustering_graph", type=Path, help="a Matrix Market file")
    parser.add_argument("pagerank_graph", type=Path, help="a Matrix Market file")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--entries", nargs="+", type=int, default=[10**6, 10**7])
    parser.add_argument("--repeat", type=int, default=5, help="report the fastest of this many")
    arguments = parser.parse_args()
    with Server("--threads", "1") as server, sparsewire.Client(server.address) as client:
        for part in arguments.parts:
            parts[part](client, arguments)


if __name__ == "__main__":
    main()
