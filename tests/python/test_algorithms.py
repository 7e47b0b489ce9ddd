"""Runs each function of examples/algorithms.py on local and on stored operands."""

import numpy as np
import pytest
from scipy import io, sparse
from scipy.sparse import csgraph, linalg

import algorithms
import sparsewire
from matrices import make_random_csr

ORDER = 120
# The last ten vertices have no outgoing edges, and the last five no incoming ones.
LINKS = abs(make_random_csr(ORDER - 10, ORDER - 5, 3))
LINKS.resize((ORDER, ORDER))


@pytest.fixture
def store(engine):
    return (lambda value: value) if engine is sparsewire else engine.store


def fetch_result(engine, result):
    """On a server, the result must have stayed there."""
    return result if engine is sparsewire else result.fetch()


def test_markov_clustering(engine, store):
    graph = LINKS + sparse.eye_array(ORDER)
    expected = graph.toarray() / graph.sum(axis=1)[:, None]
    for _ in range(5):
        expected = expected @ expected
        expected = np.where(expected >= 1e-3, expected, 0) ** 2
        expected /= expected.sum(axis=1, keepdims=True)
    flow = fetch_result(engine, algorithms.cluster_markov(store(graph.tocsr()), step_count=5))
    np.testing.assert_allclose(flow.toarray(), expected, rtol=1e-9)


def test_pagerank(engine, store):
    weights = LINKS.toarray()
    weights[weights.sum(axis=1) == 0] = 1
    google = 0.85 * weights / weights.sum(axis=1, keepdims=True) + 0.15 / ORDER
    expected = np.linalg.matrix_power(google, 256)[0]
    rank = fetch_result(engine, algorithms.compute_pagerank(store(LINKS), tolerance=1e-5))
    np.testing.assert_allclose(rank, expected, rtol=1e-4)


def test_conjugate_gradients(engine, store):
    a = sparse.csr_array(csgraph.laplacian(LINKS + LINKS.T) + 20 * sparse.eye_array(ORDER))
    b = np.arange(float(ORDER))
    x = fetch_result(engine, algorithms.solve_conjugate_gradients(store(a), store(b), 1e-10))
    np.testing.assert_allclose(x, linalg.spsolve(a, np.arange(float(ORDER))), atol=1e-7)


def test_shortest_paths(engine, store):
    start = store(np.where(np.arange(ORDER) == 0, 0, algorithms.UNREACHABLE))
    distances = algorithms.find_shortest_paths(store(LINKS), start, engine.spmm)
    expected = np.minimum(csgraph.shortest_path(LINKS, indices=0), algorithms.UNREACHABLE)
    np.testing.assert_array_equal(fetch_result(engine, distances), expected)


def test_jaccard_top_k(engine, store):
    sets = (LINKS != 0).astype(float)  # A stored zero would count as a member.
    sizes, shared = sets.sum(axis=1), (sets @ sets.T).toarray()
    similarity = shared / np.maximum(sizes[:, None] + sizes - shared, 1)
    np.fill_diagonal(similarity, 0)
    spgemm = getattr(engine, "spgemm_and_store", engine.spgemm)
    best = fetch_result(engine, algorithms.find_similar_rows(store(sets), spgemm, top_k=3))
    assert np.diff(best.indptr).max() == 3
    np.testing.assert_allclose(best.data, similarity[best.nonzero()])
    np.testing.assert_allclose(np.sort(best.toarray())[:, -3:], np.sort(similarity)[:, -3:])


def test_the_program_runs(shared_server, tmp_path, capsys):
    io.mmwrite(tmp_path / "ring.mtx", sparse.eye_array(6, k=1) + sparse.eye_array(6, k=-5))
    algorithms.main(shared_server.address, tmp_path / "ring.mtx")
    assert "reachable from vertex 0: 6" in capsys.readouterr().out
