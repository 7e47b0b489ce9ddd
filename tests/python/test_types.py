"""Tests complex values and the semirings against NumPy."""

import numpy as np
import pytest
from scipy import sparse

import sparsewire
from matrices import make_random_csr

Z = make_random_csr(9, 9, 3) + 1j * make_random_csr(9, 9, 3, seed=1)
DENSE_Z = Z.toarray()


def test_conjugate_transposes_and_complex_scales(engine):
    options = {"transpose_a": True, "conjugate_a": True, "conjugate_b": True, "addend": Z}
    expected = (1 + 2j) * DENSE_Z.conj().T @ DENSE_Z.conj() - 1j * DENSE_Z
    for a in (Z, Z.tocsc()):
        c = engine.spgemm(a, a, alpha=1 + 2j, beta=np.complex64(-1j), **options)
        np.testing.assert_array_equal(c.toarray(), expected)
    assert engine.spgemm(Z, Z, sum=True) == (DENSE_Z @ DENSE_Z).sum()
    np.testing.assert_array_equal(engine.spmm(Z, DENSE_Z, conjugate_a=True), Z.conj() @ DENSE_Z)
    with pytest.raises(ValueError, match="top_k requires ordered values"):
        engine.spgemm(Z, Z, top_k=1)


def test_the_adjoint_of_an_operator_is_conjugated(client):
    x = DENSE_Z[:, 0]
    for operator in (sparsewire.prepare(Z), client.store(Z)):
        np.testing.assert_array_equal(operator.H @ x, DENSE_Z.conj().T @ x)
        np.testing.assert_array_equal(operator.rmatvec(x), DENSE_Z.conj().T @ x)
        np.testing.assert_array_equal(operator.T @ x, DENSE_Z.T @ x)


def test_a_prepared_matrix_keeps_its_conjugation_and_semiring():
    conjugated = sparsewire.prepare(Z, conjugate_a=True)
    np.testing.assert_array_equal(conjugated @ DENSE_Z, Z.conj() @ DENSE_Z)
    np.testing.assert_array_equal((conjugated @ Z).toarray(), Z.conj() @ DENSE_Z)
    two = sparse.csr_array([[2.0]])
    prepared = sparsewire.prepare([[3.0]], semiring="min-second")
    assert (prepared @ [5.0], (prepared @ two)[0, 0], (two @ prepared)[0, 0]) == (5, 2, 3)
    with pytest.raises(ValueError, match="min-second"):
        np.ones(1) @ prepared


def test_a_shortest_path_step_is_one_call(engine):
    weights = np.array([[np.inf, 1, 5], [np.inf, np.inf, 2], [np.inf] * 3])
    c = engine.spgemm(weights, weights, addend=weights, semiring="min-plus")
    assert (c.indices.tolist(), c.data.tolist()) == ([1, 2, 2], [1, 3, 2])
    y = engine.spmm(weights, np.array([0, 7, 0]), semiring="min-plus")
    assert y.tolist() == [5, 2, np.inf]
    assert engine.spgemm(-weights, -weights, semiring="max-min").data.tolist() == [-2]


def test_a_reachability_step_is_one_call(engine):
    path = sparse.eye_array(3, k=1, dtype=bool, format="csr")
    c = engine.spgemm(path, path, addend=path)
    np.testing.assert_array_equal(c.toarray(), np.triu(np.ones((3, 3), bool), 1), strict=True)
    y = engine.spmm(path, np.array([False, False, True]), iterations=2)
    np.testing.assert_array_equal(y, np.array([True, False, False]), strict=True)
