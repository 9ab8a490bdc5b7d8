"""How far apart two models are, where, and why."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from dtbdd import hooks
from dtbdd.checkers import wording
from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result
from dtbdd.comparison.compare import listen
from dtbdd.comparison.deciding import different
from dtbdd.comparison.disagreement import Region, disagreeing_share, main_regions
from dtbdd.comparison.gap import Gap, gap_of
from dtbdd.comparison.questions import Comparison, Cutoff, domain_for_data, unexpanded_if_large
from dtbdd.comparison.user_rows import UserRows
from dtbdd.comparison.verdict import from_data, from_engine
from dtbdd.errors import UsageError
from dtbdd.formats.load import load
from dtbdd.running.arguments import Jobs
from dtbdd.running.budget import Budget, Listener
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.space.scope import Scope
from ensembles.engines.registry import engine_named

_REGION_SECONDS = 3.0
_NOISE_STEPS, _NOISE_SECONDS = 200, 2.0
_RULE_WIDTH = 2_000


@dataclass(frozen=True)
class Diff:
    """The verdict with its causes, and the extent of the difference. A part that does not apply is None."""

    result: Result
    gap: Gap | None
    regions: tuple[Region, ...]
    share: Fraction | None  # Of the cells, for trees and votes, if it was counted in time.
    rows: tuple[int, ...] | None = None  # The data's rows that disagree, counted from 0.
    flipped_rows: tuple[int, ...] | None = None  # Those of them that get another label.
    rows_checked: int | None = None
    skipped_rows: tuple[int, ...] = ()  # Those that a model rejects.

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: the keys of `compare`, and more."""
        share = self.share
        data = {"rows": self.rows_checked, "disagree": list(self.rows or ()), "flipped": list(self.flipped_rows or ())}
        data |= {"skipped": list(self.skipped_rows)} if self.skipped_rows else {}
        return self.result.to_dict() | {
            "gap": None if self.gap is None else self.gap.to_dict(),
            "regions": [region.to_dict() for region in self.regions],
            "share": None if share is None else {"value": float(share), "exact": _fraction_text(share)},
            "data": None if self.rows is None else data,
        }

    def _repr_html_(self) -> str:
        return hooks.call("page", self)

    def __str__(self) -> str:
        result = self.result
        lines = wording.verdict_lines(result) + (["", *self.gap.lines()] if self.gap else [])
        if self.share is not None:
            lines += ["", f"{wording.share_text(self.share)} ({_fraction_text(self.share, 40)})."]
        lines += ["", "Main regions of disagreement"] if self.regions else []
        for region in self.regions:
            rule = region.rule[:_RULE_WIDTH] + "... (--json has the whole rule)" * (len(region.rule) > _RULE_WIDTH)
            lines += [f"  {rule}", f"    {wording.region_text(region.part, region.gap, region.share)}"]
        if self.rows is not None:
            listing = wording.row_numbers(self.rows)
            lines += ["", f"Data: {len(self.rows):,} of {self.rows_checked:,} rows disagree{listing}"]
            if self.flipped_rows is not None and self.flipped_rows != self.rows:
                lines.append(f"  {len(self.flipped_rows):,} get another label{wording.row_numbers(self.flipped_rows)}")
            if skipped := self.skipped_rows:
                lines.append(f"  {len(skipped):,} are rejected by a model{wording.row_numbers(skipped)}")
            if self.rows and self.verdict is Verdict.EQUIVALENT:
                lines.append("  Those that disagree lie outside the scope below, so the verdict does not cover them.")
        return "\n".join(lines + wording.cause_lines(result.causes) + wording.scope_lines(result.scope))


def _fraction_text(share: Fraction, most: int = 4000) -> str:
    """Python refuses to write integers of more than 4,300 digits."""
    return f"{share.numerator}/{share.denominator}" if share.denominator < 10**most else "a fraction too long to write"


