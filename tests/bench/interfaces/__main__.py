"""Times each operation through the library, RPC, the CLI and Python, on one thread."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from itertools import groupby, product
from operator import attrgetter
from pathlib import Path

from servers import ROOT, Server

from .benchmark import PROGRAM_DIRECTORY, InterfaceBenchmark, write_matrix
from .operations import OPERATIONS
from .scipy_comparison import compare_with_scipy
from .structures import STRUCTURES, make_operands
from .table import ROW_COUNTS, Case, Results, find_outliers, format_outliers, format_summary

RESULTS_PATH = ROOT / "build/interfaces.json"


def measure_cases(benchmark: InterfaceBenchmark, cases: Iterable[Case], results: Results) -> None:
    """Adds `cases` to `results`. A case that is already there keeps the minimum of each value."""
    get_operand_key = attrgetter("structure", "size")
    for (structure, size), group in groupby(sorted(cases, key=get_operand_key), get_operand_key):
        print(size, structure, file=sys.stderr)
        operands = make_operands(structure, ROW_COUNTS[size])
        with tempfile.TemporaryDirectory() as directory:
            for stem, matrix in operands.items():
                write_matrix(Path(directory, f"{stem}.mtx"), matrix)
            for case in group:
                new = benchmark.measure_case(case.operation, case.dtype, operands, Path(directory))
                old = results.get(case, new)
                results[case] = {key: min(value, old[key]) for key, value in new.items()}
        RESULTS_PATH.write_text(json.dumps(list(results.items())))


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench interfaces", description=__doc__)
    for flag, names in [
        ("--operations", list(OPERATIONS)),
        ("--sizes", list(ROW_COUNTS)),
        ("--structures", list(STRUCTURES)),
    ]:
        parser.add_argument(flag, nargs="+", choices=names, default=names)
    parser.add_argument("--retries", type=int, default=2, help="further timings of each outlier")
    parser.add_argument(
        "--matrices", type=Path, nargs="+", help="time only Python and SciPy, on these files"
    )
    arguments = parser.parse_args()
    if arguments.matrices:
        print(*compare_with_scipy(arguments.matrices), sep="\n")
        return

    cases = [
        Case(name, dtype, size, structure)
        for name, size, structure in product(
            arguments.operations, arguments.sizes, arguments.structures
        )
        for dtype in OPERATIONS[name].dtypes
    ]
    results: Results = {}
    with (
        Server("--threads=1") as server,
        subprocess.Popen(
            [PROGRAM_DIRECTORY / "bench_interfaces", server.address, str(server.process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as native_process,
    ):
        benchmark = InterfaceBenchmark(server, native_process)
        measure_cases(benchmark, cases, results)
        for _ in range(arguments.retries):
            measure_cases(benchmark, {case for *_, case in find_outliers(results)}, results)
    print(*format_summary(results), "", *format_outliers(results), sep="\n")


main()
