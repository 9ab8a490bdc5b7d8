"""The certificate of properties that hold. The model stands on both sides, and a feature that changes is two inputs."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from dtbdd.certificates.checker import SIDES, Json, Refused
from dtbdd.certificates.of_verdicts import FEW_BOXES, explaining, form_of, rule_of, within
from dtbdd.certificates.prover import Certificate, Claim
from dtbdd.certificates.scopes import scope_of, window_scopes
from dtbdd.properties.changing import Changing
from dtbdd.properties.findings import Checked, Finding
from dtbdd.properties.labels import NEITHER, Labels
from dtbdd.properties.model_under_check import ModelUnderCheck
from dtbdd.properties.property import Property
from dtbdd.properties.ranges import Within
from dtbdd.properties.stability import Stable
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_up
from dtbdd.trees.model import Model
from ensembles.optimise.boxes import Boxes
from ensembles.optimise.maximising import maximise
from ensembles.optimise.objectives import Largest


def of_properties(checked: Checked, properties: Sequence[Property], model: Model, budget: Budget) -> str:
    """One claim for each of `properties`, which all hold; or one for each window around the rows."""
    with explaining("these properties", checked):
        if not properties:
            raise Refused("none was asked for, and the model declares none")
        certificate = Certificate(model, model)
    for own, finding in zip(properties, checked.properties, strict=True):
        with explaining(f'"{finding.title}"', checked):
            if isinstance(own, Changing):
                _changing(certificate, checked.subject, own, finding, budget)
            elif isinstance(own, Within):
                _within(certificate, checked.subject, own, finding, budget)
            elif isinstance(own, Stable):
                _stable(certificate, checked.subject, own, budget)
            else:
                raise Refused("the checker has no statement for such a property")
    with explaining("these properties", checked):
        return certificate.text(caveat.kind for caveat in checked.caveats)


def _scopes(subject: ModelUnderCheck, boxes: Boxes) -> Iterator[tuple[int, Json]]:
    if boxes.is_whole:
        return iter([(0, scope_of(subject.cells, subject.reading.frame))])
    return window_scopes(subject.cells, boxes.low, boxes.high, subject.reading.frame)


def _changing(
    certificate: Certificate, subject: ModelUnderCheck, own: Changing, finding: Finding, budget: Budget
) -> None:
    """Near rows, the left input is in the window. An order needs the same values on both sides, so it has all."""
    sign, whole, trees = own.change.sign, scope_of(subject.cells)["inputs"], len(subject.model.nodes.roots)
    columns = [column for name in finding.features for column in subject.columns_named(name)]
    for _, scope in _scopes(subject, subject.boxes):
        inputs = list(scope["inputs"])
        for column in dict.fromkeys(columns):
            free = whole[column] | ({"one_hot": _twin_group(whole, column)} if "one_hot" in whole[column] else {})
            if sign:
                free = {key: sorted(given) if key == "values" else given for key, given in free.items()}
                free.pop("missing", None)
            inputs[column] = (free if sign else inputs[column]) | {"right": None}
            inputs.append(free | {"left": None})
        scope = scope | {"inputs": inputs} | ({"rising": [columns[0], len(whole)]} if sign else {})
        claim = certificate.claim(scope, [[[tree, trees + tree] for tree in range(trees)]], budget)
        if own.moves is not None:
            _scores(claim, own, sign, 0.0 if own.moves.scores.after_link else finding.tol)
        if own.labels and subject.labels.margins.linear:
            _labels(claim, subject, sign)
        elif own.labels:
            _raw_scores(claim, subject.labels.signs[None] * (sign or 1), sign)


def _twin_group(inputs: list[Json], column: int) -> int:
    """A number that no one-hot group has, for the twin of this column's."""
    return int(1 + max(entry.get("one_hot", 0) for entry in inputs) + inputs[column]["one_hot"])


def _never_falls(rows: Sequence[Array], sign: int, tol: float) -> Json:
    statement = within([form_of(-row, row) for row in rows], tol)
    return statement | ({"max": None} if sign else {})


