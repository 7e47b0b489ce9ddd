"""Tests of SpGEMM options, reports and plans, in this process and on a server."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import sparsewire
from matrices import (
    assert_csr_equal,
    coo_arrays,
    gather_at_pattern,
    get_result_class,
    make_random_csr,
    multiply_reference,
    representations,
    to_pattern,
)

sizes = st.integers(1, 6)


def multiply_dense(a, b, semiring):
    """Returns the dense result, and a boolean array of its structural pattern."""
    has_product = (to_pattern(a).toarray()[:, :, None] * to_pattern(b).toarray()) != 0
    left, right = a.toarray()[:, :, None].astype(float), b.toarray().astype(float)
    values = {
        "plus-times": (left * right).sum(1),
        "plus-pair": has_product.sum(1),
        "or-and": (left * right).any(1),
        "min-plus": np.where(has_product, left + right, 99).min(1),
    }
    return values[semiring].astype(float), has_product.any(1)


def select_top_k(values, is_stored, k):
    ranks = np.argsort(np.argsort(np.where(is_stored, -values, np.inf), kind="stable"))
    return is_stored & (ranks < k)


@settings(max_examples=300)
@given(st.data(), sizes, sizes, sizes, st.sampled_from(["f8", "f4", "i1", "i4"]))
def test_combined_options_match_a_dense_reference(engine, data, rows, inner, cols, dtype):
    def draw_operand(shape, transposed=False, is_factor=False):
        matrix, canonical = data.draw(
            coo_arrays(*shape[:: -1 if transposed else 1], dtype).flatmap(representations)
        )
        if is_factor and semiring == "min-plus" and isinstance(matrix, np.ndarray):
            # Under min-plus, a dense operand omits only infinities.
            canonical = gather_at_pattern(canonical.toarray(), np.ones(matrix.shape))
        return matrix, canonical.T if transposed else canonical

    def draw_option(option, values):
        if data.draw(st.booleans()):
            options[option] = data.draw(values)
        return options.get(option)

    options = {}
    semiring = draw_option("semiring", st.sampled_from(["plus-pair", "or-and", "min-plus"]))
    a, canonical_a = draw_operand((rows, inner), draw_option("transpose_a", st.booleans()), True)
    b, canonical_b = draw_operand((inner, cols), draw_option("transpose_b", st.booleans()), True)
    values, is_stored = multiply_dense(canonical_a, canonical_b, semiring or "plus-times")
    if data.draw(st.booleans()):
        options["mask"], mask = draw_operand((rows, cols))
        is_stored &= (to_pattern(mask).toarray() != 0) != bool(
            draw_option("complement_mask", st.booleans())
        )
    if semiring in (None, "plus-pair"):
        values *= draw_option("alpha", st.sampled_from([-2, 3])) or 1
        if data.draw(st.booleans()):
            options["addend"], addend = draw_operand((rows, cols))
            values = values * is_stored + (draw_option("beta", st.just(-2)) or 1) * addend.toarray()
            is_stored |= to_pattern(addend).toarray() != 0
    is_stored &= abs(values) >= (draw_option("threshold", st.integers(1, 4)) or 0)
    if draw_option("drop_zeros", st.booleans()):
        is_stored &= values != 0
    is_stored = select_top_k(values, is_stored, draw_option("top_k", st.integers(1, 3)) or cols)

    expected = gather_at_pattern(
        values.astype({"i1": "i4", "i4": "i8"}.get(dtype, dtype)), is_stored
    )
    assert_csr_equal(engine.spgemm(a, b, **options), get_result_class(a, b)(expected))
    assert engine.spgemm(a, b, sum=True, **options) == expected.sum()
    assert engine.estimate(a, b, **options).nnz == expected.nnz


def test_third_multiplies_by_a_third_factor(engine):
    a, p = make_random_csr(60, 60, 4), make_random_csr(60, 9, 2, seed=1)
    assert_csr_equal(
        engine.spgemm(p.T, a, third=p.tocsc()), multiply_reference(p.T, multiply_reference(a, p))
    )


def test_every_kernel_can_be_forced_and_is_reported(engine):
    a = make_random_csr(80, 80, 6)
    expected = gather_at_pattern((a @ a).toarray(), (to_pattern(a) @ to_pattern(a)) * to_pattern(a))
    kernels = engine.info().kernels
    assert len(kernels) > 1
    for backend, policy, _ in kernels:
        c, report = engine.spgemm(a, a, mask=a, backend=backend, policy=policy, return_report=True)
        assert_csr_equal(c, expected)
        assert (report.backend, report.policy, report.nnz) == (backend, policy, c.nnz)


def test_the_report_and_the_estimate_count_the_work(engine):
    a = make_random_csr(200, 200, 5, np.float32)
    products = (to_pattern(a) @ to_pattern(a)).sum()
    c, report = engine.spgemm(a, a, threads=1, return_report=True)
    assert (report.products, report.type, report.threads) == (products, "f32", 1)
    assert sum(kernel.products for kernel in report.kernels) == products
    assert 0 < report.phase_seconds["multiply"] <= report.compute_seconds
    assert engine.estimate(a, a) == sparsewire.Estimate(
        products, c.shape, c.nnz, c.dtype, 8 * 201 + 8 * c.nnz
    )


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"topk": 1}, TypeError, "unexpected option 'topk'"),
        ({"top_k": 1.5}, TypeError, "top_k must be a 64-bit integer, not 1.5"),
        ({"top_k": -1}, ValueError, "top_k is -1"),
        ({"semiring": "max-minus"}, ValueError, "min-plus"),
        ({"policy": "fastest"}, ValueError, "fastest"),
        ({"dtype": np.int16}, ValueError, "dtype is int16"),
        ({"timeout": 0}, ValueError, "timeout must be above 0"),
        ({"mask": sparse.eye_array(2)}, ValueError, "the mask is 2×2"),
    ],
)
def test_the_error_names_an_invalid_option(engine, options, error, message):
    with pytest.raises(error, match=message):
        engine.spgemm(np.eye(3), np.eye(3), **options)


def test_numpy_scalars_are_accepted_as_options(engine):
    a = make_random_csr(20, 20, 4)
    c = engine.spgemm(a, a, top_k=np.int64(2), threshold=np.float32(2), transpose_b=np.True_)
    assert_csr_equal(c, engine.spgemm(a, a.T, top_k=2, threshold=2))


@pytest.mark.parametrize("sparse_format", ["csr", "csc"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, bool])
def test_a_plan_takes_new_matrices_or_values(engine, sparse_format, dtype):
    a, b = (
        make_random_csr(40, 30, 4, dtype).asformat(sparse_format),
        make_random_csr(30, 50, 3, dtype, seed=1),
    )
    plan = engine.analyze(a, b)
    initial_result = multiply_reference(a, b)
    assert (plan.shape, plan.nnz) == (initial_result.shape, initial_result.nnz)

    a.data[::2] = 0
    assert_csr_equal(plan.multiply(), initial_result)
    for new_a in (a, a.tocoo(), a.data):
        c = plan.multiply(new_a)
        assert_csr_equal(c, multiply_reference(a, b))
        c.eliminate_zeros()
    b.data[::3] = 0
    assert_csr_equal(plan.multiply(a.data, b.data), multiply_reference(a, b))


@pytest.mark.parametrize(("analysed", "passed"), [(bool, "int8"), ("int8", bool), (bool, "int64")])
def test_a_plan_rejects_mixing_booleans_and_numbers(engine, analysed, passed):
    a = sparse.csr_array([[5, 5]])
    plan = engine.analyze(a.astype(analysed), a.T.astype(analysed))
    message = r"A has 2 \w+ values, but the plan takes 2 of type"
    for new_a in (a.astype(passed), a.data.astype(passed)):
        with pytest.raises(ValueError, match=message):
            plan.multiply(new_a)


def test_a_plan_rejects_operands_that_differ_from_the_analysed_ones(engine):
    identity = sparse.eye_array(2, format="csr")
    plan = engine.analyze(identity, identity.tocoo())
    with pytest.raises(ValueError, match="pattern"):
        plan.multiply(np.array([[0.0, 1], [1, 0]]))
    with pytest.raises(ValueError, match="A has 3 values, but the plan takes 2"):
        plan.multiply(np.ones(3))
    with pytest.raises(ValueError, match="pass the whole matrix"):
        plan.multiply(b=np.ones(2))
    with pytest.raises(ValueError, match="made without the addend"):
        plan.multiply(addend=identity)
    with pytest.raises(ValueError, match="top_k"):
        engine.analyze(identity, identity, top_k=1)


@pytest.mark.parametrize("option", [None, "third", "mask", "addend", "top_k", "drop_zeros"])
def test_sort_indices_false_changes_only_the_order_within_rows(engine, option):
    a = sparse.csr_array(np.random.default_rng(1).choice([0.0] * 20 + [-1, 1], (200, 200)))
    options = {option: {"top_k": 3, "drop_zeros": True}.get(option, a)} if option else {}
    result = engine.spgemm(a, a, sort_indices=False, policy="adaptive", **options)
    assert result.has_canonical_format == (option in ("mask", "addend", "top_k"))
    result.sort_indices()
    assert_csr_equal(result, engine.spgemm(a, a, **options))
