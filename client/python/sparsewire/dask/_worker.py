"""The code that runs on Dask workers: each task computes one row block on a server."""

import asyncio
import secrets
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import distributed

from .._client import Client
from .._stored_matrix import StoredMatrix
from ._blocks import save_block
from ._product import BlockedProduct

# B may use this fraction of a server's free memory budget. Blocks and workspace use the rest.
MAX_B_MEMORY_FRACTION = 0.5

# A server that takes longer to answer a small RPC is unreachable. Its stored matrices will expire.
PROBE_TIMEOUT_SECONDS = 5

# How long a block is retried while servers reject it as busy, and the delay between attempts.
RETRY_TIMEOUT_SECONDS = 300
RETRY_DELAY_SECONDS = 0.2


@dataclass(frozen=True)
class ClusterConfig:
    """The servers of one run, and their assignment to workers."""

    run_name: str  # The prefix of the task keys, which Dask's dashboard shows.
    owner: str  # The secret under which all workers store and find B.
    servers: Sequence[Client]
    server_assignments: dict[str, list[int]]  # Worker address → its threads' indices in `servers`.

    def create_client(self, server_index: int, **options: Any) -> Client:
        server = self.servers[server_index]
        return Client(server.address, **{**server.options, **options, "owner": self.owner})

    def get_running_event(self, client: distributed.Client | None = None) -> Any:
        """Returns the cluster-wide event that is set until the run's cleanup begins."""
        return distributed.Event(self.run_name, client)  # type: ignore[no-untyped-call]


class ServerConnection:
    """One worker's connection to one server."""

    def __init__(self, config: ClusterConfig, server_index: int) -> None:
        self.failure: ConnectionError | None = None  # Set once the server is unreachable.
        self._client = config.create_client(server_index)
        self._probe_client = config.create_client(server_index, max_attempts=1)
        self._upload_lock_name = f"{config.run_name}-server-{server_index}"
        self._lock = threading.Lock()
        self._is_b_resolved = False
        self._stored_b: StoredMatrix | None = None

    def multiply_rows(self, product: BlockedProduct, start: int, stop: int) -> Any:
        try:
            return product.multiply_rows(self._client, self._get_stored_b(product), start, stop)
        except LookupError:  # The server has restarted, so the next attempt stores B again.
            self._is_b_resolved = False
            raise
        except ConnectionError as error:
            if not self._is_reachable():
                self.failure = error
            raise

    def release_b(self) -> None:
        with self._lock, suppress(LookupError, OSError):
            stored_b, self._stored_b, self._is_b_resolved = self._stored_b, None, False
            if stored_b is not None:
                stored_b.release(timeout=PROBE_TIMEOUT_SECONDS)

    def _is_reachable(self) -> bool:
        """Distinguishes a server that is down from a busy one: both raise ConnectionError."""
        try:
            self._probe_client.info(timeout=PROBE_TIMEOUT_SECONDS)
        except OSError:
            return False
        return True

    def _get_stored_b(self, product: BlockedProduct) -> StoredMatrix | None:
        """Returns None if B does not fit. A cluster-wide lock lets only one worker upload it."""
        with self._lock:
            if not self._is_b_resolved:
                with distributed.Lock(self._upload_lock_name):  # type: ignore[no-untyped-call]
                    self._stored_b = self._find_or_store_b(product)
                self._is_b_resolved = True
            return self._stored_b

    def _find_or_store_b(self, product: BlockedProduct) -> StoredMatrix | None:
        timeout = product.options.get("timeout")
        listed = self._client.list(timeout=timeout)
        if listed and isinstance(listed[0], StoredMatrix):
            return listed[0]
        info = self._client.info(timeout=timeout)
        free_bytes = info.limits.call_memory_bytes - info.stored_bytes
        if product.b_bytes > MAX_B_MEMORY_FRACTION * free_bytes:
            return None
        stored_b: StoredMatrix = self._client.store(product.b, timeout=timeout)
        stored_b.detach()
        return stored_b


class WorkerConnectionPool:
    """One worker's connections in one run. A task takes one from the pool, and returns it."""

    def __init__(self, config: ClusterConfig, worker_address: str) -> None:
        all_indices = range(len(config.servers))
        self._connections = [ServerConnection(config, index) for index in all_indices]
        # A worker that joined after the run started has no assignment, and uses every server.
        assigned_indices = config.server_assignments.get(worker_address, all_indices)
        self._idle = deque(self._connections[index] for index in assigned_indices)

    def multiply_rows(self, product: BlockedProduct, start: int, stop: int) -> Any:
        """Fails over if the server is unreachable, busy or restarted, and keeps the new one."""
        try:
            connection: ServerConnection | None = self._idle.popleft()
        except IndexError:
            connection = None
        if connection is None or connection.failure:
            connection = self._choose_alternative(connection)
        deadline = time.monotonic() + RETRY_TIMEOUT_SECONDS
        try:
            while True:
                try:
                    return connection.multiply_rows(product, start, stop)
                except (ConnectionError, LookupError):
                    if not connection.failure:
                        if time.monotonic() > deadline:
                            raise
                        time.sleep(RETRY_DELAY_SECONDS)
                    connection = self._choose_alternative(connection)
        finally:
            self._idle.append(connection)

    def release_b(self) -> None:
        for connection in self._connections:
            connection.release_b()

    def _choose_alternative(self, current: ServerConnection | None) -> ServerConnection:
        """Returns a random reachable connection; `current` only if it is the last one."""
        reachable = [connection for connection in self._connections if not connection.failure]
        if not reachable:
            failures = "; ".join(str(connection.failure) for connection in self._connections)
            server_count = len(self._connections)
            error = ConnectionError(f"all {server_count} servers are unreachable: {failures}")
            vars(error).update(vars(self._connections[0].failure))  # Copies `reason`.
            raise error
        # Unlike random.choice(), this leaves the process's global random state unchanged.
        return secrets.choice([other for other in reachable if other is not current] or reachable)


# Keyed by run name and worker address, because several workers can share a process.
_pools: dict[tuple[str, str], WorkerConnectionPool] = {}
_pools_lock = threading.Lock()


def multiply_block(
    start: int, stop: int, path: Path | None, *, product: BlockedProduct, config: ClusterConfig
) -> Any:
    """The task. Returns rows [start, stop) of the result or their sum, or saves them to `path`."""
    worker = distributed.get_worker()
    key = config.run_name, worker.address
    with _pools_lock:
        if (pool := _pools.get(key)) is None:
            pool = _pools[key] = WorkerConnectionPool(config, worker.address)
    try:
        block = pool.multiply_rows(product, start, stop)
    finally:
        # A task can outlast the run's cleanup: Dask recomputes the blocks of a terminated worker,
        # and does not interrupt a cancelled task.
        if not config.get_running_event().is_set():
            remove_connection_pool(config.run_name, worker)
            pool.release_b()
    return block if path is None else save_block(block, path)


def remove_connection_pool(run_name: str, dask_worker: distributed.Worker) -> None:
    _pools.pop((run_name, dask_worker.address), None)


async def release_stored_matrices(config: ClusterConfig) -> None:
    """Releases every matrix that the run stored, including those of terminated workers."""

    def release_on_server(server_index: int) -> None:
        with suppress(LookupError, OSError):
            client = config.create_client(server_index, max_attempts=1)
            for stored in client.list(timeout=PROBE_TIMEOUT_SECONDS):
                stored.release(timeout=PROBE_TIMEOUT_SECONDS)

    indices = range(len(config.servers))
    await asyncio.gather(*(asyncio.to_thread(release_on_server, index) for index in indices))
