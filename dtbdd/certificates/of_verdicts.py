"""From a verdict to its certificate: which statements say what was found."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations
from typing import cast

import numpy as np

from dtbdd.certificates import cancelling
from dtbdd.certificates.checker import SIDES, Damaged, Json, Refused
from dtbdd.certificates.dividing import Counterexample
from dtbdd.certificates.prover import Certificate, Claim
from dtbdd.certificates.scopes import scope_of
from dtbdd.checkers.pair import Pair
from dtbdd.checkers.result import Result
from dtbdd.comparison.questions import Comparison
from dtbdd.errors import NoCertificateError
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_up
from dtbdd.study.study import Study
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF
from ensembles.additive import Additive
from ensembles.sums.classes import class_order
from ensembles.sums.cutoffs import MarginQuestion
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.linked import LinkedLabels, LinkedScores, label_question
from ensembles.sums.outputs import FOLLOWS_WITHIN
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.side import leaf_scores

FEW_BOXES = 2_000  # For a statement that the certificate can do without.
_MANY_CLASSES = 10  # With more, such a statement gets no search: it would take one for each pair of them.
DIFFERENT_LINKS = "the models have different links, and the checker evaluates none"


@contextlib.contextmanager
def explaining(what: str, outcome: object = None) -> Iterator[None]:
    """Turn each way in which the prover gives up into one error. `what` stays without a certificate."""
    try:
        yield
    except (Counterexample, OutOfBudget, Refused, Damaged) as error:
        free = isinstance(error, Counterexample) and error.has_counters
        why = "it does not hold for all values of CatBoost's counters, which the checker leaves free" if free else error
        raise NoCertificateError(f"no certificate could be made for {what}: {why}", outcome) from error


def of_verdict(result: Result, budget: Budget, outcome: object = None) -> str:
    """The certificate of an "equivalent", for the models as they were loaded. An error holds `outcome`."""
    with explaining('the verdict "equivalent"', result if outcome is None else outcome):
        certificate = certificate_for(result.study)
        for proof in certifiable(result):
            state_verdict(certificate, proof, budget)
        return certificate.text(caveat.kind for caveat in result.caveats)


def certificate_for(study: Study) -> Certificate:
    if not study.main.is_in_snapshots:
        raise Refused("the query's columns pair by their names, which the checker does not see; put them in order")
    return Certificate(*(own.model for own in study.loaded))


def certifiable(result: Result) -> list[Result]:
    """The proofs for each type of frame. The checker sees only what a snapshot holds."""
    return [proof for proof in result.proofs if proof.comparison.reading.is_in_snapshots]


def state_verdict(certificate: Certificate, result: Result, budget: Budget) -> Claim:
    comparison = cast(Comparison, result.comparison)
    comparison = comparison.as_trees() if comparison.on_diagrams else comparison
    claim = certificate.claim(
        scope_of(comparison.pair.cells, comparison.reading.frame), groupings(comparison, budget), budget
    )
    if "score" in comparison.questions:
        _scores(claim, comparison, result)
    if "label" in comparison.questions:
        _labels(claim, comparison, "label", result.exact)
    return claim


def groupings(comparison: Comparison, budget: Budget) -> Iterator[cancelling.Grouping]:
    question = comparison.sums.get("score") or comparison.sums.get("label")
    if question is not None:
        ratio = _ratio(question) if type(question) is LabelQuestion else 1.0
        return cancelling.of_sums(question.alignment, ratio, question.noise, budget)
    votes = next(iter(comparison.questions.values())).votes
    assert votes is not None
    return cancelling.of_votes(comparison.pair, votes.label, votes.trees, budget)


def _ratio(question: LabelQuestion) -> float:
    return float(question.scales[1])


def form_of(left: Array, right: Array, plus: float = 0.0) -> Json:
    sides = zip(SIDES, (left, right), strict=True)
    form = {side: [[at, _short(w)] for at, w in enumerate(own.tolist()) if w] for side, own in sides if own.any()}
    return form | ({"plus": _short(plus)} if plus else {})


def _short(number: float) -> float:
    return int(number) if float(number).is_integer() and abs(number) < 2**53 else float(number)


def within(forms: list[Json], most: float) -> Json:
    return {"kind": "scores", "of": forms, "min": -_short(most), "max": _short(most)}


def differences(question: ScoreQuestion, mixes: Array | None = None) -> list[Json]:
    """Left less right, for each compared output or for each of `mixes` of them."""
    (left, right), scales = question.outputs, [float(scale) for scale in question.scales]
    mixes = np.eye(len(left.matrix)) if mixes is None else mixes
    rows = zip(mixes @ left.matrix, mixes @ right.matrix, mixes @ (left.offset - right.offset), strict=True)
    return [form_of(ours * scales[0], -theirs * scales[1], plus) for ours, theirs, plus in rows]


def _scores(claim: Claim, comparison: Comparison, result: Result) -> None:
    question, models = comparison.scores, comparison.plain.models
    if question is None and "score" in comparison.sums:  # The links only pick a class.
        return _labels(claim, comparison, "score", result.exact)
    if question is None:
        left, right = (np.eye(leaf_scores(model).shape[1]) for model in models)
        order = class_order(*models).order
        left, right = (
            (left[-1:], right[-1:]) if len(left) != len(right) else (left, right if order is None else right[order])
        )
        return claim.state(within([form_of(a, -b) for a, b in zip(left, right, strict=True)], 0))
    if isinstance(question, LinkedScores):
        return _linked_scores(claim, question)
    if question.after_link:
        raise Refused(DIFFERENT_LINKS)
    statement = within(differences(question), question.noise)
    if question.centred and question.proved_gap > question.noise:
        unit = np.eye(len(question.tol))
        spreads = differences(question, np.array([unit[i] - unit[j] for i, j in combinations(range(len(unit)), 2)]))
        options = statement, within(spreads, question.noise * (1 + (comparison.tol is None)))
        tries = [(option, boxes) for boxes in (0, FEW_BOXES) for option in options] + [(statement, None)]
        if not any(claim.holds(option, boxes=boxes) for option, boxes in tries):
            claim.state(options[1])
    else:
        claim.state(statement)
    for side, (own, outputs) in enumerate(zip(question.sides, question.outputs, strict=True)):
        if outputs.matrix.tolist() in ([[0, 1]], [[1, 0]]):  # The other class's score follows from the compared one.
            total = {SIDES[side]: [[0, 1], [1, 1]], "plus": -round(own.terms(np.ones(2)).upper)}
            claim.holds(within([total], FOLLOWS_WITHIN), boxes=0)
    return None


def _linked_scores(claim: Claim, question: LinkedScores) -> None:
    left, right = (side.model for side in question.sides)
    try:
        state_outputs(claim, question, question.noise)
    except Refused:
        if question.tolerance.given is not None or left.link != right.link or not question.is_proved:
            raise
        # The default tolerance is that of the raw scores, carried through the link.
        unit = np.eye(len(left.base))
        raw = (question.alignment.difference((row, row), (Fraction(1), Fraction(1))) for row in unit)
        most = max(round_up(max(terms.upper, -terms.lower)) for terms in raw)
        claim.state(within([form_of(row, -row) for row in unit], most))


def state_outputs(claim: Claim, question: LinkedScores | LinkedLabels, most: float) -> None:
    places = question.outputs if isinstance(question, LinkedScores) else [[own] for own in question.pair.class_numbers]
    if not all(map(np.array_equal, *places)):
        raise Refused("the wrappers give their classes in different places")
    folds, widths = question.folds, {len(side.model.base) for side in question.sides}
    if len(widths) > 1 or len(set(map(len, folds.steps))) > 1:
        raise Refused(DIFFERENT_LINKS)
    statement = {"kind": "outputs", "within": _short(most), "folds": folds.partners, "apart": 0}
    if not claim.holds(statement, boxes=0):  # Equal scores pass through any equal steps, however steep.
        if not folds.differences:
            raise Refused(DIFFERENT_LINKS)
        apart = max(round_up(max(terms.upper, -terms.lower)) for terms in folds.differences)
        claim.state(statement | {"apart": _short(apart)})


def _labels(claim: Claim, comparison: Comparison, part: str, exact: bool) -> None:
    """Exactly where the verdict allows, and with sums also by leads that rounding cannot undo."""
    question = comparison.sums.get(part)
    pair = comparison.pair if question is None else question.pair
    own_rules = comparison.cutoffs is not None or part == "score"
    if question is None and any(isinstance(model, Additive) for model in pair.models):  # Single trees, or pure leaves.
        question = label_question(pair, None)
    if isinstance(question, LinkedLabels):
        if len({side.model.rule for side in question.sides}) > 1:
            raise Refused("the label rules differ, and apply after a link that the checker does not evaluate")
        if "score" not in comparison.questions and not (question.band_is_tolerance or question.computes_alike):
            raise Refused("ties count in a forest or a vote, and the links are not shown to break them alike")
        return state_outputs(claim, question, question.tol)
    if isinstance(question, MarginQuestion):
        for down, direction in enumerate(question.directions):
            for side in 0, 1:
                statement = _matching(direction.pair, side, True)
                statement["matches"] = [statement["matches"][1 - (down ^ side)]]
                _outside_band(claim, direction, statement, side)
        return None
    if not any(isinstance(model, Additive) for model in pair.models):
        return claim.state(_matching(pair, 0, own_rules))
    question = cast(LabelQuestion, question)
    proved = exact and _exactly(claim, comparison, part, question, _matching(pair, 0, own_rules))
    if not proved and not question.band_is_tolerance:
        raise Refused("ties count in a forest or a vote, and the exact sums are not shown to break them alike")
    for side in 0, 1:
        _outside_band(claim, question, _matching(pair, side, own_rules), side, proved)
    return None


def _exactly(claim: Claim, comparison: Comparison, part: str, question: LabelQuestion, statement: Json) -> bool:
    """Whether the exact sums give the same labels. They need not, where rounding decides a tie alike in both."""
    boxes = FEW_BOXES if len(statement["matches"]) <= _MANY_CLASSES else 0
    try:
        claim.state(statement, _ratio(question), boxes if question.band_is_tolerance else None)
    except Counterexample as found:
        models = question.pair.models
        numbers = np.split(np.array(found.leaves, dtype=np.intp), [len(models[0].nodes.roots)])
        leaves = [np.flatnonzero(m.nodes.split == LEAF)[own, None] for m, own in zip(models, numbers, strict=True)]
        if comparison.severity_at(part, leaves)[0] and not found.has_counters:
            raise
        return False
    except (OutOfBudget, Refused):
        claim.budget.check()
        return False
    return True


def _outside_band(claim: Claim, question: LabelQuestion, statement: Json, side: int, optional: bool = False) -> None:
    """A vote has no near ties, so only a sum gets a lead."""
    scales, ratio = [float(scale) for scale in question.scales], _ratio(question)
    if question.sides[side].is_own_sum:
        statement = statement | {"lead": question.band / scales[side]}
    robust = statement | {"keeps": question.slack[1 - side] / scales[1 - side]}
    if not question.sides[1 - side].is_own_sum:
        robust = statement
    if not claim.holds(robust, ratio, 0 if optional else FEW_BOXES) and not optional:
        claim.state(statement, ratio)


def _matching(pair: Pair, side: int, own_rules: bool) -> Json:
    """That where one model gives a class, the other gives its match."""
    ours, theirs = pair.class_numbers[side].tolist(), pair.class_numbers[1 - side].tolist()
    places = {number: place for place, number in enumerate(theirs)}
    matches = [[place, places.get(number)] for place, number in enumerate(ours)]
    statement = {"kind": "labels", "from": SIDES[side], "matches": matches}
    return statement | ({"rules": [rule_of(model) for model in pair.models]} if own_rules else {})


def rule_of(model: Model) -> Json:
    """A label rule that is not the snapshot's own, such as the user's cut-off."""
    assert isinstance(model, Additive) and model.rule is not None
    if model.rule.after_link:
        raise Refused("the cut-off applies after a link that the checker does not evaluate")
    return {"classes": model.classes, "cut": model.rule.cut, "below": model.rule.below, "first": model.rule.first}
