"""Computes the overhead ratios of the interfaces and formats them as a Markdown table."""

from collections.abc import Iterator
from itertools import groupby
from statistics import geometric_mean, median
from typing import NamedTuple

from .benchmark import Measurements
from .operations import OPERATIONS
from .timing import format_duration

ROW_COUNTS = {"small": 100, "medium": 20_000, "large": 200_000}
TIME_HEADINGS = {
    "library": "library",
    "rpc": "RPC",
    "cli": "CLI",
    "python": "Python",
    "scipy": "SciPy",
}
RATIO_NAMES = ("RPC", "CLI", "Python", "SciPy", "growth", "memory")
OUTLIER_RATIO = 1.5


class Case(NamedTuple):
    operation: str
    dtype: str
    size: str
    structure: str


Results = dict[Case, Measurements]


def compute_growth(results: Results, case: Case, interface: str) -> float:
    """Returns the time per byte of the large `case`, divided by that of its medium size."""
    large, medium = results[case], results[case._replace(size="medium")]
    return (large[interface] / large["data_bytes"]) / (medium[interface] / medium["data_bytes"])


def compute_overhead_ratios(results: Results, case: Case) -> dict[str, float]:
    """Divides each measurement by its baseline. docs/performance.md defines the ratios."""
    measured = results[case]
    library_seconds = measured["library"]
    ratios = {"RPC": measured["rpc"] / (library_seconds + measured["plain_grpc"])}
    if "cli" in measured:
        baseline_seconds = measured["startup"] + measured["file_io"] + library_seconds
        ratios["CLI"] = measured["cli"] / baseline_seconds
    if OPERATIONS[case.operation].is_stored:
        # Python's time includes an RPC, which SciPy does not make.
        ratios["SciPy"] = library_seconds / measured["scipy"]
        ratios["Python"] = measured["python"] / measured["rpc"]
    else:
        ratios["SciPy"] = measured["python"] / measured["scipy"]
        if case.size != "small" and (small := results.get(case._replace(size="small"))):
            ratios["Python"] = measured["python"] / (library_seconds + small["python"])
    if case.size == "large":
        ratios["memory"] = measured["peak_bytes"] / measured["data_bytes"]
        if case._replace(size="medium") in results:
            ratios["growth"] = compute_growth(results, case, "library")
    return ratios


def find_outliers(results: Results) -> list[tuple[float, str, Case]]:
    """Returns each ratio above OUTLIER_RATIO with its name and case, in decreasing order."""
    outliers = [
        (ratio, name, case)
        for case in results
        for name, ratio in compute_overhead_ratios(results, case).items()
        if ratio > OUTLIER_RATIO
    ]
    return sorted(outliers, reverse=True)


def format_ratio(ratio: float) -> str:
    """Outliers are bold. 0 means not measured."""
    if ratio == 0:
        return ""
    return f"**{ratio:.1f}**" if ratio > OUTLIER_RATIO else f"{ratio:.1f}"


def format_summary(results: Results) -> Iterator[str]:
    """Yields table rows: each time's geometric mean and each ratio's maximum over structures."""

    def get_row_key(case: Case) -> tuple[str, str, int]:
        return case.operation, case.dtype, ROW_COUNTS[case.size]

    headings = ["operation", "type", "rows", *TIME_HEADINGS.values()]
    headings += [f"{name} ratio" for name in RATIO_NAMES]
    yield f"| {' | '.join(headings)} |"
    yield "| --- | --- |" + " ---: |" * (len(headings) - 2)
    for (operation, dtype, rows), group in groupby(sorted(results, key=get_row_key), get_row_key):
        cases = list(group)
        cells = [operation, dtype, f"{rows:,}"]
        for interface in TIME_HEADINGS:
            times = [results[case][interface] for case in cases if interface in results[case]]
            cells.append(format_duration(geometric_mean(times)) if times else "")
        ratios = [compute_overhead_ratios(results, case) for case in cases]
        cells += [format_ratio(max(each.get(name, 0) for each in ratios)) for name in RATIO_NAMES]
        yield f"| {' | '.join(cells)} |"


def format_outliers(results: Results) -> Iterator[str]:
    """Yields the distribution of each ratio, and then a line for each outlier."""
    all_ratios = [compute_overhead_ratios(results, case) for case in results]
    for name in RATIO_NAMES:
        if values := [ratios[name] for ratios in all_ratios if name in ratios]:
            count = sum(value > OUTLIER_RATIO for value in values)
            yield (
                f"{name}: median {median(values):.2f}, maximum {max(values):.2f}, "
                f"{count} of {len(values)} above {OUTLIER_RATIO}"
            )
    for ratio, name, case in find_outliers(results):
        measured = results[case]
        keys = [key for key in (*TIME_HEADINGS, "plain_grpc", "file_io") if key in measured]
        times = ", ".join(f"{key} {format_duration(measured[key])}" for key in keys)
        if name == "growth":
            times += f"; SciPy's growth {compute_growth(results, case, 'scipy'):.1f}"
        yield f"{ratio:.1f} {name}: {' '.join(case)} ({times})"
