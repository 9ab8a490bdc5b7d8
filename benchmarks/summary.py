"""The first screen of the benchmarks page: dtbdd's speed beside each peer's, computed from the stored tables."""

import statistics
from typing import Any, NamedTuple

Stored = dict[str, Any]
Row = list[Any]

_MOST_NAMED = 3


class Race(NamedTuple):
    """Two sets of times in one stored table. A column goes by its name, or by the start of it."""

    job: str
    peer: str
    benchmark: str
    table: str  # The start of its title.
    ours: str
    theirs: tuple[str, ...]  # The quickest of these counts. With none, ours is a multiple of the peer's already.
    named_by: int = 1  # So many columns, from the first, tell the rows apart.


_SOLVERS = "Veritas", "CP-SAT"
RACES = (
    Race("check an export", "100,000 sample rows", "exports", "Checking", "dtbdd compare", ("sample check",)),
    Race("check CatBoost's counters", "its training rows", "counters", "CatBoost", "ratio", ()),
    Race("verify a certificate", "100,000 sample rows", "certificates", "The certificate", "verify", ("sample",)),
    Race("prove a port", "100,000 sample rows", "ports", "Proving", "read and prove", ("compile and run",)),
    Race("make test vectors", "100,000 sample rows", "vectors", "Making", "dtbdd.vectors", ("predicting",)),
    Race("write and prove ONNX", "the stock exporter", "writing", "Exact", "write and prove", ("stock exporter",)),
    Race("run our ONNX", "the stock graph", "writing", "Exact", "1,000 rows, default", ()),
    Race("run our SQL and C", "m2cgen, TL2cgen, orbital", "written_ports", "Beside", "ours", ("theirs",), 2),
    Race("report on 100,000 rows", "only predicting them", "changes", "The report's", "`diff`", ("libraries",)),
    Race("find the largest gap", "Veritas or CP-SAT", "gaps", "The largest", "dtbdd", _SOLVERS),
    Race("find a range or an effect", "Veritas or CP-SAT", "properties", "The exact", "dtbdd", _SOLVERS, 3),
    Race("find unstable rows", "Veritas", "properties", "Stability", "dtbdd", ("Veritas",), 2),
    Race("compare two large trees", "Zantema's algorithm in Python", "trees", "The compiled", "auto", ("zantema",)),
    Race("build a forest's diagram", "CUDD", "forest_diagrams", "Building", "diagram s", ("CUDD s",), 2),
    Race("compare two BDDs", "dd, with no witness", "diagrams", "A BDD", "dtbdd, again", ("dd alone",)),
)
# Tables whose first finding is repeated, as it is about something other than speed beside a peer.
QUOTED = ("vectors", "Models with one fault"), ("scaling", "Ten times the size")


def find_table(stored: dict[str, Stored], benchmark: str, title: str) -> Stored | None:
    tables = stored.get(benchmark, {}).get("tables", [])
    return next((table for table in tables if table["title"].startswith(title)), None)


def _column(table: Stored, name: str) -> int:
    columns = table["columns"]
    starting = [at for at, column in enumerate(columns) if column.startswith(name)]
    if not starting:
        raise ValueError(f"the summary needs the column {name!r} of the table {table['title']!r}")
    return columns.index(name) if name in columns else starting[0]


def _timed_out(cell: float | str) -> bool:
    return isinstance(cell, str) and cell.startswith("> ")


def _seconds(cell: float | str) -> float | None:
    """A time-out counts as its limit. Any other text is no time."""
    if isinstance(cell, str):
        return float(cell.removeprefix("> ").replace(",", "")) if _timed_out(cell) else None
    return cell


def speed_ups(race: Race, table: Stored) -> list[tuple[str, float]]:
    """For each row that has both times, its name and the peer's time over ours. Rows that nobody ends are left out."""
    found = []
    for row in table["rows"]:
        cells = [row[_column(table, name)] for name in (race.ours, *race.theirs)]
        ours, *peers = map(_seconds, cells)
        theirs = [seconds for seconds in peers if seconds] if race.theirs else [1.0]
        if ours and theirs and not all(map(_timed_out, cells)):
            found.append((", ".join(map(str, row[: race.named_by])), min(theirs) / ours))
    return found


def _figure(ratio: float) -> str:
    if ratio < 0.01:
        return f"1/{1 / ratio:,.0f}"
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2g}"


def _losses(ratios: list[tuple[str, float]], heading: str) -> str:
    lost = [name for name, ratio in ratios if ratio < 1]
    if not lost:
        return "never"
    if len(lost) == len(ratios):
        return "always"
    count = f"{len(lost)} of {len(ratios)}"
    names = list(dict.fromkeys(lost))
    if len(names) > _MOST_NAMED:
        return count
    if names[0][0].isdigit():  # Bare numbers need their column's name.
        count += f", at {heading}"
    return f"{count}: {'; '.join(names)}"


def summary_row(race: Race, table: Stored, anchor: str) -> Row | None:
    named = speed_ups(race, table)
    if not named:
        return None
    ratios = [ratio for _, ratio in named]
    spread = f"{_figure(min(ratios))} to {_figure(max(ratios))}"
    typical = _figure(statistics.geometric_mean(ratios))
    return [f"[{race.job}](#{anchor})", race.peer, typical, spread, _losses(named, table["columns"][0])]
