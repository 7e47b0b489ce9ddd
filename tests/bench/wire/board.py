"""The time of a TLS call to a K1 board, built from modelled stages and measured bytes.

One thread of the server runs the cipher, and its other threads decode, compute and compress. The
stages of the download are pipelined, so the slowest one sets its time:

    upload   = max(bytes / link, bytes / cipher + decode)
    send     = bytes / cipher + serialize
    download = max(bytes / link, send, (send + multiply + encode) / threads)
    call     = upload + setup + download

`setup` is transposition and analysis. `threads` is the library's choice for the product, at most 8.
The plain call is the same with uncompressed bytes, AES-GCM, and no codec time. Neither includes
the time of gRPC's framing, of system calls or of the client.
"""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cases import BUILD_DIRECTORY
from machines import X60_LAUNCHER, build_target

# The TCP payload rate of gigabit Ethernet.
LINK_BYTES_PER_SECOND = 117e6
# The rate of that link with TLS, as measure_cipher_rates() gives it for ChaCha20-Poly1305.
ENCRYPTED_BYTES_PER_SECOND = 113e6


@dataclass(frozen=True)
class CipherRates:
    """In bytes per second, on a Linux without riscv_hwprobe."""

    aes: float  # With OpenSSL's defaults.
    chacha: float  # With the extensions that the server enables.


def run_modelled(program: str, *arguments: str | Path, **variables: str) -> str:
    build_target("riscv64", program)
    command = [X60_LAUNCHER, BUILD_DIRECTORY / "riscv64/bin" / program, *arguments]
    environment = os.environ | {"X60": "cores=8"} | variables
    return subprocess.check_output(command, env=environment, text=True)


def measure_cipher_rates() -> CipherRates:
    aes = run_modelled("wire_cipher", "AES-256-GCM")
    chacha = run_modelled("wire_cipher", "ChaCha20-Poly1305", OPENSSL_riscvcap="rv64gc_v_zba_zbb")
    return CipherRates(float(aes), float(chacha))


def simulate_call(path: Path, value_kind: str, rates: CipherRates) -> dict[str, float]:
    """Returns the table row of one matrix."""
    stages = json.loads(run_modelled("wire_stages", path, value_kind))

    setup: float = stages["setup_seconds"]
    multiply: float = stages["multiply_seconds"]
    thread_count: int = stages["threads"]

    def get_call_seconds(
        bytes_key: str, cipher_rate: float, decode: float, serialize: float, encode: float
    ) -> float:
        sent: float = stages[f"upload_{bytes_key}"]
        received: float = stages[f"download_{bytes_key}"]
        upload = max(sent / LINK_BYTES_PER_SECOND, sent / cipher_rate + decode)
        send = received / cipher_rate + serialize
        compute = (send + multiply + encode) / thread_count
        return upload + setup + max(received / LINK_BYTES_PER_SECOND, send, compute)

    codec = [stages[f"{stage}_seconds"] for stage in ("decode", "serialize", "encode")]
    call = get_call_seconds("bytes", rates.chacha, *codec)
    link = (stages["upload_bytes"] + stages["download_bytes"]) / LINK_BYTES_PER_SECOND
    return {
        "call, ms": 1e3 * call,
        "speedup over plain AES": get_call_seconds("plain_bytes", rates.aes, 0, 0, 0) / call,
        "fewer bytes received": stages["download_plain_bytes"] / stages["download_bytes"],
        "call / link": call / link,
        "compute / link": (setup + multiply / thread_count) / link,
        "encode / link": stages["encode_seconds"] / thread_count / link,
        "decode / link": stages["decode_seconds"] / link,
    }
