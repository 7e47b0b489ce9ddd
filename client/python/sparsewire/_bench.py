"""Converts the arguments and the result of Engine.bench()."""

import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import _native
from ._operands import to_operand
from ._types import MatrixLike


def run_bench(
    engine: _native.Engine,
    matrices: Mapping[str, MatrixLike] | None,
    baseline: str | os.PathLike[str] | None,
    tolerance: float | None,
    html: str | os.PathLike[str] | None,
    keywords: dict[str, Any],
) -> dict[str, Any]:
    # The arguments are checked first, so that a wrong one fails before the measurements.
    for name, path in (("baseline", baseline), ("html", html)):
        if not isinstance(path, str | os.PathLike | None):
            raise TypeError(f"{name} must be a path, not {path!r}")
    if tolerance is not None and baseline is None:
        raise ValueError("tolerance requires baseline")
    if tolerance is None:
        tolerance = _native.DEFAULT_TOLERANCE_PERCENT
    if not (isinstance(tolerance, int | float) and tolerance >= 0):
        raise ValueError(f"tolerance must be a non-negative number, not {tolerance!r}")
    if html is not None and not os.access(Path(html).parent, os.W_OK):
        raise ValueError(f"html is {html!r}, but its directory is missing or not writable")
    saved_run = None if baseline is None else _native.read_bench_run(os.fspath(baseline))
    for name in ("operations", "dtypes"):
        if isinstance(names := keywords.get(name), list | tuple):
            if not names:
                raise ValueError(f"{name} is empty; None selects all")
            keywords[name] = ",".join(map(str, names))

    run = engine.bench({} if matrices is None else _read_matrices(matrices), keywords)
    if saved_run is not None:
        try:
            run = _native.compare_with_baseline(run, saved_run, tolerance)
        except RuntimeError as error:  # An exception would discard the measurements.
            warnings.warn(f"cannot compare with {baseline}: {error}", stacklevel=3)
    if html is not None:
        Path(html).write_text(_native.format_bench_html(run), encoding="utf-8")
    result: dict[str, Any] = json.loads(run)
    return result


def _read_matrices(matrices: Mapping[str, MatrixLike]) -> dict[str, _native.Matrix]:
    if not isinstance(matrices, Mapping) or not all(isinstance(name, str) for name in matrices):
        raise TypeError('matrices must map names to matrices, as in {"A": A}')
    if not matrices:
        raise ValueError("matrices is empty; None selects the built-in suite")
    natives = {}
    for name, matrix in matrices.items():
        operand = to_operand(matrix, name)
        native = operand.get_local_matrix()
        natives[name] = native.transpose() if operand.transposed else native
    return natives
