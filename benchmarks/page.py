"""The benchmarks page: its summary, its tables and its plots."""

import os
import platform
import re
import textwrap
from pathlib import Path

from benchmarks.summary import QUOTED, RACES, Row, Stored, find_table, summary_row

HEADINGS = {
    "exports": "Exports against a sample test",
    "unknown_steps": "Unknown steps",
    "pipelines": "Pipelines",
    "self_check": "The self-check",
    "counters": "Counters",
    "trees": "Single trees",
    "startup": "Start-up",
    "votes": "Votes",
    "gaps": "The largest gap, against Veritas and CP-SAT",
    "default_gaps": "The largest gap at default size",
    "writing": "Exact exports",
    "written_ports": "Exact SQL and C",
    "ports": "Proving ports",
    "flips": "Label flips",
    "changes": "The change report",
    "properties": "Properties of one model",
    "certificates": "Certificates",
    "scaling": "Ten times the size, and large jobs",
    "dedupe": "Distinct trees",
    "learning": "Learning",
    "representations": "Trees or BDDs?",
    "forest_diagrams": "Forests as diagrams",
    "diagrams": "BDDs as models",
    "vectors": "Test vectors",
    "vector_growth": "Test vectors for large models",
}
SUMMARY = """\
A speed-up is the peer's time over dtbdd's, in the same run, so under 1 dtbdd loses. It is the geometric mean of the
cases. Of two peers the quicker counts, and a time-out counts as its limit.
"""
INTRODUCTION = """\
`make benchmarks` measures everything here and writes this page; `python -m benchmarks NAME` does one section.
`make benchmarks-quick` runs small sizes and writes to `build/benchmarks`. Each benchmark makes its own models. Trust
the ratios more than the seconds.
"""
# A table with a plot or findings leaves its rows to the stored file, but for these, which say more than their findings.
ALWAYS_SHOWN = (
    "Checking an export",
    "Bounds on the gap",
    "Large jobs",
    "Distinct trees on Boolean",
    "Trees against BDDs: which to use when",
    "Building the diagram",
)


def machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = model[1] if model else platform.processor() or platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def _cell(value: float | int | str) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else value.replace("|", "\\|")


def _wrapped(text: str, bullet: str = "") -> str:
    return textwrap.fill(text, 120, initial_indent=bullet, subsequent_indent=" " * len(bullet), break_on_hyphens=False)


def _grid(columns: list[str], rows: list[Row]) -> str:
    lines = ["| " + " | ".join(map(_cell, row)) + " |" for row in (columns, *rows)]
    lines.insert(1, "|---" * len(columns) + "|")
    return "\n".join(lines)


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def table_text(table: Stored, with_rows: bool = True, with_title: bool = True) -> str:
    parts = [f"### {table['title']}"] if with_title else []
    parts.append(_wrapped(table["method"]))
    if with_rows and table["rows"]:
        parts.append(_grid(table["columns"], table["rows"]))
    if table["findings"]:
        parts.append("\n".join(_wrapped(finding, "- ") for finding in table["findings"]))
    return "\n\n".join(parts) + "\n"


def _shows_rows(table: Stored) -> bool:
    return table["title"].startswith(ALWAYS_SHOWN) or not (table["plot"] or table["findings"])


def summary(stored: dict[str, Stored]) -> list[str]:
    """Its paragraphs. What was not measured is left out."""
    rows = []
    for race in RACES:
        table = find_table(stored, race.benchmark, race.table)
        if table and (row := summary_row(race, table, _anchor(HEADINGS[race.benchmark]))):
            rows.append(row)
    parts = [SUMMARY, _grid(["job", "peer", "speed-up", "range", "dtbdd loses"], rows) + "\n"] if rows else []
    notes = []
    for benchmark, title in QUOTED:
        table = find_table(stored, benchmark, title)
        if table and table["findings"]:
            notes.append(f"[{title}](#{_anchor(HEADINGS[benchmark])}): {table['findings'][0]}")
    if "representations" in stored:
        heading = HEADINGS["representations"]
        notes.append(f"[{heading}](#{_anchor(heading)}) is answered below, family by family.")
    if notes:
        parts.append("".join(f"- {note}\n" for note in notes))
    return parts


