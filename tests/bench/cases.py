"""Benchmark cases. A case is one operation on one input, cached in binary operand files."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy import io, sparse

import generated

SOURCE_DIRECTORY = Path(__file__).resolve().parent
BUILD_DIRECTORY = SOURCE_DIRECTORY.parents[1] / "build"
OPERAND_DIRECTORY = BUILD_DIRECTORY / "bench/operands"
TOP_K = 10
VALUE_BYTES = {"f64": 8, "i64": 8, "c64": 8, "c128": 16}  # Other results have 4.
VECTOR_COUNTS = {"spmv": 1, "spmm": 16}

# What replaces the values of the input; see assign_values().
VALUE_KINDS = ("integer", "random", "equal")

# The two multiplications of an attention head of width 128, named by token count and percentage
# of zeros.
ATTENTION_SHAPES = {
    f"{name}-{tokens}-{sparsity}": (*shape, sparsity)
    for tokens in (512, 1024, 2048)
    for name, shape in (("qk", (tokens, 128, tokens)), ("av", (tokens, tokens, 128)))
    for sparsity in (70, 90, 95)
}
ATTENTION_MATRICES = tuple(ATTENTION_SHAPES)

GENERATORS: dict[str, Callable[[], list[sparse.csr_array]]] = {
    "dense-columns": generated.make_dense_columns,
    "graph-12": partial(generated.make_rmat_graph, 12),
    **{f"rmat-{scale}": partial(generated.make_wide_rmat, scale) for scale in (20, 22, 24)},
    "stencil-5": partial(generated.make_galerkin, 300, 2, box=False),
    "stencil-7": partial(generated.make_galerkin, 42, 3, box=False),
    "stencil-27": partial(generated.make_galerkin, 30, 3, box=True),
    **{name: partial(generated.make_attention, *shape) for name, shape in ATTENTION_SHAPES.items()},
}

Source = Path | str  # A Matrix Market file, or a key of GENERATORS.


@dataclass(frozen=True)
class Case:
    operands: list[str]  # File names in OPERAND_DIRECTORY.
    products: int  # The number of scalar multiplications.
    rows: int  # Of the result, like `cols`.
    cols: int
    digest: list[int]  # Of SciPy's result.
    is_exact: bool  # If false, results are rounded, and only the digest's nnz is reproducible.

    def get_result_bytes(self, dtype: str) -> int:
        return 8 * (self.rows + 1) + self.digest[0] * (4 + VALUE_BYTES.get(dtype, 4))


def is_spmm(operation: str) -> bool:
    return operation.startswith(tuple(VECTOR_COUNTS))


def find_matrix_files(directory: Path) -> dict[str, Path]:
    paths = [*directory.glob("*.mtx"), *directory.glob("*.mtx.gz"), *directory.glob("*.mtx.bz2")]
    return {path.name.rpartition(".mtx")[0]: path for path in sorted(paths)}


def write_operand(matrix: sparse.csr_array) -> str:
    """Writes an OperandFile (harness.h) and returns its name, which is a hash of its content."""
    arrays = [
        np.array([*matrix.shape, matrix.nnz], np.int64),
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int32),
        matrix.data.astype(np.int8),
    ]
    if matrix.dtype == np.float64:
        arrays.append(matrix.data)
    content = b"".join(array.tobytes() for array in arrays)
    name = hashlib.sha256(content).hexdigest()[:16]
    (OPERAND_DIRECTORY / name).write_bytes(content)
    return name


def read_operand(path: Path, dtype: type[np.floating]) -> sparse.csr_array:
    with path.open("rb") as file:
        rows, cols, nnz = np.fromfile(file, np.int64, 3)
        offsets = np.fromfile(file, np.int64, rows + 1).astype(np.int32)
        columns = np.fromfile(file, np.int32, nnz)
        integer_values = np.fromfile(file, np.int8, nnz)
        real_values = np.fromfile(file, np.float64)
    values = real_values if real_values.size else integer_values
    return sparse.csr_array((values.astype(dtype), columns, offsets), (rows, cols))


def compute_digest(matrix: sparse.csr_array) -> list[int]:
    """Returns the nnz and the two checksums of Digest in harness.h."""
    rows = np.repeat(np.arange(matrix.shape[0], dtype=np.uint64), np.diff(matrix.indptr))
    terms = matrix.data.astype(np.uint64) * (rows + 1)
    return [int(matrix.nnz), int(terms.sum()), int(terms @ (matrix.indices.astype(np.uint64) + 1))]


def assign_values(matrix: sparse.sparray, value_kind: str) -> sparse.csr_array:
    """Returns the pattern of `matrix` with positive values, so that no sum cancels.

    "integer" values are 1 to 15 and "equal" values are all 3; neither causes rounding. "random"
    values are uniform in [0.5, 1.5), with a full f64 mantissa.
    """
    result = sparse.csr_array(matrix, copy=True)
    result.sum_duplicates()
    random = np.random.default_rng(0)
    if value_kind == "random":
        result.data = random.uniform(0.5, 1.5, result.nnz)
    elif value_kind == "equal":
        result.data = np.full(result.nnz, 3)
    else:
        result.data = random.integers(1, 16, result.nnz)
    return result


def make_operands(operation: str, source: Source, value_kind: str) -> list[sparse.csr_array] | None:
    """Returns None if `operation` requires a square matrix and `source` is not square."""
    with_values = partial(assign_values, value_kind=value_kind)
    if isinstance(source, str):
        return [with_values(matrix) for matrix in GENERATORS[source]()]
    a = with_values(io.mmread(source))
    is_square = a.shape[0] == a.shape[1]
    if operation in ("product", "top10"):
        return [a, a if is_square else a.T.tocsr()]
    if operation in VECTOR_COUNTS:
        return [a, with_values(generated.make_full(a.shape[1], VECTOR_COUNTS[operation]))]
    if not is_square:
        return None
    if operation.endswith("-shuffled"):
        x = generated.make_full(a.shape[1], VECTOR_COUNTS[operation.removesuffix("-shuffled")])
        return [with_values(generated.shuffle_vertices(a)), with_values(x)]
    return [with_values(sparse.tril(a + a.T, -1)) if operation == "triangles" else a] * 3


def keep_top_k(matrix: sparse.csr_array) -> sparse.csr_array:
    """Removes all but the TOP_K largest values of each row, in place."""
    for row_values in np.split(matrix.data, matrix.indptr[1:-1]):
        row_values[np.argsort(row_values)[:-TOP_K]] = 0
    matrix.eliminate_zeros()
    return matrix


def compute_expected(operation: str, operands: list[sparse.csr_array]) -> sparse.csr_array:
    a, b, *others = operands
    if operation == "triangles":
        edges = a.sign()
        return sparse.csr_array(([((edges @ edges) * edges).sum()], [0], [0, 1]))
    if operation == "masked":
        return (a @ b) * others[0].sign()
    if operation == "rap":
        return a @ b @ others[0]
    return keep_top_k(a @ b) if operation == "top10" else a @ b


def count_products(a: sparse.csr_array, b: sparse.csr_array) -> int:
    return int(np.diff(b.indptr)[a.indices].sum())


def make_case(operation: str, source: Source, value_kind: str) -> Case | None:
    operands = make_operands(operation, source, value_kind)
    if operands is None:
        return None
    a, b, *others = operands
    products = count_products(a, b)
    if operation == "rap":
        products += count_products(a @ b, others[0])
    digest = compute_digest(compute_expected(operation, operands))
    return Case(
        operands=[write_operand(matrix) for matrix in operands],
        products=products,
        rows=int(a.shape[0]),
        cols=int(operands[-1].shape[1]),
        # Implementations break top-k ties differently, which changes the last checksum.
        digest=digest[:2] if operation == "top10" else digest,
        is_exact=value_kind != "random" or operation == "triangles",
    )


def load_case(operation: str, source: Source, value_kind: str) -> Case | None:
    """Like make_case(), but cached until `source` or the code that makes cases changes."""
    key = hashlib.sha256(source.read_bytes() if isinstance(source, Path) else source.encode())
    key.update(Path(__file__).read_bytes() + Path(generated.__file__).read_bytes())
    path = OPERAND_DIRECTORY / f"{operation}-{value_kind}-{key.hexdigest()[:16]}.json"
    if not path.exists():
        OPERAND_DIRECTORY.mkdir(parents=True, exist_ok=True)
        case = make_case(operation, source, value_kind)
        path.write_text(json.dumps(case and asdict(case)))
    fields = json.loads(path.read_text())
    return Case(**fields) if fields else None
