"""Evaluates each expression on SciPy and NumPy operands and on stored ones, and compares them."""

import re
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import sparsewire
from keywords import assert_rejected
from matrices import assert_csr_equal, make_random_csr
from servers import Server, wait_until
from sparsewire import StoredArray, StoredMatrix

RANDOM = np.random.default_rng(1)
OPERANDS = {
    "A": make_random_csr(9, 7, 3),
    "B": make_random_csr(9, 7, 4, seed=1),
    "C": make_random_csr(7, 9, 2, seed=2),
    "M": sparse.csr_matrix(make_random_csr(9, 7, 3, np.float32)),
    "N": sparse.csr_matrix(make_random_csr(7, 7, 3)),
    "Z": make_random_csr(9, 7, 3) * (1 + 2j),
    "u": RANDOM.uniform(1, 2, 9),
    "v": RANDOM.uniform(-2, 2, 7),
    "w": RANDOM.uniform(1, 2, 7),
    "f": RANDOM.uniform(1, 2, 7).astype(np.float32),
    "i": np.arange(7),
    "z": RANDOM.uniform(1, 2, 7) * (2 - 1j),
    "X": RANDOM.uniform(1, 2, (7, 3)),
}
A, B, C, v, w = (OPERANDS[name] for name in "ABCvw")

# A name that starts with an underscore is always the local operand.
SPARSE_EXPRESSIONS = """
    A + B; A - B; A + C.T; C.T - A; A + _B; _B - A; _C.T + A; -A; A + Z; M + M
    2 * A; A * 2.5; A / 4; M * 2.5; M * np.float64(2); np.float64(2) * A; A * 1j; A.dot(2)
    A.multiply(B); A.multiply(_B); A.multiply(2); A.multiply(v); A.multiply(_v); A.T.multiply(u)
    A.multiply(u[:, None]); A.multiply(_u[:, None]); A.multiply(v[None, :]); A / u[:, None]
    A.maximum(B); A.minimum(C.T); A.maximum(0); A.minimum(np.float64(0)); A.power(2); A.T.power(3)
    abs(A); np.abs(Z); np.sqrt(abs(A)); Z.conj(); A.astype(np.float32); A.astype(int); A.copy()
    A.sum(); A.sum(axis=0); A.sum(axis=1); A.T.sum(axis=-1); M.sum(axis=0); M.sum(1)
    A.max(); A.max(0); A.T.max(axis=0); A.diagonal(); A.diagonal(-2); A.T.diagonal(1)
    A[2:5]; A[-3:, :]; A[5:2]; A.T[1:3]; triu(A); triu(A.T, 1); tril(A, -1); A.dot(C); A.tocsr()
    A * B; _B * A; A * _B; A * v; v * A; A * (1 / u)[:, None]; A**2; np.power(A.T, 2); M * A.T
    M * N; N**3; _M * C; M * v; u * M; (_M + A) * C; (_A + M) * B; M.sum(axis=1).A1
    np.sum(A); np.sum(A, axis=0); np.max(A); np.transpose(A); A.astype(float, copy=False)
    M / M.max(); M.power(np.float64(2)); M.maximum(np.float64(0)); A @ diags_array(1 / w)
    A @ v; A.dot(v); A.T @ u; u @ A; A @ X; X.T @ C; A @ z; u @ _A; A @ v[:, None]; A @ i
"""
DENSE_EXPRESSIONS = """
    v + w; v - 1; 1 - v; 2 * v; v * w; v / w; 1 / w; w**2; 2**w; w**v; -v; abs(v); z.conj()
    v + _w; _w - v; _w / w; v * _w.tolist(); f * 2.5; f * np.float64(2); f + v; i + 1; i / 2; v * 1j
    v * 10**20; np.float32(2) * f; np.abs(z); np.sqrt(w); np.square(v); np.conj(z); np.negative(v)
    np.minimum(v, w); np.maximum(0, v); np.minimum(_v, w); np.add(v, 1); v.astype(np.float32)
    X + X; X * v[:, None]; X - X.sum(axis=0); _X * v[:, None]; X * _X[0]; u[:, None] * v; X.T
    v.reshape(-1, 1); X.reshape(3, 7) + 1; X.reshape((21,)); np.reshape(X, (1, 21)); X.ravel() * 2
    v[2:5]; v[-1]; X[1:3, :]; X[2]; v[None]; v[:, None].T; np.transpose(X); np.copy(v); v.T
    v.sum(); np.sum(X); X.sum(axis=1, keepdims=True); v.sum(axis=0); np.max(v); X.max(axis=0)
    v @ w; v.dot(w); np.dot(v, _w); _v @ w; z @ z; np.vdot(z, z); np.vdot(_z, v); np.vdot(X, X)
    v @ X; X.T @ v; _X.T @ v; X.T @ X; _X.T @ X; X.T @ _X; np.dot(2, v)
    np.linalg.norm(z); np.linalg.norm(v, 1); np.linalg.norm(v, ord=np.inf); np.linalg.norm(X, "fro")
    np.zeros_like(v); np.ones_like(X, dtype=np.float32); np.full_like(i, 3); np.zeros_like(z * 0)
    np.full_like(z, np.inf); np.full_like(X, X[0]); np.zeros_like(v * np.inf); X.flatten()
"""


