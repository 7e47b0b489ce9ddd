"""Times one case through every interface, and times the baseline of each interface."""

import json
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import fast_matrix_market as fmm
import numpy as np
from scipy import sparse

import sparsewire
from servers import ROOT, Server

from .operations import OPERATIONS, Operation
from .timing import get_cpu_seconds, make_total_cpu_clock, measure_seconds

PROGRAM_DIRECTORY = ROOT / "build/native/bin"
DTYPES = {"f64": "f8", "f32": "f4", "c128": "c16", "i64": "i8", "i8": "i1", "bool": "?"}

Measurements = dict[str, float]  # Seconds by interface or baseline, and sizes.


def write_matrix(path: Path, matrix: Any) -> None:
    # fast_matrix_market 1.7.6 reads out of bounds on a CSR matrix with no entries.
    fmm.mmwrite(path, matrix if matrix.size else matrix.tocoo(), symmetry="general", parallelism=1)


def read_matrix(path: Path) -> Any:
    matrix = fmm.mmread(path, parallelism=1)
    return matrix.tocsr() if sparse.issparse(matrix) else matrix


def count_bytes(matrix: Any) -> int:
    """Returns the size of `matrix` in sparsewire's layout: i64 offsets and i32 column indices."""
    if not sparse.issparse(matrix):
        return int(matrix.nbytes)
    return int(8 * len(matrix.indptr) + 4 * matrix.nnz + matrix.data.nbytes)


def run_cli(arguments: list[str], directory: Path | None = None) -> None:
    command = [str(PROGRAM_DIRECTORY / "sparsewire"), *arguments]
    subprocess.run(command, cwd=directory, check=True, stdout=subprocess.DEVNULL)


def count_entries(result: Any) -> int:
    return int(result.nnz if sparse.issparse(result) else np.size(result))


class InterfaceBenchmark:
    """`native_process` is a bench_interfaces that is connected to `server`, and times C++."""

    def __init__(self, server: Server, native_process: "subprocess.Popen[str]") -> None:
        self._client = sparsewire.Client(server.address)
        self._read_total_cpu_seconds = make_total_cpu_clock(server.process.pid)
        self._native_process = native_process

    def measure_case(
        self, name: str, dtype: str, operands: dict[str, Any], directory: Path
    ) -> Measurements:
        """Times the operation `name`. `directory` contains STEM.mtx for each of `operands`."""
        operation = OPERATIONS[name]
        inputs = [operands[stem].astype(DTYPES[dtype]) for stem in operation.operands.values()]
        # SciPy's int8 sums would overflow.
        reference_inputs = [each.astype(np.int32) for each in inputs] if dtype == "i8" else inputs
        run_reference = partial(operation.run_reference, *reference_inputs)
        run_python = operation.bind_python(self._client, inputs)
        result = run_python()
        if hasattr(result, "fetch"):
            result = result.fetch()

        measured = self._measure_native(operation, dtype, directory)
        if not measured["nnz"] == count_entries(result) == count_entries(run_reference()):
            raise RuntimeError(f"{name} in {dtype}: C++, Python and SciPy return different nnz")
        measured["data_bytes"] = sum(map(count_bytes, [*inputs, result]))
        clock = self._read_total_cpu_seconds if operation.is_stored else get_cpu_seconds
        measured["python"] = measure_seconds(run_python, clock=clock)
        measured["scipy"] = measure_seconds(run_reference)
        return measured | self._measure_cli(operation, dtype, result, directory)

    def _measure_native(self, operation: Operation, dtype: str, directory: Path) -> Measurements:
        request = {
            "function": operation.function,
            "is_stored": operation.is_stored,
            "type": dtype,
            "operands": {
                key: f"{directory}/{stem}.mtx" for key, stem in operation.operands.items()
            },
            "options": {
                name: str(int(value) if isinstance(value, bool) else value)
                for name, value in operation.options.items()
            },
        }
        print(json.dumps(request), file=self._native_process.stdin, flush=True)
        assert self._native_process.stdout is not None
        return dict(json.loads(self._native_process.stdout.readline()))

    def _measure_cli(
        self, operation: Operation, dtype: str, result: Any, directory: Path
    ) -> Measurements:
        if not (arguments := operation.get_cli_arguments()):
            return {}
        arguments += ["--dtype", dtype, "--threads", "1", "-o", "result.mtx"]
        written = result.astype(np.int8) if dtype == "bool" else result

        def run_reference_file_io() -> None:
            for stem in operation.operands.values():
                read_matrix(directory / f"{stem}.mtx")
            write_matrix(directory / "reference.mtx", written)

        return {
            "cli": measure_seconds(lambda: run_cli(arguments, directory), batch_count=2),
            "file_io": measure_seconds(run_reference_file_io, batch_count=2),
            "startup": measure_seconds(lambda: run_cli(["--version"]), batch_count=2),
        }
