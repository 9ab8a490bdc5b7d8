"""How far apart two models are, where, and why."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from dtbdd import files
from dtbdd.changes.counting import disagreeing_share
from dtbdd.changes.data_report import data_report
from dtbdd.changes.diff_result import Diff
from dtbdd.changes.fixed_and_broken import Accuracy, against_targets
from dtbdd.changes.gate import Check, Gate, check_limits, flips_checks, gap_check, undecided
from dtbdd.changes.groupings import Grouping, asked_groups, groupings, without_grouping_columns
from dtbdd.changes.metrics import Truth
from dtbdd.changes.outcomes import Outcomes
from dtbdd.changes.probability import Disagreement, Probability
from dtbdd.changes.regions import main_regions
from dtbdd.changes.retraining import without_blame_for_retraining
from dtbdd.changes.table_columns import frame_of
from dtbdd.changes.worst_rows import at_least_the_rows
from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result
from dtbdd.comparison.deciding import different
from dtbdd.comparison.gap import GapSearch, Limit
from dtbdd.comparison.on_rows import positions
from dtbdd.comparison.pair_study import ChangeStudy
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.verdict import from_engine, out_of_time, with_rows
from dtbdd.comparison.way_to_green import with_way_to_green
from dtbdd.errors import UsageError
from dtbdd.running.arguments import Jobs
from dtbdd.running.budget import Listener, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.space.frames import Frame
from dtbdd.study.category_names import with_names_from
from dtbdd.study.loaded import all_read, loaded_or_unread
from dtbdd.study.options import Cutoff, DefaultTimeout, Options, stated
from dtbdd.study.provenance import provenance
from dtbdd.study.study import check_certificate_path
from dtbdd.study.user_rows import UserRows
from dtbdd.tables import opened
from dtbdd.tables.targets import split_target
from ensembles.sums.side import link_of, numeric_leaves

_REGION_SECONDS, _ROW_REGION_SECONDS = 3.0, 0.25
_NOISE_STEPS, _NOISE_SECONDS = 200, 2.0
_BRIEF_STEPS = 20  # For the gap, where a report on rows is waiting.
_SHARE_SECONDS, _BRIEF_SHARE_SECONDS = 10.0, 0.5  # Unless the user is patient.
_DEFAULT_TIMEOUT = DefaultTimeout(60)
_PAGE_SHARE, _PAGE_SECONDS = 0.1, 2.0  # Searches leave the lesser of these for the page.


def diff(
    a: Any,
    b: Any,
    data: Any = None,
    *,
    target: Any = None,
    by: str | Sequence[str] | None = None,
    cutoff: Cutoff = None,
    margin: float | None = None,
    within_data: bool = False,
    any_scale: bool = False,
    near: Any = None,
    radius: float | None = None,
    max_gap: float | None = None,
    max_flips: float | None = None,
    probability: bool = False,
    on: str = "all",
    tol: float | None = None,
    domain: Domain | None = None,
    timeout: float | None = _DEFAULT_TIMEOUT,
    jobs: Jobs = None,
    strict: bool = False,
    trust_pickle: bool = False,
    replay: bool = False,
    progress: Listener | None = None,
    certificate: files.StrPath | None = None,
) -> Diff:
    """Compare the old model `a` with the new one `b`, and report what changes: for whom, by how much, and where.

    `data` is a CSV file, an array or a data frame whose rows are checked too. `target` names its column of true
    answers, or is those. `by` names columns to give the figures by, as "sex" or in bands as "age:25,40,60".
    `within_data` keeps everything else within that data's ranges. With a `radius`, the gap is that around the rows of
    `near`, or else of `data`, as in `max_gap`. `max_gap`, in the outputs' own units, and `max_flips`, a share of the
    rows and of each group, set the result's `gate`. With `any_scale`, rows far from the thresholds can pass it.
    `probability` asks for the chance that the labels differ, with independent columns from `data` or the `domain`.
    The other arguments are those of `compare`; `timeout` covers all the steps together. With `data`, the gap gets only
    a brief search, unless `timeout`, `max_gap`, `radius` or `certificate` is given.
    The file `certificate` gets a proof of the gap's upper bound, and of the verdict if that is "equivalent".

    The result has the `verdict` and the whole `result` of `compare`, the `gap`, the `regions` of disagreement, the
    `share` of cells or why there is `no_share`, the `probability` and the `provenance`. With `data` it has the `rows`
    that disagree, the `flipped_rows`, `changes`, `segments` and `groups`. It is true if its `gate` has passed, or
    without a gate if the models are equivalent. `str` gives the command's text, and `to_dict()` its JSON.
    """
    check_certificate_path(certificate, a, b, data, near)
    check_limits(max_gap, max_flips)
    if (near is not None and radius is None) or (radius is not None and near is None and data is None):
        raise UsageError("--near needs --data; in Python, give radius=R with data, or with other rows as near")
    by = asked_groups(by)
    on_rows = {"--within-data": within_data or None, "--target": target, "--by": by or None, "--max-flips": max_flips}
    for flag, given in on_rows.items():
        if given is not None and data is None:
            raise UsageError(f"{flag} needs --data")
    is_patient = not isinstance(timeout, DefaultTimeout) or any(
        own is not None for own in (max_gap, radius, certificate)
    )
    options = Options(
        on=on,
        tol=tol,
        domain=stated(domain),
        cutoff=cutoff,
        margin=margin,
        strict=strict,
        near=radius,
        within_data=within_data,
        any_scale=any_scale,
        timeout=int(timeout) if isinstance(timeout, DefaultTimeout) else timeout,
        jobs=jobs,
    )
    sources, data = [loaded_or_unread(source, trust_pickle) for source in (a, b)], opened(data)
    features, targets = (None, None) if data is None else split_target(data, target)
    column = target if isinstance(target, str) else None
    about = _AboutRows(frame_of(features), groupings(data, by), targets, column)
    asked = options.to_dict() | {"target": column, "by": by}
    asked |= {"max_gap": max_gap, "max_flips": max_flips, "replay": replay}
    if (loaded := all_read(sources)) is None:
        from dtbdd.changes.by_running import diff_by_running
        from dtbdd.study.run_study import RunStudy

        running = RunStudy(sources, options, features)
        running.refuse(certificate=certificate, near=radius, probability=probability or None)
        found = diff_by_running(running, about.groupings, targets, column, max_gap, max_flips)
        return replace(found, provenance=provenance(sources, data, asked))
    features = without_grouping_columns(features, about.groupings, [own.model for own in loaded])
    loaded = with_names_from(features, loaded) if certificate is None else loaded
    study = ChangeStudy(loaded, options, features, progress)
    work = _Work(study, about, opened(near), max_gap, max_flips, is_patient, probability)
    found = work.run()
    if replay:
        found = _replayed(found, work.study)
    found = replace(found, provenance=provenance(loaded, data, asked))
    return found if certificate is None else work.certified(found, certificate)


@dataclass(frozen=True)
class _AboutRows:
    """What the data holds beside the models' inputs."""

    table: Frame | None
    groupings: list[Grouping]
    targets: Array | None
    target_column: str | None


