"""Prove properties of one model."""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from dtbdd import files
from dtbdd.checkers.protocol import Verdict
from dtbdd.errors import ScopeError, UnsupportedError, UsageError
from dtbdd.properties.changing import Changing
from dtbdd.properties.findings import Checked, Finding, Status
from dtbdd.properties.model_under_check import ModelUnderCheck
from dtbdd.properties.profile import profile_of
from dtbdd.properties.property import Property, not_proved
from dtbdd.properties.ranges import Within
from dtbdd.properties.stability import Stable
from dtbdd.running.arguments import Jobs
from dtbdd.running.budget import Budget, Listener, OutOfBudget
from dtbdd.space.caveats import Caveat
from dtbdd.space.domain import Domain
from dtbdd.space.values import Value, spell
from dtbdd.study.loaded import Loaded, Unread, all_read, loaded_or_unread
from dtbdd.study.narrowings import near_rows
from dtbdd.study.options import Options, stated
from dtbdd.study.provenance import hashed_files
from dtbdd.study.readings import Reading
from dtbdd.study.side_conditions import settle
from dtbdd.study.study import Study, check_certificate_path

_SIGNS = {"up": 1, "down": -1}
_STANDING = {Status.HOLDS: Verdict.EQUIVALENT, Status.FAILS: Verdict.DIFFERENT, Status.UNKNOWN: Verdict.UNKNOWN}
_SIZE_SHARE = 0.25  # Of the time, for how bad the failures get.
_PROBE_ROWS = 64

Maker = Callable[[ModelUnderCheck], Property]


def check(
    model: Any,
    *,
    ignores: str | Iterable[str] | None = None,
    monotone: Mapping[str, str] | None = None,
    within: Sequence[float | None] | None = None,
    stable: float | None = None,
    on: str = "all",
    tol: float | None = None,
    domain: Domain | None = None,
    timeout: float | None = 60,
    jobs: Jobs = None,
    cutoff: float | None = None,
    margin: float | None = None,
    data: Any = None,
    near: float | None = None,
    any_scale: bool = False,
    strict: bool = False,
    trust_pickle: bool = False,
    replay: bool = False,
    progress: Listener | None = None,
    certificate: files.StrPath | None = None,
) -> Checked:
    """Prove properties of `model` for every input in scope, or find inputs where they fail.

    `ignores`: changing only these features changes nothing. `monotone`: for each feature, "up" or "down", the output
    never moves against it. `within`: the output stays from the first number to the second; either may
    be None. `stable`: no label changes within this share of the quantiles around a row of `data`.
    With none of them, the result has the model's `profile`, and the verdicts on the constraints that it declares.
    With `near`, such a share too, only inputs around the rows count. `any_scale` is as in `diff`.
    The other arguments are those of `compare`.
    If all hold, the file `certificate` gets a proof that `verify` checks, with the model on both sides.

    The result has the `verdict`, "holds", "fails" or "unknown"; one of its own for each of the `properties`; and the
    `witnesses` of the first failure. It is true if all hold, and `bool` of an unknown one raises.
    """
    check_certificate_path(certificate, model, data)
    if data is None and (stable is not None or near is not None):
        raise UsageError(f"{'--near' if stable is None else '--stable'} needs --data, the rows to look around")
    if np.size(np.array(cutoff, dtype=object)) != 1:
        raise UsageError(f"the cut-off of one model is one number, not {cutoff!r}")
    options = Options(
        on=on,
        tol=tol,
        domain=stated(domain),
        cutoff=cutoff,
        margin=margin,
        strict=strict,
        near=near,
        any_scale=any_scale,
        timeout=timeout,
        jobs=jobs,
    )
    given = [loaded_or_unread(model, trust_pickle)]
    if (loaded := all_read(given)) is None:
        return _by_running(given, options, data, certificate, ignores, monotone, within, stable)
    study = Study.of(loaded, options, data, progress=progress, names_categories=certificate is None)
    budget, subjects = study.budget, cache(partial(ModelUnderCheck, study))
    subject = subjects(study.main if study.data is None else study.on_data)
    parts = _parts(subject, on)
    wants_profile = ignores is None and monotone is None and within is None and stable is None
    if wants_profile:
        if study.models[0].is_python:
            study.models[0].refuse_variants("a profile", study.domain)
        makers = list(_declared(subject, options.tol))
    elif not (makers := list(_makers(parts, options, ignores, monotone, within, stable))):
        raise UsageError("ignores and monotone name no feature, so there is nothing to check")
    time = budget.part(budget.remaining / 2) if wants_profile else budget
    properties = [make(subject) for make in makers]
    first = zip(makers, properties, _decided(properties, time), strict=True)
    inquiries = [_Holding(study, subjects, make, own, finding, time) for make, own, finding in first]
    findings = _with_sizes(inquiries, [inquiry.settled() for inquiry in inquiries], time)
    profile = profile_of(subject, parts, options.tol, budget) if wants_profile else None
    # A port may fail only in another engine, which the scope then has to name.
    failing = (
        own.last.subject for own, found in zip(inquiries, findings, strict=True) if found.verdict is Status.FAILS
    )
    shown = next((own for own in failing if own.reading.variant is not None), subject)
    scope = study.coverage(shown.coverage(parts), *([] if near is None else [near_rows(near)]))
    checked = Checked(findings, scope, budget.elapsed, profile, options=options.to_dict(), subject=subject)
    checked = replace(checked, files=hashed_files(study.loaded, study.data))
    if replay:
        checked = replace(checked, replay=_replay(study, subject, inquiries, findings))
    if certificate is not None and checked.verdict is Status.HOLDS:
        from dtbdd.certificates.of_properties import of_properties

        files.write(certificate, of_properties(checked, properties, study.models[0], study.certificate_budget()))
    return checked


