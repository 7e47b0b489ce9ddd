"""Runs the server from the root file system of the image SPARSEWIRE_IMAGE in buildah's store."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from conftest import run_cli, wait_until_healthy

from servers import TIMEOUT_SECONDS

IMAGE = os.environ.get("SPARSEWIRE_IMAGE")


def run_buildah(*arguments):
    return subprocess.check_output(["buildah", *arguments], text=True).strip()


@pytest.fixture
def rootfs():
    container = run_buildah("from", "--pull-never", IMAGE)
    yield run_buildah("mount", container)
    run_buildah("rm", container)


@pytest.mark.skipif(not IMAGE, reason="SPARSEWIRE_IMAGE is not set")
def test_entry_point_multiplies(rootfs, start_server, banded_matrix):
    image = json.loads(run_buildah("inspect", "--type", "image", IMAGE))["Docker"]
    config = image["config"]
    emulated = {"riscv64": True, "amd64": False}[image["architecture"]]
    assert config["User"] == "65532:65532"

    def make_command(program, *arguments):
        if not emulated:
            return ["/usr/sbin/chroot", "--userspec", config["User"], rootfs, program, *arguments]
        cpu = "rv64,v=true,vlen=256,vext_spec=v1.0"
        return ["/usr/bin/qemu-riscv64", "-L", rootfs, "-cpu", cpu, rootfs + program, *arguments]

    env = dict(setting.split("=", 1) for setting in config["Env"])
    state_directory = Path(rootfs + env["SPARSEWIRE_STATE_DIR"])
    assert state_directory.stat().st_uid == 65532
    if emulated:
        env["SPARSEWIRE_STATE_DIR"] = str(state_directory)
    server, rpc, _ = start_server(make_command(*config["Entrypoint"]), env)
    health = make_command(*config["Healthcheck"]["Test"][1:])
    env["SPARSEWIRE_LISTEN"] = rpc
    wait_until_healthy(server, health, env)
    assert len(list(state_directory.iterdir())) == 1

    backend = "rvv" if emulated else "scalar"
    call = run_cli("multiply", banded_matrix, "--server", rpc, "--backend", backend, "--json")
    assert call.returncode == 0, call.stderr
    assert json.loads(call.stdout)["nnz"] == 18_444

    server.terminate()
    assert server.wait(TIMEOUT_SECONDS) == 0
    assert subprocess.call(health, env=env) != 0
