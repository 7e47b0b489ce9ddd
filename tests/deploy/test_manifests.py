"""The server starts with the settings of each deployment manifest, and requires a token."""

import os
import re
import socket
import subprocess
from pathlib import Path

import pytest
import yaml
from conftest import DEPLOY, run_cli

from servers import ROOT, TIMEOUT_SECONDS


def read_compose_settings():
    compose = yaml.safe_load((DEPLOY / "compose/board.yaml").read_text())
    return compose["services"]["server"]["environment"]


def read_systemd_settings():
    unit = (DEPLOY / "systemd/sparsewire-server.service").read_text()
    return dict(re.findall(r"^Environment=(\w+)=(.*)$", unit, re.MULTILINE))


def read_kubernetes_settings():
    daemonset = yaml.safe_load((DEPLOY / "kubernetes/daemonset.yaml").read_text())
    (container,) = daemonset["spec"]["template"]["spec"]["containers"]
    return {variable["name"]: variable["value"] for variable in container["env"]}


def test_the_state_directory_is_a_volume():
    directory = "/var/lib/sparsewire"
    assert f"VOLUME {directory}\n" in (ROOT / "Dockerfile").read_text()
    assert read_compose_settings()["SPARSEWIRE_STATE_DIR"] == directory
    assert f"state:{directory}\n" in (DEPLOY / "compose/board.yaml").read_text()
    assert read_kubernetes_settings()["SPARSEWIRE_STATE_DIR"] == directory
    assert f"mountPath: {directory}}}" in (DEPLOY / "kubernetes/daemonset.yaml").read_text()
    assert read_systemd_settings()["SPARSEWIRE_STATE_DIR"] == "%S/sparsewire"
    unit = (DEPLOY / "systemd/sparsewire-server.service").read_text()
    assert "StateDirectory=sparsewire\n" in unit


@pytest.fixture(scope="module")
def state_directory(tmp_path_factory):
    """Shared, so that only the first server tunes."""
    return tmp_path_factory.mktemp("state")


@pytest.mark.parametrize(
    "read_settings", [read_compose_settings, read_systemd_settings, read_kubernetes_settings]
)
def test_settings_serve_with_a_token(
    read_settings, start_server, certificates, banded_matrix, state_directory, tmp_path
):
    server = ROOT / "build/native/bin/sparsewire-server"
    settings = read_settings()
    flags = re.findall(r"--([\w-]+)", subprocess.check_output([server, "--help"], text=True))
    assert set(settings) <= {"SPARSEWIRE_" + flag.upper().replace("-", "_") for flag in flags}

    mounted = {
        name: str(certificates / Path(value).name)
        for name, value in settings.items()
        if "/" in value
    }
    assert "SPARSEWIRE_STATE_DIR" in mounted
    mounted["SPARSEWIRE_STATE_DIR"] = str(state_directory)
    env = os.environ | settings | mounted
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(TIMEOUT_SECONDS)
        _, rpc, _ = start_server([server], env | {"NOTIFY_SOCKET": systemd.getsockname()})
        assert systemd.recv(100) == b"READY=1"
    subprocess.run([server, "--check-health"], env=env | {"SPARSEWIRE_LISTEN": rpc}, check=True)

    multiply = ["multiply", banded_matrix, "--server", rpc, "--tls-ca", certificates / "ca.pem"]
    assert "token" in run_cli(*multiply).stderr
    call = run_cli(*multiply, "--token-file", certificates / "token")
    assert call.returncode == 0, call.stderr