def _by_running(
    given: Sequence[Loaded | Unread], options: Options, data: Any, certificate: Any, *asked: Any
) -> Checked:
    from dtbdd.properties.around_unknown import with_proofs
    from dtbdd.properties.by_running import check_by_running
    from dtbdd.study.run_study import RunStudy

    study, (ignores, monotone, within, stable) = RunStudy(given, options, data), asked
    study.refuse(certificate=certificate)
    names, signs = _ignored(ignores), _signs(monotone)
    if not names and not signs and within is None and stable is None:
        raise UnsupportedError(f"{study.error}; a profile needs a model that is read, so name a property to try")
    checked = check_by_running(study, names, signs, None if within is None else _ends(within), stable)
    checked = with_proofs(study, checked, {"monotone": monotone, "within": within}, check)
    return replace(checked, files=hashed_files(given, study.data))


class _Holding:
    """The inquiry whether a property holds, given its `finding` for the first reading. `last` was asked last."""

    def __init__(
        self,
        study: Study,
        subjects: Callable[[Reading], ModelUnderCheck],
        make: Maker,
        first: Property,
        finding: Finding,
        budget: Budget,
    ) -> None:
        self._study, self._subjects, self._make, self._budget = study, subjects, make, budget
        self._first, self._finding, self.last = first.subject.reading, finding, first

    def settled(self) -> Finding:
        study = self._study
        if study.rows is not None and (self._finding.kind == "stable" or study.options.near is not None):
            return settle(self, [self._first], [*study.assumptions_on_rows, *study.doubts_about(study.rows)])
        return settle(self, dict.fromkeys([self._first, *study.readings]), study.assumptions)

    def ask(self, reading: Reading) -> Finding:
        if reading is self._first:
            return self._finding
        self.last = self._make(self._subjects(reading))
        found = self.last.in_time(self._budget)
        if found.verdict is Status.UNKNOWN and self._finding.verdict is Status.HOLDS:
            caveat = reading.left_out(found.reason)
            return found if caveat is None else not_proved(found, [caveat])
        return found

    def standing(self, answer: Finding) -> Verdict:
        return _STANDING[answer.verdict]

    def joined(self, proofs: list[Finding]) -> Finding:
        banded = max(proofs, key=lambda own: own.band or 0)
        return replace(proofs[0], bound=max(own.bound for own in proofs), band=banded.band, caveats=banded.caveats)

    def assuming(self, answer: Finding, assumptions: Sequence[Caveat]) -> Finding:
        return not_proved(answer, assumptions)


def _with_sizes(inquiries: list[_Holding], findings: list[Finding], budget: Budget) -> tuple[Finding, ...]:
    """With how bad each failure gets."""
    failed = [at for at, finding in enumerate(findings) if finding.verdict is Status.FAILS]
    sizes = budget.part(budget.remaining * _SIZE_SHARE)
    for done, at in enumerate(failed):
        share = sizes.part(sizes.remaining / (len(failed) - done))
        with suppress(OutOfBudget), share.watching():
            findings[at] = inquiries[at].last.measure(findings[at], share)
    return tuple(findings)


def _replay(
    study: Study, subject: ModelUnderCheck, inquiries: list[_Holding], findings: Sequence[Finding]
) -> list[dict[str, Any]]:
    """What the library says of the witnesses, or else of probe rows. A mismatch raises."""
    from dtbdd.formats.real_library import replay

    rows: dict[ModelUnderCheck, list[list[Value]]] = {}
    for inquiry, finding in zip(inquiries, findings, strict=True):
        for example in finding.witnesses:
            rows.setdefault(inquiry.last.subject, []).append(example.row)
    if not rows:
        points = subject.cells.sample(_PROBE_ROWS, np.random.default_rng(0), missing=0.1)
        rows[subject] = [subject.cells.row(point) for point in points]
    answers = []
    for own, given in rows.items():
        answers += replay(study.loaded[0].runnable, own.model, given, [column.by_code for column in own.scope.columns])
    return answers


