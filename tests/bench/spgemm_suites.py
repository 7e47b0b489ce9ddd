"""The SpGEMM suites, whose programs are in spgemm/. Add a suite in make_spgemm_suites()."""

from collections.abc import Sequence
from dataclasses import replace

from machines import Implementation, Machine
from suites import FLOAT_TYPES, Speedup, Suite, vary_gather_cost

# Matrices with long rows of similar length, on which vectorization gains most.
REGULAR_MATRICES = ("bcsstk13", "bcsstk16", "lp_pilot87", "cari")
# Generated cases with a dense or a very wide result.
STRESS_MATRICES = ("dense-columns", "rmat-20", "rmat-22", "rmat-24")
MASK_POLICIES = ("masked", "inner")  # These policies require a mask.
TILE_WIDTHS = (2048, 4096, 8192, 16384, 32768)


def make_variant(name: str, variant: str = "default") -> Implementation:
    return Implementation(name, "sparsewire", variant)


def force_kernel(kernel: str) -> Implementation:
    """`kernel` is "BACKEND/POLICY"."""
    return make_variant(kernel, "backend={},policy={}".format(*kernel.split("/")))


def make_cold(implementation: Implementation) -> Implementation:
    return replace(implementation, name=f"{implementation.name} cold", is_cold=True)


AUTO = make_variant("auto")
SCALAR = make_variant("scalar", "backend=scalar")
UNSORTED = make_variant("unsorted", "unsorted")
PLAN = make_variant("plan", "plan")
MEMORY_TRAFFIC = Implementation("traffic", "memory_traffic")
EIGEN = Implementation("eigen", "eigen")
MKL = Implementation("mkl", "mkl")
SCIPY = Implementation("scipy", "python", "scipy")
SPARSE_DOT_TOPN = Implementation("sparse_dot_topn", "python", "sparse_dot_topn")
GRAPHBLAS = Implementation("graphblas", "graphblas")
GRAPHBLAS_HASH = Implementation("graphblas-hash", "graphblas", "hash")
GRAPHBLAS_DOT = Implementation("graphblas-dot", "graphblas", "dot")
REFERENCES = [EIGEN, GRAPHBLAS, GRAPHBLAS_HASH, MKL, SCIPY]


def make_product_suite(machine: Machine) -> Suite:
    mean_target, min_target = (4.0, 2.0) if machine.is_riscv else (2.5, 1.0)
    speedups = [
        Speedup("auto over reference", [AUTO], REFERENCES, mean_target, min_target),
        Speedup("auto over unsorted reference", [AUTO], REFERENCES, is_unsorted=True),
        Speedup(
            "unsorted over unsorted reference", [UNSORTED], REFERENCES, 2.2, 1.2, is_unsorted=True
        ),
        Speedup("unsorted over auto", [UNSORTED], [AUTO], min_target=0.97),
        Speedup("traffic bound over auto", [MEMORY_TRAFFIC], [AUTO]),
    ]
    if machine.is_riscv:
        speedups += [
            Speedup("scalar over reference", [SCALAR], REFERENCES, 2.8),
            Speedup("auto over scalar", [AUTO], [SCALAR], 1.3, 0.97),
            Speedup(
                "auto over scalar, regular rows", [AUTO], [SCALAR], 2.0, matrices=REGULAR_MATRICES
            ),
        ]
    implementations = [*REFERENCES, SCALAR, AUTO, UNSORTED, MEMORY_TRAFFIC]
    return Suite("SpGEMM", implementations, speedups, dtypes=FLOAT_TYPES, generated=STRESS_MATRICES)


def make_kernel_suites(kernels: Sequence[str]) -> dict[str, Suite]:
    forced = [force_kernel(kernel) for kernel in kernels if not kernel.endswith(MASK_POLICIES)]
    scalar = [SCALAR, *(kernel for kernel in forced if kernel.name.startswith("scalar/"))]
    tiled = [make_variant(f"tile {width}", f"policy=tiled,tile={width}") for width in TILE_WIDTHS]
    return {
        "policies": Suite(
            "Forced policies",
            [AUTO, SCALAR, *forced],
            [
                Speedup("auto over best forced", [AUTO], forced, min_target=0.95),
                Speedup("auto over best scalar", [AUTO], scalar),
            ],
            generated=STRESS_MATRICES,
        ),
        "tiles": Suite(
            "Tile widths",
            [AUTO, *tiled],
            [Speedup("best tile width over auto", tiled, [AUTO])],
            generated=STRESS_MATRICES,
        ),
    }


