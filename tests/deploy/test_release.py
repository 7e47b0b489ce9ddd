"""The programs of release 0.1.0 work with the current ones, in both directions."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from servers import ROOT, TIMEOUT_SECONDS

RELEASE_DIRECTORY = os.environ.get("SPARSEWIRE_RELEASE_BIN")
CURRENT_DIRECTORY = ROOT / "build/native/bin"

pytestmark = pytest.mark.skipif(not RELEASE_DIRECTORY, reason="`./dev test release` runs these")


def run_command(directory, *arguments):
    command = [Path(directory) / "sparsewire", *arguments]
    call = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert call.returncode == 0, call.stderr
    return call.stdout


@pytest.fixture(params=["released client", "released server", "released server, compression on"])
def run_remote(request, start_server, monkeypatch, tmp_path):
    """Returns a function that runs one version's CLI against the other version's server."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    client, server = CURRENT_DIRECTORY, RELEASE_DIRECTORY
    if request.param == "released client":
        client, server = server, client
    _, address, _ = start_server([Path(server) / "sparsewire-server"])
    flags = ["--server", address] + (
        ["--compression", "on"] if "on" in request.param.split() else []
    )
    return lambda *arguments: run_command(client, *arguments, *flags)


# The larger matrix needs several messages in each direction.
@pytest.fixture(params=["4", "24"])
def matrix(request, tmp_path):
    path = tmp_path / "A.mtx"
    flags = ["--side", request.param, "--dimensions", "3", "--dtype", "i8"]
    run_command(RELEASE_DIRECTORY, "generate", "stencil", *flags, "-o", path)
    return path


def test_remote_results_equal_the_released_local_results(run_remote, matrix):
    for command in (
        ["multiply", matrix, "--dtype", "f64"],
        ["multiply", matrix, "--dtype", "i8", "--mask", matrix, "--top-k", "3"],
        ["multiply", matrix, "--dtype", "f64", "--third", matrix, "--reuse-plan"],
        ["spmm", matrix, "--dtype", "f64", "--vectors", "4"],
    ):
        expected = run_command(RELEASE_DIRECTORY, *command, "-o", "-")
        assert run_remote(*command, "-o", "-") == expected, command


def test_stored_matrices_work(run_remote, matrix):
    handle = run_remote("upload", matrix, "--dtype", "f64").strip()
    assert handle[1:] in run_remote("list")
    for command, flags in ("multiply", []), ("spmm", ["--vectors", "1"]):
        expected = run_command(RELEASE_DIRECTORY, command, matrix, *flags, "-o", "-")
        assert run_remote(command, handle, *flags, "-o", "-") == expected
    assert json.loads(run_remote("info", "--json"))["stored_bytes"] > 0
    run_remote("release", handle)
    assert handle[1:] not in run_remote("list")


@pytest.mark.parametrize("flags", [[], ["--keep"], ["--estimate"], ["--reuse-plan"]])
def test_option_that_the_released_server_ignores_is_an_error(
    start_server, monkeypatch, tmp_path, matrix, flags
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    _, address, _ = start_server([Path(RELEASE_DIRECTORY) / "sparsewire-server"])
    command = ["multiply", matrix, "--dtype", "f64", "--triangle", "upper", "--server", address]
    with pytest.raises(AssertionError, match="does not support the option triangle"):
        run_command(CURRENT_DIRECTORY, *command, *flags)
    assert not json.loads(run_command(CURRENT_DIRECTORY, "info", "--json", "--server", address))[
        "stored_bytes"
    ]


def test_type_or_semiring_that_the_released_server_lacks_is_named(start_server, matrix):
    _, address, _ = start_server([Path(RELEASE_DIRECTORY) / "sparsewire-server"])
    with pytest.raises(AssertionError, match="does not support the type i64"):
        run_command(CURRENT_DIRECTORY, "multiply", matrix, "--server", address)
    flags = ["--dtype", "f64", "--semiring", "max-min", "--server", address]
    with pytest.raises(AssertionError, match="does not support the semiring max-min"):
        run_command(CURRENT_DIRECTORY, "multiply", matrix, *flags)


def test_released_run_serves_as_baseline(matrix, tmp_path):
    baseline = tmp_path / "baseline.json"
    compare = ["compare", matrix, "--repeat", "1", "--json"]
    baseline.write_text(run_command(RELEASE_DIRECTORY, *compare))
    report = run_command(CURRENT_DIRECTORY, *compare, "--baseline", baseline, "--tolerance", "1e9")
    assert json.loads(report)["nnz"] == json.loads(baseline.read_text())["nnz"]
