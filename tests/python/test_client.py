"""Tests of Client: stored matrices, remote plans, connections and their errors."""

import json
import pickle
import subprocess

import numpy as np
import pytest
from scipy import sparse

import sparsewire
from matrices import assert_csr_equal, make_random_csr, multiply_reference, to_pattern
from servers import ROOT, Server, wait_until

A = make_random_csr(300, 300, 8)
B = make_random_csr(300, 200, 5, seed=1)
A_BYTES = 8 * 301 + 12 * A.nnz


def count_sent_bytes(client, call):
    before = client.traffic.sent_bytes
    call()
    return client.traffic.sent_bytes - before


def test_spgemm_has_two_spellings(client):
    assert_csr_equal(client.SpGEMM(A, B), multiply_reference(A, B))
    assert_csr_equal(client.spgemm(A, B), multiply_reference(A, B))


def test_tune_replaces_the_profile_that_reports_name(server):
    client = sparsewire.Client(server.address)
    assert client.info().profile == sparsewire.info().profile
    profile = client.tune()
    assert json.loads(profile.json)["name"] == profile.name == client.info().profile
    _, report = client.spgemm(A, B, baseline="none", return_report=True)
    assert (report.profile, report.server) == (profile.name, server.address)
    assert report.speedup is None
    assert report.estimated_speedup > 0


def test_stored_matrices_support_matmul_and_transpose(client):
    a, b = client.store(A), client.store(B.tocsc())
    assert (b.shape, b.T.shape, b.nnz, b.dtype) == ((300, 200), (200, 300), B.nnz, B.dtype)
    assert_csr_equal((b.T @ a @ b).fetch(), multiply_reference(multiply_reference(B.T, A), B))
    assert_csr_equal((a @ B).T.fetch(), multiply_reference(B.T, A.T))
    assert_csr_equal((A @ b).fetch(), multiply_reference(A, B))
    assert_csr_equal(
        (sparse.coo_matrix(A) @ b).fetch(), sparse.csr_matrix(multiply_reference(A, B))
    )
    assert client.spgemm(a, a, mask=a, sum=True) == ((A @ A) * to_pattern(A)).sum()
    assert count_sent_bytes(client, lambda: a @ a) < 1000


@pytest.mark.parametrize("dtype", [bool, np.int64, complex])
def test_stored_results_keep_their_type_as_operands(client, dtype):
    assert not A.data.all()
    for canonical in (A.astype(dtype), to_pattern(A).astype(dtype)):
        a = client.store(canonical)
        assert_csr_equal(
            (a @ a @ a).fetch(),
            multiply_reference(multiply_reference(canonical, canonical), canonical),
        )


def test_stored_integers_are_never_rounded(client):
    square = client.store(sparse.csr_array([[2**20 + 1]])) @ sparse.csr_array([[2**20 + 1]])
    with pytest.raises(OverflowError, match="overflows int64"):
        square @ square


def test_an_int32_result_is_an_operand(client):
    a = client.store(A, dtype=np.int8)
    assert_csr_equal((a @ a).fetch(), multiply_reference(A, A).astype(np.int32))
    expected = multiply_reference(multiply_reference(A, A), A).astype(np.int64)
    assert_csr_equal((a @ a @ a).fetch(), expected)


def test_a_stored_matrix_is_rejected_in_process(client):
    with pytest.raises(TypeError, match="B is stored on a server"):
        sparsewire.spgemm(A, client.store(A))


def test_a_matrix_is_sent_once_and_a_pattern_without_values(client):
    assert (
        A_BYTES < count_sent_bytes(client, lambda: client.spgemm(A, A.T, mask=A)) < A_BYTES + 1000
    )
    pattern = sparsewire.Pattern(A)
    assert count_sent_bytes(client, lambda: client.spgemm(pattern, pattern)) < A_BYTES / 2


def test_a_plan_sends_only_values(client):
    with client.analyze(A, B) as plan:
        assert count_sent_bytes(client, lambda: plan.multiply(A, B)) < 8 * (A.nnz + B.nnz) + 1000
        assert_csr_equal(plan.multiply_and_store(2 * A).fetch(), 2 * multiply_reference(A, B))
    with pytest.raises(LookupError):
        plan.multiply()


