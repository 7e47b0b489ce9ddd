#!/usr/bin/env python3
"""Runs clang-tidy on each translation unit that has one of the given sources.

A source is checked with the flags of the first build that compiles it. The kernels differ by
instruction set, so the last kernel table of each build is checked as well.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PRESETS = ("native", "riscv64", "asan")
# Without it, Clang would parse the native build against Debian's older libstdc++.
GCC_LIBRARY_FLAG = "--gcc-install-dir=" + shlex.quote(os.environ["SPARSEWIRE_GCC_DIRECTORY"])


def list_sources(translation_unit: Path) -> set[Path]:
    """Returns the sources that a batch of the unity build includes, or else the file itself."""
    if translation_unit.parent.name != "Unity":
        return {translation_unit}
    names = re.findall(r'#include "(.*)"', translation_unit.read_text())
    return {Path(name).resolve() for name in names}


def main(sources: set[Path]) -> int:
    unchecked = set(sources)
    commands: list[dict[str, str]] = []
    for preset in PRESETS:
        if not (database := BUILD / preset / "compile_commands.json").exists():
            continue
        subprocess.check_call(["ninja", "--quiet", "-C", database.parent, "generated_sources"])
        simd_commands: dict[Path, dict[str, str]] = {}
        for command in json.loads(database.read_text()):
            translation_unit = Path(command["file"]).resolve()
            if preset == "native":
                command["command"] += f" {GCC_LIBRARY_FLAG}"
            if (included := list_sources(translation_unit)) & unchecked:
                unchecked -= included
                commands.append(command)
            elif preset != "asan" and translation_unit.is_relative_to(ROOT / "kernels"):
                simd_commands[translation_unit] = command
        commands += [command for source, command in simd_commands.items() if source in sources]
    for source in sorted(unchecked):
        print(f"not checked, since no build here compiles it: {source}")
    lint_directory = BUILD / "lint"
    lint_directory.mkdir(exist_ok=True)
    (lint_directory / "compile_commands.json").write_text(json.dumps(commands))
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    options = ["-quiet", "-j", jobs, "-config-file", str(ROOT / ".clang-tidy")]
    return subprocess.call(["run-clang-tidy-22", *options, "-p", lint_directory])


if __name__ == "__main__":
    sys.exit(main({Path(name).resolve() for name in sys.argv[1:]}))