@pytest.fixture(scope="module")
def stored(client):
    return {name: client.store(operand) for name, operand in OPERANDS.items()}


def evaluate(expression, operands, module):
    local_operands = {f"_{name}": operand for name, operand in OPERANDS.items()}
    functions = {"triu": module.triu, "tril": module.tril, "diags_array": sparse.diags_array}
    return eval(expression, {"np": np} | functions | local_operands | operands)


def to_dense(value):
    return value.toarray() if sparse.issparse(value) else np.asarray(value)


@pytest.mark.parametrize(
    "line", (SPARSE_EXPRESSIONS.rstrip() + DENSE_EXPRESSIONS).strip().split("\n")
)
def test_expressions_agree_with_scipy_and_stay_stored(stored, line):
    for expression in map(str.strip, line.split(";")):
        expected = evaluate(expression, OPERANDS, sparse)
        actual = evaluate(expression, stored, sparsewire)
        if np.isscalar(expected):
            assert type(actual) is type(expected), expression
        else:
            is_sparse = sparse.issparse(expected) and not re.search(r"max\(.+\)", expression)
            assert type(actual) is (StoredMatrix if is_sparse else StoredArray), expression
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), expression
            actual = actual.fetch()
        np.testing.assert_allclose(
            to_dense(actual), to_dense(expected), 1e-6, 1e-12, True, expression
        )


@pytest.mark.parametrize(
    ("expression", "error_type", "message"),
    [
        ("A + C", ValueError, "9×7"),
        ("v + u", ValueError, "9×1"),
        ("v @ u", ValueError, "dimension mismatch"),
        ("A @ u", ValueError, "dimension mismatch"),
        ("A * _v", TypeError, r"multiply\(\) or @"),
        ("_v * A", TypeError, r"multiply\(\) or @"),
        ("B.multiply(A != 0)", TypeError, "cannot be compared"),
        ("np.sum(A, out=_v)", TypeError, "out must be None"),
        ("v.__setitem__(0, 1)", IndexError, r"assignment to \[:\]"),
        ("A[::2]", IndexError, "step 1"),
        ("A[0, 0]", IndexError, "slices of rows"),
        ("X[:, 1]", IndexError, "slices of rows"),
        ("A.sum(axis=2)", ValueError, "axis 2"),
        ("v.reshape(2, 3)", ValueError, "cannot reshape"),
        ("v == w", TypeError, "cannot be compared"),
        ("v + None", TypeError, "NoneType"),
        ("np.sort(v)", TypeError, r"numpy.sort .* np.asarray"),
        ("np.exp(v)", TypeError, "exp"),
        ("np.linalg.norm(X, 2)", ValueError, "ord is 2"),
    ],
)
def test_invalid_expressions_name_the_cause(stored, expression, error_type, message):
    with pytest.raises(error_type, match=message):
        evaluate(expression, stored, sparsewire)


def test_a_local_dense_operand_gives_a_local_result(stored):
    u = OPERANDS["u"]
    total = np.ones(7)
    total += stored["v"]
    for actual, expected in [
        (stored["A"] @ v, A @ v),
        (stored["A"](v), A @ v),
        (stored["M"] * v, OPERANDS["M"] @ v),
        (u @ stored["A"], u @ A),
        (A @ stored["v"], A @ v),
        (total, 1 + v),
    ]:
        assert type(actual) is np.ndarray
        np.testing.assert_allclose(actual, expected)


def test_augmented_assignment_changes_aliases_and_views_but_not_copies(client):
    x = client.store(np.float32([1, 2]))
    alias, view, copy = x, x[:, None], x.copy()
    x += np.array([1.0, 1.0])
    x *= 3
    np.testing.assert_array_equal(alias.fetch(), np.float32([6, 9]), strict=True)
    assert (view.fetch().tolist(), list(copy)) == ([[6], [9]], [1, 2])
    with pytest.raises(TypeError, match="complex64 values"):
        x *= 1j
    with pytest.raises(ValueError, match="cannot assign"):
        x += np.ones((2, 2))


def test_slice_assignment_and_out_change_a_stored_array(client):
    x, y = client.store(np.float32([np.nan, 2])), client.store([3.0, 4.0])
    view = x[:, None]
    x[:] = y
    y[:] = 1
    assert np.add(x, y, out=x) is x
    np.testing.assert_array_equal(view.fetch(), np.float32([[4], [5]]), strict=True)
    with pytest.raises(ValueError, match="cannot assign"):
        x[:] = np.ones((2, 2))


