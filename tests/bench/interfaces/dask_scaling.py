"""Prints the Dask table of docs/performance.md, from measured bytes and modelled X60 times."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import distributed
from scipy import sparse

import sparsewire.dask
from servers import ROOT, Server
from wire.board import ENCRYPTED_BYTES_PER_SECOND as GIGABIT_BYTES_PER_SECOND

from .benchmark import read_matrix, run_cli

CORES_PER_BOARD = 8
BLOCK_COUNT = 64

# Each workload is a title, the arguments of `sparsewire generate`, and SpGEMM options.
GRAPH, MESH = "rmat --scale 14", "stencil --dimensions 3 --corners --side 24"
WORKLOADS: list[tuple[str, str, dict[str, Any]]] = [
    ("mesh, A·A", MESH, {}),
    ("graph, A·A", GRAPH, {}),
    ("graph, masked by A", GRAPH, {"mask": True}),
    ("graph, top 10", GRAPH, {"top_k": 10}),
]


def bind_mask(options: dict[str, Any], mask: object) -> dict[str, Any]:
    return options | {"mask": mask} if "mask" in options else options


def measure_modelled_seconds(path: Path, options: dict[str, Any]) -> float:
    command = [f"{ROOT}/toolchains/x60/run", f"{ROOT}/build/riscv64/bin/sparsewire", "multiply"]
    flags = [str(path), "--threads=1", "--speedup=none", "--json"]
    flags += [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    environment = os.environ | {"X60": "cores=8"}
    return float(
        json.loads(subprocess.check_output([*command, *flags], env=environment))["compute_seconds"]
    )


def measure_transferred_bytes(a: Any, options: dict[str, Any]) -> tuple[float, float, float]:
    """Returns the bytes of B, of the uploaded row blocks, and of the downloaded results."""
    with Server() as server:
        client = sparsewire.Client(server.address, compression="on")
        client.store(a).release()
        b_bytes = client.traffic.sent_bytes
        sparsewire.dask.spgemm(a, a, [client], blocks=BLOCK_COUNT, **options)
        # The server received B twice: once above, and once from Dask.
        upload_bytes = server.get_metric("wire_bytes_total", direction="received") - 2 * b_bytes
        return b_bytes, upload_bytes, server.get_metric("wire_bytes_total", direction="sent")


def format_best_board_count(
    compute_seconds: float, b_bytes: float, block_bytes: float, link_rate: float
) -> str:
    """Formats the fastest board count and its speedup, for a shared link of `link_rate` bytes/s."""

    def estimate_seconds(board_count: int) -> float:
        broadcast_seconds = b_bytes * max(1 / GIGABIT_BYTES_PER_SECOND, board_count / link_rate)
        transfer_seconds = block_bytes / min(link_rate, board_count * GIGABIT_BYTES_PER_SECOND)
        parallel_seconds = compute_seconds / (CORES_PER_BOARD * board_count)
        return broadcast_seconds + max(parallel_seconds, transfer_seconds)

    best_count = min(range(1, 1000), key=lambda count: round(estimate_seconds(count), 9))
    return f"{best_count}: {estimate_seconds(1) / estimate_seconds(best_count):.1f}×"


def measure_block_overhead(cluster: distributed.Client) -> tuple[float, float]:
    """Returns the CPU seconds per one-entry block: of the scheduler and client, and of a worker."""

    def get_cpu_seconds() -> tuple[float, float]:
        return time.process_time(), sum(cluster.run(time.process_time).values())

    block_count = 500
    identity = sparse.eye_array(block_count, format="csr")
    with Server() as server:
        before = get_cpu_seconds()
        sparsewire.dask.spgemm(identity, identity, [server.address], blocks=block_count)
        after = get_cpu_seconds()
    return (after[0] - before[0]) / block_count, (after[1] - before[1]) / block_count


def measure_workload(path: Path, options: dict[str, Any]) -> list[str]:
    """Returns the table cells for squaring the matrix in `path`."""
    a = read_matrix(path)
    b_bytes, upload_bytes, download_bytes = measure_transferred_bytes(a, bind_mask(options, a))
    compute_seconds = measure_modelled_seconds(path, bind_mask(options, path))
    block_bytes = max(upload_bytes, download_bytes)  # The link is full duplex.
    boards_per_gigabit = compute_seconds / CORES_PER_BOARD * GIGABIT_BYTES_PER_SECOND / block_bytes
    return [
        *(f"{size / 1e6:.1f} MB" for size in (b_bytes, upload_bytes, download_bytes)),
        f"{compute_seconds:.2f} s",
        f"{boards_per_gigabit:.1f}",
        f"{10 * max(boards_per_gigabit, 1):.0f}",
        *(
            format_best_board_count(
                compute_seconds, b_bytes, block_bytes, gigabits * GIGABIT_BYTES_PER_SECOND
            )
            for gigabits in (1, 10)
        ),
    ]


def main() -> None:
    cluster = distributed.Client(  # type: ignore[no-untyped-call]
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "a.mtx")
        for title, generator_arguments, options in WORKLOADS:
            run_cli(["generate", *generator_arguments.split(), "-o", str(path)])
            print(f"| {' | '.join([title, *measure_workload(path, options)])} |", flush=True)
        scheduler_ms, worker_ms = (1e3 * seconds for seconds in measure_block_overhead(cluster))
        print(f"CPU time per block: scheduler {scheduler_ms:.1f} ms, worker {worker_ms:.1f} ms")


if __name__ == "__main__":
    main()
