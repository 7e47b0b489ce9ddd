"""Fixtures that provide servers and engines, and deterministic Hypothesis settings."""

import hypothesis
import pytest

import sparsewire
from servers import Server

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_server():
    with Server() as server:
        yield server


@pytest.fixture
def server():
    """A dedicated server, for a test that reads its metrics or kills it."""
    with Server() as server:
        yield server


@pytest.fixture(scope="session")
def client(shared_server):
    return sparsewire.Client(shared_server.address)


@pytest.fixture(scope="session", params=["local", "remote"])
def engine(request):
    """The module or a Client, which have the same functions."""
    return sparsewire if request.param == "local" else request.getfixturevalue("client")
