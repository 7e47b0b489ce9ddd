"""Checks that the modelled values which `sparsewire bench` shows are those of the X60 model."""

import json
import os
import subprocess

import pytest

from servers import ROOT

CLI = ROOT / "build/riscv64/bin/sparsewire"


@pytest.mark.skipif(not CLI.exists(), reason="requires ./dev build riscv64")
@pytest.mark.parametrize("core_count", [1, 8])
def test_the_modelled_values_match_a_run_under_the_model(core_count):
    command = [ROOT / "toolchains/x60/run", CLI, "bench", "--operations", "microbenchmarks"]
    command += ["--threads", "1", "--scale", "0.25", "--json"]
    environment = os.environ | {"X60": f"cores={core_count}"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    if "loads no plugin" in result.stderr:
        pytest.skip(result.stderr)
    for row in json.loads(result.stdout)["microbenchmarks"]:
        if row["name"].endswith("_parallel") == (core_count > 1):
            assert core_count * row["value"] == pytest.approx(row["modelled_x60"], rel=0.05), row
