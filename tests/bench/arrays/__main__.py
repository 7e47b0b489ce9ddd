"""Times each array operation on one thread, in process, against SciPy and NumPy."""

import argparse
import ctypes
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy reads it on import.

import numpy as np
from scipy import sparse

from interfaces.timing import format_duration, measure_seconds
from tables import format_markdown_table

DEFAULT_LIBRARY = Path(__file__).parents[3] / "build/native/tests/bench/arrays/libbench_arrays.so"
ROW_LENGTH = 10
ROUND_COUNT = 3


class Case(NamedTuple):
    """An operation, and the SciPy or NumPy code that it replaces."""

    name: str
    reference: Callable[[], object]
    operation: str
    operands: tuple[Any, ...]
    options: dict[str, object] | None = None


def make_matrix(random: np.random.Generator, nnz: int) -> Any:
    """Returns a square matrix with uniformly random entries and 32-bit indices."""
    n = nnz // ROW_LENGTH
    coordinates = random.integers(n, size=(2, nnz), dtype=np.int32)
    return sparse.csr_array((random.random(nnz) + 0.1, tuple(coordinates)), shape=(n, n))


def prune_with_scipy(a: Any, threshold: float) -> Any:
    pruned = a.copy()
    pruned.data[abs(pruned.data) < threshold] = 0
    pruned.eliminate_zeros()
    return pruned