def _parts(subject: ModelUnderCheck, on: str) -> tuple[str, ...]:
    has = {"label": subject.has_labels, "score": subject.scores is not None}
    if not (parts := tuple(part for part, there in has.items() if there and on in ("all", part))):
        raise ScopeError(f"the model has no {on}s to check" + ("; give a --cutoff" if on == "label" else ""))
    return parts


def _makers(
    parts: tuple[str, ...], options: Options, ignores: Any, monotone: Any, within: Any, stable: Any
) -> Iterator[Maker]:
    tol = options.tol
    if names := _ignored(ignores):
        yield lambda subject: Changing(subject, _split(subject, names), 0, parts, tol)
    for name, sign in _signs(monotone).items():
        yield _monotone(name, sign, parts, tol, in_outputs=options.on == "all")
    if within is not None:
        yield lambda subject: _within(subject, within, tol)
    if stable is not None:
        yield lambda subject: _stable(subject, stable)


def _ignored(ignores: Any) -> list[str]:
    if not isinstance(ignores, Iterable | None):
        raise UsageError(f"ignores is a list of feature names, not {ignores!r}")
    return [] if ignores is None else [ignores] if isinstance(ignores, str) else list(ignores)


def _signs(monotone: Any) -> dict[str, int]:
    if not isinstance(monotone, Mapping | None):
        raise UsageError(f'monotone maps feature names to "up" or "down", and is not {monotone!r}')
    for name, way in (monotone or {}).items():
        if not isinstance(way, str) or way not in _SIGNS:
            raise UsageError(f'the direction of {spell(str(name))} is "up" or "down", not {way!r}')
    return {name: _SIGNS[way] for name, way in (monotone or {}).items()}


def _split(subject: ModelUnderCheck, names: list[str]) -> list[str]:
    """With a,b as two names, unless it is one."""
    known = {*subject.model.schema.names, *subject.scope.groups}
    parts = ([name] if not isinstance(name, str) or name in known else name.split(",") for name in names)
    return [name for own in parts for name in own]


def _monotone(name: str, sign: int, parts: tuple[str, ...], tol: float | None, **how: bool) -> Maker:
    return lambda subject: Changing(subject, [name], sign, parts, tol, **how)


def _declared(subject: ModelUnderCheck, tol: float | None) -> Iterator[Maker]:
    for column, feature in enumerate(subject.model.schema.features):
        if feature.monotone and subject.scores is not None and subject.order([column]) is not None:
            yield _monotone(feature.name, feature.monotone, ("score",), tol, declared=True)


def _ends(within: Any) -> tuple[float, float]:
    ends = list(within) if isinstance(within, Sequence | np.ndarray) else []
    if len(ends) != 2 or not all(isinstance(end, numbers.Real | None) for end in ends):
        raise UsageError(f"within is a pair of numbers, low and high, not {within!r}")
    low, high = (far if end is None else float(end) for end, far in zip(ends, (-math.inf, math.inf), strict=True))
    if not (low <= high and low < math.inf and high > -math.inf):
        raise UsageError(f"the range from {low:g} to {high:g} holds no number")
    return low, high


def _within(subject: ModelUnderCheck, within: Any, tol: float | None) -> Property:
    low, high = _ends(within)
    if subject.scores is None:
        raise ScopeError("the model gives labels only, so it has no output to keep within a range")
    return Within(subject, subject.scores, low, high, tol)


def _stable(subject: ModelUnderCheck, radius: float) -> Property:
    if not subject.has_labels:
        raise ScopeError("--stable is about labels, and a regressor has none; give a --cutoff")
    return Stable(subject, radius)


def _decided(properties: list[Property], budget: Budget) -> list[Finding]:
    """No hard property keeps an easy one from its turn. Those that ran out of their share get what is left."""
    findings, pending = [own.asked for own in properties], list(range(len(properties)))
    for _ in range(2):
        turn, pending = pending, []
        for done, at in enumerate(turn):
            share = budget.part(budget.remaining / (len(turn) - done))
            findings[at] = properties[at].in_time(share)
            is_open = findings[at].verdict is Status.UNKNOWN or findings[at].undecided_rows
            if is_open and share.timed_out:
                pending.append(at)
        if budget.timed_out:
            break
    return findings