def make_model_suites() -> dict[str, Suite]:
    """Returns the suites that only the timing model can run."""
    variants = vary_gather_cost(AUTO)
    speedups = [Speedup(f"{each.name} over scalar", [each], [SCALAR], 1.0) for each in variants]
    return {"gathers": Suite("Gather costs", [SCALAR, *variants], speedups, dtypes=FLOAT_TYPES)}


def make_hardware_suites() -> dict[str, Suite]:
    """Returns the suites that need threads or page faults, which the timing model omits."""
    serial = make_variant("1 thread", "threads=1")
    parallel = make_variant("2 threads", "threads=2")
    cold_auto = make_cold(AUTO)
    cold_references = [make_cold(reference) for reference in REFERENCES]
    return {
        "threads": Suite(
            "Threads", [serial, parallel], [Speedup("2 threads over 1", [parallel], [serial], 1.75)]
        ),
        "cold": Suite(
            "First call of a process",
            [*cold_references, cold_auto],
            [Speedup("auto over reference, cold", [cold_auto], cold_references)],
        ),
    }


def make_masked_suite(title: str, operation: str, machine: Machine) -> Suite:
    references = [GRAPHBLAS, GRAPHBLAS_HASH, GRAPHBLAS_DOT]
    forced = [make_variant(policy, f"policy={policy}") for policy in MASK_POLICIES]
    mean_target = None if machine.is_riscv else 2.0
    speedups = [
        Speedup(f"{operation}: auto over GraphBLAS", [AUTO], references, mean_target),
        Speedup(f"{operation}: auto over best forced", [AUTO], forced),
    ]
    return Suite(title, [*references, *forced, AUTO], speedups, operation)


def make_equal_values_suite() -> Suite:
    equal, random = (replace(AUTO, name=kind, value_kind=kind) for kind in ("equal", "random"))
    speedup = Speedup("equal over random values", [equal], [random], 1.3)
    return Suite(
        "All values equal, as in an unweighted graph",
        [random, equal],
        [speedup],
        dtypes=FLOAT_TYPES,
        generated=("graph-12",),
    )


def make_types_suite() -> Suite:
    """`auto` would compute small integers in int8, so this forces the kernel of large ones."""
    general = make_variant("general", "policy=general")
    scalar = make_variant("scalar general", "backend=scalar,policy=general")
    speedups = [
        Speedup("general over Eigen", [general], [EIGEN]),
        Speedup("general over scalar", [general], [scalar]),
    ]
    return Suite("Other types", [EIGEN, scalar, general], speedups, dtypes=("c64", "c128", "i64"))


def make_spgemm_suites(machine: Machine, kernels: Sequence[str]) -> dict[str, Suite]:
    """Returns the suites by name. `kernels` are the "BACKEND/POLICY" pairs that can be forced."""
    int8 = replace(AUTO, name="int8", dtype="i8", value_kind="integer")
    without_top_k = replace(AUTO, name="full product", operation="product")
    return {
        "product": make_product_suite(machine),
        **make_kernel_suites(kernels),
        **(make_model_suites() if machine.is_modelled else make_hardware_suites()),
        "int8": Suite("int8", [AUTO, int8], [Speedup("int8 over f32", [int8], [AUTO], 1.0)]),
        "types": make_types_suite(),
        "equal-values": make_equal_values_suite(),
        "plan": Suite(
            "A reused plan",
            [AUTO, PLAN],
            [Speedup("plan over one shot", [PLAN], [AUTO], 1.5)],
            dtypes=FLOAT_TYPES,
        ),
        "masked": make_masked_suite("A·A masked by A", "masked", machine),
        "triangles": make_masked_suite("Triangle counting", "triangles", machine),
        "top10": Suite(
            "The top 10 of each row",
            [SPARSE_DOT_TOPN, without_top_k, AUTO],
            [
                Speedup("top 10 over sparse_dot_topn", [AUTO], [SPARSE_DOT_TOPN], 2.0),
                Speedup("top 10 over full product", [AUTO], [without_top_k], 1.0),
            ],
            "top10",
        ),
        "rap": Suite(
            "R·A·P",
            [SCIPY, AUTO, PLAN],
            [
                Speedup("R·A·P plan over SciPy", [PLAN], [SCIPY], 3.0),
                Speedup("R·A·P plan over one shot", [PLAN], [AUTO]),
            ],
            "rap",
            dtypes=("f64",),
            uses_files=False,
            generated=("stencil-5", "stencil-7", "stencil-27"),
        ),
    }
