"""Walks every keyword of every entry point: each is either obeyed or rejected by name."""

import typing
from functools import partial

import numpy as np
import pytest

import sparsewire
from keywords import ALL_KEYWORDS, SPGEMM_CASES, A, assert_keyword_changes_result, assert_rejected
from sparsewire import _native, _types

X = np.arange(24.0).reshape(12, 2)
CALL = set(_types.CallOptions.__annotations__)
SPGEMM = set(_types.SpGEMMOptions.__annotations__)
LAYOUT = set(_types.SpMMLayoutOptions.__annotations__)
RUN = set(_types.SpMMRunOptions.__annotations__)
PLAN = set(_types.PlanOperands.__annotations__)


def list_entry_points(client):
    """Returns each function with its positional arguments bound, and the keywords it accepts."""
    stored, remote_plan = client.store(A), client.analyze(A, A)
    entry_points = [
        (partial(sparsewire.prepare, A), LAYOUT),
        (partial(sparsewire.prepare(A).multiply, X), RUN | {"return_report"}),
        (partial(sparsewire.Client, client.address), set(_types.ClientOptions.__annotations__)),
        (partial(client.spgemm_and_store, A, A), SPGEMM | {"return_report"}),
        (partial(client.store, A), CALL | {"dtype", "semiring"}),
        (partial(client.find, stored.handle), CALL),
        (remote_plan.multiply_and_store, PLAN),
        *((function, CALL) for function in (client.list, client.info, stored.fetch)),
        *((remote_object.release, CALL) for remote_object in (stored, remote_plan)),
    ]
    for engine in (sparsewire, client):
        entry_points += [
            (
                partial(engine.spgemm, A, A),
                SPGEMM | {"sum", "sort_indices", "format", "return_report"},
            ),
            (partial(engine.estimate, A, A), SPGEMM),
            (partial(engine.analyze, A, A), SPGEMM),
            (partial(engine.spmm, A, X), LAYOUT | RUN | {"return_report"}),
            (engine.analyze(A, A).multiply, PLAN | {"return_report"}),
        ]
    return entry_points


def test_the_typed_keywords_are_those_of_the_field_lists():
    python_only = CALL | {"third", "mask", "addend", "dtype"}
    for struct_name, keywords in _native.list_keywords().items():
        typed_keywords = typing.get_type_hints(getattr(_types, struct_name)).keys()
        assert typed_keywords - python_only == set(keywords) - {"sum"}


def test_every_entry_point_rejects_unsupported_keywords_and_invalid_values(client):
    for function, accepted in list_entry_points(client):
        for keyword in ALL_KEYWORDS:
            assert_rejected(function, keyword, object() if keyword in accepted else True)


@pytest.mark.parametrize("keyword", ["transpose_a", "transpose_b", "drop_zeros", "sum"])
def test_a_string_is_not_a_boolean(engine, keyword):
    for a in (A, A.tocsc()):
        assert_rejected(partial(engine.spgemm, a, a), keyword, "false")


@pytest.mark.parametrize("keyword", SPGEMM_CASES)
def test_every_spgemm_entry_point_obeys_a_keyword_that_changes_the_result(client, keyword):
    expected = assert_keyword_changes_result(sparsewire.spgemm, keyword)
    options = SPGEMM_CASES[keyword]
    results = [client.spgemm(A, A, **options), client.spgemm_and_store(A, A, **options).fetch()]
    for engine in (sparsewire, client):
        estimate = engine.estimate(A, A, **options)
        assert (estimate.nnz, estimate.dtype) == (expected.nnz, expected.dtype)
        if keyword in ("threshold", "drop_zeros", "top_k", "similarity"):
            assert_rejected(partial(engine.analyze, A, A), keyword, options[keyword])
        elif "top_k" not in options:
            results.append(engine.analyze(A, A, **options).multiply())
    for c in results:
        assert (c.dtype, c.nnz, (c != expected).nnz) == (expected.dtype, expected.nnz, 0)


def test_spgemm_obeys_the_keywords_that_change_only_the_report(engine):
    options = {"backend": "scalar", "policy": "tiled", "threads": 1, "baseline": "full"}
    tested_elsewhere = {"tile_width", "sort_by_value", "conjugate_a", "conjugate_b"}
    assert {*SPGEMM_CASES, *options, *CALL, *tested_elsewhere} == SPGEMM
    _, report = engine.spgemm(A, A, tile_width=64, return_report=True, **options)
    assert {keyword: getattr(report, keyword) for keyword in options} == options


@pytest.mark.parametrize("prepared", [False, True])
def test_spmm_obeys_every_keyword(engine, prepared):
    layout = {"backend": "scalar", "policy": "blocked", "block_rows": 2, "block_cols": 2}
    layout |= {"reorder": "bfs", "tile_width": 8}
    run = {"iterations": 2, "threads": 1, "baseline": "full"}
    unreported = {"transpose_a": True, "stationary": "output"}
    tested_elsewhere = {"conjugate_a", "semiring", "addend", "alpha_imag", "beta", "beta_imag"}
    run_unreported = {"split": "rows", "alpha": 2}
    assert {*layout, *run, *unreported, *run_unreported, *CALL, *tested_elsewhere} == LAYOUT | RUN
    if prepared:
        multiply = sparsewire.prepare(A, **layout, **unreported).multiply
    else:
        multiply = partial(engine.spmm, A, **layout, **unreported)
    y, report = multiply(X, return_report=True, **run, **run_unreported)
    np.testing.assert_array_equal(y, 4 * A.T @ (A.T @ X))
    assert {keyword: getattr(report, keyword) for keyword in layout | run} == layout | run


def test_spmm_obeys_an_imaginary_alpha_and_rejects_beta_without_an_addend(engine):
    prepared = sparsewire.prepare(A)
    prepared.multiply(X)  # The next call takes the fast path.
    for multiply in (partial(engine.spmm, A, X), partial(prepared.multiply, X)):
        np.testing.assert_array_equal(multiply(alpha_imag=2), (1 + 2j) * (A @ X))
        for keyword in ("beta", "beta_imag"):
            assert_rejected(multiply, keyword, 2)


def test_every_entry_point_with_progress_reports_completion(client):
    for function, accepted in list_entry_points(client):
        if "progress" in accepted:
            fractions = []
            function(progress=fractions.append, timeout=600)
            assert fractions[-1] == 1, function
