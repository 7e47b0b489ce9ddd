"""The keywords of all entry points, and assertions that a function obeys or rejects one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

from matrices import make_random_csr
from sparsewire import _types

A = make_random_csr(12, 12, 5)
C = make_random_csr(12, 12, 3, seed=1)

ALL_KEYWORDS = sorted(
    {"sum", "sort_indices", "format", "return_report", "client", "blocks", "folder"}.union(
        _types.SpGEMMOptions.__annotations__,
        _types.SpMMOptions.__annotations__,
        _types.ClientOptions.__annotations__,
    )
)

# For each keyword that changes the result of A·A: a value, and the keywords that it requires.
SPGEMM_CASES: dict[str, dict[str, Any]] = {
    "third": {"third": C},
    "mask": {"mask": C},
    "complement_mask": {"complement_mask": True, "mask": C},
    "addend": {"addend": C},
    "alpha": {"alpha": 2},
    "beta": {"beta": 2, "addend": C},
    "alpha_imag": {"alpha_imag": 2},
    "beta_imag": {"beta_imag": 2, "addend": C},
    "dtype": {"dtype": np.float32},
    "transpose_a": {"transpose_a": True},
    "transpose_b": {"transpose_b": True},
    "semiring": {"semiring": "min-plus"},
    "similarity": {"similarity": "jaccard"},
    "threshold": {"threshold": 3},
    "drop_zeros": {"drop_zeros": True},
    "top_k": {"top_k": 2},
    "largest": {"largest": False, "top_k": 2},
    "triangle": {"triangle": "strict-upper"},
    "drop_diagonal": {"drop_diagonal": True},
    "diagonal_offset": {"diagonal_offset": -2, "triangle": "lower"},
}


def assert_rejected(function: Callable[..., Any], keyword: str, value: Any) -> None:
    with pytest.raises((TypeError, ValueError), match=rf"\b{keyword}\b"):
        function(**{keyword: value})


def assert_keyword_changes_result(spgemm: Callable[..., Any], keyword: str) -> Any:
    """Checks that the keyword's case gives another result without it. Returns that with it."""
    result = spgemm(A, A, **SPGEMM_CASES[keyword])
    baseline = spgemm(A, A, **SPGEMM_CASES[keyword] | {keyword: None})
    assert (result.dtype, result.nnz, (result != baseline).nnz) != (baseline.dtype, baseline.nnz, 0)
    return result