def make_sparse_cases(random: np.random.Generator, size: int) -> Iterator[Case]:
    a, b = make_matrix(random, size), make_matrix(random, size)
    n = a.shape[0]
    band = sparse.diags_array([1.0] * 9, offsets=range(-4, 5), shape=a.shape, format="csr")
    shifted = sparse.diags_array([1.0] * 9, offsets=range(9), shape=a.shape, format="csr")
    identity = sparse.eye_array(n, format="csr")
    row, column, c = random.random((1, n)), random.random((n, 1)), a * (1 + 1j)
    yield Case("A + B", lambda: a + b, "add", (a, b))
    yield Case("A + A", lambda: a + a, "add", (a, a))
    yield Case("band - I", lambda: band - identity, "subtract", (band, identity))
    yield Case("band + shifted", lambda: band + shifted, "add", (band, shifted))
    yield Case("A + B.T", lambda: a + b.T, "add", (a, b), {"transpose_y": 1})
    yield Case("A * 3", lambda: a * 3.0, "multiply", (a, 3.0))
    yield Case("A / 3", lambda: a / 3.0, "divide", (a, 3.0))
    for name, y in {"B": b, "row": row, "column": column}.items():
        yield Case(f"A.multiply({name})", partial(a.multiply, y), "multiply", (a, y))
    yield Case("A.maximum(B)", lambda: a.maximum(b), "maximum", (a, b))
    yield Case("A.minimum(0.5)", lambda: a.minimum(0.5), "minimum", (a, 0.5))
    for exponent in (2.0, 0.5, -1.0, 1.7):
        yield Case(f"A.power({exponent})", partial(a.power, exponent), "power", (a, exponent))
    yield Case("abs(A)", lambda: abs(a), "abs", (a,))
    yield Case("A.astype(f32)", lambda: a.astype("f4"), "astype", (a,), {"type": "f32"})
    yield Case("A.conj(), c128", c.conj, "conj", (c,))
    yield from make_reduction_cases("A", a)
    yield Case("A.diagonal()", a.diagonal, "diagonal", (a,))
    yield Case("A[n//4:]", lambda: a[n // 4 :], "slice-rows", (a,), {"row_begin": n // 4})
    yield Case("triu(A)", lambda: sparse.triu(a), "triangle", (a,), {"triangle": "upper"})
    yield Case("prune(A, 0.5)", lambda: prune_with_scipy(a, 0.5), "prune", (a,), {"threshold": 0.5})


def make_reduction_cases(name: str, x: Any) -> Iterator[Case]:
    for operation in ("sum", "max"):
        for axis in (None, 0, 1):
            options: dict[str, object] = {} if axis is None else {"axis": axis}
            reference = partial(getattr(x, operation), axis=axis)
            yield Case(f"{name}.{operation}({axis})", reference, operation, (x,), options)


def make_dense_cases(random: np.random.Generator, size: int) -> Iterator[Case]:
    x, y = random.random(size) + 0.1, random.random(size) + 0.1
    single, integers, c = x.astype("f4"), (x * 100).astype("i4"), x + 1j * y
    for name, u, v in (("f64", x, y), ("f32", single, y.astype("f4")), ("c128", c, c + 1)):
        for operation in ("add", "multiply", "divide", "dot"):
            reference = partial(getattr(np, operation), u, v)
            yield Case(f"{operation}(x, y), {name}", reference, operation, (u, v))
        yield Case(f"abs(x), {name}", partial(abs, u), "abs", (u,))
        yield Case(f"x.sum(), {name}", u.sum, "sum", (u,))
    yield Case("add(x, x), i32", lambda: integers + integers, "add", (integers, integers))
    yield Case("vdot(x, x), c128", lambda: np.vdot(c, c), "vdot", (c, c))
    yield Case("3 * x", lambda: 3.0 * x, "multiply", (3.0, x))
    yield Case("-x", lambda: -x, "negative", (x,))
    yield Case("maximum(x, y)", lambda: np.maximum(x, y), "maximum", (x, y))
    for exponent in (2.0, 0.5, -1.0, 1.7):
        yield Case(f"x ** {exponent}", partial(pow, x, exponent), "power", (x, exponent))
    yield Case("x.astype(f32)", lambda: x.astype("f4"), "astype", (x,), {"type": "f32"})
    for order, name in ((1, "one"), (2, "two"), (np.inf, "infinity")):
        reference = partial(np.linalg.norm, x, order)
        yield Case(f"norm(x, {order})", reference, "norm", (x,), {"norm": name})
    for cols in (8, 1000):
        block, name = x.reshape(-1, cols), f"X{cols}"
        for kind, v in {"row": block[:1].copy(), "column": block[:, :1].copy()}.items():
            yield Case(f"{name} * {kind}", partial(np.multiply, block, v), "multiply", (block, v))
        yield from make_reduction_cases(name, block)


def measure_case(library: ctypes.CDLL, case: Case) -> tuple[float, float]:
    """Returns the seconds of sparsewire and of the reference, which are timed alternately."""
    library.BeginCall(case.operation.encode())
    for name, value in (case.options or {}).items():
        library.SetOption(name.encode(), str(value).encode())
    borrowed_arrays = []
    for index, x in enumerate(case.operands):
        if isinstance(x, float):
            library.SetScalar(index, ctypes.c_double(x))
            continue
        arrays = (
            [x.data, x.indptr.astype("i8"), x.indices] if sparse.issparse(x) else [x, None, None]
        )
        borrowed_arrays.append(arrays)
        library.SetArray(
            index,
            f"{x.dtype.kind}{8 * x.dtype.itemsize}".encode(),
            *map(ctypes.c_int64, (*x.shape, 1)[:2]),
            *(array if array is None else array.ctypes for array in arrays),
        )
    native, reference = [], []
    for _ in range(ROUND_COUNT):
        native.append(measure_seconds(library.RunCall, 2))
        reference.append(measure_seconds(case.reference, 2))
    return min(native), min(reference)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench arrays", description=__doc__)
    parser.add_argument("--thousands", type=int, default=1000, help="thousands of entries")
    parser.add_argument("--filter", default="", help="run only the cases with this in their name")
    parser.add_argument("--library", default=str(DEFAULT_LIBRARY), help="the native library")
    arguments = parser.parse_args()
    library = ctypes.CDLL(arguments.library)
    rows = []
    for make_cases in (make_sparse_cases, make_dense_cases):
        for case in make_cases(np.random.default_rng(1), 1000 * arguments.thousands):
            if arguments.filter in case.name:
                times = measure_case(library, case)
                rows.append([case.name, *map(format_duration, times), f"{times[1] / times[0]:.2f}"])
    print(format_markdown_table(["operation", "sparsewire", "SciPy or NumPy", "speedup"], rows))


main()