class _Work:
    """The stages of a diff. Each adds to what was found, which stands if the time runs out in a later one."""

    def __init__(
        self,
        study: ChangeStudy,
        about: _AboutRows,
        near: Any,
        max_gap: float | None,
        max_flips: float | None,
        is_patient: bool,
        wants_probability: bool,
    ) -> None:
        self._about, self._is_patient, self._wants_probability = about, is_patient, wants_probability
        self._is_brief = study.data is not None and not is_patient
        self.study, self._max_gap, self._max_flips = study, max_gap, max_flips
        self._around = study.rows if near is None else study.rows_of(near)
        whole = study.budget
        self._budget = whole.until(whole.remaining - min(whole.remaining * _PAGE_SHARE, _PAGE_SECONDS))
        self._has_gap = False
        self._disagreement: Disagreement | None = None
        self._outcomes: Outcomes | None = None
        self._in_other_calls: list[Outcomes] = []
        self._targets: tuple[Truth, Accuracy] | None = None
        self._search: GapSearch | None = None

    def run(self) -> Diff:
        found = None
        try:
            with self._budget.watching():
                found = Diff(self._verdict(), None, (), None)
                for stage in self._probability, self._rows, self._regions, self._gap, self._share:
                    found = stage(found)
        except OutOfBudget as stop:
            if found is None:
                found = Diff(out_of_time(self.study, stop), None, (), None)
        if self._wants_probability and found.probability is None:
            found = replace(found, probability=Probability.unknown(self.study))
        result = replace(found.result, seconds=self.study.budget.elapsed)
        found = replace(found, result=result, gate=self._gate(found))
        if self._max_flips is None and found.changes is not None and self.study.rows is not None:
            unfit = (own.detail for own in self.study.on_another_scale(self.study.rows))
            found = replace(found, unfit=next(unfit, ""))
        return found

    def _verdict(self) -> Result:
        study, rows = self.study, self.study.rows
        comparison = study.comparison(study.plainest if rows is None else study.on_data)
        needs_gap = "--max-gap" if self._max_gap is not None else "" if study.options.near is None else "--near"
        self._has_gap = _has_gap(comparison, needs_gap)
        if not needs_gap and any(reading.may_raise for reading in study.readings):
            self._has_gap = False
        if self._max_flips is not None and "label" not in comparison.questions:
            raise UsageError("--max-flips needs labels to compare; a regressor gets them from --cutoff")
        if rows is not None:
            in_other_calls = []
            if self._max_flips is not None and self._about.groupings:
                others = (call for call in study.calls_on_data if call[1] is not rows)
                in_other_calls = [Outcomes(study.comparison(reading), own) for reading, own in others]
            self._outcomes = Outcomes(comparison, rows)
            self._in_other_calls = in_other_calls
            if self._about.targets is not None:
                self._targets = against_targets(self._outcomes, self._about.targets, self._about.target_column)
        self._disagreement = Disagreement(study) if self._wants_probability else None
        # Without a gap to search for, little else can use the time until there is a verdict.
        budget = self._budget.part(self._budget.remaining / 2) if self._has_gap or self._disagreement else self._budget
        if self._outcomes is None:
            result = from_engine(study, study.engine, budget)
        else:
            result = with_rows(study, self._outcomes.severities, budget)
        return without_blame_for_retraining(with_way_to_green(study, result))

    def _probability(self, found: Diff) -> Diff:
        if self._disagreement is None:
            return found
        self._budget.report("probability")
        budget = self._budget.part(self._budget.remaining * (0.8 if self._max_gap is None else 0.5))
        return replace(found, probability=self._disagreement.probability(found.result, budget))

    def _rows(self, found: Diff) -> Diff:
        outcomes, budget, counts = self._outcomes, self._budget, found.result.data
        if outcomes is None or counts is None:
            return found
        budget.report("segments")
        if found.result.engine == "data":  # Its row may have widened the scope.
            outcomes.restate(found.result.comparison)
        about, share = self._about, budget.part(budget.remaining * (1 if self._max_gap is None else 0.5))
        return replace(
            found,
            changes=data_report(outcomes, about.table, about.groupings, self._targets, share),
            rows=tuple(counts["disagree"]),
            flipped_rows=None if counts["flipped"] is None else tuple(counts["flipped"]),
            rows_checked=outcomes.data.count,
            skipped_rows=tuple(positions(outcomes.data.skipped)),
            empty_lines=outcomes.data.empty_lines,
        )

    def _regions(self, found: Diff) -> Diff:
        comparison, budget, outcomes = found.result.comparison, self._budget, self._outcomes
        if found.verdict is not Verdict.DIFFERENT or comparison.on_diagrams:
            return found
        if comparison.reading.none_in is not None or comparison.reading.may_raise:
            return found
        budget.report("regions")
        seconds = min(_ROW_REGION_SECONDS if found.rows else _REGION_SECONDS, budget.remaining / 8)
        outcomes = outcomes if outcomes is not None and outcomes.comparison is comparison else None
        return replace(found, regions=main_regions(comparison, found.result.points, outcomes, budget.part(seconds)))

    def _gap(self, found: Diff) -> Diff:
        """The gap, and the verdict again, as the search for the gap may come upon a difference."""
        if not self._has_gap:
            return found
        result, budget, limit, is_near = found.result, self._budget, self._max_gap, self.study.options.near is not None
        self.study.history.clear()
        # Within the tolerance there is only rounding noise to search, which is not worth a long wait.
        noise = result.proved_gap is not None and result.proved_gap <= result.tol
        share = budget
        if noise and not is_near:
            share = budget.steps(_NOISE_STEPS)
        elif noise and limit is None:
            share = budget.part(_NOISE_SECONDS)
        elif limit is not None and not is_near:
            share = budget.part(budget.remaining / 2)
        to_settle = None if limit is None else Limit(limit, budget)
        output = not noise or limit is not None
        # An open verdict may yet be settled by this search.
        steps = _BRIEF_STEPS if self._is_brief and result.verdict is not Verdict.UNKNOWN else None
        search = self._search = GapSearch(self.study, self._around, share, output, to_settle, result, steps)
        gap = search.largest()
        if self._outcomes is not None and self._around is self.study.rows:
            gap = at_least_the_rows(gap, self._outcomes)
        may_refute = result.verdict is Verdict.UNKNOWN and not noise and not self.study.unsettled
        if may_refute and "score" in gap.witness.left["differs"]:
            reading = max(search.found, key=lambda own: search.found[own].lower)
            refuted = different(search.comparison(reading), gap.witness, "search", budget)
            result = replace(refuted, scope=result.scope, data=result.data, options=result.options, study=result.study)
        return replace(found, gap=gap, result=result)

    def _share(self, found: Diff) -> Diff:
        if found.verdict is Verdict.DIFFERENT and found.result.comparison.reading.may_raise:
            return replace(found, no_share="a function raises on some inputs")
        self._budget.report("counting")
        seconds = _BRIEF_SHARE_SECONDS if self._is_brief else _SHARE_SECONDS
        budget = self._budget.part(math.inf if self._is_patient else seconds)
        share = disagreeing_share(found.result, budget, self._is_patient)
        return replace(found, no_share=share) if isinstance(share, str) else replace(found, share=share, no_share="")

    def _gate(self, found: Diff) -> Gate | None:
        checks, study = [], self.study
        if self._max_flips is not None:
            counts = flips_checks(float(self._max_flips), self._outcomes, study, self._about.groupings)
            for outcomes in self._in_other_calls:  # A group may do worst in another call than all rows do.
                others = flips_checks(float(self._max_flips), outcomes, study, self._about.groupings)
                counts = [max(pair, key=lambda check: check.lower) for pair in zip(counts, others, strict=True)]
            checks += self._unless_unfit(counts, study.rows)
        if self._max_gap is not None:
            # Around other rows, those of the data do not count.
            seen = self._outcomes if self._around is study.rows else None
            rests_on_rows = study.options.near is not None or study.options.within_data
            bound = gap_check(float(self._max_gap), found.gap, seen)
            checks += self._unless_unfit([bound], self._around if rests_on_rows else None)
        return Gate(tuple(checks)) if checks else None

    def _unless_unfit(self, checks: list[Check], rows: UserRows | None) -> list[Check]:
        unfit = next(chain(self.study.unsettled, () if rows is None else self.study.misfits(rows)), None)
        return checks if unfit is None else undecided(checks, f"{unfit.detail[0].lower()}{unfit.detail[1:-1]}")

    def certified(self, found: Diff, path: files.StrPath) -> Diff:
        """Write the certificate, if anything was proved. The result then has the bound that it certifies."""
        from dtbdd.certificates.of_gaps import of_gap
        from dtbdd.certificates.of_verdicts import of_verdict

        budget = self.study.certificate_budget()
        equivalent = found.result if found.verdict is Verdict.EQUIVALENT else None
        if found.gap is not None and self._search is not None:
            text, upper = of_gap(self._search, found.gap.upper, budget, found, equivalent, found.gate is None)
            files.write(path, text)
            return replace(found, gap=replace(found.gap, upper=upper))
        if equivalent is not None:
            files.write(path, of_verdict(equivalent, budget, found))
        return found


def _replayed(found: Diff, study: ChangeStudy) -> Diff:
    from dtbdd.comparison.replay import replay_result

    frame = found.result.comparison.reading.frame
    gaps = [gap for gap in (found.gap, found.gap and found.gap.output) if gap and gap.lower]
    worst = [gap.witness.row for gap in gaps if gap.witness.frame == frame and None not in gap.witness.row]
    return replace(found, result=replace(found.result, replay=replay_result(found.result, study, worst)))


def _has_gap(comparison: Comparison, needed_by: str) -> bool:
    """An option that needs the gap gets it even if only labels are compared."""
    if not needed_by:
        return "score" in comparison.questions and not comparison.pair.rejects_some
    if not all(model.outputs or numeric_leaves(model) is not None for model in comparison.plain.models):
        raise UsageError(f"{needed_by} needs scores, and a model gives labels only")
    if needed_by == "--max-gap" and any(link_of(model) == "argmax" for model in comparison.plain.models):
        raise UsageError("--max-gap needs outputs such as probabilities, and a model gives only a class's index")
    return True