def plot(table: Stored, path: Path) -> None:
    """Lines against a column of numbers, or a row of dots per name. A time-out has no mark."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    across, *series = (table["columns"].index(name) for name in table["plot"])
    rows = table["rows"]
    named = any(isinstance(row[across], str) for row in rows)
    figure = Figure(figsize=(7.5, max(3.4, 0.26 * len(rows) + 1) if named else 3.6), dpi=100, layout="constrained")
    axes = figure.subplots()
    for number, (column, marker) in enumerate(zip(series, "osD^vPX*<>", strict=False)):
        points = [
            (place, row) for place, row in enumerate(rows) if not isinstance(row[column], str) and row[column] > 0
        ]
        places, values = [place if named else row[across] for place, row in points], [row[column] for _, row in points]
        if points:
            ends = (values, places) if named else (places, values)
            axes.plot(
                *ends,
                color=f"C{number}",
                marker=marker,
                markersize=5,
                linestyle="" if named else "-",
                label=table["columns"][column],
            )
    unit = table["plot_unit"] + " (no mark: no answer)" * any(isinstance(r[c], str) for r in rows for c in series)
    if named:
        axes.set(xscale="log", xlabel=unit, yticks=range(len(rows)), yticklabels=[row[across] for row in rows])
        axes.set_ylabel(table["columns"][across])
        axes.invert_yaxis()
    else:
        steps = [row[across] for row in rows]
        axes.set(yscale="log", ylabel=unit, xlabel=table["columns"][across])
        axes.set_xscale("log" if max(steps) >= 8 * min(steps) > 0 else "linear")
        if len(steps) <= 10:
            axes.set_xticks(steps)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    measured, (low, high) = (axes.xaxis, axes.get_xlim()) if named else (axes.yaxis, axes.get_ylim())
    plain = FuncFormatter(lambda value, _: f"{value:,.10g}")
    measured.set_major_formatter(plain)
    measured.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    measured.set_minor_formatter(NullFormatter())
    axes.set_title(table["title"].replace("`", ""), fontsize=11)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False, fontsize=9)
    figure.savefig(path)


def _section(name: str, tables: list[Stored], docs: Path, results: Path) -> list[str]:
    """Its paragraphs. Its plots are drawn on the way."""
    for old in (docs / "plots").glob(f"{name}-*.png"):
        old.unlink()
    parts = [f"## {HEADINGS[name]}\n"]
    for number, table in enumerate(tables, 1):
        parts.append(table_text(table, _shows_rows(table), with_title=table["title"] != HEADINGS[name]))
        if table["plot"]:
            plot(table, docs / "plots" / f"{name}-{number}.png")
            parts.append(f"![{table['title']}](plots/{name}-{number}.png)\n")
    if not all(map(_shows_rows, tables)):
        path = Path(os.path.relpath(results / f"{name}.json", docs))
        parts.append(f"All rows: [{path.name}]({path.as_posix()}).\n")
    return parts


def write(stored: dict[str, Stored], docs: Path, results: Path) -> None:
    """The page and its plots, in `docs`. It links to the files in `results` that `stored` was read from."""
    (docs / "plots").mkdir(parents=True, exist_ok=True)
    machines = dict.fromkeys(own["machine"] for own in stored.values() if "machine" in own)
    parts = ["# Benchmarks\n", *summary(stored), INTRODUCTION, f"Hardware: {'; '.join(machines)}.\n"]
    for name, own in stored.items():
        parts += _section(name, own["tables"], docs, results)
    (docs / "benchmarks.md").write_text("\n".join(parts), encoding="utf-8")