def diff(
    a: Any,
    b: Any,
    data: Any = None,
    *,
    cutoff: Cutoff = None,
    margin: float | None = None,
    within_data: bool = False,
    near: Any = None,
    radius: float | None = None,
    on: str = "all",
    tol: float | None = None,
    domain: Domain | None = None,
    timeout: float | None = 60,
    jobs: Jobs = None,
    strict: bool = False,
    trust_pickle: bool = False,
    progress: Listener | None = None,
) -> Diff:
    """Compare `a` and `b`, and measure their difference: the largest score gap, the main regions, the share of cells.

    `data` is a CSV file, an array or a data frame whose rows are checked too. `within_data` keeps everything else
    within that data's ranges. With a `radius`, the gap is that around the rows of `near`, or else of `data`, as in
    `max_gap`. The other arguments are those of `compare`; `timeout` covers all the steps together.
    """
    left, right, rows = load(a, trust_pickle), load(b, trust_pickle), None
    if (near is not None and radius is None) or (radius is not None and near is None and data is None):
        raise UsageError("--near needs --data; in Python, near and radius go together")
    if data is not None:
        domain = domain_for_data(domain, data, left, right)
        left, right = (model.on_frames(getattr(domain, "dtype", None)) for model in (left, right))
        rows = UserRows(data, Scope([left.schema, right.schema], domain))
        domain = rows.domain() if within_data else domain
    elif within_data:
        raise UsageError("--within-data needs --data")
    left, right = unexpanded_if_large(left, right, on)
    budget, comparison = Budget(timeout, jobs=jobs), Comparison(left, right, on, tol, domain, False, cutoff, margin)
    listen(comparison, budget, progress)
    has_gap = "score" in comparison.questions and not comparison.pair.rejects_some
    # Without a gap to search for, nothing else can use the time until there is a verdict.
    for_verdict = budget.part(budget.remaining / 2) if has_gap else budget
    by_part = {} if rows is None else rows.severities(comparison)
    result = None if rows is None else from_data(comparison, rows, by_part, budget)
    if result is None:
        result = from_engine(comparison, engine_named("auto"), for_verdict, strict, rows)
    comparison = result.comparison  # A row of the data may have widened the scope.
    listen(comparison, budget, progress)
    regions, gap, share = tuple[Region, ...](), None, None
    if result.verdict is Verdict.DIFFERENT and not comparison.on_diagrams:
        budget.report("regions")
        regions = main_regions(comparison, comparison.points, budget.part(min(_REGION_SECONDS, budget.remaining / 8)))
    if has_gap:
        comparison.history.clear()
        # Within the tolerance there is only rounding noise to search, which is not worth a long wait.
        noise = result.verdict is Verdict.EQUIVALENT or bool(result.caveats)
        around = rows if near is None else UserRows(near, comparison.pair.cells.scope)
        brief = budget.steps(_NOISE_STEPS) if radius is None else budget.part(_NOISE_SECONDS)
        gap = gap_of(comparison, brief if noise else budget, around, radius, output=not noise)
        if not result.exact and not (noise and radius is not None) and gap.witness.left["differs"]:
            result = different(comparison, gap.witness, "search", budget)
    if comparison.exact_leaves and (result.verdict is Verdict.EQUIVALENT or not comparison.on_diagrams):
        budget.report("counting")
        share = Fraction(0) if result.verdict is Verdict.EQUIVALENT else disagreeing_share(comparison, budget.part(10))
    found = Diff(replace(result, seconds=budget.elapsed), gap, regions, share)
    if rows is None:
        return found
    either, flipped = _positions(np.any(list(by_part.values()), axis=0)), by_part.get("label")
    found = replace(found, rows=either, flipped_rows=None if flipped is None else _positions(flipped))
    return replace(found, rows_checked=rows.count, skipped_rows=_positions(rows.skipped))


def _positions(marked: Array) -> tuple[int, ...]:
    return tuple(np.flatnonzero(marked).tolist())
