"""Translates the arguments of an SpGEMM call into native operands and options."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from . import _native
from ._dtypes import INT8, DType
from ._operands import Operand, get_absent_value, get_default_semiring, to_operand
from ._scipy import infer_csr_class
from ._types import MatrixLike, Pattern

# Maps each operand's keyword to its name in error messages.
OPERAND_NAMES = {
    "a": "A",
    "b": "B",
    "third": "the third factor",
    "mask": "the mask",
    "addend": "the addend",
}


def read_flag(name: str, value: Any) -> bool:
    """Validates a boolean keyword that Python reads itself. None means False."""
    if value is None or value is False:
        return False
    return value is True or _native.read_flag(name, value)


def split_complex_scales(options: dict[str, Any]) -> None:
    """Replaces a complex `alpha` or `beta` by the library's two real options."""
    for option in ("alpha", "beta"):
        scale = options.get(option)
        if scale is not None and isinstance(scale, complex | np.complexfloating):
            if options.get(f"{option}_imag") is not None:
                raise ValueError(f"{option}_imag cannot be combined with a complex {option}")
            options |= {option: scale.real, f"{option}_imag": scale.imag}


def read_operand(
    engine: _native.Engine,
    keyword: str,
    matrix: MatrixLike,
    dtype: DTypeLike | None = None,
    absent_value: float = 0,
) -> Operand:
    """Converts the argument `keyword` to an operand that `engine` can use."""
    name = OPERAND_NAMES[keyword]
    if keyword == "mask":
        operand = to_operand(matrix, name, pattern_only=True)
    else:
        operand = to_operand(matrix, name, dtype, absent_value)
        if operand.absent_value not in (None, absent_value):
            is_stored = isinstance(operand.native, _native.StoredMatrix)
            raise ValueError(
                f"{name} was {'stored' if is_stored else 'prepared'} from a dense array without "
                f"its elements that equal {operand.absent_value}, which this semiring needs; "
                f"pass semiring to {'store' if is_stored else 'prepare'}()"
            )
    if type(operand.native) is _native.StoredMatrix and not engine.is_remote:
        raise TypeError(f"{name} is stored on a server; multiply through its Client, or fetch() it")
    return operand


@dataclass(slots=True)
class ResultFormat:
    """The class and the dimensions in which SciPy would return the result of an SpGEMM."""

    csr_class: type
    drops_rows: bool  # The first factor has one dimension, so the result is a single row.
    drops_cols: bool  # The last factor has one dimension, so the result is a single column.
    absent_value: float

    @property
    def is_two_dimensional(self) -> bool:
        return not (self.drops_rows or self.drops_cols)

    def squeeze_shape(self, shape: tuple[int, int]) -> tuple[int, ...]:
        return shape[self.drops_rows : 2 - self.drops_cols]

    def squeeze(self, matrix: Any) -> Any:
        """Converts a CSR result to a one-dimensional COO array or a 0-d NumPy array, if needed."""
        if self.is_two_dimensional:
            return matrix
        if shape := self.squeeze_shape(matrix.shape):
            return sparse.coo_array(matrix).reshape(shape)
        if matrix.nnz == 0 and self.absent_value != 0:
            return np.array(self.absent_value, matrix.dtype if matrix.dtype.kind == "f" else None)
        return matrix.toarray().reshape(())


