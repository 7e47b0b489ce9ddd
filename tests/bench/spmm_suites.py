"""The SpMM suites, whose programs are in spmm/. Add a suite in make_spmm_suites()."""

from collections.abc import Sequence
from dataclasses import replace

import spgemm_suites
from cases import ATTENTION_MATRICES
from machines import Implementation, Machine
from spgemm_suites import SCIPY
from suites import FLOAT_TYPES, Speedup, Suite, vary_gather_cost

BLOCK_SHAPES = ("2x1", "2x2", "3x1", "3x3", "4x1", "4x2", "6x1")
TILE_ROW_COUNTS = (2, 3, 4)


def make_variant(name: str, variant: str = "default") -> Implementation:
    return Implementation(name, "dense_sparsewire", variant)


AUTO = make_variant("auto")
SCALAR = make_variant("scalar", "backend=scalar")
GUSTAVSON = make_variant("gustavson", "policy=gustavson")
EIGEN = Implementation("eigen", "dense_eigen")
EIGEN_SCALAR = Implementation("eigen-scalar", "dense_eigen_scalar")
MKL = Implementation("mkl", "dense_mkl")
OPENBLAS = Implementation("openblas", "dense_openblas")
ROOFLINE = Implementation("roofline", "dense_roofline")


def make_reference_suite(
    title: str, operation: str, machine: Machine, mean_target: float, generated: Sequence[str] = ()
) -> Suite:
    """Compares with reference libraries, on `generated` if given and otherwise on the files."""

    def make_speedup(name: str, baselines: Sequence[Implementation]) -> Speedup:
        return Speedup(f"{title}: auto over {name}", [AUTO], baselines)

    dense_gemm = [OPENBLAS] if generated else []
    if machine.is_riscv:
        references = [EIGEN, EIGEN_SCALAR, *dense_gemm]
        others = [*references, ROOFLINE if generated else SCALAR]
        speedups = [
            replace(make_speedup("reference", references), mean_target=mean_target),
            make_speedup("scalar", [SCALAR]),
        ]
    else:
        others = [EIGEN, MKL, SCIPY, *dense_gemm]
        speedups = [
            replace(make_speedup("SciPy", [SCIPY]), min_target=1),
            *(make_speedup(library.name, [library]) for library in (MKL, EIGEN, *dense_gemm)),
        ]
    dtypes = ("f32",) if machine.is_riscv else FLOAT_TYPES
    return Suite(title, [*others, AUTO], speedups, operation, dtypes, not generated, generated)


def make_selection_suite(title: str, operation: str, forced: Sequence[Implementation]) -> Suite:
    """Checks that automatic selection is within 10% of the fastest of `forced`."""
    speedup = Speedup(f"{title}: auto over best forced", [AUTO], forced, min_target=1 / 1.1)
    return Suite(title, [*forced, AUTO], [speedup], operation)


def make_attention_suite(
    title: str,
    automatic: Implementation,
    forced: Sequence[Implementation],
    operation: str = "spmm",
    *,
    with_roofline: bool = False,
) -> Suite:
    """Checks that `automatic` is within 5% of the fastest of `forced` on the attention cases."""
    implementations = [*forced, automatic]
    speedup_title = f"{title}: {automatic.name} over best forced"
    speedups = [Speedup(speedup_title, [automatic], forced, min_target=1 / 1.05)]
    if with_roofline:
        implementations.append(ROOFLINE)
        speedups += [Speedup(f"{each.name} over roofline", [each], [ROOFLINE]) for each in forced]
    return Suite(
        title, implementations, speedups, operation, uses_files=False, generated=ATTENTION_MATRICES
    )


def make_attention_suites() -> dict[str, Suite]:
    outer = make_variant("outer", "policy=outer")
    dataflows = [make_variant("inner", "policy=inner"), GUSTAVSON, outer]
    loop_orders = [
        make_variant(f"{operand}-stationary", f"policy=outer,stationary={operand}")
        for operand in ("output", "weight", "input")
    ]
    spgemm_policies = [
        spgemm_suites.make_variant(policy, f"policy={policy}") for policy in ("adaptive", "blocked")
    ]
    return {
        "dataflows": make_attention_suite("Dataflows", AUTO, dataflows, with_roofline=True),
        "loop-orders": make_attention_suite("Loop orders", outer, loop_orders),
        "attention-csr": make_attention_suite(
            "Attention with X as CSR", spgemm_suites.AUTO, spgemm_policies, "product"
        ),
    }


def make_reorder_suite(operation: str) -> Suite:
    methods = [make_variant(name, f"reorder={name}") for name in ("random", "bfs", "metis")]
    speedups = [Speedup(f"{operation}: {each.name} over none", [each], [AUTO]) for each in methods]
    return Suite(f"Reordering, {operation}", [AUTO, *methods], speedups, operation)


def make_split_suite() -> Suite:
    by_rows, by_nonzeros = (
        make_variant(f"by {split}", f"threads=2,split={split}") for split in ("rows", "nonzeros")
    )
    speedup = Speedup("split by nonzeros over by rows", [by_nonzeros], [by_rows])
    return Suite("Splitting SpMM between 2 threads", [by_rows, by_nonzeros], [speedup], "spmm")


def make_gathers_suite() -> Suite:
    variants = vary_gather_cost(AUTO)
    speedups = [
        Speedup(f"SpMV: {variant.name} over {baseline.name}", [variant], [baseline])
        for variant in variants
        for baseline in (SCALAR, EIGEN_SCALAR)
    ]
    return Suite("SpMV gather costs", [EIGEN_SCALAR, SCALAR, *variants], speedups, "spmv")


def make_spmm_suites(machine: Machine) -> dict[str, Suite]:
    """Returns the suites by name."""
    blocked = [make_variant(shape, f"policy=blocked,block={shape}") for shape in BLOCK_SHAPES]
    unblocked = [make_variant(policy, f"policy={policy}") for policy in ("inner", "sliced")]
    outer = [make_variant(f"outer {n}", f"policy=outer,block={n}x1") for n in TILE_ROW_COUNTS]
    suites = {
        "spmv": make_reference_suite("SpMV", "spmv", machine, 2),
        "spmm": make_reference_suite("SpMM", "spmm", machine, 4),
        "attention": make_reference_suite("Attention", "spmm", machine, 2, ATTENTION_MATRICES),
        "spmv-blocks": make_selection_suite("SpMV blocks", "spmv", [*unblocked, *blocked]),
        "spmm-blocks": make_selection_suite("SpMM blocks", "spmm", [GUSTAVSON, *outer]),
        **make_attention_suites(),
        **{
            f"reorder-{operation}": make_reorder_suite(operation)
            for operation in ("spmv", "spmm", "spmv-shuffled", "spmm-shuffled")
        },
    }
    if machine.is_modelled:
        return suites | {"spmv-gathers": make_gathers_suite()}
    return suites | {"split": make_split_suite()}
