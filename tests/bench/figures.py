"""Measures every figure of docs/performance.md, into build/bench/figures/SECTION.md."""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cases import BUILD_DIRECTORY, find_matrix_files
from machines import X60_LAUNCHER, build_target

OUTPUT_DIRECTORY = BUILD_DIRECTORY / "bench/figures"

# No kernel or cost coefficient is tuned on these. bcsstk29's SpGEMM exceeds the model's limit.
SMALL_HELD_BACK = "bayer10 ca-CondMat fe_body lp_dfl001 p2p-Gnutella31"
HELD_BACK = f"{SMALL_HELD_BACK} bcsstk29"
REMOTE = "bayer10 bcsstk13 ca-CondMat cage10 cora lp_dfl001 lp_pilot87 usroads-48"

# A command starts with a module, or with PRESET/PROGRAM. DIRECTORY stands for the matrix directory,
# and @NAME for the path of a matrix in it.
X60 = "main DIRECTORY --values random --machine x60"
X86 = "main DIRECTORY --values random --machine native --rounds 3"


def as_paths(names: str) -> str:
    return " ".join(f"@{name}" for name in names.split())


SELECTION = f"selection {as_paths(HELD_BACK)} @bcsstk13 @cora --types f64"

# The model is deterministic, so these sections run concurrently.
MODELLED_SECTIONS = {
    "selection-x60": [f"{SELECTION} --models cores=1 --built-in", f"{SELECTION} --models cores=1"],
    "spgemm-x60": [
        f"{X60} --matrices {SMALL_HELD_BACK} --types f64",
        f"{X60} --matrices ca-CondMat cora p2p-Gnutella31 --types f64 --suites equal-values",
        "main DIRECTORY --machine x60 --matrices cage10 cora usroads-48 --suites types",
    ],
    "scalar-x60": [
        f"{X60} --matrices {SMALL_HELD_BACK} --types f32 f64 --suites policies --implementations"
        " auto scalar scalar/adaptive scalar/expand scalar/ranked"
    ],
    "spmm-x60": [
        f"{X60} --matrices {HELD_BACK} --implementations auto reference --suites spmv {options}"
        for options in ("spmm", "--types f64", "spmm --model cores=8")
    ],
    "remote-k1": [f"wire board {as_paths(REMOTE)} --values {kind}" for kind in ("file", "random")],
    "dask": ["interfaces.dask_scaling"],
    "estimates": [
        f"riscv64/bench_speedup_estimate {as_paths(SMALL_HELD_BACK + ' cage10 cora usroads-48')}"
    ],
}

# These measure this machine, so they run one at a time.
NATIVE_SECTIONS = {
    "spgemm-x86": [f"{X86} --matrices {HELD_BACK} --types f64"],
    "selection-x86": [f"{SELECTION} --machine native --built-in"],
    "python": [f"interfaces --matrices {as_paths(HELD_BACK)}"],
    "spmm-x86": [f"{X86} --matrices {HELD_BACK} --types f32 --suites spmv spmm"],
    "search": [
        "search @usroads-48",
        f"main DIRECTORY --machine native --matrices {HELD_BACK} --suites masked top10 plan",
    ],
    "stored": ["stored @ca-CondMat @email-Enron --repeat 3"],
    "interfaces": ["interfaces"],
    "remote-x86": [f"wire {link} {as_paths(REMOTE)}" for link in ("gigabit", "loopback")],
    "cancellation": ["native/wire_calls"],
    "examples": ["examples @email-Enron"],
}


def build_command(name: str) -> list[str]:
    """Returns the command that starts a module or a program, which it builds if necessary."""
    preset, _, program = name.rpartition("/")
    if not preset:
        return [sys.executable, "-m", name]
    build_target(preset, program)
    launcher = [X60_LAUNCHER] if preset == "riscv64" else []
    return [*launcher, str(BUILD_DIRECTORY / preset / "bin" / program)]


def run_section(name: str, commands: list[str], directory: Path) -> None:
    """A benchmark that misses its own target exits with an error, which is only reported."""
    paths = {f"@{matrix}": path for matrix, path in find_matrix_files(directory).items()}
    paths["DIRECTORY"] = directory
    start = time.monotonic()
    with (OUTPUT_DIRECTORY / f"{name}.md").open("w") as output:
        for command in commands:
            print(f"# {command}\n", file=output, flush=True)
            program, *arguments = (str(paths.get(word, word)) for word in command.split())
            process = subprocess.run(build_command(program) + arguments, stdout=output, check=False)
            if process.returncode != 0:
                print(f"{name}: exit status {process.returncode} from {command}", flush=True)
    print(f"{name}: finished in {time.monotonic() - start:.0f} s", flush=True)


def main() -> None:
    sections = MODELLED_SECTIONS | NATIVE_SECTIONS
    parser = argparse.ArgumentParser("./dev bench figures", description=__doc__)
    parser.add_argument("directory", type=Path, help="contains the benchmark's matrix files")
    parser.add_argument("--sections", nargs="+", choices=sections, default=list(sections))
    arguments = parser.parse_args()
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for group, job_count in (NATIVE_SECTIONS, 1), (MODELLED_SECTIONS, os.cpu_count()):
        with ThreadPoolExecutor(job_count) as pool:
            futures = [
                pool.submit(run_section, name, commands, arguments.directory)
                for name, commands in group.items()
                if name in arguments.sections
            ]
        for future in futures:
            future.result()


if __name__ == "__main__":
    main()
