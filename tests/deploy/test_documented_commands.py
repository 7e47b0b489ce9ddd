"""Runs the shell snippets of the current manual and of the released one, with the current programs.

Commands that build or install, or that need Python, Docker, systemd or Kubernetes, are skipped.
"""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
from conftest import DEPLOY, run_cli, wait_until_healthy

from manual import RELEASE_COMMIT, list_pages, read_snippets, replace_address
from servers import ROOT

PROGRAM_DIRECTORY = ROOT / "build/native/bin"
SEARCH_PATH = f"{PROGRAM_DIRECTORY}:{ROOT}/build/grpcurl/bin:{os.environ['PATH']}"

# test_getting_started.py runs the first page. The others build, install or need a GPU.
EXCLUDED_PAGES = [
    f"docs/{name}.md" for name in ("getting-started", "contributing", "cuda", "python")
]
RELEASED_PAGES = "api cli operations spmm"
PAGES = [
    *((path, None) for path in list_pages("sh") if path not in EXCLUDED_PAGES),
    ("README.md", RELEASE_COMMIT),
    *((f"docs/{name}.md", RELEASE_COMMIT) for name in RELEASED_PAGES.split()),
]

# Keeps the snippets on loopback, short, and independent of measured times.
SUBSTITUTIONS = {
    r"^(\./dev|cmake|docker|kubectl|python|sudo|toolchains/\S+) (.*\\\n)*.*\n": "",
    r" --listen \S+": "",
    r"192\.168\.1\.20": "127.0.0.1",
    r"--tolerance \d+": "--tolerance 1e9",
    r"^sparsewire bench(?= --server)": r"\g<0> --scale 0.01 --repeat 3 --threads 1 --dtypes f32",
    r"--baseline board.json": r"\g<0> --json | grep changes.:",
    r"^sparsewire bench --load .*": r"cp board.json other.json; \g<0>",
}


@pytest.fixture
def working_directory(tmp_path, banded_matrix, monkeypatch):
    """Contains the files that the snippets name."""
    (tmp_path / "matrices").mkdir()
    for name in ("A.mtx", "B.mtx", "M.mtx", "X.mtx", "matrices/N.mtx"):
        shutil.copy(banded_matrix, tmp_path / name)
    (tmp_path / "build").symlink_to(ROOT / "build")
    (tmp_path / "deploy").symlink_to(DEPLOY)
    (tmp_path / "toolchains").symlink_to(ROOT / "toolchains")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", SEARCH_PATH)
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize(("path", "commit"), PAGES)
def test_commands_succeed(path, commit, start_server):
    source = "".join(read_snippets(path, "sh", commit))
    for pattern, replacement in SUBSTITUTIONS.items():
        source = re.sub(pattern, replacement, source, flags=re.MULTILINE)
    if "grpcurl" in source and not shutil.which("grpcurl"):
        pytest.skip("requires grpcurl")

    _, rpc, metrics = start_server(["sparsewire-server"])
    for script in re.split(r"^(sparsewire-server\b.*)", source, flags=re.MULTILINE):
        if script.startswith("sparsewire-server"):
            words = shlex.split(script.removesuffix("&"), comments=True)
            command = [word.replace("~", os.environ["HOME"]) for word in words]
            server, rpc, metrics = start_server(command)
            health_command = [*command, "--check-health", "--listen", rpc]
            wait_until_healthy(server, health_command, os.environ)
        else:
            script = replace_address(script, rpc).replace("127.0.0.1:9464", metrics)
            assert subprocess.call(["bash", "-euc", script]) == 0


@pytest.mark.usefixtures("working_directory")
def test_timing_model_command_prints_a_profile():
    if not (ROOT / "build/riscv64/bin/sparsewire").exists():
        pytest.skip("requires ./dev build riscv64")
    source = "".join(read_snippets("docs/contributing.md", "sh"))
    (command,) = re.findall(r"^X60=.*", source, flags=re.MULTILINE)
    result = subprocess.run(["bash", "-euc", command], capture_output=True, text=True)
    if "loads no plugin" in result.stderr:
        pytest.skip(result.stderr)
    assert result.returncode == 0, result.stderr
    assert re.search(r"^ *[\d.]+%.*sparsewire", result.stderr, flags=re.MULTILINE)


@pytest.mark.usefixtures("working_directory")
def test_json_error_matches_the_cli_page(start_server):
    _, rpc, _ = start_server(["sparsewire-server"])
    handle = run_cli("upload", "A.mtx", "--server", rpc).stdout.strip()
    assert run_cli("release", handle, "--server", rpc).returncode == 0
    report = json.loads(run_cli("multiply", handle, "--server", rpc, "--json").stdout)
    report["error"]["message"] = "..."
    assert [report] == [json.loads(snippet) for snippet in read_snippets("docs/cli.md", "json")]
