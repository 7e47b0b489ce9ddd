"""The types that define a benchmark suite: what is measured, and which times are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from machines import Implementation

FLOAT_TYPES = ("f32", "f64")

# Alternatives to the X60 model's least certain parameters: the cost of indexed loads and stores.
GATHER_MODEL_SETTINGS = {
    "fast gathers": "pipelined=1,scatter_overlap=1",
    "slow gathers": "gather=2",
}


@dataclass(frozen=True)
class Speedup:
    """The minimum time among `baselines` divided by the minimum time among `candidates`."""

    title: str
    candidates: Sequence[Implementation]
    baselines: Sequence[Implementation]
    mean_target: float | None = None  # For the geometric mean over the matrices.
    min_target: float | None = None  # For every matrix.
    matrices: Sequence[str] = ()  # If set, the mean covers only these, and tables get no column.
    is_unsorted: bool = False  # Uses the baselines' time before they sort the result's rows.


@dataclass(frozen=True)
class Suite:
    """Times `operation` with each implementation, type and matrix, and reports `speedups`."""

    title: str
    implementations: Sequence[Implementation]
    speedups: Sequence[Speedup]
    operation: str = "product"
    dtypes: Sequence[str] = ("f32",)
    uses_files: bool = True  # Whether it runs on the directory of Matrix Market files.
    generated: Sequence[str] = ()  # Keys of cases.GENERATORS.


def vary_gather_cost(implementation: Implementation) -> list[Implementation]:
    """Returns `implementation` under each of GATHER_MODEL_SETTINGS."""
    return [
        replace(implementation, name=f"{implementation.name}, {name}", model_settings=settings)
        for name, settings in GATHER_MODEL_SETTINGS.items()
    ]
