"""Runs the commands of docs/getting-started.md, with the emulated server as the board."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from conftest import DEPLOY, wait_until_healthy
from dashboard import read_overview, start_prometheus, wait_for_scrape
from test_manifests import read_compose_settings

from manual import read_snippets
from servers import ROOT

# QEMU would take an hour for the default suite.
BENCH_OPTIONS = " --scale 0.01 --repeat 1 --threads 1 --dtypes f32"


def list_commands():
    return "".join(read_snippets("docs/getting-started.md", "sh")).splitlines()


def start_container(start_server, server_command, directory):
    """Does what `docker compose up --wait` would, and returns the RPC and metrics addresses."""
    env = os.environ | {"SPARSEWIRE_THREADS": "1"}
    for name, value in read_compose_settings().items():
        is_secret = value.startswith("/run/secrets/")
        env[name] = str(directory / "certs" / Path(value).name) if is_secret else value
    env["SPARSEWIRE_STATE_DIR"] = str(directory / "volume")
    server, rpc, metrics = start_server(server_command, env)
    health = [ROOT / "build/native/bin/sparsewire-server", "--check-health"]
    wait_until_healthy(server, health, env | {"SPARSEWIRE_LISTEN": rpc})
    return rpc, metrics


def test_page_leads_to_a_report_and_a_dashboard(start, start_server, server_command, tmp_path):
    shutil.copytree(DEPLOY, tmp_path / "deploy")
    (tmp_path / "build").symlink_to(ROOT / "build")
    assignments = ["BOARD=127.0.0.1"]
    rpc = metrics = prometheus = ""
    outputs = {}
    for documented in list_commands():
        command = documented.replace("$BOARD:50051", rpc).replace("$BOARD:9464", metrics)
        if "board.yaml up" in command:
            rpc, metrics = start_container(start_server, server_command, tmp_path)
        elif "monitoring.yaml up" in command:
            prometheus = start_prometheus(start, tmp_path / "deploy/prometheus")
        elif re.match(r"ssh |scp |docker |\./dev |BOARD=", command):
            continue
        elif re.match(r"(export )?\w+=", command):
            assignments.append(command)
        else:
            command += BENCH_OPTIONS if command.startswith("sparsewire bench") else ""
            script = "\n".join([*assignments, command])
            output = subprocess.check_output(["bash", "-euc", script], cwd=tmp_path, text=True)
            outputs[command.split()[1]] = output

    profile = re.search(r"^profile +(tuned on rv64.*)$", outputs["info"], re.MULTILINE)[1]
    assert re.search(rf"^profile +{re.escape(profile)}$", outputs["multiply"], re.MULTILINE)
    assert re.search(r"^(estimated )?speedup +\d", outputs["multiply"], re.MULTILINE)
    assert len(list((tmp_path / "volume").iterdir())) == 1
    assert (tmp_path / "C.mtx").exists()
    assert profile in (tmp_path / "report.html").read_text()
    wait_for_scrape(prometheus, 2)
    overview = read_overview(prometheus)
    assert overview["Measured speedup by kernel"]
    assert overview["Kernels chosen"]
