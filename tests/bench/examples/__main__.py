"""Builds and runs bench_examples, and prints the examples table of docs/performance.md."""

import argparse
import subprocess
from pathlib import Path

from cases import BUILD_DIRECTORY
from machines import X60_LAUNCHER, build_target
from servers import Server
from wire.board import ENCRYPTED_BYTES_PER_SECOND

EXAMPLE_TITLES = {
    "triangles": "triangles",
    "multigrid": "multigrid, one step",
    "names": "name matching",
}

Measurements = dict[tuple[str, str], float]  # By example and quantity.


def run_measurement(*command: str | Path) -> Measurements:
    lines = subprocess.check_output(command, text=True).splitlines()
    return {(name, quantity): float(value) for name, quantity, value in map(str.split, lines)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench examples", description=__doc__)
    parser.add_argument("graph", type=Path, help="the graph whose triangles are counted")
    graph = parser.parse_args().graph
    for preset in "native", "riscv64":
        build_target(preset, "bench_examples")
    build_target("native", "sparsewire-server")
    program = BUILD_DIRECTORY / "native/bin/bench_examples"
    with Server() as server:
        traffic = run_measurement(program, graph, server.address)
    local = run_measurement(program, graph)
    board = run_measurement(X60_LAUNCHER, BUILD_DIRECTORY / "riscv64/bin/bench_examples", graph)

    print("| example | setup | per call | plain SpGEMM | link | board | end to end | local |")
    print("| --- |" + " ---: |" * 7)
    for name, title in EXAMPLE_TITLES.items():
        sizes = [traffic.get((name, kind), 0) for kind in ("setup_bytes", "bytes", "plain_bytes")]
        link_seconds = traffic[name, "bytes"] / ENCRYPTED_BYTES_PER_SECOND
        times = [
            link_seconds,
            board[name, "seconds"],
            link_seconds + board[name, "seconds"],
            local[name, "seconds"],
        ]
        cells = [f"{size / 1e6:.1f} MB" if size else "none" for size in sizes]
        cells += [f"{seconds * 1e3:.1f} ms" for seconds in times]
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
