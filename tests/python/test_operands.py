"""Tests that every SciPy operand gives the correct result, or an error that names the cause."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import sparsewire
from matrices import (
    DTYPES,
    assert_csr_equal,
    coo_arrays,
    gather_at_pattern,
    get_result_class,
    get_result_dtype,
    make_random_csr,
    multiply_reference,
    representations,
    serialize,
    to_pattern,
)

sizes = st.integers(0, 7)


def make_csr(rows, dtype=float):
    return sparse.csr_array(np.array(rows, dtype))


@settings(max_examples=400)
@given(st.data(), sizes, sizes, sizes, st.sampled_from(DTYPES), st.sampled_from(DTYPES))
def test_every_format_layout_and_dtype_matches_scipy(
    engine, data, rows, inner, cols, a_type, b_type
):
    a, canonical_a = data.draw(coo_arrays(rows, inner, a_type).flatmap(representations))
    b, canonical_b = data.draw(coo_arrays(inner, cols, b_type).flatmap(representations))
    before = serialize((a, b))
    dtype = get_result_dtype(a_type, b_type)
    values = (canonical_a.astype(dtype) @ canonical_b.astype(dtype)).toarray()

    expected = gather_at_pattern(values, to_pattern(canonical_a) @ to_pattern(canonical_b))
    assert_csr_equal(engine.spgemm(a, b), get_result_class(a, b)(expected))
    assert serialize((a, b)) == before


@given(st.integers(1, 300), st.integers(1, 20), st.sampled_from(["f4", "f8"]), st.integers(0, 99))
def test_floats_are_within_the_rounding_bound(engine, size, entries_per_row, dtype, seed):
    a = make_random_csr(size, size, entries_per_row, dtype, seed)
    a.data[:] = np.random.default_rng(seed).standard_normal(a.nnz)
    exact = a.astype(np.longdouble)
    bound = (entries_per_row + 2) * np.finfo(dtype).eps * (abs(exact) @ abs(exact)).toarray()
    assert (abs(engine.spgemm(a, a).toarray() - (exact @ exact).toarray()) <= bound).all()


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (make_csr([[100, 100]], "i1"), make_csr([[1], [1]], "i1"), np.int32(200)),
        (make_csr([[200, 200]], "u1"), make_csr([[200], [200]], "u1"), np.int64(80_000)),
        (make_csr([[2**26 + 1]], "i4"), make_csr([[2**26 + 1]], "i4"), np.int64((2**26 + 1) ** 2)),
        (make_csr([[2**50, 1]], "i8"), make_csr([[1], [2**50]], "i8"), np.int64(2**51)),
        (make_csr([[2**62, 2**62 - 1]], "i8"), make_csr([[1], [1]], "u8"), np.int64(2**63 - 1)),
        (make_csr([[1 + 2j]], "c8"), make_csr([[3]], "f4"), np.complex64(3 + 6j)),
        (make_csr([[1 + 2j]], "c8"), make_csr([[1j]], "c16"), np.complex128(-2 + 1j)),
        (make_csr([[1] * 256], bool), make_csr([[1]] * 256, bool), np.True_),
        (sparse.coo_array(([True] * 256, ([0] * 256, [0] * 256))), make_csr([[1]], bool), np.True_),
        (np.array([[1.5]], np.float16), make_csr([[2]], "f4"), np.float32(3)),
        (make_csr([[2, -1]]), make_csr([[3], [6]]), np.float64(0)),
        (make_csr([[np.inf, 2]]), make_csr([[0], [4]]), np.float64(8)),
        (sparsewire.Pattern(make_csr([[5, 7]])), make_csr([[3], [6]], "f4"), np.float32(9)),
    ],
)
def test_a_single_entry_has_the_expected_value_and_dtype(engine, a, b, expected):
    c = engine.spgemm(a, b)
    assert (c.dtype, c.data.tolist()) == (expected.dtype, [expected])


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (
            make_csr([[1]], "i8"),
            make_csr([[2**64 - 1]], "u8"),
            r"B: values\[0\] is 18446744073709551615",
        ),
        (make_csr([[2**32]], "i8"), make_csr([[2**31]], "i8"), "row 0, column 0"),
        (make_csr([[2**62, 2**62]], "i8"), make_csr([[1], [1]], "i8"), "row 0, column 0"),
        (sparse.coo_array(([2**62, 2**62], ([0, 0], [0, 0]))), make_csr([[1]], "i8"), "sum to"),
    ],
)
def test_integers_are_rounded_only_on_request(engine, a, b, message):
    with pytest.raises(OverflowError, match=message):
        engine.spgemm(a, b)
    assert_csr_equal(
        engine.spgemm(a, b, dtype=float), multiply_reference(a.astype(float), b.astype(float))
    )


def test_an_int32_sum_never_wraps(engine):
    row = sparse.csr_array(np.full((1, 140_000), 127, np.int8))
    with pytest.raises(OverflowError, match=r"i32|int32"):
        engine.spgemm(row, row.T)


@pytest.mark.parametrize(
    ("size", "options"),
    [
        (33, {}),
        (2049, {"semiring": "plus-pair"}),
        (3, {"third": np.full((3, 1), 127, np.int8)}),
    ],
)
def test_an_int8_sum_that_float64_would_round_is_an_error(engine, size, options):
    column = np.full((size, 1), 127, np.int8)
    assert engine.spgemm(column, column.T, alpha=3, sum=True) == 3 * (127 * size) ** 2
    with pytest.raises(OverflowError):
        engine.spgemm(column, column.T, sum=True, **{"alpha": 2**31 - 1} | options)


def test_an_int8_sum_with_a_large_addend_is_exact(engine):
    column, addend = np.full((183, 1), 127, np.int8), np.full((183, 183), 127, np.int8)
    total = engine.spgemm(column, column.T, sum=True, addend=addend, beta=2**31 - 1)
    assert total == 183**2 * (127 * 127 + 127 * (2**31 - 1)) > 2**53


@pytest.mark.parametrize(
    ("a", "value"),
    [
        (sparse.coo_array((np.int8([100, 100]), ([0, 0], [0, 0]))), 200),
        (sparse.coo_array((np.uint8([200, 200]), ([0, 0], [0, 0]))), 400),
        (sparse.coo_array(([2**62, 2**62], ([0, 0], [0, 0]))), 2**63),
        (make_csr([[2**63]], "u8"), 2**63),
    ],
)
def test_integers_are_converted_before_they_can_overflow(engine, a, value):
    one = make_csr([[1]])
    for dtype in (np.float64, np.float32):
        assert engine.spgemm(a, one.astype(np.int8), dtype=dtype).data.tolist() == [value]
        assert engine.spgemm(one.astype(dtype), a).data.tolist() == [value]
        assert engine.spmm(a, np.ones(1, dtype)).tolist() == [value]
        assert (sparsewire.prepare(a) @ np.ones(1, dtype)).tolist() == [value]
    assert engine.spgemm(a, a, mask=a, addend=one, beta=0).data.tolist() == [value**2]
    assert engine.analyze(a, one).multiply().data.tolist() == [value]
    assert engine.spgemm(one, one, mask=a).data.tolist() == [1]
    assert engine.spmm(one, np.array([value], np.uint64)).tolist() == [value]


def test_duplicates_that_overflow_int8_are_an_error_unless_the_result_is_wider(client):
    a, one = sparse.coo_array((np.int8([100, 100]), ([0, 0], [0, 0]))), np.ones((1, 1), np.int8)
    assert sparsewire.spgemm(a, one.astype(np.int16)).data.tolist() == [200]
    for operation in (sparsewire.spgemm, sparsewire.spmm, lambda a, _: client.store(a)):
        with pytest.raises(OverflowError, match="row 0, column 0"):
            operation(a, one)


def make_corrupted_identity(sparse_format="csr", **arrays):
    matrix = sparse.eye_array(3, format=sparse_format)
    for name, array in arrays.items():
        setattr(matrix, name, array)
    return matrix


@pytest.mark.parametrize(
    ("b", "error", "message"),
    [
        (make_corrupted_identity(indices=np.array([0, 3, 2])), ValueError, r"B: columns\[1\] is 3"),
        (
            make_corrupted_identity(indices=np.array([0, 1, 2**32])),
            ValueError,
            r"B: columns\[2\] is 4294967296",
        ),
        (
            make_corrupted_identity(indptr=np.array([0, 2, 1, 3])),
            ValueError,
            r"B: row_offsets\[2\] decreases",
        ),
        (
            make_corrupted_identity(indptr=np.array([0, 3])),
            ValueError,
            "B: row_offsets has 2 elements",
        ),
        (make_corrupted_identity(data=np.ones(2)), ValueError, "B: values has 2 elements"),
        (
            make_corrupted_identity(data=np.ones((3, 1))),
            ValueError,
            r"B: data has the shape \(3, 1\)",
        ),
        (make_corrupted_identity(indices=np.arange(3.0)), TypeError, "B has float64 indices"),
        (make_corrupted_identity("coo", row=[0, -1, 2]), ValueError, r"B: row_indices\[1\] is -1"),
        (make_corrupted_identity("bsr", indptr=np.array([0, 9**9, 2, 3])), ValueError, "^B: "),
        (np.eye(3, dtype=object), TypeError, "B has object values"),
        (sparse.eye_array(3, dtype=np.longdouble), TypeError, "B has float128 values"),
        (sparse.eye_array(4, format="csr"), ValueError, "A is 3×3 and B is 4×4"),
        (sparse.csr_array((3, 2**31)), ValueError, "B has 2147483648 columns"),
        (np.ones(3), ValueError, r"B has the shape \(3,\)"),
        (np.ma.masked_equal(np.eye(3), 1), ValueError, "B has masked values"),
        ("B.mtx", TypeError, "B must be an array or a matrix, not str"),
        ([[1], [2, 3], [4]], ValueError, "B cannot be converted to an array"),
        ([["1"], ["2"], ["3"]], TypeError, "B has str32 values"),
    ],
)
def test_the_error_names_an_invalid_operand(engine, b, error, message):
    with pytest.raises(error, match=message):
        engine.spgemm(sparse.eye_array(3, format="csr"), b)


@pytest.mark.parametrize(("value", "dtype"), [(300, np.int8), (0.5, np.int8), (1e300, np.float32)])
def test_the_error_names_a_value_that_dtype_cannot_represent(engine, value, dtype):
    with pytest.raises(ValueError, match="A: the entry at row 0, column 1"):
        engine.spgemm(make_csr([[1, value]]), make_csr([[1], [1]]), dtype=dtype)


def test_unused_capacity_after_the_last_entry_is_ignored(engine):
    a = make_corrupted_identity(indices=np.array([0, 1, 2, 99]), data=np.array([1.0, 2, 3, 4]))
    assert engine.spgemm(a, a).data.tolist() == [1, 4, 9]


def test_a_matrix_with_two_billion_columns_multiplies(engine):
    b = sparse.csr_array(([2.0, 3.0], [5, 1_999_999_999], [0, 2]), (1, 2 * 10**9))
    c = engine.spgemm(make_csr([[2]]), b)
    assert (c.shape, c.indices.tolist(), c.data.tolist()) == (b.shape, [5, 1_999_999_999], [4, 6])


def test_operands_and_results_are_not_copied(engine):
    a = make_random_csr(100, 10_000, 2000)
    b = sparse.eye_array(10_000, format="csr")
    tracemalloc.start()
    c = engine.spgemm(a, b)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.indices.nbytes / 4
    assert_csr_equal(c, a)


def test_the_result_is_a_valid_array_independent_of_the_operands(engine):
    a = make_random_csr(50, 50, 3)
    expected, before = multiply_reference(a, a), serialize(a)
    c = engine.spgemm(a, a)
    assert c.has_canonical_format and c.has_sorted_indices
    assert vars(c).keys() == vars(a).keys()
    c.check_format()
    c.data *= 2
    c.eliminate_zeros()
    c.resize(60, 60)
    assert (c[:50, :50] != 2 * expected).nnz == 0
    assert serialize(a) == before
