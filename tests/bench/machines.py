"""Builds the benchmark programs for a machine (this one, or the modelled X60) and runs them."""

import fcntl
import json
import os
import platform
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cases import BUILD_DIRECTORY, OPERAND_DIRECTORY, SOURCE_DIRECTORY, Case

# For every library alike, malloc keeps freed memory and uses huge pages for large blocks.
WARM_MALLOC_TUNABLES = ":".join(
    f"glibc.malloc.{setting}" for setting in ("mmap_max=0", f"trim_threshold={2**40}", "hugetlb=1")
)
SINGLE_THREAD_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_THREADING_LAYER": "sequential",
}
# Under QEMU, OpenBLAS does not detect the vector extension.
X60_ENVIRONMENT = {"OPENBLAS_CORETYPE": "RISCV64_ZVL256B"}
X60_HERTZ = 1.6e9
X60_LAUNCHER = str(BUILD_DIRECTORY.parent / "toolchains/x60/run")


@dataclass(frozen=True)
class Implementation:
    """One column of a table: a benchmark program and how it is run."""

    name: str
    program: str  # The CMake target without "bench_", or "python" for python_libraries.py.
    variant: str = "default"
    dtype: str | None = None  # Overrides the suite's type.
    operation: str | None = None  # Overrides the suite's operation.
    value_kind: str | None = None  # Overrides --values.
    is_cold: bool = False  # Measures the first run of a process, and its peak memory.
    model_settings: str = ""  # Added to those of the machine.

    @property
    def is_sparsewire(self) -> bool:
        return self.program.endswith("sparsewire")

    @property
    def is_lower_bound(self) -> bool:
        """Whether the program measures a lower bound on time instead of computing a result."""
        return self.program in ("memory_traffic", "dense_roofline")


@dataclass(frozen=True)
class Machine:
    architecture: str
    preset: str
    is_modelled: bool
    model_settings: str = ""  # See toolchains/x60/README.md.
    program_directory: Path | None = None  # Prebuilt sparsewire programs, instead of the preset's.

    @property
    def name(self) -> str:
        return ",".join(filter(None, [self.architecture, self.model_settings]))

    @property
    def title(self) -> str:
        return self.name.replace("x60", "Modelled X60").replace(",", ", ")

    @property
    def is_riscv(self) -> bool:
        return self.architecture in ("x60", "riscv64")

    def can_run(self, implementation: Implementation) -> bool:
        if implementation.program == "python":
            return not self.is_modelled and find_spec(implementation.variant) is not None
        if implementation.is_sparsewire:
            return True
        return f"bench_{implementation.program}:" in build_target(self.preset, "help").split()

    def build_program(self, program: str) -> list[str]:
        """Builds `program` if necessary, and returns the command that runs it."""
        if program == "python":
            return [sys.executable, str(SOURCE_DIRECTORY / "python_libraries.py")]
        directory = self.program_directory if program.endswith("sparsewire") else None
        if directory is None:
            build_target(self.preset, f"bench_{program}")
            directory = BUILD_DIRECTORY / self.preset / "bin"
        return [*([X60_LAUNCHER] if self.is_modelled else []), str(directory / f"bench_{program}")]

    def list_kernels(self) -> list[str]:
        return subprocess.check_output(self.build_program("sparsewire"), text=True).split()

    def get_environment(self, implementation: Implementation) -> dict[str, str]:
        environment = os.environ | SINGLE_THREAD_ENVIRONMENT
        if self.is_modelled:
            settings = [self.model_settings, implementation.model_settings, os.environ.get("X60")]
            environment |= X60_ENVIRONMENT | {"X60": ",".join(filter(None, settings))}
        if not implementation.is_cold:
            environment["GLIBC_TUNABLES"] = WARM_MALLOC_TUNABLES
        return environment

    def run_program(
        self,
        implementation: Implementation,
        operation: str,
        dtype: str,
        case: Case,
        seconds: float,
        flags: Sequence[str],
    ) -> dict[str, Any]:
        """Returns the program's JSON report. The model is deterministic, so it times one run."""
        variant = implementation.variant
        if implementation.program == "memory_traffic":
            variant = str(case.get_result_bytes(dtype))
        duration = "cold" if implementation.is_cold else str(0 if self.is_modelled else seconds)
        paths = [str(OPERAND_DIRECTORY / name) for name in case.operands]
        command = self.build_program(implementation.program)
        command += [*flags, operation, dtype, variant, duration, *paths]
        output = subprocess.check_output(command, env=self.get_environment(implementation))
        return dict(json.loads(output))


NATIVE = Machine(platform.machine(), "native", is_modelled=False)
X60 = Machine("x60", "riscv64", is_modelled=True)


@cache
def build_target(preset: str, target: str) -> str:
    """Returns the output of the build. Exits if it fails."""
    command = ["cmake", "--build", str(BUILD_DIRECTORY / preset), "--target", target]
    # Benchmarks may run concurrently, but Ninja does not lock its directory.
    with (BUILD_DIRECTORY / preset / "bench.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        build = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if build.returncode != 0:
        sys.exit(f"{build.stdout}bench: cannot build {target} in build/{preset}")
    return build.stdout


def is_model_available() -> bool:
    """Whether QEMU can load the timing model. If not, the launcher prints the reason."""
    libc = BUILD_DIRECTORY / "sysroot/usr/lib/riscv64-linux-gnu/libc.so.6"
    return libc.exists() and subprocess.call([X60_LAUNCHER, libc], stdout=subprocess.DEVNULL) == 0