@dataclass(slots=True)
class SpGEMMRequest:
    """The validated operands and the options of one SpGEMM."""

    engine: _native.Engine
    operands: dict[str, Operand]  # By keyword.
    options: dict[str, Any]  # The fields of the C++ SpGEMMOptions, `timeout` and `progress`.

    @classmethod
    def from_arguments(
        cls, engine: _native.Engine, a: MatrixLike, b: MatrixLike, keywords: Mapping[str, Any]
    ) -> "SpGEMMRequest":
        options = dict(keywords)
        dtype = options.pop("dtype", None)
        semiring = options.get("semiring")
        if not (semiring is None or isinstance(semiring, str)):
            raise TypeError(f"semiring must be a string, not {semiring!r}")
        absent_value = get_absent_value(semiring)
        matrices = {"a": a, "b": b}
        for keyword in ("third", "addend", "mask"):
            if (matrix := options.pop(keyword, None)) is not None:
                matrices[keyword] = matrix
        operands_by_id: dict[int, Operand] = {}  # A repeated argument is validated and sent once.
        operands = {}
        has_vectors = has_transposes = has_overflow = False
        for keyword, matrix in matrices.items():
            operand = operands_by_id.get(id(matrix))
            # A dense mask omits its zeros under every semiring, unlike the other operands.
            if operand is None or (keyword == "mask" and absent_value and _is_dense(matrix)):
                operand = read_operand(engine, keyword, matrix, dtype, absent_value)
            operands[keyword] = operands_by_id[id(matrix)] = operand
            has_vectors |= operand.is_vector
            has_transposes |= operand.transposed
            has_overflow |= operand.overflow_message is not None
        request = cls(engine, operands, options)
        # Each step runs only if it has work, because a small SpGEMM takes a few microseconds.
        if has_vectors:
            request._orient_vectors()
        if has_vectors or has_transposes:
            request._apply_transposes()
        if "alpha" in options or "beta" in options:
            split_complex_scales(options)
        if (
            semiring is None
            and operands["a"].scipy_dtype.kind == "b"
            and not request.has_similarity()
        ):
            options["semiring"] = get_default_semiring(request._get_operand_dtypes())
        if has_overflow:
            request.check_operands_fit()
        return request

    def get_native_operands(self) -> dict[str, _native.Matrix | _native.StoredMatrix]:
        return {keyword: operand.native for keyword, operand in self.operands.items()}

    def infer_result_format(self) -> ResultFormat:
        a, b, third = self.operands["a"], self.operands["b"], self.operands.get("third")
        last = third or b
        csr_class = infer_csr_class(a.source_class, b.source_class, last.source_class)
        absent_value = get_absent_value(self.options.get("semiring"))
        return ResultFormat(csr_class, a.is_vector, last.is_vector, absent_value)

    def infer_block_size(self) -> tuple[int, int]:
        """Returns the block size of a result in BSR format, or raises ValueError if it has none."""
        result_format = self.infer_result_format()
        if self.options.get("sum") or self.options.get("sort_by_value"):
            raise ValueError('format="bsr" cannot be combined with sum or sort_by_value')
        if not result_format.is_two_dimensional or result_format.absent_value != 0:
            raise ValueError(
                'format="bsr" requires two-dimensional factors, and a semiring whose identity is 0'
            )
        # The transpose options refer to the native matrices, as `block_size` does.
        rows = self.operands["a"].block_size[
            read_flag("transpose_a", self.options.get("transpose_a"))
        ]
        if third := self.operands.get("third"):
            return rows, third.block_size[1]
        return rows, self.operands["b"].block_size[not self.options.get("transpose_b")]

    def has_similarity(self) -> bool:
        return self.options.get("similarity") not in (None, "none")

    def is_int8_product(self) -> bool:
        return self._get_operand_dtypes() - {None} == {INT8} and not self.has_similarity()

    def reject_sum(self, function_name: str) -> None:
        if "sum" in self.options:
            raise TypeError(f"{function_name}() does not support sum; call spgemm() instead")

    def check_operands_fit(self) -> None:
        for keyword, operand in self.operands.items():
            if operand.overflow_message is not None and keyword != "mask":
                operand.check_fits(*self._get_operand_dtypes())

    def _orient_vectors(self) -> None:
        """Makes each one-dimensional operand a row or a column, according to its position."""
        operands = self.operands
        last_keyword = "third" if "third" in operands else "b"
        if last_keyword == "third" and operands["b"].is_vector:
            raise ValueError("B must have two dimensions if third is given")
        for keyword in ("a", "b"):
            # As in NumPy, the transpose of a one-dimensional array is that array.
            if operands[keyword].is_vector:
                read_flag(f"transpose_{keyword}", self.options.pop(f"transpose_{keyword}", None))
        if not operands[last_keyword].is_vector:
            return
        if self.options.get("top_k") and not operands["a"].is_vector:
            raise ValueError(
                f"top_k selects within rows, so {OPERAND_NAMES[last_keyword]} must have two "
                "dimensions; compute v·Aᵀ instead of A·v"
            )
        for keyword in (last_keyword, "mask", "addend"):
            if keyword in operands and operands[keyword].is_vector:
                operands[keyword] = operands[keyword].transpose()

    def _apply_transposes(self) -> None:
        """Transposes A and B through the library's options, and the other operands now."""
        for keyword, operand in self.operands.items():
            if not operand.transposed:
                continue
            if keyword in ("a", "b"):
                option = f"transpose_{keyword}"
                self.options[option] = not read_flag(option, self.options.get(option))
            else:
                self.operands[keyword] = operand.with_orientation(
                    False, self.options.get("timeout")
                )

    def _get_operand_dtypes(self) -> set[DType | None]:
        """Returns the dtypes of the operands other than the mask. None is a pattern."""
        return {operand.dtype for keyword, operand in self.operands.items() if keyword != "mask"}


def _is_dense(matrix: MatrixLike) -> bool:
    return not sparse.issparse(matrix.matrix if isinstance(matrix, Pattern) else matrix)
