"""The entry points: submit one Dask task for each row block, and wait for the results."""

import builtins
import secrets
import uuid
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, SupportsIndex, Unpack

import distributed

from .._client import Client
from .._types import MatrixLike, SpGEMMOptions
from . import _blocks, _worker
from ._blocks import RowBlocks
from ._product import BlockedProduct, stack_blocks

# Blocks for each pair of a worker thread and a server. With this many, a fast server computes more
# blocks than a slow one, and the last block is a small fraction of the total time.
BLOCKS_PER_ASSIGNMENT = 16

# Ends a run whose tasks terminate every worker that they run on.
MAX_SUBMISSIONS = 3


def spgemm(
    a: MatrixLike,
    b: MatrixLike,
    boards: Sequence[str | Client],
    *,
    client: distributed.Client | None = None,
    blocks: int | None = None,
    sum: bool = False,
    **options: Unpack[SpGEMMOptions],
) -> Any:
    """Returns A·B in CSR format, or with `sum` the sum of its entries.

    `boards` lists the servers, as addresses or as Clients where they need options. `client` is the
    Dask client, by default the current one. `blocks` is the target number of row blocks. `timeout`
    applies to each block.
    """
    product = BlockedProduct.from_arguments(a, b, {**options, "sum": sum})
    futures = _compute_blocks(product, boards, client, blocks, None).parts
    results = (client or distributed.get_client()).gather(futures)  # type: ignore[no-untyped-call]
    if sum:
        return builtins.sum(results)
    return product.result_format.squeeze(stack_blocks(results, product.result_format.csr_class))


def spgemm_blocks(
    a: MatrixLike,
    b: MatrixLike,
    boards: Sequence[str | Client],
    *,
    client: distributed.Client | None = None,
    blocks: int | None = None,
    folder: str | PathLike[str] | None = None,
    **options: Unpack[SpGEMMOptions],
) -> RowBlocks:
    """Like spgemm(), but leaves the result on the workers, or in the shared directory `folder`."""
    if "sum" in options:
        raise TypeError("spgemm_blocks() does not support sum; call spgemm() instead")
    product = BlockedProduct.from_arguments(a, b, options)
    if not product.result_format.is_two_dimensional:
        raise ValueError("row blocks have two dimensions; reshape the 1-D factor, or call spgemm()")
    if folder is None:
        return _compute_blocks(product, boards, client, blocks, None)
    if not isinstance(folder, str | PathLike):
        raise TypeError(f"folder must be a path, not {folder!r}")
    directory = Path(folder).absolute()
    _blocks.create_empty_directory(directory)
    try:
        _blocks.save_index(directory, _compute_blocks(product, boards, client, blocks, directory))
    finally:
        _blocks.remove_temporary_files(directory)
    return _blocks.open_blocks(directory)


def _assign_servers(
    boards: Sequence[str | Client], client: distributed.Client
) -> _worker.ClusterConfig:
    """Pairs servers with worker threads round-robin, until each has at least one of the other."""
    if isinstance(boards, str) or not boards:
        raise ValueError(f'boards must be a list such as ["board:50051"], not {boards!r}')
    client.wait_for_workers(1)
    thread_counts: dict[str, int] = client.nthreads()  # type: ignore[no-untyped-call]
    thread_workers = [address for address, count in thread_counts.items() for _ in range(count)]
    assignments: dict[str, list[int]] = {address: [] for address in thread_counts}
    for index in range(max(len(thread_workers), len(boards))):
        assignments[thread_workers[index % len(thread_workers)]].append(index % len(boards))
    servers = [board if isinstance(board, Client) else Client(board) for board in boards]
    run_name = f"spgemm-{uuid.uuid4().hex}"
    return _worker.ClusterConfig(run_name, secrets.token_hex(), servers, assignments)


def _compute_blocks(
    product: BlockedProduct,
    boards: Sequence[str | Client],
    client: distributed.Client | None,
    blocks: int | None,
    output_directory: Path | None,
) -> RowBlocks:
    """Runs all tasks, and returns their finished futures. The first error cancels the others."""
    if not (client is None or isinstance(client, distributed.Client)):
        raise TypeError(f"client must be a distributed.Client, not {client!r}")
    if not (blocks is None or isinstance(blocks, SupportsIndex)):
        raise TypeError(f"blocks must be an integer, not {blocks!r}")
    if blocks is not None and blocks < 1:
        raise ValueError(f"blocks is {blocks}; it must be 1 or more")
    client = client or distributed.get_client()
    config = _assign_servers(boards, client)
    assignment_count = builtins.sum(map(len, config.server_assignments.values()))
    row_bounds = product.partition_rows(blocks or BLOCKS_PER_ASSIGNMENT * assignment_count)
    count = len(row_bounds) - 1
    paths = _blocks.get_block_paths(output_directory, count) if output_directory else [None] * count
    futures: dict[int, Any] = {}
    running_event = config.get_running_event(client)
    running_event.set()
    try:
        # Dask cancels the tasks if it loses the last worker that has their scattered operands.
        indices = list(range(count))
        for submission in range(MAX_SUBMISSIONS):
            # Dask queues tasks that share one dependency, and gives each to the first idle thread.
            scattered = client.scatter(product, broadcast=True, hash=False)  # type: ignore[no-untyped-call]
            submitted = client.map(
                _worker.multiply_block,
                [row_bounds[index] for index in indices],
                [row_bounds[index + 1] for index in indices],
                [paths[index] for index in indices],
                key=[f"{config.run_name}-{submission}-{index}" for index in indices],
                product=scattered,
                config=config,
            )
            futures.update(zip(indices, submitted, strict=True))
            if not (indices := _wait_for_blocks(futures)):
                break
        else:
            futures[indices[0]].result()  # Raises the cause of the cancellation.
    except BaseException:
        client.cancel(list(futures.values()))  # type: ignore[no-untyped-call]
        raise
    finally:
        running_event.clear()
        workers = client.run(_worker.remove_connection_pool, config.run_name, on_error="ignore")
        client.run(
            _worker.release_stored_matrices, config, workers=list(workers)[:1], on_error="ignore"
        )
    parts = list(futures.values())
    return RowBlocks(product.shape, row_bounds, parts, product.result_format.csr_class)


def _wait_for_blocks(futures: dict[int, Any]) -> list[int]:
    """Waits for all tasks, and returns the indices of the cancelled ones. Raises a task's error."""
    # A finished future becomes unfinished again if its worker terminates.
    while unfinished := [f for f in futures.values() if f.status not in ("finished", "cancelled")]:
        for future in distributed.as_completed(unfinished):  # type: ignore[no-untyped-call]
            if future.status == "error":
                future.result()
    return [index for index, future in futures.items() if future.status != "finished"]