def test_stored_matrices_are_released_unless_detached(server):
    client = sparsewire.Client(server.address, owner="a secret")
    with client.store(A):
        collected, detached = client.store(A), client.store(B)
        assert len(client.list()) == 3
    detached.detach()
    handle = detached.handle
    del collected, detached

    unpickled = pickle.loads(pickle.dumps(client))
    assert [stored.handle for stored in unpickled.list()] == [handle]
    assert sparsewire.Client(server.address).list() == []
    assert_csr_equal(unpickled.find(handle).fetch(), B)
    unpickled.find(handle).release()
    with pytest.raises(LookupError):
        unpickled.find(handle)
    assert client.info().stored_bytes == 0


def test_the_handle_of_a_transposed_view_finds_the_transpose(client):
    stored = client.store(B)
    assert_csr_equal(client.find(stored.T.handle).fetch(), B.T.tocsr())
    assert_csr_equal(client.find(stored.T.T.handle).fetch(), B)
    assert client.find(stored.T.handle).T.handle == stored.handle


def test_plans_are_listed_and_can_be_released(server):
    client = sparsewire.Client(server.address)
    plan, stored = client.analyze(A, B), client.store(A)
    listed_matrix, listed_plan = client.list(timeout=600)
    assert (listed_matrix.handle, listed_plan.handle) == (stored.handle, plan.handle)
    assert (listed_plan.shape, listed_plan.nnz) == (plan.shape, plan.nnz)
    listed_matrix.release()
    listed_plan.release()
    assert (client.list(), client.info().stored_bytes) == ([], 0)


def test_exceptions_have_a_reason_that_survives_pickling(server):
    client = sparsewire.Client(server.address, max_attempts=1, max_result_bytes=10_000)

    def get_reason(error_type, function, *arguments):
        with pytest.raises(error_type) as caught:
            function(*arguments)
        return pickle.loads(pickle.dumps(caught.value)).reason

    with client.store(A) as released:
        assert get_reason(MemoryError, client.spgemm, A, B) == "RESULT_TOO_LARGE"
    assert get_reason(LookupError, released.fetch) == "HANDLE_RELEASED"
    assert get_reason(ValueError, sparsewire.spgemm, B, B) == "INVALID_ARGUMENT"
    server.kill()
    unconnected = sparsewire.Client(server.address, max_attempts=1)
    assert get_reason(ConnectionError, unconnected.info) == "CONNECTION_REFUSED"


def test_calls_are_distributed_among_servers(server):
    with Server() as other:
        client = sparsewire.Client(f"ipv4:{server.address},{other.address}")

        def have_both_served():
            assert_csr_equal(client.spgemm(A, B), multiply_reference(A, B))
            return server.get_product_count() and other.get_product_count()

        wait_until(have_both_served, "a product on each server")


def test_an_unreachable_server_is_a_connection_error(server):
    server.kill()
    with pytest.raises(ConnectionError, match=f"nothing listens at {server.address}"):
        sparsewire.Client(server.address, max_attempts=1).spgemm(A, B)


def test_an_oversized_result_is_a_memory_error(shared_server):
    with pytest.raises(MemoryError, match=str(multiply_reference(A, B).nnz)):
        sparsewire.Client(shared_server.address, max_result_bytes=10_000).spgemm(A, B)


def test_a_client_authenticates_with_mutual_tls_and_a_token(tmp_path):
    subprocess.run([ROOT / "deploy/make-certs", tmp_path, "127.0.0.1"], check=True)
    flags = {"cert": "server.pem", "key": "server.key", "client-ca": "ca.pem"}
    tls_flags = [f"--tls-{flag}={tmp_path / file}" for flag, file in flags.items()]
    with Server(*tls_flags, "--token-file", tmp_path / "token") as server:
        tls = {
            "tls_ca_file": tmp_path / "ca.pem",
            "tls_cert_file": tmp_path / "client.pem",
            "tls_key_file": str(tmp_path / "client.key"),
        }
        client = sparsewire.Client(server.address, **tls, token_file=tmp_path / "token")
        assert_csr_equal(client.spgemm(A, B), multiply_reference(A, B))
        with pytest.raises(PermissionError, match="token"):
            sparsewire.Client(server.address, **tls).spgemm(A, B)
        with pytest.raises(ValueError, match=r"cannot read .*absent"):
            sparsewire.Client(server.address, token_file=tmp_path / "absent")