def _raw_scores(claim: Claim, signs: Array, sign: int) -> None:
    """Behind a link that the checker does not evaluate, each raw score has to go the way that it counts."""
    unit = np.eye(signs.shape[1])
    ways = [(raw, way) for raw, own in enumerate(signs.T) for way in (1, -1) if not (own * way <= 0).all()]
    if not claim.holds(_never_falls([unit[raw] * way for raw, way in ways] if sign else list(unit), sign, 0)):
        raise Refused("it is not shown for the raw scores, and the checker evaluates no link")


def _scores(claim: Claim, own: Changing, sign: int, tol: float) -> None:
    assert own.moves is not None
    if own.moves.scores.after_link:
        _raw_scores(claim, own.moves.weights, sign)
    else:
        claim.state(_never_falls(list(own.moves.weights), sign, tol))


def _rules(subject: ModelUnderCheck, first: int, second: int) -> Json:
    deciders = subject.labels.deciders
    return {} if subject.cutoffs is None else {"rules": [rule_of(deciders[first]), rule_of(deciders[second])]}


def _exactly_or_outside_band(claim: Claim, statement: Json, labels: Labels) -> None:
    pairs = combinations(range(len(labels.classes)), 2)
    band = max((3 * labels.margin(*pair)[1] for pair in pairs), default=0.0)
    if not band:
        claim.state(statement)
    elif not claim.holds(statement, boxes=FEW_BOXES):
        claim.state(statement | {"lead": band})


def _labels(claim: Claim, subject: ModelUnderCheck, sign: int) -> None:
    count = len(subject.labels.classes)
    if sign and count > 2:
        raise Refused("the checker knows no order of more than two classes")
    kept = [count - 1 if sign > 0 else 0] if sign else list(range(count))
    margin = subject.cutoffs is not None and subject.cutoffs.margin > 0
    for classes in ([own] for own in kept) if margin else [kept]:
        statement = {"kind": "labels", "from": SIDES[0], "matches": [[own, own] for own in classes]}
        _exactly_or_outside_band(claim, statement | _rules(subject, classes[0], count - 1 - classes[0]), subject.labels)


def _within(certificate: Certificate, subject: ModelUnderCheck, own: Within, finding: Finding, budget: Budget) -> None:
    """Bounds on the scores before the link, from which the range of the outputs follows."""
    reach, bounds = own.reach, dict[tuple[int, int], float]()
    for output, sign, limit in own.limits:
        goal, ways = reach.of_output(output, sign), reach.ways(output, sign)
        tops = [round_up(terms.upper) for terms in goal.sums]
        if isinstance(goal, Largest):
            level = goal.level_for(own.allowed(limit)) if reach.scores.has_link else limit + finding.tol
            tops = [min(tops[0], level)]
        elif goal.above(tops) > own.allowed(limit):
            tops = [maximise(reach.of_score(*way), reach.boxes, budget).upper for way in ways]
        if not np.isfinite(tops).all() or not (isinstance(goal, Largest) or goal.above(tops) <= own.allowed(limit)):
            raise Refused("it does not follow from a bound on each raw score, and the checker evaluates no link")
        bounds |= {way: min(top, bounds.get(way, top)) for way, top in zip(ways, tops, strict=True)}
    if not bounds:
        raise Refused("the range has no end")
    for _, scope in _scopes(subject, subject.boxes):
        claim = certificate.claim(scope, [[]], budget)
        for (score, way), top in bounds.items():
            row, rounding = reach.scores.basis[score], float(reach.scores.rounding[score])
            first, second = (
                {"kind": "scores", "of": [form_of(row, 0 * row)], "min": None, "max": None, end: way * most}
                for end in ["max" if way > 0 else "min"]
                for most in (top, top + 3 * rounding)
            )
            if not claim.holds(first):  # The verdict is about the library's sums, which may round into the range.
                claim.state(second)


def _stable(certificate: Certificate, subject: ModelUnderCheck, own: Stable, budget: Budget) -> None:
    count = len(subject.labels.classes)
    for window, scope in _scopes(subject, own.near.boxes):
        if (label := int(own.own[window])) != NEITHER and count > 1:
            others = [other for other in range(count) if other != label]
            statement = {"kind": "labels", "from": SIDES[0], "matches": [[other, None] for other in others]}
            claim = certificate.claim(scope, [[]], budget)
            _exactly_or_outside_band(claim, statement | _rules(subject, others[0], others[0]), subject.labels)
