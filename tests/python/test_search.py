"""Tests of ranked top-k results, prepared SpGEMM operands and BSR format."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import distance

import sparsewire
from matrices import make_random_csr

A = make_random_csr(12, 18, 6)
B = make_random_csr(18, 12, 5, seed=1)


def assert_same_values(actual, expected):
    np.testing.assert_array_equal(actual.toarray(), expected.toarray(), strict=True)


@pytest.mark.parametrize("largest", [True, False])
def test_sort_by_value_orders_each_row_by_rank(engine, largest):
    ranked = engine.spgemm(A, B, top_k=4, largest=largest, sort_by_value=True)
    full = engine.spgemm(A, B)
    for row in range(A.shape[0]):
        columns, values = full[[row]].indices, full[[row]].data
        expected = columns[np.argsort(-values if largest else values, kind="stable")[:4]]
        assert ranked.indices[slice(*ranked.indptr[row : row + 2])].tolist() == expected.tolist()
    assert not ranked.has_sorted_indices
    assert_same_values(ranked, engine.spgemm(A, B, top_k=4, largest=largest))


def test_sort_by_value_is_rejected_where_rows_must_be_sorted_by_column(client):
    options = {"top_k": 2, "sort_by_value": True}
    for function, keywords in [
        (sparsewire.spgemm, {"sort_indices": True}),
        (client.spgemm, {"sort_indices": True}),
        (sparsewire.spgemm, {"format": "bsr"}),
        (client.spgemm_and_store, {}),
    ]:
        with pytest.raises(ValueError, match="sort_by_value"):
            function(A, B, **options, **keywords)


def test_a_prepared_matrix_is_an_operand_in_every_position(engine):
    a, b = sparsewire.prepare(A), sparsewire.prepare(B.tocsc())
    for _ in range(2):  # The second pass uses the cached forms.
        assert_same_values(engine.spgemm(a, b), A @ B)
        assert_same_values(engine.spgemm(A, a.T, third=b.T), A @ A.T @ B.T)
        assert_same_values(
            engine.spgemm(A, B, third=a, addend=b.T, mask=a),
            engine.spgemm(A, B, third=A, addend=B.T, mask=A),
        )
        assert_same_values(engine.analyze(a, b).multiply(a), A @ B)
    with pytest.raises(TypeError, match="Pattern"):
        engine.spgemm(A, sparsewire.Pattern(b))


def test_matmul_of_a_prepared_and_a_sparse_matrix_is_spgemm():
    prepared = pickle.loads(pickle.dumps(sparsewire.prepare(A)))
    assert_same_values(prepared @ B, A @ B)
    assert_same_values(A[[3]] @ prepared.T, A[[3]] @ A.T)


def test_the_adjoint_of_a_complex_matrix_multiplies_sparse_matrices(client):
    z = A * (1 + 2j)
    prepared, stored = sparsewire.prepare(z), client.store(z)
    assert_same_values(prepared.H @ A, z.conj().T @ A)
    assert_same_values(A @ prepared.H, A @ z.conj().T)
    assert_same_values((stored.H @ stored).fetch(), z.conj().T @ z)
    assert_same_values((A @ stored.H).fetch(), A @ z.conj().T)
    x = np.arange(12) * 1j
    np.testing.assert_array_equal(prepared.H @ x, z.conj().T @ x)
    np.testing.assert_array_equal(B.toarray()[:, 0] @ prepared.H, B.toarray()[:, 0] @ z.conj().T)
    assert prepared.H.H is prepared


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, np.float32])
@pytest.mark.parametrize("similarity", ["jaccard", "cosine", "dice"])
def test_similarity_is_one_minus_scipys_distance(engine, similarity, dtype):
    a = sparse.csr_array(A.toarray().astype(dtype))
    vectors = a.toarray().astype(float if similarity == "cosine" else bool)
    expected = 1 - distance.cdist(vectors, vectors, similarity)
    b = sparsewire.prepare(a) if engine is sparsewire else engine.store(a)
    for result in (engine.spgemm(a, other.T, similarity=similarity) for other in (a, b)):
        assert result.dtype == (np.float32 if dtype is np.float32 else np.float64)
        np.testing.assert_allclose(result.toarray(), expected, atol=1e-6)
    total = engine.spgemm(a, a.T, similarity=similarity, sum=True)
    assert total == pytest.approx(expected.sum(), abs=1e-4)


@pytest.mark.parametrize("csr_class", [sparse.csr_array, sparse.csr_matrix])
def test_a_query_gives_the_same_result_with_a_prepared_matrix(csr_class):
    options = {"top_k": 3, "largest": False, "sort_by_value": True, "threshold": 1}
    result = sparsewire.spgemm(csr_class(A), sparsewire.prepare(A).T, **options)
    expected = sparsewire.spgemm(A, A.T, **options)
    assert (type(result), result.indices.tolist()) == (csr_class, expected.indices.tolist())
    assert_same_values(result, expected)


def test_a_stored_matrix_caches_its_transpose_within_the_budget(client):
    initial_bytes = client.info().stored_bytes
    with client.store(A) as stored:
        stored_bytes = [client.info().stored_bytes]
        for _ in range(2):
            assert_same_values(client.spgemm(A[[3]], stored.T), A[[3]] @ A.T)
            stored_bytes.append(client.info().stored_bytes)
    assert stored_bytes[0] < stored_bytes[1] == stored_bytes[2]
    assert client.info().stored_bytes <= initial_bytes


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("bsr_class", [sparse.bsr_array, sparse.bsr_matrix])
def test_bsr_factors_give_scipys_bsr_result(engine, bsr_class, dtype):
    p = bsr_class(A, blocksize=(2, 3), dtype=dtype)
    a = p @ p.T  # SciPy leaves its blocks unsorted.
    expected = p.T @ a @ p
    for r, options in (p.T, {}), (p, {"transpose_a": True}):
        result = engine.spgemm(r, a, third=p, format="bsr", **options)
        assert (type(result), result.blocksize, result.nnz) == (bsr_class, (3, 3), expected.nnz)
        assert_same_values(result, expected)
    assert engine.spgemm(a, p).format == "csr"
    assert engine.spgemm(p, p, transpose_b=True, format="bsr").blocksize == (2, 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("fine", "coarse"), [(2, 2), (2, 3), (3, 3), (3, 6), (4, 4), (6, 6), (5, 1)]
)
def test_block_kernels_match_the_csr_kernels_at_any_thread_count(dtype, fine, coarse):
    random = np.random.default_rng(0)

    def make_blocks(cols, block_size):
        """Block rows have unsorted and repeated columns, and some are empty."""
        offsets = np.cumsum([0, *random.integers(0, 24, 1500)], dtype=np.int32)
        blocks = random.integers(-2, 3, (offsets[-1], *block_size)).astype(dtype)
        columns = random.integers(0, cols, offsets[-1], np.int32)
        shape = 1500 * block_size[0], cols * block_size[1]
        return sparse.bsr_array((blocks, columns, offsets), shape)

    a, p = make_blocks(1500, (fine, fine)), make_blocks(9, (fine, coarse))
    expected = sparsewire.spgemm(p.T, a, third=p)
    for threads in (1, 2):
        result = sparsewire.spgemm(p.T, a, third=p, format="bsr", threads=threads)
        assert result.indices.tolist() == [*range(9)] * 9
        assert_same_values(result, expected)


def test_invalid_bsr_factors_are_rejected_by_name():
    a = (A @ B).tobsr((2, 2))
    invalid = a.copy()
    invalid.indices[1] = 6
    with pytest.raises(ValueError, match=r"B: columns\[1\] is 6"):
        sparsewire.spgemm(a, invalid, format="bsr")
    with pytest.raises(ValueError, match="dimension mismatch"):
        sparsewire.spgemm(a, B.tobsr((2, 2)), format="bsr")


def test_zeros_fill_partial_blocks():
    a, b = A.tobsr((2, 3)), B.tobsr((3, 4))
    result = sparsewire.spgemm(a, b, triangle="upper", format="bsr")
    assert result.blocksize == (2, 4)
    assert_same_values(result, sparse.triu(A @ B))
    assert sparsewire.spgemm(A, b, format="bsr").blocksize == (1, 4)
    with pytest.raises(ValueError, match="identity is 0"):
        sparsewire.spgemm(a, b, semiring="min-plus", format="bsr")


def test_repeated_blocks_are_summed():
    blocks = np.arange(15.0).reshape(3, 1, 5)
    a = sparse.bsr_array((blocks, [1, 0, 1], [0, 3]), (1, 10))
    assert_same_values(sparsewire.spgemm(a, sparse.eye_array(10)), a)