def test_scaling_a_matrix_in_place_changes_aliases_and_transposes(client):
    def scale(matrix):
        transpose, copy = matrix.T, matrix.copy()
        matrix *= np.float64(6)
        transpose /= 2
        return matrix, transpose, matrix.T, copy

    local = A.astype(np.float32)
    matrix = client.store(local)
    for actual, expected in zip(scale(matrix), scale(local), strict=True):
        assert_csr_equal(actual.fetch(), expected.tocsr())
    assert_csr_equal(matrix.fetch(), local)
    assert matrix in {matrix}
    with pytest.raises(TypeError, match="complex64 values"):
        matrix *= 1j


def test_prune_gives_the_same_result_in_process(stored):
    identity = sparse.eye_array(7)
    for options in ({"threshold": 2}, {"top_k": 1}, {"top_k": 2, "largest": False}, {}):
        expected = sparsewire.spgemm(B, identity, **options)
        assert_csr_equal(sparsewire.prune(stored["B"], **options).fetch(), expected)
        assert_csr_equal(pruned := sparsewire.prune(B, **options), expected)
        assert not np.shares_memory(pruned.data, B.data)
    assert_csr_equal(sparsewire.tril(A.tocsc(), 1), sparse.tril(A, 1, "csr"))
    assert_rejected(lambda **options: sparsewire.prune(stored["A"], **options), "top_k", -1)


@pytest.mark.parametrize("keyword", ["mask", "addend", "third"])
def test_a_transposed_stored_matrix_is_any_operand(client, keyword):
    square = A @ C
    view = client.store(square).T
    expected = sparsewire.spgemm(square, square, **{keyword: square.T})
    assert_csr_equal(client.spgemm(square, square, **{keyword: view}), expected)
    assert_csr_equal(client.analyze(square, square, **{keyword: view}).multiply(), expected)


def test_spmm_scales_and_adds_local_and_stored_operands(client, stored):
    u = OPERANDS["u"]
    expected = 2j * (A @ v) + 3 * u
    options = {"alpha": 2j, "beta": 3}
    for y in [
        sparsewire.spmm(A, v, addend=u, **options),
        sparsewire.prepare(A).multiply(v, addend=u, **options),
        client.spmm(A, v, addend=u, **options),
        client.spmm(A, v, addend=stored["u"], **options),
        client.spmm(A, stored["v"], addend=u, **options).fetch(),
        client.spmm(stored["A"], stored["v"], addend=stored["u"], **options).fetch(),
    ]:
        np.testing.assert_allclose(y, expected, strict=True)
    with pytest.raises(ValueError, match="addend"):
        client.spmm(stored["A"], stored["v"], addend=stored["v"])


def test_arrays_are_stored_listed_and_found(server):
    client = sparsewire.Client(server.address)
    large = np.arange(300_000.0).reshape(-1, 3)
    vector, block = client.store([1, 2], dtype=np.int32), client.store(large[::-1])
    assert (vector.shape, vector.dtype, block.size) == ((2,), np.int32, large.size)
    assert [array.shape for array in client.list()] == [(2, 1), large.shape]
    np.testing.assert_array_equal((client.find(block.handle) - large).fetch(), large[::-1] - large)
    for invalid in (np.ones(()), np.ones((2, 2, 2))):
        with pytest.raises(ValueError, match="one or two dimensions"):
            client.store(invalid)
    with block:
        view = block.ravel()
    with pytest.raises(LookupError, match="x: the handle was released"):
        view + 1


def test_an_empty_array_may_have_more_rows_than_a_sparse_matrix(client):
    assert client.store(np.empty((0, 2**30))).T.fetch().shape == (2**30, 0)


def test_the_arrays_of_a_killed_client_expire():
    script = """
import os, sys, sparsewire
arrays = [sparsewire.Client(sys.argv[1]).store([1.0]) for _ in range(3)]
os._exit(0)
"""
    with Server("--store-timeout", "0.2") as server:
        subprocess.run([sys.executable, "-c", script, server.address], check=True)
        wait_until(lambda: server.get_metric("calls_total", method="Store") == 3, "the calls")
        wait_until(lambda: server.get_metric("memory_stored_bytes") == 0, "the expiry")
        assert server.get_metric("calls_total", method="Release") == 0


def test_dtype_converts_a_uint64_array_that_int64_cannot_represent(client):
    array = np.array([2**63], np.uint64)
    assert client.store(array, dtype=float).fetch().tolist() == [2**63]
    with pytest.raises(OverflowError, match="the array"):
        client.store(array, dtype=np.int64)
