"""Run the checker on a certificate's file and two models, and demand of it what `compare` would claim."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dtbdd import files, limits
from dtbdd.certificates import checker
from dtbdd.certificates.checker import SIDES, Demand, Json, Shortfall
from dtbdd.certificates.of_verdicts import rule_of
from dtbdd.certificates.scopes import scope_of
from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result, Witness
from dtbdd.comparison.deciding import plain_result
from dtbdd.comparison.pair_study import PairStudy
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.verdict import Agreement
from dtbdd.errors import InputError, ScopeError
from dtbdd.formats.native.snapshot import write_json
from dtbdd.running.budget import Budget
from dtbdd.space.categories import OWNERS_IN_DOUBT
from dtbdd.space.domain import Domain
from dtbdd.study.loaded import Loaded
from dtbdd.study.options import Options
from dtbdd.study.readings import Reading
from dtbdd.trees.model import Model
from ensembles.sums.labels import LabelQuestion

_CLAIMED = "frames", "inputs", "rising", "statements"


@dataclass(frozen=True)
class Confirmation:
    """Truthy only if the certificate proves what was asked for.

    Whatever it does prove is in `claim` as lines, and in `claims` as data. If that is too little, `accepted_with` has
    the command-line words that would accept it.
    """

    holds: bool
    claim: tuple[str, ...] = ()
    reason: str = ""
    claims: tuple[Json, ...] = ()
    accepted_with: list[str] | None = None

    def __bool__(self) -> bool:
        return self.holds

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"claim": list(self.claim), "claims": list(self.claims)}

    def __str__(self) -> str:
        first = "the certificate holds" if self.holds else f"the certificate is not confirmed: {self.reason}"
        return "\n".join((first, *self.claim))


class _TreeStudy(PairStudy):
    """The checker reads trees, so a formula stands as its own."""

    @cached_property
    def models(self) -> tuple[Model, ...]:
        return tuple(own.model for own in self.loaded)


def is_certificate(text: str) -> bool:
    return f'"{checker.KEY}"' in text


def confirm(
    path: files.StrPath, text: str, loaded: Sequence[Loaded], options: Options, any_claim: bool
) -> Confirmation:
    """Check `text`, the content of `path`. With `any_claim`, its scope need only contain a domain that was given."""
    with files.naming(path):
        limits.check(len(text), checker.MOST_BYTES, "bytes")
    study = _TreeStudy(loaded, options)
    snapshots = [_snapshot(own, text) for own in study.loaded]  # A port is completed by the model beside it.
    try:
        proved = checker.check(text.encode(), snapshots)
    except checker.Refused as error:
        digests = [checker.digest_of(snapshot) for snapshot in snapshots]
        swapped = digests[0] != digests[1] and digests[::-1] == json.loads(text)["sha256"]
        return Confirmation(False, reason="it is for these two models in the other order" if swapped else str(error))
    except checker.Damaged as error:
        raise InputError(f"{os.fspath(path)}: {error}") from error
    lines = tuple(proved.text)
    claims = tuple({key: own[key] for key in _CLAIMED if key in own} for own in proved.claims)
    if any_claim:
        if options.domain != Domain() and not _contains_domain(proved, study, snapshots[0] == snapshots[1]):
            reason = "it holds, but its scope is not known to contain the domain that was given"
            return Confirmation(False, lines, reason, claims)
    elif lacking := _shortfalls(proved, study):
        return Confirmation(False, lines, checker.weaker(lacking), claims, checker.accepting(lacking))
    return Confirmation(True, lines, claims=claims)


def _snapshot(loaded: Loaded, text: str) -> bytes:
    """A file that the certificate names is taken as it is, so a later release's way of writing does not matter."""
    if loaded.path is not None and os.path.isfile(loaded.path):
        data = files.read_bytes(loaded.path)
        if data.startswith(b"{") and checker.digest_of(data) in text:
            return data
    model = loaded.model
    snapshot = write_json(model).encode()
    if checker.digest_of(snapshot) in text:
        return snapshot
    if OWNERS_IN_DOUBT in model.notes:  # Stored certificates name the snapshot without this note.
        model = model.amended(notes=tuple(note for note in model.notes if note != OWNERS_IN_DOUBT))
        if checker.digest_of(earlier := write_json(model).encode()) in text:
            return earlier
    if loaded.model.beside:  # It may have been made with --model-only.
        return write_json(loaded.alone().model).encode()
    return snapshot


