"""Tests of SpMM and prepared matrices, against SciPy."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import cg

import sparsewire
from matrices import (
    DTYPES,
    coo_arrays,
    get_result_dtype,
    make_random_csr,
    memory_layouts,
    representations,
    serialize,
)

sizes = st.integers(0, 7)
dtypes = st.sampled_from(DTYPES)

A = make_random_csr(90, 70, 6)
X = np.random.default_rng(1).integers(-3, 4, (70, 5)).astype(float)


def assert_equal(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@settings(max_examples=300)
@given(st.data(), sizes, sizes, st.none() | sizes, dtypes, dtypes, st.booleans())
def test_every_format_layout_and_dtype_matches_scipy(
    engine, data, rows, cols, vectors, a_type, x_type, transpose
):
    a, canonical = data.draw(coo_arrays(rows, cols, a_type).flatmap(representations))
    canonical = canonical.T if transpose else canonical
    x = data.draw(
        coo_arrays(canonical.shape[1], 1 if vectors is None else vectors, x_type)
    ).toarray()
    x = data.draw(memory_layouts)(x[:, 0] if vectors is None else x)
    before = serialize((a, x))
    dtype = get_result_dtype(a_type, x_type)
    expected = canonical.toarray().astype(dtype) @ x.astype(dtype)

    assert_equal(engine.spmm(a, x, transpose_a=transpose), expected)
    prepared = sparsewire.prepare(a, transpose_a=transpose)
    for _ in range(2):  # The second call can take the fast path.
        assert_equal(prepared @ x, expected)
    assert serialize((a, x)) == before


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8])
@given(data=st.data(), vector=st.booleans())
def test_the_fast_path_accepts_or_declines_every_memory_layout(dtype, data, vector):
    a = A.astype(dtype)
    a.indptr, a.indices = a.indptr.astype(np.int32), a.indices.astype(np.int32)
    x = (X[:, 0] if vector else X).astype(dtype)
    expected = (A @ x.astype(float)).astype(get_result_dtype(np.dtype(dtype), np.dtype(dtype)))
    assert sparsewire._operands.LOCAL_ENGINE.try_fast_spmm(a, False, x, None, {}) is not None
    prepared = sparsewire.prepare(a)
    assert_equal(prepared @ x, expected)
    for name in ("indptr", "indices", "data"):
        setattr(a, name, data.draw(memory_layouts)(getattr(a, name)))
    x = data.draw(memory_layouts)(x)
    assert_equal(sparsewire.spmm(a, x), expected)
    assert_equal(prepared @ x, expected)


def test_the_error_names_an_invalid_csr_matrix(engine):
    a = sparse.csr_array((np.ones(1), np.zeros(1, np.int32), np.arange(2, dtype=np.int32)), (1, 1))
    a.indices[0] = 7
    with pytest.raises(ValueError, match=r"A: columns\[0\] is 7"):
        engine.spmm(a, np.ones(1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rows", [[], [0, 0, 41, 99], [7, 8, 8]])
def test_spmv_of_mostly_empty_rows_matches_scipy(dtype, rows):
    indices = np.array([rows, range(len(rows))], np.int32)
    a = sparse.csr_array((np.arange(1, len(rows) + 1, dtype=dtype), tuple(indices)), (100, 70))
    x = X[:, 0].astype(dtype)
    assert_equal(sparsewire.spmm(a, x), a @ x)
    assert_equal(sparsewire.spmm(a, x[:, None], threads=1), a @ x[:, None])
    assert sparsewire.spmm(a, x, semiring="min-plus")[50] == np.inf
    a.indptr[50] = -1
    with pytest.raises(ValueError, match=r"A: row_offsets\[50\] decreases"):
        sparsewire.spmm(a, x)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16", "i1", "i4", "i8", "?"])
@pytest.mark.parametrize("index_dtype", [np.int32, np.int64])
def test_spmm_of_several_chunks_of_unsorted_rows_matches_scipy(dtype, index_dtype):
    random = np.random.default_rng(0)
    indptr = np.cumsum([0, *random.choice([0, 1, 5, 18, 123], 10_000)])
    indices = random.integers(300, size=indptr[-1])  # With duplicates.
    values, x = random.integers(-1, 2, len(indices)), random.integers(-1, 2, 300)
    if np.dtype(dtype).kind == "c":
        values, x = values + 1j * values[::-1], x + 1j * x[::-1]
    a, x = sparse.csr_array((values.astype(dtype), indices, indptr)), x.astype(dtype)
    a.indptr, a.indices = indptr.astype(index_dtype), indices.astype(index_dtype)
    result_dtype = {"i1": "i4", "i4": "i8"}.get(dtype, dtype)
    hypersparse = sparse.vstack([sparse.csr_array((5000, 300), dtype=dtype), a[:9]] * 2, "csr")
    block = np.resize(x[1:], (300, 3))
    for matrix, vectors in (
        (a, x),
        (a, block),
        (a.T, np.resize(x, 10_000)),
        (hypersparse, x),
        (hypersparse, block),
    ):
        expected = matrix @ vectors.astype(result_dtype)
        for threads in (1, 2):
            assert_equal(sparsewire.spmm(matrix, vectors, threads=threads), expected)


@pytest.mark.parametrize("index_dtype", [np.int32, np.int64])
@pytest.mark.parametrize("sparse_format", ["csr", "csc"])
@pytest.mark.parametrize("vectors", [1, 2])
def test_spmm_rejects_every_invalid_index(index_dtype, sparse_format, vectors):
    valid = sparse.csr_array(np.tri(21, k=10)[::-1] * (np.arange(21) % 5 != 1)[:, None])
    valid = valid if sparse_format == "csr" else valid.T
    limits = np.iinfo(index_dtype)
    for name, end in (("indptr", valid.nnz + 1), ("indices", 21)):
        for index in range(22):
            for value in (-1, end, limits.min, limits.max):
                a = valid.copy()
                a.indptr, a.indices = a.indptr.astype(index_dtype), a.indices.astype(index_dtype)
                getattr(a, name)[index] = value
                with pytest.raises(ValueError, match=r"^A( transposed)?: (row_offsets|columns)"):
                    sparsewire.spmm(a, np.ones((21, vectors)))
    for name in ("indptr", "indices", "data"):
        a = valid.copy()
        setattr(a, name, getattr(a, name)[:-1])
        with pytest.raises(ValueError, match="elements"):
            sparsewire.spmm(a, np.ones((21, vectors)))


def test_an_spmv_fails_only_if_its_integer_result_overflows():
    a = sparse.csr_array(np.array([[2**62, 2**62, -(2**62)]]))
    for matrix in (a, a.tocsc()):
        assert sparsewire.spmm(matrix, np.array([1, 1, 1])).tolist() == [2**62]
        for x in ([1, 1, 0], [2, 0, 0]):
            with pytest.raises(OverflowError, match="overflows i64"):
                sparsewire.spmm(matrix, np.array(x))
    row = sparse.csr_array(np.full((1, 140_000), 127, np.int8))
    with pytest.raises(OverflowError, match="i32 cannot represent"):
        sparsewire.spmm(row, row.data)


def test_an_invalid_index_in_a_late_chunk_is_rejected_at_any_thread_count():
    for name, value in (("indptr", -1), ("indptr", 2**31 - 1), ("indices", 300_000)):
        a = sparse.eye_array(300_000, format="csr")
        getattr(a, name)[-9] = value
        for threads in (1, 2):
            with pytest.raises(ValueError, match=r"^A: "):
                sparsewire.spmm(a, np.ones(300_000), threads=threads)


def test_duplicate_int32_entries_are_summed_in_int64(engine):
    a = sparse.csr_array((np.int32([2**30, 2**30]), np.int32([0, 0]), np.int32([0, 2])))
    assert engine.spmm(a, np.ones((1, 2), np.int32)).tolist() == [[2**31, 2**31]]


def test_a_numeric_addend_selects_plus_times_for_a_prepared_boolean_matrix():
    a, x, addend = sparse.csr_array(np.ones((1, 2), bool)), np.ones(2, bool), np.array([0.5])
    prepared = sparsewire.prepare(a)
    for multiply in (prepared.multiply, partial(sparsewire.spmm, a)):
        assert_equal(multiply(x, addend=addend), np.array([2.5]))
        assert_equal(multiply(x), np.array([True]))


def test_a_masked_addend_is_rejected():
    with pytest.raises(ValueError, match="the addend has masked values"):
        sparsewire.spmm(A, X, addend=np.ma.masked_all((90, 5)))


def test_a_prepared_matrix_caches_four_layouts():
    prepared = sparsewire.prepare(A)
    for vectors in range(1, 9):
        assert_equal(prepared @ np.ones((70, vectors)), A @ np.ones((70, vectors)))
    assert len(prepared._cache.plans) == 4


def test_iterating_small_integers_does_not_fetch_the_stored_matrix(client):
    square = A[:70].astype(np.int64)
    stored = client.store(square)
    x = np.ones(70, np.int64)
    before = client.traffic.received_bytes
    assert_equal(client.spmm(stored, x, iterations=2), square @ (square @ x))
    assert client.traffic.received_bytes - before < square.data.nbytes


def test_options_reach_the_library(engine):
    square = A[:70]
    y, report = engine.spmm(
        square, X, iterations=2, reorder="bfs", split="rows", threads=1, return_report=True
    )
    assert_equal(y, square @ (square @ X))
    assert (report.iterations, report.reorder, report.vectors) == (2, "bfs", 5)
    y, report = engine.spmm(A, X, policy="blocked", block_rows=2, block_cols=2, return_report=True)
    assert_equal(y, A @ X)
    assert (report.block_rows, report.block_cols) == (2, 2)
    assert "blocked" in [kernel.policy for kernel in engine.info().spmm_kernels]


def test_integers_are_exact_or_rejected(engine):
    assert engine.spmm(np.array([[2**50, 1]]), np.array([1, 2**50])).tolist() == [2**51]
    with pytest.raises(OverflowError, match="overflows i64"):
        engine.spmm(np.array([[3]]), np.array([1]), iterations=40)
    with pytest.raises(OverflowError, match=r"X: values\[0\]"):
        engine.spmm(np.array([[1]]), np.array([2**63], np.uint64))


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (X[1:], ValueError, "69"),
        (X[None], ValueError, "one or two dimensions"),
        (X.astype(object), TypeError, "X has object values"),
        (sparse.csr_array(X), TypeError, "X must be a NumPy array"),
    ],
)
def test_the_error_names_an_invalid_x(engine, x, error, message):
    with pytest.raises(error, match=message):
        engine.spmm(A, x)


def test_a_stored_matrix_multiplies_arrays_on_either_side(client):
    stored = client.store(A)
    assert_equal(stored @ X, A @ X)
    assert_equal(X.T @ stored.T, X.T @ A.T)
    assert_equal(X[:, 0] @ stored.T, A @ X[:, 0])


def test_a_prepared_matrix_is_a_copy_and_accepts_any_x():
    a = A.copy()
    prepared = sparsewire.prepare(a)
    a.data[:] = 0
    for x in (X, X[:, 0], X.astype(np.float32), X):
        assert_equal(prepared @ x, A @ x)


def test_scipys_solvers_take_prepared_and_stored_matrices(client):
    a = sparse.diags_array([-1.0, 4.0, -1.0], offsets=[-1, 0, 1], shape=(70, 70))
    for operator in (sparsewire.prepare(a), client.store(a)):
        solution, error_code = cg(operator, X[:, 0], rtol=1e-12)
        assert not error_code
        np.testing.assert_allclose(a @ solution, X[:, 0], atol=1e-9)
