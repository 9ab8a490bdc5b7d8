"""Prove properties of one model."""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd import files
from dtbdd.comparison.compare import check_certificate_path
from dtbdd.comparison.questions import domain_for_data
from dtbdd.errors import ScopeError, UsageError
from dtbdd.formats.load import load
from dtbdd.running.arguments import Jobs, check_on
from dtbdd.running.budget import Budget, Listener
from dtbdd.space.caveats import Caveat
from dtbdd.space.domain import Domain
from dtbdd.space.values import spell
from dtbdd.tables import opened
from dtbdd.tools.properties.findings import Checked, Finding, Status
from dtbdd.tools.properties.profile import profile_of
from dtbdd.tools.properties.properties import Changing, Property
from dtbdd.tools.properties.ranges import Within
from dtbdd.tools.properties.stability import Stable
from dtbdd.tools.properties.subject import Subject
from dtbdd.trees.declared import within_declared
from ensembles.engines.probe import sample
from ensembles.sums.cutoffs import Cutoffs

_SIGNS = {"up": 1, "down": -1}
_SIZE_SHARE = 0.25  # Of the time, for how bad the failures get.
_PROBE_ROWS = 64

Maker = Callable[[Subject], Property]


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
    strict: bool = False,
    trust_pickle: bool = False,
    replay: bool = False,
    progress: Listener | None = None,
    certificate: files.StrPath | None = None,
) -> Checked:
    """Prove properties of `model` for every input in scope, or find inputs where they fail.

    `ignores`: changing only these features changes nothing. `monotone`: for each feature, "up" or "down", the output
    never moves against it. `within`: the output, after the link, stays from the first number to the second; either may
    be None. `stable`: no label changes within this share of the quantiles around a row of `data`.
    With none of them, the result has the model's `profile`, and the verdicts on the constraints that it declares.
    With `near`, such a share too, only inputs around the rows count. The other arguments are those of `compare`.
    If all hold, the file `certificate` gets a proof that `verify` checks, with the model on both sides.
    """
    check_on(on)
    check_certificate_path(certificate, model, data)
    if tol is not None and not (isinstance(tol, numbers.Real) and 0 <= tol < math.inf):
        raise UsageError(f"tol must be a finite number, zero or more, not {tol!r}")
    if data is None and (stable is not None or near is not None):
        raise UsageError(f"{'--near' if stable is None else '--stable'} needs --data, the rows to look around")
    if np.size(np.array(cutoff, dtype=object)) != 1:
        raise UsageError(f"the cut-off of one model is one number, not {cutoff!r}")
    loaded, tol = load(model, trust_pickle), None if tol is None else float(tol)
    budget = Budget(timeout, progress, jobs)
    cutoffs = None if cutoff is None and margin is None else Cutoffs.of((loaded, loaded), cutoff, margin)
    data = opened(data)
    domain = within_declared(loaded, domain_for_data(domain, data, loaded))
    subject = Subject(loaded, domain, cutoffs, data, near)
    parts = _parts(subject, on)
    makers = list(_makers(parts, tol, ignores, monotone, within, stable))
    wants_profile = ignores is None and monotone is None and within is None and stable is None
    if wants_profile:
        makers = list(_declared(subject, tol))
    elif not makers:
        raise UsageError("ignores and monotone name no feature, so there is nothing to check")
    properties = [make(subject) for make in makers]
    time = budget.part(budget.remaining / 2) if wants_profile else budget
    findings = _on_other_frames(subject, makers, _decided(properties, time), time)
    failed = [at for at, finding in enumerate(findings) if finding.verdict is Status.FAILS]
    sizes = time.part(time.remaining * _SIZE_SHARE)
    for done, at in enumerate(failed):
        findings[at] = properties[at].measure(findings[at], sizes.part(sizes.remaining / (len(failed) - done)))
    profile = profile_of(subject, parts, tol, budget) if wants_profile else None
    found = tuple(map(_without_caveats, findings) if strict else findings)
    checked = Checked(found, subject.coverage(parts), budget.elapsed, profile, subject=subject)
    checked = replayed(checked, model) if replay else checked
    if certificate is not None and checked.verdict is Status.HOLDS:
        from dtbdd.tools.properties.certifying import of_properties

        files.write(certificate, of_properties(checked, properties, loaded, Budget(timeout)))
    return checked


def replayed(checked: Checked, source: Any) -> Checked:
    """`checked` with what the library says of the witnesses, or else of probe rows. A mismatch raises."""
    from dtbdd.formats.real_library import replay

    subject: Subject = checked.subject
    rows = [example.row for finding in checked.properties for example in finding.witnesses]
    if not rows:
        rows = list(map(subject.cells.row, sample(subject.cells, _PROBE_ROWS, np.random.default_rng(0), missing=0.1)))
    by_code = [column.by_code for column in subject.scope.columns]
    return replace(checked, replay=replay(source, subject.model, rows, by_code))


