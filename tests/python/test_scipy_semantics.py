"""Tests that results, operand kinds, pickling and LinearOperator behave as they do in SciPy."""

import multiprocessing
import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator, lsqr, svds

import sparsewire
from matrices import assert_csr_equal, make_random_csr, multiply_reference

A = make_random_csr(30, 30, 4)
TALL = make_random_csr(40, 12, 4, seed=1)
X = np.random.default_rng(2).integers(-3, 4, (12, 5)).astype(float)
DISTANCES = np.array([[0, 1, np.inf], [np.inf, 0, 2], [np.inf, np.inf, 0]])
SPARSE_CLASSES = [sparse.csr_array, sparse.csr_matrix, sparse.coo_matrix, sparse.csc_array]


class ArrayLike:
    """Converts to an array through __array__, as a pandas DataFrame does."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


@pytest.fixture(params=["prepared", "stored"])
def make_operator(request, client):
    return sparsewire.prepare if request.param == "prepared" else client.store


@pytest.mark.parametrize("b_class", SPARSE_CLASSES[:2])
@pytest.mark.parametrize("a_class", SPARSE_CLASSES)
def test_the_result_is_a_matrix_or_an_array_as_in_scipy(client, a_class, b_class):
    a, b = a_class(A), b_class(A)
    expected = (a @ b).tocsr()
    results = [
        sparsewire.spgemm(a, b),
        client.spgemm(a, b),
        sparsewire.analyze(a, b).multiply(),
        client.analyze(A, b).multiply(a),
        client.analyze(a, b).multiply_and_store().fetch(),
        (client.store(a) @ b).fetch(),
        (a @ client.store(b)).T.T.fetch(),
    ]
    for c in results:
        assert type(c) is type(expected)
        assert (c * a != expected * a).nnz == 0
    assert type(sparsewire.spgemm(sparsewire.Pattern(a), b)) is type(expected)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_dense_operands_and_value_arrays_keep_the_result_class(engine):
    matrix, dense = sparse.csr_matrix(A), A.toarray()
    assert type(engine.spgemm(dense, dense)) is sparse.csr_array
    assert type(engine.spgemm(dense, matrix)) is sparse.csr_matrix
    assert type(engine.spgemm(np.matrix(dense), dense)) is sparse.csr_matrix
    assert type(engine.analyze(matrix, A).multiply(A.data)) is sparse.csr_matrix
    for a in (A, matrix):
        assert type(engine.spmm(a, np.matrix(dense))) is type(a @ np.matrix(dense))


def test_a_dense_operand_omits_the_identity_of_min_plus(engine):
    expected = sparse.csr_array(([0.0, 1, 3, 0, 2, 0], [0, 1, 2, 1, 2, 2], [0, 3, 5, 6]))
    assert_csr_equal(engine.spgemm(DISTANCES, DISTANCES, semiring="min-plus"), expected)
    plan = engine.analyze(DISTANCES, DISTANCES.tolist(), semiring="min-plus")
    assert_csr_equal(plan.multiply(2 * DISTANCES, 2 * DISTANCES), 2 * expected)
    integers = np.array([[0, 5], [7, 0]])
    assert engine.spgemm(integers, integers, semiring="min-plus").data.tolist() == [0, 5, 7, 0]
    # A mask still omits its zeros, even if it is also a factor.
    masked = engine.spgemm(integers, integers, mask=integers, semiring="min-plus")
    assert masked.data.tolist() == [5, 7]


def test_a_dense_matrix_is_stored_for_one_identity(client):
    stored = client.store(DISTANCES, semiring="min-plus")
    assert client.spgemm(stored, stored, semiring="min-plus").data.tolist() == [0, 1, 3, 0, 2, 0]
    with pytest.raises(ValueError, match="A was stored from a dense array"):
        stored @ stored
    with pytest.raises(ValueError, match=r"B was stored .* pass semiring to store"):
        client.spgemm(stored, client.store(DISTANCES, semiring="plus-times").T, semiring="min-plus")


@pytest.mark.parametrize("sparse_format", ["coo", "csr", "dok"])
def test_one_dimensional_sparse_arrays_give_scipys_result(engine, sparse_format):
    vector = sparse.coo_array(A.toarray()[3]).asformat(sparse_format)
    for a, b in [(vector, A), (A, vector), (vector, vector)]:
        expected = a @ b
        plan = engine.analyze(a, b)
        assert plan.shape == engine.estimate(a, b).shape == expected.shape
        transposed = engine.spgemm(a.T, b.T, transpose_a=True, transpose_b=True)
        for c in (engine.spgemm(a, b), plan.multiply(a, b), transposed):
            assert (type(c), c.shape, c.dtype) == (type(expected), expected.shape, expected.dtype)
            assert abs(c - expected).sum() == 0
    dense = vector.toarray()
    c = engine.spgemm(A, A, third=vector, addend=vector, mask=vector)
    np.testing.assert_array_equal(c.toarray(), (A @ A @ dense) * (dense != 0) + dense)
    for x in (A.toarray(), dense):
        np.testing.assert_array_equal(engine.spmm(vector, x), vector @ x, strict=True)
    with pytest.raises(ValueError, match="top_k"):
        engine.spgemm(A, vector, top_k=1)


def test_a_one_dimensional_result_is_never_stored(client):
    vector, stored = sparse.coo_array(A.toarray()[3]), client.store(A)
    np.testing.assert_array_equal((stored @ vector).toarray(), (A @ vector).toarray(), strict=True)
    np.testing.assert_array_equal((vector @ stored).toarray(), (vector @ A).toarray(), strict=True)
    for operation in (client.store, sparsewire.prepare, lambda v: client.spgemm_and_store(v, A)):
        with pytest.raises(ValueError, match="two dimensions"):
            operation(vector)


@pytest.mark.parametrize("convert", [np.ndarray.tolist, ArrayLike])
def test_lists_and_array_likes_are_dense_operands(engine, make_operator, convert):
    operator = make_operator(TALL)
    for x in (X, X[:, 0]):
        np.testing.assert_array_equal(engine.spmm(TALL, convert(x)), TALL @ x, strict=True)
        np.testing.assert_array_equal(operator @ convert(x), TALL @ x, strict=True)
        np.testing.assert_array_equal(convert(x.T) @ operator.T, x.T @ TALL.T, strict=True)
    assert_csr_equal(engine.spgemm(TALL, convert(X)), engine.spgemm(TALL, X))
    assert_csr_equal(engine.analyze(A, A).multiply(convert(A.data)), multiply_reference(A, A))


def test_operators_implement_the_linear_operator_protocol(make_operator):
    operator, y = make_operator(TALL), TALL @ X
    assert (operator.T.shape, operator.H.dtype, operator.ndim) == ((12, 40), TALL.dtype, 2)
    for actual, expected in [
        (operator.matvec(X[:, :1]), y[:, :1]),
        (operator.matmat(X), y),
        (operator.dot(X), y),
        (operator.T.T @ X, y),
        (operator.rmatvec(y[:, 0]), TALL.T @ y[:, 0]),
        (operator.rmatmat(y), TALL.T @ y),
        (operator.transpose() @ y, TALL.T @ y),
        (y.T @ operator, y.T @ TALL),
        ((2 * operator - operator) @ X, y),
        ((operator.T @ aslinearoperator(TALL)) @ X, TALL.T @ y),
    ]:
        np.testing.assert_array_equal(actual, expected, strict=True)
    solution = lsqr(operator, y[:, 0], atol=1e-12, btol=1e-12)[0]
    np.testing.assert_allclose(solution, X[:, 0], atol=1e-8)
    singular_values = svds(operator, k=2, v0=np.ones(12))[1]
    np.testing.assert_allclose(singular_values, np.linalg.svd(TALL.toarray())[1][1::-1])


def test_a_stored_operator_multiplies_all_columns_in_one_rpc(server):
    operator = aslinearoperator(sparsewire.Client(server.address).store(TALL))
    np.testing.assert_array_equal(operator.rmatmat(operator @ X), TALL.T @ (TALL @ X))
    assert server.get_product_count() == 2


def test_functions_run_in_a_process_pool():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        (c,) = pool.starmap(sparsewire.spgemm, [(A, A)])
    assert_csr_equal(c, multiply_reference(A, A))


@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
def test_functions_and_local_objects_survive_pickling(client, dtype):
    def copy_by_pickling(value):
        return pickle.loads(pickle.dumps(value))

    a = A.astype(dtype)
    x = a.toarray()
    plan = copy_by_pickling(sparsewire.analyze(a, a.tocsc(), progress=lambda _: None))
    assert_csr_equal(plan.multiply(a.data), multiply_reference(a, a))
    prepared = copy_by_pickling(sparsewire.prepare(a, reorder="bfs").T)
    np.testing.assert_array_equal(prepared @ x, a.T @ x, strict=True)
    for function in (sparsewire.spmm, client.spmm):
        np.testing.assert_array_equal(copy_by_pickling(function)(a, x), a @ x, strict=True)
    assert copy_by_pickling(sparsewire.estimate)(a, a).nnz == plan.nnz
    for record in (plan.report, sparsewire.info(), client.info(), client.traffic):
        assert copy_by_pickling(record) == record
    for remote_object in (client.store(a), client.analyze(a, a)):
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(remote_object)
