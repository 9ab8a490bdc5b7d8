"""How far apart two models are, where, and why."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from dtbdd import files
from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result
from dtbdd.comparison.changes.fixed_and_broken import accuracy
from dtbdd.comparison.changes.outcomes import Outcomes
from dtbdd.comparison.changes.report import data_report
from dtbdd.comparison.compare import check_certificate_path, listen
from dtbdd.comparison.deciding import different
from dtbdd.comparison.difference import Diff
from dtbdd.comparison.disagreement import disagreeing_share, main_regions
from dtbdd.comparison.gap import Gap, Limit, gap_of
from dtbdd.comparison.gate import Gate, check_limits, flips_check, gap_check, gap_doubt
from dtbdd.comparison.near_rows import check_radius
from dtbdd.comparison.out_of_time import out_of_time
from dtbdd.comparison.provenance import provenance
from dtbdd.comparison.questions import Comparison, Cutoff, domain_for_data, unexpanded_if_large
from dtbdd.comparison.user_rows import UserRows
from dtbdd.comparison.verdict import from_data, from_engine
from dtbdd.errors import UsageError
from dtbdd.formats.load import load
from dtbdd.running.arguments import Jobs
from dtbdd.running.budget import Budget, Listener, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.space.scope import Scope
from dtbdd.tables import opened
from dtbdd.tables.targets import split_target
from dtbdd.trees.model import Model
from ensembles.engines.registry import engine_named
from ensembles.sums.outputs import link_of
from ensembles.sums.side import numeric_leaves

_REGION_SECONDS, _ROW_REGION_SECONDS = 3.0, 0.5
_NOISE_STEPS, _NOISE_SECONDS = 200, 2.0
_PAGE_SHARE, _PAGE_SECONDS = 0.1, 2.0  # Searches leave the lesser of these for the page.


def diff(
    a: Any,
    b: Any,
    data: Any = None,
    *,
    target: Any = None,
    cutoff: Cutoff = None,
    margin: float | None = None,
    within_data: bool = False,
    near: Any = None,
    radius: float | None = None,
    max_gap: float | None = None,
    max_flips: float | None = None,
    on: str = "all",
    tol: float | None = None,
    domain: Domain | None = None,
    timeout: float | None = 60,
    jobs: Jobs = None,
    strict: bool = False,
    trust_pickle: bool = False,
    replay: bool = False,
    progress: Listener | None = None,
    certificate: files.StrPath | None = None,
) -> Diff:
    """Compare the old model `a` with the new one `b`, and report what changes: for whom, by how much, and where.

    `data` is a CSV file, an array or a data frame whose rows are checked too. `target` names its column of true
    answers, or is those. `within_data` keeps everything else within that data's ranges. With a `radius`, the gap is
    that around the rows of `near`, or else of `data`, as in `max_gap`. `max_gap`, in the outputs' own units, and
    `max_flips`, a share of the rows, set the result's `gate`.
    The other arguments are those of `compare`; `timeout` covers all the steps together.
    The file `certificate` gets a proof of the gap's upper bound, and of the verdict if that is "equivalent".
    """
    check_certificate_path(certificate, a, b, data, near)
    check_limits(max_gap, max_flips)
    if (near is not None and radius is None) or (radius is not None and near is None and data is None):
        raise UsageError("--near needs --data; in Python, give radius=R with data, or with other rows as near")
    for flag, given in ("--within-data", within_data or None), ("--target", target), ("--max-flips", max_flips):
        if given is not None and data is None:
            raise UsageError(f"{flag} needs --data")
    if radius is not None:
        check_radius(radius)
    left, right = loaded = load(a, trust_pickle), load(b, trust_pickle)
    rows, data, near = None, opened(data), opened(near)
    column, asked = target if isinstance(target, str) else None, domain or Domain()
    if data is not None:
        features, targets = split_target(data, target)
        domain = domain_for_data(domain, features, left, right)
        left, right = (model.on_frames(getattr(domain, "dtype", None)) for model in (left, right))
        rows = UserRows(features, Scope([left.schema, right.schema], domain))
        domain = rows.domain() if within_data else domain
    elif near is not None:
        domain = domain_for_data(domain, near, left, right)
    left, right = unexpanded_if_large(left, right, on)
    whole = Budget(timeout, jobs=jobs)
    budget = Budget(whole.remaining - min(whole.remaining * _PAGE_SHARE, _PAGE_SECONDS), jobs=jobs)
    comparison, around, outcomes, found = None, None, None, None
    try:
        with budget.watching():
            comparison = Comparison(left, right, on, tol, domain, False, cutoff, margin)
            listen(comparison, budget, progress)
            has_gap = _has_gap(comparison, "--max-gap" if max_gap is not None else "--near" * (radius is not None))
            if max_flips is not None and "label" not in comparison.questions:
                raise UsageError("--max-flips needs labels to compare; a regressor gets them from --cutoff")
            around = rows if near is None else UserRows(near, comparison.pair.cells.scope)
            outcomes = None if rows is None else Outcomes(comparison, rows)
            scored = None if outcomes is None or targets is None else accuracy(outcomes, targets, column)
            result = None if outcomes is None else from_data(comparison, outcomes.data, outcomes.severities, budget)
            if result is None:
                # Without a gap to search for, little else can use the time until there is a verdict.
                for_verdict = budget.part(budget.remaining / 2) if has_gap else budget
                result = from_engine(comparison, engine_named("auto"), for_verdict, strict, rows)
            comparison, found = (
                result.comparison,
                Diff(result, None, (), None),
            )  # A row of the data may have widened the scope.
            listen(comparison, budget, progress)
            if outcomes is not None:
                budget.report("segments")
                outcomes.restate(comparison)
                changes = data_report(outcomes, scored, budget.part(budget.remaining * (1 if max_gap is None else 0.5)))
                found = replace(_with_rows(found, outcomes), changes=changes)
            if result.verdict is Verdict.DIFFERENT and not comparison.on_diagrams:
                budget.report("regions")
                seconds = min(_ROW_REGION_SECONDS if found.rows else _REGION_SECONDS, budget.remaining / 8)
                found = replace(found, regions=main_regions(comparison, outcomes, budget.part(seconds)))
            if has_gap:
                gap, result = _gap(result, budget, around, radius, max_gap)
                found = replace(found, gap=gap, result=result)
            if comparison.exact_leaves and (result.verdict is Verdict.EQUIVALENT or not comparison.on_diagrams):
                budget.report("counting")
                same = result.verdict is Verdict.EQUIVALENT
                found = replace(found, share=Fraction(0) if same else disagreeing_share(comparison, budget.part(10)))
    except OutOfBudget as stop:
        found = Diff(out_of_time(stop, comparison, budget), None, (), None) if found is None else found
    checks = [] if max_flips is None else [flips_check(float(max_flips), outcomes)]
    if max_gap is not None:
        seen = outcomes if near is None else None  # Around other rows, those of the data do not count.
        doubt = gap_doubt(comparison, found.gap, around, strict) if comparison and found.gap else ""
        checks.append(gap_check(float(max_gap), found.gap, seen, doubt))
    gate = Gate(tuple(checks)) if checks else None
    found = replace(found, result=replace(found.result, seconds=whole.elapsed), gate=gate)
    options = {"on": on, "tol": tol, "cutoff": cutoff, "margin": margin, "domain": asked, "within_data": within_data}
    options |= {"target": column, "near": radius, "max_gap": max_gap, "max_flips": max_flips, "strict": strict}
    found = with_sources(found, a, b, data, options | {"timeout": timeout, "replay": replay})
    return found if certificate is None else _certified(found, certificate, loaded, around, Budget(timeout))


def _certified(
    found: Diff, path: files.StrPath, models: tuple[Model, Model], around: UserRows | None, budget: Budget
) -> Diff:
    """Write the certificate, if anything was proved. The result then has the bound that it certifies."""
    from dtbdd.comparison.certified_gap import Bound, of_gap
    from dtbdd.comparison.certifying import of_verdict

    gap, equivalent = found.gap, found.result if found.verdict is Verdict.EQUIVALENT else None
    if gap is not None:
        bound = Bound(found.result.comparison, gap.upper, around, gap.radius)
        text, upper = of_gap(bound, models, budget, found, equivalent, may_loosen=found.gate is None)
        files.write(path, text)
        return replace(found, gap=replace(gap, upper=upper))
    if equivalent is not None:
        files.write(path, of_verdict(equivalent, *models, budget, found))
    return found


def with_sources(found: Diff, a: Any, b: Any, data: Any, options: dict[str, Any]) -> Diff:
    """`found` with all that needs the files or objects that its models were read from: hashes, and any replay."""
    if options["replay"]:
        from dtbdd.comparison.replay import replay_result

        worst = [gap.witness.row for gap in (found.gap, found.gap and found.gap.output) if gap and gap.lower]
        found = replace(found, result=replace(found.result, replay=replay_result(found.result, (a, b), worst)))
    return replace(found, provenance=provenance(a, b, data, options))


def _has_gap(comparison: Comparison, needed_by: str) -> bool:
    """An option that needs the gap gets it even if only labels are compared."""
    if not needed_by:
        return "score" in comparison.questions and not comparison.pair.rejects_some
    if not all(model.outputs or numeric_leaves(model) is not None for model in comparison.plain.models):
        raise UsageError(f"{needed_by} needs scores, and a model gives labels only")
    if needed_by == "--max-gap" and any(link_of(model) == "argmax" for model in comparison.plain.models):
        raise UsageError("--max-gap needs outputs such as probabilities, and a model gives only a class's index")
    return True


def _gap(
    result: Result, budget: Budget, around: UserRows | None, radius: float | None, limit: float | None
) -> tuple[Gap, Result]:
    """The gap, and the verdict again, as the search for the gap may come upon a difference."""
    comparison = result.comparison
    comparison.history.clear()
    # Within the tolerance there is only rounding noise to search, which is not worth a long wait.
    noise, share = result.verdict is Verdict.EQUIVALENT or bool(result.caveats), budget
    if radius is None:
        share = budget.steps(_NOISE_STEPS) if noise else budget.part(budget.remaining / (1 if limit is None else 2))
    elif noise and limit is None:
        share = budget.part(_NOISE_SECONDS)
    to_settle = None if limit is None else Limit(limit, budget)
    gap = gap_of(comparison, share, around, radius, output=not noise or limit is not None, limit=to_settle)
    if not result.exact and not (noise and radius is not None) and gap.witness.left["differs"]:
        result = different(comparison, gap.witness, "search", budget)
    return gap, result


def _with_rows(found: Diff, outcomes: Outcomes) -> Diff:
    either, flipped = np.any(list(outcomes.severities.values()), axis=0), outcomes.flipped
    found = replace(found, rows=_positions(either), flipped_rows=None if flipped is None else _positions(flipped))
    data = outcomes.data
    return replace(found, rows_checked=data.count, skipped_rows=_positions(data.skipped), empty_lines=data.empty_lines)


def _positions(marked: Array) -> tuple[int, ...]:
    return tuple(np.flatnonzero(marked).tolist())