def _shortfalls(proved: checker.Checked, study: PairStudy) -> list[Shortfall]:
    found: list[Shortfall] = []
    inquiry = _Certified(study, study.engine, study.budget)
    try:
        found += [Shortfall(f"it assumes {own.assumed}", own.remedy) for own in study.assumptions]
        for reading in study.readings:
            found += _side_conditions(inquiry.ask(reading))
            if reading.is_in_snapshots:
                found += checker.shortfalls(proved.claims, proved.models, _demand(study.comparison(reading)))
    except ScopeError as error:
        return [Shortfall(f"compare would refuse these models, as {error}")]
    return list(dict.fromkeys(found))


class _Certified(Agreement):
    """`compare`'s inquiry, with the certificate in the engine's place. The engine does what that cannot speak of."""

    def of_trees(self, comparison: Comparison, budget: Budget) -> Result:
        if not comparison.reading.is_in_snapshots:
            return super().of_trees(comparison, budget)
        result = plain_result(comparison, Verdict.EQUIVALENT, "certificate", budget)
        return replace(result, proved_gap=result.tol)


def _side_conditions(result: Result) -> Iterator[Shortfall]:
    """What makes `compare` red, although the trees agree on all that a certificate can speak of."""
    if result.verdict is Verdict.EQUIVALENT:
        return
    reading, witness = result.comparison.reading, result.witness
    rejects = None if witness is None else (witness.left | witness.right).get("rejects")
    if reading.variant is not None and (left_out := reading.left_out("it is not proved")) is not None:
        yield Shortfall(f"it does not cover {left_out.summary}", "--any-claim")
    elif witness is not None and rejects is not None:
        yield Shortfall(f"only one model takes {rejects}", _leaving_out(witness, reading))
    elif reading.none_in is not None:
        yield Shortfall("it does not cover None among words", "--no-missing")
    elif result.caveats:
        yield from (Shortfall(f"it assumes {own.assumed}", own.remedy or "--any-claim") for own in result.caveats)
    else:
        yield Shortfall(result.reason or "the models do not give a prediction for the same inputs")


def _leaving_out(witness: Witness, reading: Reading) -> str:
    if any(value is None or value != value for value in witness.row):
        return "--no-missing"
    return "--dtype float64" if reading.frame else "--any-claim"


def _demand(comparison: Comparison) -> Demand:
    options, cutoffs = comparison.options, comparison.cutoffs
    demand = Demand(options.on, options.tol, scopes=[_scope(comparison)], band=[0.0, 0.0])
    demand = demand._replace(default_tol=0.0 if comparison.scores is None else comparison.scores.noise)
    for question in comparison.sums.values():
        if isinstance(question, LabelQuestion) and question.spares_ties:
            demand = demand._replace(band=[question.band / float(scale) for scale in question.scales])
    if cutoffs is not None:
        try:
            rules = _as_json([rule_of(model) for model in comparison.pair.models])
        except checker.Refused:  # No statement has such a rule.
            rules = []
        demand = demand._replace(cutoff=list(cutoffs.levels), rules=rules)
    return demand


def _scope(comparison: Comparison) -> Json:
    return _as_json(scope_of(comparison.pair.cells, comparison.reading.frame))


def _as_json(entry: Any) -> Json:
    return json.loads(json.dumps(entry))


def _contains_domain(proved: checker.Checked, study: PairStudy, is_one_model: bool) -> bool:
    wanted = _scope(study.comparison(study.plainest))
    models = proved.models(wanted["frames"])
    for claim in proved.claims:
        views = _each_side(claim) if is_one_model else [claim]
        if any(checker.scope_shortfalls(view, wanted, models) for view in views):
            return False
    return True


def _each_side(claim: Json) -> list[Json]:
    """A property's claim gives the model two values of a feature. This has its scope for each of them."""
    if "rising" in claim:
        low, high = ([claim["inputs"][at][side] for side in SIDES] for at in claim["rising"])
        if None not in low or low != high[::-1]:  # An order between two features leaves inputs out.
            return [claim]
    views = []
    for side in SIDES:
        own = [entry for entry in claim["inputs"] if entry[side] is not None]
        inputs = [entry | {word: entry[side] for word in SIDES if entry[word] is None} for entry in own]
        views.append({"frames": claim["frames"], "inputs": inputs})
    return views
