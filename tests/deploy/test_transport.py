"""The server's choice of TLS cipher, and compression through a port forward."""

import json
import os
import select
import socket
import ssl
import threading

import pytest
from conftest import run_cli

from servers import ROOT

CHACHA = "TLS_CHACHA20_POLY1305_SHA256"
AES = "TLS_AES_256_GCM_SHA384"


def negotiate_cipher(address, certificates):
    """Connects with Python's OpenSSL, which prefers AES."""
    context = ssl.create_default_context(cafile=certificates / "ca.pem")
    context.set_alpn_protocols(["h2"])
    host, port = address.split(":")
    with context.wrap_socket(socket.create_connection((host, port)), server_hostname=host) as tls:
        return tls.cipher()[0]


def get_tls_flags(certificates):
    return ["--tls-cert", certificates / "server.pem", "--tls-key", certificates / "server.key"]


def test_server_without_aes_instructions_selects_chacha(server_command, start_server, certificates):
    _, address, _ = start_server([*server_command, *get_tls_flags(certificates)])
    info = run_cli("info", "--json", "--server", address, "--tls-ca", certificates / "ca.pem")
    assert json.loads(info.stdout)["cipher"] == CHACHA
    assert negotiate_cipher(address, certificates) == CHACHA


def test_server_enables_vector_code_in_openssl(server_command, start):
    command = [*server_command, "--listen", "127.0.0.1:0", "--metrics-listen", "off"]
    _, match = start(command, r"OPENSSL_riscvcap=(\w+)")
    assert {"V", "ZBB"} <= set(match[1].split("_"))


def test_suite_that_the_administrator_disabled_stays_disabled(
    server_command, start_server, certificates, tmp_path
):
    configuration = tmp_path / "openssl.cnf"
    sections = "openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\n"
    configuration.write_text(f"{sections}Ciphersuites = {AES}\n")
    environment = os.environ | {"OPENSSL_CONF": str(configuration)}
    _, address, _ = start_server([*server_command, *get_tls_flags(certificates)], environment)
    assert negotiate_cipher(address, certificates) == AES


@pytest.fixture
def forward_port():
    """Relays one connection from a new loopback port to an address, and returns the new address."""

    def relay(address):
        with listener.accept()[0] as client, socket.create_connection(address.split(":")) as server:
            while True:
                for source in select.select([client, server], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    (server if source is client else client).sendall(data)

    def start_relay(address):
        threading.Thread(target=relay, args=[address], daemon=True).start()
        return f"127.0.0.1:{listener.getsockname()[1]}"

    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield start_relay


def test_auto_compresses_through_a_port_forward(start_server, forward_port, banded_matrix):
    _, address, _ = start_server([ROOT / "build/native/bin/sparsewire-server"])
    direct, forwarded = (
        json.loads(run_cli("multiply", banded_matrix, "--json", "--server", server).stdout)
        for server in (address, forward_port(address))
    )
    assert direct["received_bytes"] > 12 * direct["nnz"]
    assert forwarded["received_bytes"] < direct["received_bytes"] / 10
