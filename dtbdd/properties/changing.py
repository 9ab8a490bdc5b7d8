"""The two properties that are about changing features: `ignores` and `monotone`."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.properties.findings import Amount, Finding, Status
from dtbdd.properties.flips import Flips, class_ranks
from dtbdd.properties.model_under_check import ModelUnderCheck
from dtbdd.properties.moves import Change, Moves
from dtbdd.properties.property import Property, not_proved
from dtbdd.properties.scores import Scores
from dtbdd.properties.twins import Twin
from dtbdd.properties.witnesses import Evaluated, Witnesses
from dtbdd.reasons import Reason
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from dtbdd.space.values import spell
from dtbdd.study.options import TOL_DIGITS
from dtbdd.text import rounded_up
from ensembles.optimise.climbing import climb
from ensembles.optimise.maximising import maximise, why_open
from ensembles.optimise.objective import Bounds, OnPoints

_FLOAT64_NOISE, _FLOAT32_NOISE = 2.0**-46, 2.0**-22
_VISIBLE = 1e-6  # A change in a probability.
_CANNOT_ALL_MOVE = "A softmax's probabilities cannot all move one way; --on score asks about the raw scores."
_HIDDEN = "the exact sums move by up to {:.3g}, but the library's rounding hides that; give a larger --tol"


class Changing(Property):
    """Changing the features `names` changes nothing; or with a `sign`, raising the one never lowers, or raises, it.

    `parts` are "score", "label" or both. A `declared` constraint is about the raw scores, as its library has it.
    Unless it is to be `witnessed`, a failure comes without inputs. With `in_outputs`, a direction is that of a
    softmax's probabilities, and not of its raw scores.
    """

    def __init__(
        self,
        subject: ModelUnderCheck,
        names: Sequence[str],
        sign: int,
        parts: Sequence[str],
        tol: float | None,
        declared: bool = False,
        witnessed: bool = True,
        in_outputs: bool = False,
    ) -> None:
        found = [subject.columns_named(name) for name in names]
        columns = [column for own in found for column in own]
        order = subject.order(columns) if sign else None
        if sign and order is None:
            raise UsageError(
                f"{spell(names[0])} is categorical, so it has no order; if it holds numbers, list them in a --domain"
            )
        self.subject, self._tol, self._witnessed = subject, tol, witnessed
        twin = Twin(subject, subject.axes_of(columns), order if columns else None)
        self.change = Change(twin, sign if columns else 0)
        self._witnesses = Witnesses(subject, self.change.twin)
        self.moves: Moves | None = None
        self._best: Bounds | None = None
        self._of_softmax = False
        if "score" in parts and subject.scores is not None:
            scores = Scores(subject.scores.side, True) if declared else subject.scores
            # The probabilities add up to 1, so none falls only if no difference between two classes moves at all.
            self._of_softmax = in_outputs and bool(sign) and scores.link.name == "softmax"
            self.moves = Moves(self.change, scores, centred=self._of_softmax)
        self.labels = "label" in parts and not (sign and self.moves and len(subject.labels.classes) > 2)
        if self.labels and sign and class_ranks(subject.labels) is None:
            raise UnsupportedError("the model's classes are more than two words, so its labels have no order")
        known = [
            subject.scope.columns[own[0]].name if len(own) == 1 else n for n, own in zip(names, found, strict=True)
        ]
        self.asked = self._asked(known, sign, declared)
        if absent := tuple(name for name, own in zip(names, found, strict=True) if not own):
            claim = f"{self.asked.claim} (the model does not name {', '.join(map(spell, absent))})"
            self.asked = replace(self.asked, claim=claim, absent=absent)
        if declared and self.moves is not None and subject.scores is not None and subject.scores.has_link:
            self.asked = replace(self.asked, narrowing="raw scores, as the model declares it")
        elif "label" in parts and not self.labels and not self._of_softmax:
            self.asked = replace(self.asked, narrowing="no direction for the labels of several classes")
        elif sign and not in_outputs and self.moves is not None and self.moves.scores.link.name == "softmax":
            self.asked = replace(self.asked, narrowing="raw scores, not probabilities")

    def _asked(self, names: list[str], sign: int, declared: bool) -> Finding:
        scores, listed = self.moves and self.moves.scores, ", ".join(map(spell, names))
        measure = ""
        if scores:
            measure = scores.words("raw score" if scores.has_link and not scores.after_link else scores.output_noun)
        label = f"the label{self.subject.cutoffs or ''}"
        if not sign:
            what = " or ".join(filter(None, [measure, label if self.labels else ""]))
            claim = f"changing only {listed} never changes {what}"
            return Finding("ignores", f"ignores {listed}", claim, Status.UNKNOWN, tuple(names), measure=measure)
        verb = "lowers" if sign > 0 else "raises"
        clauses = [f"{verb} {measure}"] if measure else []
        if self.moves is not None and self._of_softmax:
            clauses, measure = [f"{verb} any class's probability"], _between_classes(self.moves)
        if self.labels and len(classes := self.subject.labels.classes) == 2:
            clauses.append("turns {} from {} to {}".format(label, *map(spell, classes[::-sign])))
        elif self.labels:
            clauses.append(f"{verb} {label}")
        claim = f"raising {listed} from one number to another never {' or '.join(clauses)}"
        title = f"monotone {listed}={'up' if sign > 0 else 'down'}"
        return Finding("monotone", title, claim, Status.UNKNOWN, tuple(names), measure=measure, declared=declared)

    def decide(self, budget: Budget) -> Finding:
        found = replace(self.asked, verdict=Status.HOLDS)
        if self.moves is not None:
            found = self._by_scores(self.moves, budget.part(budget.remaining * (0.6 if self.labels else 1)))
        if self.labels and found.verdict is not Status.FAILS:
            found = self._by_labels(found, budget)
        if found.verdict is Status.FAILS:
            return replace(found, caveats=(), reason=_CANNOT_ALL_MOVE if self._of_softmax else "")
        return found

    def _by_scores(self, moves: Moves, budget: Budget) -> Finding:
        change, best = self.change, moves.start()
        if not best.lower and moves.treewise():
            found = replace(self.asked, verdict=Status.HOLDS, largest=Amount(0.0, 0.0), tol=self._tol or 0.0)
            # The library's interpolation wavers in the last place, even where its curve is flat.
            wavers = any(step.name == "interpolate" for steps in moves.scores.link.folds for step in steps)
            return self._with_bound(found, moves, 0.0) if change.sign and wavers else found
        tol = _FLOAT64_NOISE * moves.size if self._tol is None else self._tol

        def severity(points: Array) -> Array:
            return np.asarray(moves.shown(change.leaves(points), tol) * change.twin.in_order(points))

        def is_open() -> bool:
            return best.upper > tol and not severity(best.point[None])[0]

        if change.sign and not moves.scores.after_link and is_open():
            best = moves.by_steps(best, tol, budget)
        # First for any move, and then for one that no rounding hides.
        for enough in tol, tol + 2 * (moves.rounding if moves.rounding is not None else 1e-5 * moves.size):
            if is_open():
                best = maximise(moves.objective, change.twin.boxes, budget, best, tol, enough)
        if moves.only_shifts(best.point, tol) and best.lower > tol:
            self.moves = Moves(change, moves.scores, centred=True)
            self.asked = replace(self.asked, measure=_between_classes(self.moves))
            return self._by_scores(self.moves, budget)
        self._best = best
        found = replace(self.asked, tol=tol, rounding=moves.rounding, largest=Amount(best.lower, best.upper))
        if severity(best.point[None])[0]:
            if not self._witnessed:
                return replace(found, verdict=Status.FAILS)
            examples, leaves = self._telling(best, severity)
            if moves.scores.link.name in ("sigmoid", "softmax") and moves.in_outputs(leaves)[0] < _VISIBLE:
                examples, leaves = self._unsaturated(moves, best, severity) or (examples, leaves)
            if not moves.shown(leaves, tol)[0]:
                return replace(found, reason=Reason.UNCONFIRMED)
            return replace(found, verdict=Status.FAILS, witnesses=examples)
        if self._tol is None and tol < best.upper <= _FLOAT32_NOISE * moves.size and not budget.timed_out:
            tol = best.upper  # The worst move is one that storing in float32 explains, and the library does not show.
        if best.upper > tol:
            hidden = best.lower > tol and not budget.timed_out
            return replace(found, reason=_HIDDEN.format(best.upper) if hidden else why_open(moves.objective, budget))
        return self._with_bound(replace(found, verdict=Status.HOLDS, tol=tol), moves, best.upper)

    def _with_bound(self, found: Finding, moves: Moves, move: float) -> Finding:
        """From the exact sums, which `move` at most, to the library's outputs."""
        side = moves.side
        rounding = 2 * side.output_rounding if moves.rounding is None else moves.rounding
        if rounding == math.inf or (self._tol is not None and move + rounding > found.tol * TOL_DIGITS):
            detail = f"With the library's own rounding, a move is within {rounded_up(move + rounding)}."
            return not_proved(found, [Caveat("rounding", detail)])
        bound = move + rounding
        if moves.scores.has_link and not moves.scores.after_link:
            bound = side.stretched(bound) + 2 * side.link_error
        return replace(found, rounding=rounding, bound=bound)

    def _telling(self, best: Bounds, severity: OnPoints) -> Evaluated:
        """Of the pairs that show a move, one that flips the label too makes the better witness."""
        if not self.labels:
            return self._witnesses.telling(best.point, best.box, severity)
        flips = Flips(self.change, self.subject.labels)

        def preferring(points: Array) -> Array:
            return np.asarray(severity(points) * (1 + 1e9 * flips.severity(points)))

        tried = [best.point] if best.box is not None else [best.point, *self.change.probes()]
        points = self.change.twin.settled(np.array(tried))
        return self._witnesses.telling(points[preferring(points).argmax()], best.box, preferring)

    def _unsaturated(self, moves: Moves, best: Bounds, severity: OnPoints) -> Evaluated | None:
        """Far from 0, a raw score moves without its probability. Look for a pair where users would see both move."""
        change, scores = self.change, moves.scores

        def nearness(points: Array) -> Array:
            halves = (scores.exact(leaves) for leaves in change.leaves(points))
            leads = (np.ptp(np.sort(own)[:, -2:], axis=1) if own.shape[1] > 1 else np.abs(own[:, 0]) for own in halves)
            return np.where(severity(points) > 0, -np.fmin(*leads), -np.inf)

        def visible(points: Array) -> Array:
            return np.asarray(severity(points) * (moves.in_outputs(change.leaves(points)) >= _VISIBLE))

        window = change.twin.boxes.window(best.box)
        found = climb(change.objective(nearness), window, best._replace(lower=-np.inf), best.point, Budget())
        return self._telling(found, visible) if visible(found.point[None])[0] else None

    def _by_labels(self, found: Finding, budget: Budget) -> Finding:
        flips = Flips(self.change, self.subject.labels)
        try:
            flip = flips.search(budget)
        except OutOfBudget as error:
            proved = "; the scores are proved" if found.verdict is Status.HOLDS and self.moves is not None else ""
            return replace(found, verdict=Status.UNKNOWN, reason=found.reason or f"{error}{proved}")
        if flip.point is None:
            return found if flip.exact or found.verdict is not Status.HOLDS else self.with_band(found)
        examples, leaves = self._witnesses.telling(flip.point, flip.box, flips.severity)
        if not flips.flipped(leaves)[0]:
            return replace(found, verdict=Status.UNKNOWN, reason=Reason.UNCONFIRMED)
        return replace(found, verdict=Status.FAILS, witnesses=examples, reason="")

    def measure(self, finding: Finding, budget: Budget) -> Finding:
        if self.moves is None or finding.largest == Amount(0.0, 0.0):
            return finding
        return replace(finding, largest=self.size(budget))

    def size(self, budget: Budget) -> Amount:
        """The largest move that the property does not allow."""
        moves = self.moves
        assert moves is not None
        best = maximise(moves.objective, self.change.twin.boxes, budget, self._best or moves.start())
        examples = self._witnesses.attaining(best.point, best.box, moves.value) if best.lower else ()
        return Amount(best.lower, best.upper, examples)


def _between_classes(moves: Moves) -> str:
    if moves.against_first:
        return "a difference between a class's raw score and the first class's"
    return "a difference between two classes' raw scores"
