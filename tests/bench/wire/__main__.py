"""Times remote f64 products of each matrix, and prints a Markdown table."""

import argparse
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

from cases import BUILD_DIRECTORY
from machines import build_target
from servers import Server
from wire import board, network


def print_table(paths: Sequence[Path], measure_row: Callable[[Path], dict[str, float]]) -> None:
    def print_row(*cells: str) -> None:
        print("|", " | ".join(cells), "|", flush=True)

    rows: list[dict[str, float]] = []
    for path in paths:
        rows.append(row := measure_row(path))
        if len(rows) == 1:
            print_row("matrix", *row)
            print_row("---", *["---:"] * len(row))
        print_row(path.name.partition(".mtx")[0], *(f"{value:.2f}" for value in row.values()))
    means = (geometric_mean(row[column] for row in rows) for column in rows[0])
    print_row("geometric mean", *(f"{mean:.2f}" for mean in means))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench wire", description=__doc__)
    parser.add_argument("link", choices=["board", "gigabit", "loopback"])
    parser.add_argument("files", type=Path, nargs="+", help="Matrix Market files")
    parser.add_argument("--values", choices=["file", "random"], default="file")
    parser.add_argument("--reference", type=Path, help="the server program to compare with")
    args = parser.parse_args()

    if args.link == "board":
        rates = board.measure_cipher_rates()
        print(f"AES-GCM {rates.aes / 1e6:.0f} MB/s, ChaCha20 {rates.chacha / 1e6:.0f} MB/s")
        print_table(args.files, lambda path: board.simulate_call(path, args.values, rates))
        return
    build_target("native", "sparsewire-server")
    program = BUILD_DIRECTORY / "native/bin/sparsewire-server"
    with ExitStack() as stack:
        client_prefix: list[str] = []
        server_prefix: list[str] = []
        host = "127.0.0.1"
        if args.link == "gigabit":
            client_prefix, server_prefix = stack.enter_context(network.create_gigabit_link())
            host = network.SERVER_HOST
        addresses = [
            stack.enter_context(
                Server("--insecure", command=[*server_prefix, str(server)], listen=f"{host}:0")
            ).address
            for server in (program, args.reference or program)
        ]
        print_table(
            args.files,
            lambda path: network.time_calls(client_prefix, path, args.values, *addresses),
        )


if __name__ == "__main__":
    main()