def _parts(subject: Subject, on: str) -> tuple[str, ...]:
    has = {"label": subject.has_labels, "score": subject.scores is not None}
    if not (parts := tuple(part for part, there in has.items() if there and on in ("all", part))):
        raise ScopeError(f"the model has no {on}s to check" + "; give a --cutoff" * (on == "label"))
    return parts


def _makers(
    parts: tuple[str, ...], tol: float | None, ignores: Any, monotone: Any, within: Any, stable: Any
) -> Iterator[Maker]:
    if ignores is not None:
        if not isinstance(ignores, Iterable):
            raise UsageError(f"ignores is a list of feature names, not {ignores!r}")
        if names := [ignores] if isinstance(ignores, str) else list(ignores):
            yield lambda subject: Changing(subject, _split(subject, names), 0, parts, tol)
    if not isinstance(monotone, Mapping | None):
        raise UsageError(f'monotone maps feature names to "up" or "down", and is not {monotone!r}')
    for name, way in (monotone or {}).items():
        if not isinstance(way, str) or way not in _SIGNS:
            raise UsageError(f'the direction of {spell(str(name))} is "up" or "down", not {way!r}')
        yield _monotone(name, _SIGNS[way], parts, tol)
    if within is not None:
        yield lambda subject: _within(subject, within, tol)
    if stable is not None:
        yield lambda subject: _stable(subject, stable)


def _split(subject: Subject, names: list[str]) -> list[str]:
    """With a,b as two names, unless it is one."""
    known = {*subject.model.schema.names, *subject.scope.groups}
    parts = ([name] if not isinstance(name, str) or name in known else name.split(",") for name in names)
    return [name for own in parts for name in own]


def _monotone(name: str, sign: int, parts: tuple[str, ...], tol: float | None, declared: bool = False) -> Maker:
    return lambda subject: Changing(subject, [name], sign, parts, tol, declared)


def _declared(subject: Subject, tol: float | None) -> Iterator[Maker]:
    for column, feature in enumerate(subject.model.schema.features):
        if feature.monotone and subject.scores is not None and subject.order([column]) is not None:
            yield _monotone(feature.name, feature.monotone, ("score",), tol, declared=True)


def _within(subject: Subject, within: Any, tol: float | None) -> Property:
    ends = list(within) if isinstance(within, Sequence | np.ndarray) else []
    if len(ends) != 2 or not all(isinstance(end, numbers.Real | None) for end in ends):
        raise UsageError(f"within is a pair of numbers, low and high, not {within!r}")
    low, high = (far if end is None else float(end) for end, far in zip(ends, (-math.inf, math.inf), strict=True))
    if not (low <= high and low < math.inf and high > -math.inf):
        raise UsageError(f"the range from {low:g} to {high:g} holds no number")
    if subject.scores is None:
        raise ScopeError("the model gives labels only, so it has no output to keep within a range")
    return Within(subject, subject.scores, low, high, tol)


def _stable(subject: Subject, radius: float) -> Property:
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
            pending += [at] * bool(is_open and share.timed_out)
        if budget.timed_out:
            break
    return findings


def _on_other_frames(subject: Subject, makers: list[Maker], findings: list[Finding], budget: Budget) -> list[Finding]:
    """A pipeline computes in its frame's type, so what holds on float64 frames is asked again for float32 ones."""
    held = [at for at, own in enumerate(findings) if own.verdict is Status.HOLDS and own.kind != "stable"]
    if not held or subject.model.on_float32 is None or subject.stated_dtype or subject.near is not None:
        return findings
    narrow = Subject(subject.model, replace(subject.scope.domain, dtype="float32"), subject.cutoffs)
    narrow.header = subject.header
    for at, other in zip(held, _decided([makers[at](narrow) for at in held], budget), strict=True):
        if other.verdict is Status.UNKNOWN and budget.timed_out:
            reason = "the time ran out for float32 frames; float64 ones are proved (--dtype float64)"
            findings[at] = replace(findings[at], verdict=Status.UNKNOWN, reason=reason, caveats=(), proof=())
        elif other.verdict is not Status.HOLDS:
            says = "fails" if other.witnesses else "is not proved"
            detail = f"A pipeline computes in its frame's type, and on float32 frames this {says}."
            caveat = Caveat("frames", detail, "--dtype float64", other.witnesses[0].input if other.witnesses else None)
            findings[at] = replace(findings[at], caveats=(*findings[at].caveats, caveat))
    return findings


def _without_caveats(finding: Finding) -> Finding:
    if not finding.caveats:
        return finding
    named = "; ".join(caveat.summary for caveat in finding.caveats)
    return replace(finding, verdict=Status.UNKNOWN, reason=f"--strict takes no proof with a caveat: {named}")
