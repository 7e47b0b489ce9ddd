"""Times sparsewire and reference libraries, verifies each result with SciPy, prints Markdown."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from cases import BUILD_DIRECTORY, VALUE_KINDS, Case, Source, find_matrix_files, load_case
from machines import NATIVE, X60, Implementation, Machine, is_model_available
from results import Key, Record, load_records, save_record
from spgemm_suites import make_spgemm_suites
from spmm_suites import make_spmm_suites
from suites import Suite
from tables import Table, draw_chart, format_report, make_key
from verification import verify_rounded_result

# The model runs several hundred times slower than the board, so it skips larger cases. A dense
# result costs less per scalar multiplication, so its limit is higher.
MAX_MODEL_PRODUCTS = 20_000_000
MAX_MODEL_PRODUCTS_DENSE_RESULT = 60_000_000


def make_suites(machine: Machine, kernels: Sequence[str] = ()) -> dict[str, Suite]:
    return make_spgemm_suites(machine, kernels) | make_spmm_suites(machine)


def parse_arguments() -> argparse.Namespace:
    suite_names = [*(make_suites(NATIVE) | make_suites(X60)), "all"]
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog="NAME may be a glob, such as 'bcsstk*'. X60=profile=20 prints the model's profile.",
    )
    add = parser.add_argument
    # fmt: off
    add("directory", nargs="?", type=Path, default=os.environ.get("SPARSEWIRE_MATRICES") or None,
        help="a directory of Matrix Market files (default: $SPARSEWIRE_MATRICES)")
    add("--machine", choices=["native", "x60"], help="default: both")
    add("--model", default="", metavar="SETTINGS",
        help="settings of the X60 model, such as cores=8; implies --machine x60")
    add("--suites", nargs="+", default=["product"], choices=suite_names, help="default: product")
    add("--matrices", nargs="+", metavar="NAME", help="run these, ignoring the model's size limit")
    add("--implementations", nargs="+", metavar="NAME",
        help="column headings of the tables, 'sparsewire' or 'reference'")
    add("--types", nargs="+", choices=["f32", "f64"], help="default: the suite's types")
    add("--values", choices=VALUE_KINDS, default="integer",
        help="operand values: integers from 1 to 15 (default), random reals, or all equal")
    add("--seconds", type=float, default=0.2, help="how long each native measurement is repeated")
    add("--rounds", type=int, default=1, help="passes over the native cases; the minimum is kept")
    add("--programs", type=Path, metavar="DIRECTORY",
        help="run the prebuilt bench_sparsewire and bench_dense_sparsewire in this directory")
    add("--fresh", action="store_true", help="repeat cached modelled runs of reference libraries")
    add("--report-only", action="store_true", help="print saved measurements; measure nothing")
    add("--results", type=Path, default=BUILD_DIRECTORY / "bench/measurements.json",
        help="the file that measurements are merged into")
    # fmt: on
    arguments = parser.parse_args()
    if arguments.directory and not find_matrix_files(arguments.directory):
        parser.error(f"{arguments.directory} contains no .mtx, .mtx.gz or .mtx.bz2 file")
    if any(not s.startswith("profile=") for s in os.environ.get("X60", "").split(",") if s):
        parser.error("X60 may only set profile; pass other settings with --model")
    if arguments.model:
        if arguments.machine == "native":
            parser.error("--model cannot be used with --machine native")
        arguments.machine = "x60"
    if arguments.programs and not arguments.machine:
        parser.error("--programs requires --machine")
    return arguments


def log_message(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr)


def is_selected(patterns: Sequence[str] | None, *names: str) -> bool:
    """Whether any of `names` matches any of `patterns`. None selects everything."""
    return patterns is None or any(fnmatchcase(n, p) for n in names for p in patterns)


def is_within_model_limit(case: Case) -> bool:
    is_dense = case.digest[0] == case.rows * case.cols
    return case.products <= (MAX_MODEL_PRODUCTS_DENSE_RESULT if is_dense else MAX_MODEL_PRODUCTS)


@dataclass
class BenchmarkRunner:
    """Runs the selected suites on one machine."""

    machine: Machine
    arguments: argparse.Namespace
    failure_count: int = 0
    min_seconds: dict[Key, float] = field(default_factory=dict)  # Over this invocation's rounds.

    def select_suites(self) -> dict[str, Suite]:
        patterns = None if "all" in self.arguments.suites else self.arguments.suites
        kernels = self.machine.list_kernels() if is_selected(patterns, "policies") else []
        suites = make_suites(self.machine, kernels)
        return {name: suite for name, suite in suites.items() if is_selected(patterns, name)}

    def select_sources(self, suite: Suite) -> dict[str, Source]:
        directory = self.arguments.directory
        files = find_matrix_files(directory) if directory and suite.uses_files else {}
        sources: dict[str, Source] = {**files, **{name: name for name in suite.generated}}
        return {n: s for n, s in sources.items() if is_selected(self.arguments.matrices, n)}

    def select_implementations(self, suite: Suite) -> Iterator[Implementation]:
        for implementation in suite.implementations:
            group = "sparsewire" if implementation.is_sparsewire else "reference"
            if not is_selected(self.arguments.implementations, implementation.name, group):
                continue
            if self.machine.can_run(implementation):
                yield implementation
            elif not self.machine.is_modelled:
                log_message(f"skipping {implementation.name}, which is not installed")

    def list_measurements(self, suite: Suite) -> Iterator[tuple[Key, tuple[Implementation, Case]]]:
        implementations = list(self.select_implementations(suite))
        has_size_limit = self.machine.is_modelled and not self.arguments.matrices
        for dtype in self.arguments.types or suite.dtypes:
            if dtype == "i64" and self.arguments.values == "random":
                continue
            for matrix, source in self.select_sources(suite).items():
                for implementation in implementations:
                    key = make_key(
                        self.machine, suite, matrix, dtype, self.arguments.values, implementation
                    )
                    case = load_case(key.operation, source, key.value_kind)
                    if case and (not has_size_limit or is_within_model_limit(case)):
                        yield key, (implementation, case)

    def is_cached(self, key: Key, implementation: Implementation, case: Case) -> bool:
        """A reference library's modelled time changes only if its operands change."""
        if not self.machine.is_modelled or implementation.is_sparsewire or self.arguments.fresh:
            return False
        return load_records(self.arguments.results).get(key, {}).get("operands") == case.operands

    def run_and_verify(self, key: Key, implementation: Implementation, case: Case) -> Record:
        """Returns the program's report. Raises ValueError if its result is wrong."""
        with tempfile.TemporaryDirectory() as directory:
            result_path = Path(directory, "result")
            flags = [] if case.is_exact else [f"--save-result={result_path}"]
            record = self.machine.run_program(
                implementation, key.operation, key.dtype, case, self.arguments.seconds, flags
            )
            digest = record.pop("digest")[: len(case.digest)]
            if implementation.is_lower_bound:
                return record
            if not case.is_exact:
                verify_rounded_result(result_path, key.operation, key.dtype, case)
            elif digest != case.digest:
                raise ValueError(f"wrong result: its digest is {digest}, expected {case.digest}")
        return record

    def measure_case(self, key: Key, implementation: Implementation, case: Case) -> None:
        record = self.run_and_verify(key, implementation, case)
        log_message(f"{' '.join(key)}: {record['seconds'] * 1e3:.3f} ms {record['note']}")
        if record["seconds"] <= self.min_seconds.setdefault(key, record["seconds"]):
            self.min_seconds[key] = record["seconds"]
            record |= {
                "products": case.products,
                "result_bytes": case.get_result_bytes(key.dtype),
                "operands": case.operands,
            }
            save_record(self.arguments.results, key, record)

    def measure_suites(self, suites: Sequence[Suite]) -> None:
        measurements = dict(item for suite in suites for item in self.list_measurements(suite))
        if not measurements:
            log_message(f"nothing to measure on {self.machine.name}")
        for _ in range(1 if self.machine.is_modelled else self.arguments.rounds):
            for key, (implementation, case) in measurements.items():
                try:
                    if not self.is_cached(key, implementation, case):
                        self.measure_case(key, implementation, case)
                except (subprocess.CalledProcessError, ValueError) as error:
                    log_message(f"{' '.join(key)} failed: {error}")
                    save_record(self.arguments.results, key, None)
                    self.failure_count += 1

    def write_report(self, suites: dict[str, Suite]) -> None:
        records = load_records(self.arguments.results)
        value_kind = self.arguments.values
        tables = [
            Table(self.machine, suite, dtype, value_kind, list(self.select_sources(suite)), records)
            for suite in suites.values()
            for dtype in self.arguments.types or suite.dtypes
        ]
        report = format_report(self.machine, value_kind, tables)
        print(report, end="")
        directory = BUILD_DIRECTORY / "bench"
        directory.mkdir(parents=True, exist_ok=True)
        (directory / f"{self.machine.name}.md").write_text(report)
        if product_tables := [table for table in tables if table.suite is suites.get("product")]:
            draw_chart(product_tables, directory / f"{self.machine.name}.svg")


def select_machines(arguments: argparse.Namespace) -> list[Machine]:
    machines = [] if arguments.machine == "x60" else [NATIVE]
    if arguments.machine != "native" and not NATIVE.is_riscv:
        if arguments.report_only or is_model_available():
            # Sorted, so that equal settings share their saved measurements.
            settings = ",".join(sorted(arguments.model.split(",")))
            machines.append(replace(X60, model_settings=settings))
        else:
            log_message("skipping the X60 model, which requires Debian 12's QEMU 7.2")
    return [replace(machine, program_directory=arguments.programs) for machine in machines]


def main() -> int:
    arguments = parse_arguments()
    if not arguments.directory:
        log_message("skipping matrix files: pass a directory, or set SPARSEWIRE_MATRICES")
    runners = [BenchmarkRunner(machine, arguments) for machine in select_machines(arguments)]
    for runner in runners:
        suites = runner.select_suites()
        if not arguments.report_only:
            runner.measure_suites(list(suites.values()))
        runner.write_report(suites)
    return int(not runners or any(runner.failure_count for runner in runners))


if __name__ == "__main__":
    sys.exit(main())
