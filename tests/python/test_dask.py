"""Tests of sparsewire.dask, with worker processes and server processes."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import distributed
import numpy as np
import pytest
from scipy import sparse

import keywords
import sparsewire
import sparsewire.dask
from matrices import assert_csr_equal, make_random_csr
from servers import ROOT, Server, wait_until
from sparsewire.dask import _worker
from sparsewire.dask._product import BlockedProduct

A = make_random_csr(600, 500, 10)
B = make_random_csr(500, 400, 10, seed=1)
C = make_random_csr(600, 400, 30, seed=2)

# Many scalar multiplications per byte, so that the server's compute dominates a block's time.
LARGE_PRODUCT = {
    "a": make_random_csr(4800, 2000, 100),
    "b": make_random_csr(2000, 2000, 300, seed=1),
    "top_k": 5,
}
LARGE_BLOCK_COUNT = 60


@pytest.fixture(scope="module", autouse=True)
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=3, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def large_result(client):
    return client.spgemm(**LARGE_PRODUCT)


@pytest.fixture
def servers():
    """Two fast servers and a slow one, which under `./dev test` is riscv64 under QEMU."""
    command = os.environ["SPARSEWIRE_SERVER_COMMAND"].split()
    with (
        Server("--threads=1") as first,
        Server("--threads=1") as second,
        Server("--threads=1", command=command) as slow,
    ):
        yield first, second, slow


def get_addresses(servers):
    return [server.address for server in servers]


def multiply_with_fault(servers, inject_fault):
    """Computes LARGE_PRODUCT, and calls `inject_fault` after the first blocks have finished."""
    # A stopped server cannot finish its block, so the run cannot end before the fault.
    for server in servers[:2]:
        server.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        future = pool.submit(
            sparsewire.dask.spgemm,
            boards=get_addresses(servers),
            blocks=LARGE_BLOCK_COUNT,
            **LARGE_PRODUCT,
        )
        wait_until(servers[2].get_product_count, "the slow server to join")
        servers[2].process.send_signal(signal.SIGSTOP)
        for server in servers[:2]:
            server.process.send_signal(signal.SIGCONT)
        wait_until(servers[0].get_product_count, "the first blocks")
        assert not future.done()
        inject_fault()
        servers[2].process.send_signal(signal.SIGCONT)
        return future.result()


def test_fast_servers_compute_more_blocks_and_each_gets_b_once(servers, large_result):
    assert_csr_equal(
        sparsewire.dask.spgemm(
            boards=get_addresses(servers), blocks=LARGE_BLOCK_COUNT, **LARGE_PRODUCT
        ),
        large_result,
    )
    first, second, slow = (server.get_product_count() for server in servers)
    assert first + second + slow == LARGE_BLOCK_COUNT
    print(f"blocks: {first:.0f} and {second:.0f} on the fast servers, {slow:.0f} on the slow one")
    assert slow > 0
    if sparsewire.Client(servers[2].address).info().emulated:
        assert min(first, second) > slow
    for server in servers:
        assert server.get_metric("calls_total", method="Store") == 1
        assert server.get_metric("stored_objects") == 0


@pytest.mark.parametrize("killed_index", [0, 2], ids=["fast", "slow"])
def test_the_run_survives_a_killed_server(servers, large_result, killed_index):
    assert_csr_equal(multiply_with_fault(servers, servers[killed_index].kill), large_result)


@pytest.mark.parametrize("is_busy", [False, True], ids=["with results", "with the operands"])
def test_the_run_survives_a_killed_worker(servers, large_result, cluster, is_busy):
    def find_last_busy_worker():
        workers = [worker for worker, tasks in cluster.processing().items() if tasks]
        return workers[0] if len(workers) == 1 else None

    def kill_worker():
        busy_worker = wait_until(find_last_busy_worker, "the fast servers to finish")
        cluster.amm.run_once()  # Drops the idle workers' operands, as Dask does periodically.
        pids = cluster.run(os.getpid)
        os.kill(next(pids[w] for w in pids if (w == busy_worker) == is_busy), signal.SIGKILL)

    cluster.wait_for_workers(3)
    assert_csr_equal(multiply_with_fault(servers, kill_worker), large_result)
    assert [server.get_metric("stored_objects") for server in servers] == [0, 0, 0]


def test_a_task_that_outlasts_its_run_leaves_nothing_stored(server, cluster):
    product = BlockedProduct.from_arguments(A, B, {})
    config = _worker.ClusterConfig("ended-run", "owner", [sparsewire.Client(server.address)], {})
    block = cluster.submit(_worker.multiply_block, 0, 600, None, product=product, config=config)
    assert_csr_equal(block.result(), sparsewire.spgemm(A, B))
    assert server.get_metric("calls_total", method="Store") == 1
    assert server.get_metric("stored_objects") == 0


@pytest.mark.parametrize(
    ("a", "b", "options"),
    [
        (A, B, {}),
        (A, B, {"mask": C, "top_k": 2}),
        (A.T, B.T.tocoo(), {"transpose_a": True, "transpose_b": True, "threshold": 4}),
        (A, B, {"mask": C.tocsc(), "complement_mask": True, "addend": -C, "alpha": 2}),
        (A.astype(bool), B.astype(bool), {}),
        (A.astype(np.int16), B.astype(np.int8), {"semiring": "min-plus"}),
        (sparsewire.Pattern(A), sparsewire.Pattern(B), {"dtype": np.int8}),
        (A, sparsewire.Pattern(B), {}),
        (A[:0], B, {}),
        (sparse.csr_matrix(A), B, {}),
        (A[:9, :9].toarray(), np.where(np.eye(9), 0, np.inf), {"semiring": "min-plus"}),
        (A.astype(np.int64) * 2**60, B, {}),
    ],
)
def test_the_result_equals_that_of_one_server(client, a, b, options):
    boards = [client, client.address]
    assert_csr_equal(
        sparsewire.dask.spgemm(a, b, boards, blocks=5, **options), client.spgemm(a, b, **options)
    )


def test_the_sum_equals_that_of_one_server(client):
    total = sparsewire.dask.spgemm(A, B, [client], blocks=5, mask=C, sum=True)
    assert total == client.spgemm(A, B, mask=C, sum=True)


def test_a_one_dimensional_factor_gives_a_one_dimensional_result(client):
    vector = sparse.coo_array(np.ones(500))
    c = sparsewire.dask.spgemm(A, vector, [client], blocks=2)
    np.testing.assert_array_equal(c.toarray(), (A @ vector).toarray(), strict=True)
    with pytest.raises(ValueError, match="two dimensions"):
        sparsewire.dask.spgemm_blocks(A, vector, [client])


def test_blocks_of_scipy_matrices_are_matrices(client, tmp_path):
    a = sparse.csr_matrix(A)
    sparsewire.dask.spgemm_blocks(a, B, [client], blocks=2, folder=tmp_path)
    on_workers = sparsewire.dask.spgemm_blocks(a, B, [client], blocks=2)
    for blocks in (on_workers, sparsewire.dask.open_blocks(tmp_path)):
        assert type(blocks[0]) is type(blocks.tocsr()) is sparse.csr_matrix


@pytest.mark.parametrize("function", [sparsewire.dask.spgemm, sparsewire.dask.spgemm_blocks])
def test_every_keyword_is_obeyed_or_rejected_by_name(client, function):
    multiply = partial(function, keywords.A, keywords.A, [client], blocks=2)
    for keyword in keywords.ALL_KEYWORDS:
        keywords.assert_rejected(multiply, keyword, object())
    for keyword, value in [("third", keywords.C), ("progress", print), ("return_report", True)]:
        keywords.assert_rejected(multiply, keyword, value)
    for keyword in ("backend", "policy"):
        keywords.assert_rejected(multiply, keyword, "unknown")
    for keyword, options in keywords.SPGEMM_CASES.items():
        if keyword != "third":
            expected = keywords.assert_keyword_changes_result(client.spgemm, keyword)
            assert_csr_equal(multiply(**options).tocsr(), expected)


def test_blocks_have_equal_products(client):
    a = sparse.vstack([make_random_csr(100, 500, 100), make_random_csr(2000, 500, 5)], format="csr")
    blocks = sparsewire.dask.spgemm_blocks(a, B, [client], blocks=4)
    bounds = blocks.row_bounds
    products = [sparsewire.estimate(a[bounds[i] : bounds[i + 1]], B).products for i in range(4)]
    assert max(products) < 1.15 * min(products)
    assert_csr_equal(blocks[1], client.spgemm(a[bounds[1] : bounds[2]], B))
    assert_csr_equal(blocks.tocsr(), client.spgemm(a, B))


def test_a_reduced_result_allows_larger_blocks(client):
    column = np.ones((4100, 1), np.int8)
    for options, count in [({"threshold": 2}, 2), ({"top_k": 1}, 1)]:
        blocks = sparsewire.dask.spgemm_blocks(column, column.T, [client], blocks=1, **options)
        assert len(blocks) == count


def test_only_indexed_rows_of_b_are_sent_if_b_does_not_fit(client):
    a, b = make_random_csr(400, 200_000, 5), make_random_csr(200_000, 1000, 10)
    with Server("--memory-limit=16MiB") as small_server:
        assert_csr_equal(
            sparsewire.dask.spgemm(a, b, [small_server.address], blocks=4), client.spgemm(a, b)
        )
        assert (
            small_server.get_metric("wire_bytes_total", direction="received") < b.data.nbytes / 10
        )


def test_a_similarity_uses_all_rows_of_a_b_that_is_not_stored(client):
    product = BlockedProduct.from_arguments(A, B, {"similarity": "jaccard"})
    expected = client.spgemm(A[:2], B, similarity="jaccard")
    assert_csr_equal(product.multiply_rows(client, None, 0, 2), expected)


def test_a_block_that_does_not_fit_is_bisected(client):
    a = make_random_csr(200_000, 500, 10)
    with Server("--memory-limit=16MiB") as small_server:
        c = sparsewire.dask.spgemm(a, B, [small_server.address], blocks=1, top_k=1)
        assert small_server.get_metric("calls_total", status="RESOURCE_EXHAUSTED") > 0
    assert_csr_equal(c, client.spgemm(a, B, top_k=1))


def test_the_result_is_saved_in_a_directory(client, tmp_path):
    sparsewire.dask.spgemm_blocks(A, B, [client], blocks=3, folder=tmp_path / "c")
    assert len(list((tmp_path / "c").iterdir())) == 3 + 1
    assert_csr_equal(sparsewire.dask.open_blocks(tmp_path / "c").tocsr(), client.spgemm(A, B))
    with pytest.raises(FileExistsError, match="not empty"):
        sparsewire.dask.spgemm_blocks(A, B, [client], folder=tmp_path / "c")


def test_a_directory_written_by_version_0_1_0_loads():
    blocks = sparsewire.dask.open_blocks(ROOT / "tests/python/block_directory_v1")
    assert (blocks.shape, blocks.row_bounds, len(blocks)) == ((3, 4), [0, 2, 3], 2)
    expected = sparse.csr_array(([0.0, 8, 1, -3, -5, 12], [0, 2, 3, 0, 1, 2], [0, 3, 3, 6]))
    assert_csr_equal(blocks.tocsr(), expected)
    assert_csr_equal(blocks[1], expected[2:])


def test_unreachable_servers_fail_the_run_and_leave_no_index(server, tmp_path):
    server.kill()
    client = sparsewire.Client(server.address, max_attempts=1)
    with pytest.raises(ConnectionError, match=server.address) as caught:
        sparsewire.dask.spgemm_blocks(A, B, [client], folder=tmp_path)
    assert caught.value.reason == "CONNECTION_REFUSED"
    with pytest.raises(FileNotFoundError, match="no finished product"):
        sparsewire.dask.open_blocks(tmp_path)


@pytest.mark.parametrize("is_only_server", [True, False])
def test_a_busy_server_is_retried_or_replaced(client, is_only_server):
    column = np.ones((200_000, 1))
    flags = ("--memory-limit=60MiB", "--max-queue=0", "--threads=1")
    with Server(*flags) as server, ThreadPoolExecutor() as pool:
        boards = [
            sparsewire.Client(server.address, max_attempts=1),
            *([] if is_only_server else [client]),
        ]
        future = None

        def occupy_server(_):
            nonlocal future
            if future is None and server.get_metric("memory_reserved_bytes"):
                future = pool.submit(
                    sparsewire.dask.spgemm, **LARGE_PRODUCT, boards=boards, blocks=3
                )
            rejected_count = server.get_metric("calls_total", status="UNAVAILABLE")
            if future and (rejected_count > 3 if is_only_server else future.done()):
                raise InterruptedError

        with pytest.raises(InterruptedError):
            sparsewire.Client(server.address).spgemm(
                column, column.T, top_k=1, progress=occupy_server
            )
        assert server.get_metric("calls_total", status="UNAVAILABLE")
        assert_csr_equal(future.result(), client.spgemm(**LARGE_PRODUCT))


def test_invalid_arguments_are_rejected_before_partitioning(client):
    with pytest.raises(ValueError, match="the mask is 601×400"):
        sparsewire.dask.spgemm(A, B, [client], mask=sparse.csr_array((601, 400)))
    with pytest.raises(ValueError, match="boards must be a list"):
        sparsewire.dask.spgemm(A, B, client.address)
