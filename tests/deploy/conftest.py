"""Fixtures of the deployment tests: server processes, certificates and a test matrix."""

import os
import re
import subprocess
import time
from contextlib import ExitStack

import pytest

from servers import ROOT, TIMEOUT_SECONDS, wait_until

DEPLOY = ROOT / "deploy"
PROMETHEUS = ROOT / "build/prometheus/usr/bin"
# Matches both the text and the JSON log format.
LISTENING_PATTERN = r"rpc\W+([\d.]+:\d+)\W+metrics\W+([\d.]+:\d+)\W"


def wait_until_healthy(server, health_command, env):
    """Waits for a server that tunes at startup, which takes minutes under a loaded emulator."""
    deadline = time.monotonic() + 10 * TIMEOUT_SECONDS
    while subprocess.call(health_command, env=env, stderr=subprocess.DEVNULL) != 0:
        assert server.poll() is None, "the server has exited"
        assert time.monotonic() < deadline, "timed out waiting for SERVING"
        time.sleep(2)


def run_cli(*arguments):
    command = [ROOT / "build/native/bin/sparsewire", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)


@pytest.fixture
def start(tmp_path):
    """Starts a process for the duration of a test, and waits for a pattern in its log."""

    def start_process(command, ready, env=None):
        log = tmp_path / f"{time.monotonic_ns()}.log"
        file = stack.enter_context(log.open("w"))
        process = stack.enter_context(subprocess.Popen(command, stderr=file, env=env))
        stack.callback(process.kill)

        def search_log():
            assert process.poll() is None, log.read_text()
            return re.search(ready, log.read_text())

        return process, wait_until(search_log, ready)

    with ExitStack() as stack:
        yield start_process


@pytest.fixture
def start_server(start):
    """Starts a server on loopback; returns its process, RPC address and metrics address."""

    def start_on_free_ports(command, env=os.environ):
        ports = {"SPARSEWIRE_LISTEN": "127.0.0.1:0", "SPARSEWIRE_METRICS_LISTEN": "127.0.0.1:0"}
        process, ready = start(command, LISTENING_PATTERN, {**env, **ports})
        return process, *ready.groups()

    return start_on_free_ports


@pytest.fixture
def server_command():
    """`./dev test` sets this to the riscv64 server, whose RVV kernels report a speedup."""
    return os.environ["SPARSEWIRE_SERVER_COMMAND"].split()


@pytest.fixture
def banded_matrix(tmp_path):
    """A 300x300 matrix with 33 diagonals; its square has 65 diagonals and 18,444 entries."""
    entries = [f"{i} {j} 1" for i in range(1, 301) for j in range(1, 301) if abs(i - j) <= 16]
    path = tmp_path / "banded.mtx"
    header = ["%%MatrixMarket matrix coordinate real general", f"300 300 {len(entries)}"]
    path.write_text("\n".join([*header, *entries, ""]))
    return path


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    directory = tmp_path_factory.mktemp("deploy") / "certificates"
    subprocess.run([DEPLOY / "make-certs", directory, "127.0.0.1"], check=True)
    return directory
