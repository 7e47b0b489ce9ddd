"""Tests of Client.close() and run_async()."""

import asyncio
import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import sparsewire
from matrices import LONG_PRODUCT, assert_csr_equal, make_random_csr, multiply_reference
from servers import TIMEOUT_SECONDS, wait_until
from sparsewire import run_async

A = make_random_csr(50, 50, 4)


def count_connections(server):
    """Returns the number of established TCP connections to the server's port."""
    port = f":{int(server.address.rpartition(':')[2]):04X}"
    tables = Path("/proc/net").glob("tcp*")
    sockets = [line.split() for table in tables for line in table.read_text().splitlines()]
    return sum(fields[2].endswith(port) and fields[3] == "01" for fields in sockets)


def wait_until_busy(server):
    wait_until(lambda: server.get_metric("memory_reserved_bytes"), "the call to start")


def wait_until_idle(server):
    wait_until(lambda: server.get_metric("memory_reserved_bytes") == 0, "all memory to be released")


def wait_until_cancelled(server):
    wait_until(lambda: server.get_metric("calls_total", status="CANCELLED"), "the call to end")
    wait_until_idle(server)


def test_close_releases_undetached_objects_and_disconnects(server):
    with sparsewire.Client(server.address, owner="a secret") as client:
        stored, plan, detached = client.store(A), client.analyze(A, A), client.store(A)
        detached.detach()
        with client.store(A):
            wait_until(lambda: count_connections(server) == 1, "the socket to be listed")
            client.close()
    wait_until(lambda: count_connections(server) == 0, "the socket to close")
    for call in (client.info, stored.fetch, detached.fetch, plan.multiply, lambda: stored @ stored):
        with pytest.raises(ConnectionAbortedError, match="the client is closed") as caught:
            call()
        assert caught.value.reason == "CLIENT_CLOSED"
    remaining = sparsewire.Client(server.address, owner="a secret").list()
    assert [matrix.handle for matrix in remaining] == [detached.handle]


def test_close_cancels_a_call_of_another_thread(server):
    with ThreadPoolExecutor(1) as pool, sparsewire.Client(server.address) as client:
        call = pool.submit(client.spgemm_and_store, **LONG_PRODUCT)
        wait_until_busy(server)
    assert call.exception().reason == "CLIENT_CLOSED"
    wait_until_cancelled(server)
    wait_until(lambda: count_connections(server) == 0, "the socket to close")


def test_a_progress_callback_can_close_its_client(shared_server):
    client = sparsewire.Client(shared_server.address)
    with pytest.raises(ConnectionAbortedError, match="the client is closed"):
        client.spgemm(**LONG_PRODUCT, progress=lambda _: client.close())


def test_close_leaks_no_object_that_is_stored_concurrently(server):
    def store_until_closed(client, matrices):
        with pytest.raises(ConnectionAbortedError):
            while True:
                matrices.append(client.store(A))

    matrices = []
    with ThreadPoolExecutor(4) as pool, sparsewire.Client(server.address) as client:
        calls = [pool.submit(store_until_closed, client, matrices) for _ in range(4)]
        wait_until(lambda: len(matrices) > 8, "stored matrices")
    for call in calls:
        call.result()
    wait_until_idle(server)


def test_close_ignores_an_unreachable_server(server):
    with sparsewire.Client(server.address, max_attempts=1) as client:
        stored = client.store(A)
        server.kill()
    with pytest.raises(ConnectionAbortedError):
        stored.fetch()


def test_awaited_calls_return_results_and_raise_errors(shared_server):
    async def main():
        async with sparsewire.Client(shared_server.address) as client:
            stored, plan = await asyncio.gather(
                run_async(client.store, A), run_async(client.analyze, A, b=A)
            )
            for function in (plan.multiply, lambda: (stored @ stored).fetch()):
                assert_csr_equal(await run_async(function), multiply_reference(A, A))
        with pytest.raises(ConnectionAbortedError):
            await run_async(stored.fetch)

    asyncio.run(main())


def test_cancelling_a_task_stops_only_its_call_on_the_server(server, caplog):
    client = sparsewire.Client(server.address)

    async def main():
        task = asyncio.create_task(run_async(client.spgemm, **LONG_PRODUCT))
        await asyncio.to_thread(wait_until_busy, server)
        other_task = asyncio.create_task(run_async(client.spgemm, A, A))
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()
        assert_csr_equal(await other_task, multiply_reference(A, A))

    asyncio.run(main())
    wait_until_cancelled(server)
    gc.collect()
    assert not caplog.records


def test_a_timeout_stops_a_function_and_its_cleanup_runs(server):
    client = sparsewire.Client(server.address)

    def multiply_stored():
        with client.store(LONG_PRODUCT["a"]) as column:
            column.detach()
            client.spgemm(column, column.T, top_k=1, progress=lambda _: has_started.set())

    async def main():
        async with asyncio.timeout(None) as timeout:
            expiry = asyncio.create_task(asyncio.to_thread(has_started.wait, TIMEOUT_SECONDS))
            expiry.add_done_callback(lambda _: timeout.reschedule(0))
            await run_async(multiply_stored)

    has_started = threading.Event()
    with pytest.raises(TimeoutError):
        asyncio.run(main())
    wait_until_idle(server)


@pytest.mark.parametrize("is_one_call", [True, False])
def test_a_cancelled_task_waits_for_its_function(engine, is_one_call):
    has_started, has_ended = threading.Event(), threading.Event()
    arguments = LONG_PRODUCT if is_one_call else {"a": A, "b": A}

    def multiply_forever():
        try:
            while True:
                engine.spgemm(**arguments, progress=lambda _: has_started.set())
        finally:
            has_ended.set()

    async def main():
        task = asyncio.create_task(run_async(multiply_forever))
        await asyncio.to_thread(has_started.wait, TIMEOUT_SECONDS)
        task.cancel()
        await asyncio.wait([task])
        assert (task.cancelled(), has_ended.is_set()) == (True, True)

    asyncio.run(main())
