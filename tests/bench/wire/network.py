"""Native servers on loopback, or behind a 1 Gbit/s link in a network namespace."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cases import BUILD_DIRECTORY
from machines import build_target

# From the range that RFC 2544 reserves for benchmarks.
CLIENT_HOST = "198.18.0.1"
SERVER_HOST = "198.18.0.2"
RATE_LIMIT = "tbf rate 1gbit burst 128k latency 20ms"


@contextmanager
def create_gigabit_link() -> Iterator[tuple[list[str], list[str]]]:
    """Yields the command prefixes that run a program at each end of the link. Needs root."""
    client, server = (f"sparsewire-{end}-{os.getpid()}" for end in ("client", "server"))

    def run_command(command: str) -> None:
        subprocess.run(command.split(), check=True)

    try:
        for namespace in client, server:
            run_command(f"ip netns add {namespace}")
        run_command(f"ip link add wire netns {client} type veth peer name wire netns {server}")
        for namespace, host in (client, CLIENT_HOST), (server, SERVER_HOST):
            run_command(f"ip -n {namespace} address add {host}/30 dev wire")
            for device in "wire", "lo":
                run_command(f"ip -n {namespace} link set {device} up")
            run_command(f"tc -n {namespace} qdisc add dev wire root {RATE_LIMIT}")
        yield ["ip", "netns", "exec", client], ["ip", "netns", "exec", server]
    finally:
        for namespace in client, server:
            subprocess.run(["ip", "netns", "delete", namespace], check=False)


def time_calls(
    prefix: Sequence[str], path: Path, value_kind: str, address: str, reference_address: str
) -> dict[str, float]:
    """Returns the table row of one matrix: `auto` against uncompressed calls to the reference."""
    build_target("native", "wire_remote")
    command = [*prefix, str(BUILD_DIRECTORY / "native/bin/wire_remote"), str(path), value_kind]
    output = subprocess.check_output([*command, address, "auto", reference_address, "off"])
    call, reference = json.loads(output)
    return {
        "call, ms": 1e3 * call["seconds"],
        "speedup": reference["seconds"] / call["seconds"],
        "fewer bytes received": reference["received_bytes"] / call["received_bytes"],
    }
