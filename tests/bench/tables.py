"""Formats measurements as Markdown tables and an SVG chart."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import floor, log10
from pathlib import Path
from statistics import geometric_mean

from cases import GENERATORS
from machines import X60_HERTZ, Implementation, Machine
from results import Key, Record
from spgemm_suites import AUTO
from suites import Speedup, Suite

SUMMARY_HEADINGS = ["speedup", "type", "matrices", "geometric mean", "target", "min", "target", ""]


def make_key(
    machine: Machine,
    suite: Suite,
    matrix: str,
    dtype: str,
    value_kind: str,
    implementation: Implementation,
) -> Key:
    """An implementation that overrides the operation shares the record of that operation's auto."""
    return Key(
        machine.name,
        implementation.operation or suite.operation,
        matrix,
        implementation.dtype or dtype,
        implementation.value_kind or value_kind,
        AUTO.name if implementation.operation else implementation.name,
    )


def format_markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Aligns the first column left and the others right."""
    lines = [headings, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "".join(
        f"| {' | '.join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])} |\n"
        for first, *rest in lines
    )


def format_ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}×"


@dataclass(frozen=True)
class Table:
    """The records of one suite, for one type on one machine."""

    machine: Machine
    suite: Suite
    dtype: str
    value_kind: str
    matrices: Sequence[str]
    records: dict[Key, Record]

    def find_records(self, matrix: str, implementations: Sequence[Implementation]) -> list[Record]:
        keys = [
            make_key(self.machine, self.suite, matrix, self.dtype, self.value_kind, implementation)
            for implementation in implementations
        ]
        return [self.records[key] for key in keys if key in self.records]

    def find_first_records(self, implementations: Sequence[Implementation]) -> dict[str, Record]:
        """Returns, by matrix, the record of the first of `implementations` that has one."""
        return {
            matrix: records[0]
            for matrix in self.matrices
            if (records := self.find_records(matrix, implementations))
        }

    def compute_speedups(self, speedup: Speedup) -> dict[str, float]:
        field = "unsorted_seconds" if speedup.is_unsorted else "seconds"
        return {
            matrix: min(float(record.get(field) or record["seconds"]) for record in baselines)
            / min(record["seconds"] for record in candidates)
            for matrix in self.matrices
            if (candidates := self.find_records(matrix, speedup.candidates))
            and (baselines := self.find_records(matrix, speedup.baselines))
        }

    def format_cell(self, record: Record) -> str:
        """Formats the cycles (modelled) or nanoseconds (native) per scalar multiplication."""
        scale = (X60_HERTZ if self.machine.is_modelled else 1e9) / max(record["products"], 1)
        decimals = max(1, 2 - floor(log10(record["seconds"] * scale)))
        text = f"{record['seconds'] * scale:.{decimals}f}"
        if "peak_bytes" in record:
            return f"{text} [{record['peak_bytes'] / record['result_bytes']:.2f}]"
        if "unsorted_seconds" in record:
            return f"{text} ({record['unsorted_seconds'] * scale:.{decimals}f})"
        return text

    def format_columns(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Yields each column's heading, and its cells by matrix."""
        records = self.find_first_records(self.suite.implementations)
        yield "products", {matrix: f"{record['products']:,}" for matrix, record in records.items()}
        for implementation in self.suite.implementations:
            records = self.find_first_records([implementation])
            yield implementation.name, {m: self.format_cell(r) for m, r in records.items()}
        if any(each.name == AUTO.name for each in self.suite.implementations):
            records = self.find_first_records([AUTO])
            yield "auto selected", {matrix: record["note"] for matrix, record in records.items()}
        for speedup in self.suite.speedups:
            if not speedup.matrices:
                ratios = self.compute_speedups(speedup)
                yield speedup.title, {matrix: format_ratio(r) for matrix, r in ratios.items()}

    def format_section(self) -> str:
        """Returns the heading and the table, or "" if there are no records."""
        columns = {heading: cells for heading, cells in self.format_columns() if cells}
        if not columns:
            return ""
        rows = [[m, *(cells.get(m, "") for cells in columns.values())] for m in columns["products"]]
        table = format_markdown_table(["matrix", *columns], rows)
        return f"### {self.suite.title}, {self.dtype}\n\n{table}\n"

    def format_summary_rows(self) -> Iterator[list[str]]:
        """Yields one row per speedup. Generated matrices count only in a suite without files."""
        for speedup in self.suite.speedups:
            ratios = {
                matrix: ratio
                for matrix, ratio in self.compute_speedups(speedup).items()
                if matrix in (speedup.matrices or self.matrices)
                and not (self.suite.uses_files and matrix in GENERATORS)
            }
            if not ratios:
                continue
            mean = geometric_mean(ratios.values())
            min_ratio, min_matrix = min((ratio, matrix) for matrix, ratio in ratios.items())
            is_met = mean >= (speedup.mean_target or 0) and min_ratio >= (speedup.min_target or 0)
            has_target = speedup.mean_target or speedup.min_target
            yield [
                *(speedup.title, self.dtype, str(len(ratios))),
                *(format_ratio(mean), format_ratio(speedup.mean_target)),
                *(f"{format_ratio(min_ratio)} {min_matrix}", format_ratio(speedup.min_target)),
                ("met" if is_met else "missed") if has_target else "",
            ]


def format_report(machine: Machine, value_kind: str, tables: Sequence[Table]) -> str:
    library_versions = {
        record["note"]
        for table in tables
        for implementation in table.suite.implementations
        if not implementation.is_sparsewire and not implementation.is_lower_bound
        for record in table.find_first_records([implementation]).values()
    }
    summary_rows = [row for table in tables for row in table.format_summary_rows()]
    return (
        f"## {machine.title}\n\n"
        f"{'Cycles' if machine.is_modelled else 'Nanoseconds'} per scalar multiplication, "
        f"(before sorting), [peak memory divided by the size of C]. Values: {value_kind}. "
        f"Reference libraries: {', '.join(sorted(library_versions)) or 'none'}.\n\n"
        + (format_markdown_table(SUMMARY_HEADINGS, summary_rows) + "\n" if summary_rows else "")
        + "".join(table.format_section() for table in tables)
    )


def draw_chart(tables: Sequence[Table], path: Path) -> None:
    """Draws the first speedup of the tables' suite, with one bar per matrix and type."""
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    speedup = tables[0].suite.speedups[0]
    series = {table.dtype: table.compute_speedups(speedup) for table in tables}
    matrices = list(
        {m: None for ratios in series.values() for m in sorted(ratios, key=ratios.__getitem__)}
    )
    if not matrices:
        return
    figure = Figure(figsize=(7, 1.2 + 0.28 * len(matrices)), layout="constrained")
    axes = figure.subplots()
    bar_height = 0.8 / len(series)
    for i, (dtype, ratios) in enumerate(series.items()):
        positions = [matrices.index(matrix) + 0.4 - (i + 0.5) * bar_height for matrix in ratios]
        bars = axes.barh(positions, list(ratios.values()), bar_height, label=dtype)
        axes.bar_label(bars, fmt="%.1f", fontsize=7, padding=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(matrices)), matrices)
    axes.set_title(tables[0].machine.title)
    axes.set_xlabel("Speedup over the fastest reference library, one thread")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sparsewire"})
    figure.savefig(path, metadata={"Date": None})
