"""Starts server processes on loopback for tests and benchmarks, and waits for conditions."""

import re
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self, TypeVar

ROOT = Path(__file__).resolve().parents[2]
NATIVE_COMMAND = (str(ROOT / "build/native/bin/sparsewire-server"),)
KILL_ON_PARENT_EXIT = ("setpriv", "--pdeathsig=KILL")

# Only a failing test waits this long. An emulated server on a loaded machine starts slowly.
TIMEOUT_SECONDS = 120

T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], description: str) -> T:
    """Polls `condition`, and returns its first true value."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {TIMEOUT_SECONDS} s waiting for {description}")
        time.sleep(0.01)
    return result


class Server:
    """A server process. The constructor waits until it listens; leaving `with` kills it."""

    def __init__(
        self,
        *flags: str | Path,
        command: Sequence[str] = NATIVE_COMMAND,
        listen: str = "127.0.0.1:0",
    ) -> None:
        self._log_directory = tempfile.TemporaryDirectory()
        self._log_path = Path(self._log_directory.name, "log")
        ports = ["--listen", listen, "--metrics-listen", "127.0.0.1:0"]
        with self._log_path.open("w") as log:
            self.process = subprocess.Popen(
                [*KILL_ON_PARENT_EXIT, *command, *ports, *flags], stderr=log
            )
        try:
            self.address, self._metrics_address = wait_until(
                self._find_addresses, "the server's ports"
            ).groups()
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()
        self._log_directory.cleanup()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def get_metric(self, name: str, **labels: str) -> float:
        """Returns the sum of the series of `sparsewire_NAME` that have all of `labels`."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self._metrics_address}/metrics") as reply:
            series = re.findall(rf"^sparsewire_{name}{{(.*)}} (\S+)$", reply.read().decode(), re.M)
        expected_labels = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(
            float(value)
            for actual_labels, value in series
            if all(label in actual_labels for label in expected_labels)
        )

    def get_product_count(self) -> float:
        return self.get_metric("selections_total")

    def _find_addresses(self) -> re.Match[str] | None:
        if self.process.poll() is not None:
            raise RuntimeError(self._log_path.read_text())
        return re.search(r"rpc=([\d.:]+) metrics=([\d.:]+)\D", self._log_path.read_text())
