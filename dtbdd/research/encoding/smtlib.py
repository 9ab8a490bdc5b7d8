"""Any two models in SMT-LIB. Every symbol is our own: users' names and values stand in comments only."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from itertools import permutations
from typing import Any

import numpy as np

from dtbdd.checkers.on_diagrams import DiagramQuestion
from dtbdd.checkers.protocol import Votes
from dtbdd.comparison.questions import Comparison
from dtbdd.diagrams.vote_circuit import Ballot, weighted_winners
from dtbdd.errors import UnsupportedError
from dtbdd.research.encoding.legend import cell_texts, comments
from dtbdd.space.arrays import Array
from dtbdd.space.grid import Grid
from dtbdd.trees.cell_trees import CellTrees
from ensembles.engines.sat.circuits import labels_differ
from ensembles.sparse_leaves import Entries
from ensembles.sums.question import SumQuestion
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.side import Side, link_of

_READING = (
    "Each feature is cut into cells, and any input in a cell does as well as another. A solution picks the cells."
)


def write(comparison: Comparison, heading: list[str]) -> str:
    script = _Script(comparison.pair.trees.grid)
    for axis, texts in enumerate(cell_texts(comparison.pair.cells)):
        script.lines += comments(";", (f"cell{axis} = {cell}: {text}" for cell, text in enumerate(texts)))
        script.lines += [f"(declare-const cell{axis} Int)", f"(assert (<= 0 cell{axis} {len(texts) - 1}))"]
    ways = [
        script.define("Bool", _differ(script, comparison, part), f"{part}s_differ") for part in comparison.questions
    ]
    goal = script.any(ways)
    return _whole([*heading, _READING], [*script.lines, f"(assert {goal})"])


def satisfiable(heading: list[str]) -> str:
    return _whole(heading, ["(assert true)"])


def _whole(heading: list[str], body: list[str]) -> str:
    start = ["(set-option :produce-models true)", "(set-logic QF_LIRA)"]
    return "\n".join([*comments(";", heading), *start, *body, "(check-sat)", ""])


def _real(number: Any) -> str:
    exact = Fraction(number)
    size = f"{abs(exact.numerator)}.0"
    size = size if exact.denominator == 1 else f"(/ {size} {exact.denominator}.0)"
    return f"(- {size})" if exact < 0 else size


def _joined(operator: str, terms: Sequence[str], neutral: str) -> str:
    return f"({operator} {' '.join(terms)})" if len(terms) > 1 else terms[0] if terms else neutral


class _Script:
    """Definitions, one after another. It also serves as the `Gates` of a vote."""

    true, false = "true", "false"

    def __init__(self, grid: Grid) -> None:
        self.lines: list[str] = []
        self._grid, self._names, self._tests = grid, dict[str, str](), dict[int, str]()

    def define(self, sort: str, term: str, name: str = "") -> str:
        if name or (term[0] == "(" and term not in self._names):
            self._names[term] = name or f"t{len(self._names)}"
            self.lines.append(f"(define-fun {self._names[term]} () {sort} {term})")
        return self._names[term] if name or term[0] == "(" else term

    def negate(self, signal: str) -> str:
        return f"(not {signal})"

    def all(self, signals: Sequence[str]) -> str:
        return self.define("Bool", _joined("and", signals, self.true))

    def any(self, signals: Sequence[str]) -> str:
        return self.define("Bool", _joined("or", signals, self.false))

    def count(self, counter: Sequence[str], signals: Sequence[str]) -> list[str]:
        for signal in signals:
            steps = zip([*counter, self.false], [self.true, *counter], strict=True)
            counter = [self.define("Bool", f"(or {had} (and {one_less} {signal}))") for had, one_less in steps]
        return list(counter)

    def linear(self, terms: Iterable[tuple[Any, str]], constant: Any = 0) -> str:
        parts = [term if weight == 1 else f"(* {_real(weight)} {term})" for weight, term in terms if weight]
        return self.define("Real", _joined("+", parts + ([_real(constant)] if constant else []), "0.0"))

    def tree(self, trees: CellTrees, member: int, sort: str, leaf: Callable[[int], str]) -> str:
        start, done = int(trees.roots[member]), list[str]()
        for node in reversed(range(start, start + int(trees.lengths[member]))):
            if (test := int(trees.test[node])) < 0:
                done.append(leaf(node))
            else:
                left, right = done.pop(), done.pop()
                done.append(left if left == right else self.define(sort, f"(ite {self._test(test)} {left} {right})"))
        return done[0]

    def _test(self, test: int) -> str:
        if test not in self._tests:
            grid, axis = self._grid, int(self._grid.test_axis[test])
            cut, left = int(grid.test_cut[test]), grid.left_cells(test)
            loose = [cell for cell in range(grid.ordered[axis], grid.sizes[axis]) if left >> cell & 1]
            self._tests[test] = self.any(
                ([f"(< cell{axis} {cut})"] if cut else []) + [f"(= cell{axis} {c})" for c in loose]
            )
        return self._tests[test]


def _differ(script: _Script, comparison: Comparison, part: str) -> str:
    if comparison.on_diagrams:
        circuits = DiagramQuestion(comparison.pair)
        return str(labels_differ(script, circuits, _ballots(script, circuits.trees, circuits.label)))
    if (votes := comparison.questions[part].votes) is not None:
        return _votes_differ(script, votes)
    if part == "score" and comparison.scores is not None:
        return _scores_differ(script, comparison.scores)
    question = comparison.sums[part]
    if question.wrapped:
        raise UnsupportedError(f"the labels are picked after {_links(question)}, which SMT-LIB lacks; use compare")
    left, right = (_label(script, *own) for own in zip(question.sides, question.pair.class_numbers, strict=True))
    return f"(distinct {left} {right})"


def _links(question: SumQuestion) -> str:
    names = list(dict.fromkeys(link_of(side.model) for side in question.sides))
    return f"the link{'s' * (len(names) - 1)} {' and '.join(names)}"


def _ballots(script: _Script, trees: CellTrees, label: Array) -> list[Ballot]:
    labels = label.tolist()

    def gives(member: int, given: int) -> str:
        return script.tree(trees, member, "Bool", lambda node: script.true if labels[node] == given else script.false)

    ballots: list[Ballot] = []
    for member in range(len(trees.roots)):
        nodes = trees.nodes_of([member])
        ballots.append({own: gives(member, own) for own in np.unique(label[nodes][trees.test[nodes] < 0]).tolist()})
    return ballots


def _votes_differ(script: _Script, votes: Votes) -> str:
    trees, labels = votes.trees, votes.label.tolist()
    if votes.is_pair:
        return "(distinct {} {})".format(*(script.tree(trees, k, "Int", lambda n: str(labels[n])) for k in (0, 1)))
    ballots = _ballots(script, trees, votes.label)
    left, right = weighted_winners(script, ballots, votes.left_members, votes.listed_weights)
    return script.negate(script.any([script.all([left[label], right[label]]) for label in left if label in right]))


def _totals(script: _Script, side: Side, entries: Entries, base: Array, factor: Fraction) -> list[str]:
    """Per raw score, `base` plus `factor` times the entries of the leaves reached."""
    terms: list[list[tuple[Fraction, str]]] = [[] for _ in base]
    for member, first in enumerate(side.model.first_output.tolist()):
        root = int(side.trees.roots[member])
        for output in range(first, first + side.width):
            amounts = entries.at(side.nodes[root : root + side.trees.lengths[member]], output)
            texts = dict(enumerate(map(_real, amounts.tolist()), root))
            terms[output].append((factor, script.tree(side.trees, member, "Real", texts.__getitem__)))
    return [script.linear(own, constant) for own, constant in zip(terms, base.tolist(), strict=True)]


def _raw_scores(script: _Script, side: Side) -> list[str]:
    return _totals(script, side, side.model.entries, side.model.base, side.factor)


def _label(script: _Script, side: Side, numbers: Array) -> str:
    scores, rule = _raw_scores(script, side), side.model.rule
    assert rule is not None
    if rule.cut is not None:
        above, otherwise = numbers[int(not rule.below)], numbers[int(rule.below)]
        return script.define("Int", f"(ite (> {scores[rule.first - 1]} {_real(rule.cut)}) {above} {otherwise})")
    best, label = scores[0], str(numbers[0])
    for score, number in zip(scores[1:], numbers[1:].tolist(), strict=True):
        label = script.define("Int", f"(ite (> {score} {best}) {number} {label})")
        best = script.define("Real", f"(ite (> {score} {best}) {score} {best})")
    return label


def _scores_differ(script: _Script, question: ScoreQuestion) -> str:
    if question.after_link:
        advice = "; try --on label" if all(side.original.classes is not None for side in question.sides) else ""
        raise UnsupportedError(f"the scores can only be compared after {_links(question)}, which SMT-LIB lacks{advice}")
    sides, tolerance, outputs = question.sides, question.tolerance, question.outputs
    raw = [_raw_scores(script, side) for side in sides]

    def weighted(totals: list[list[str]], output: int, signed: bool) -> Iterable[tuple[Fraction, str]]:
        for side, sign in (0, 1), (1, -1):
            weights = np.broadcast_to(outputs[side].matrix[output], len(totals[side])).tolist()
            for weight, total in zip(weights, totals[side], strict=True):
                yield Fraction(sign * weight if signed else abs(weight)) * question.scales[side], total

    offsets = (outputs[0].offset - outputs[1].offset).tolist()
    gaps = [script.linear(weighted(raw, output, True), offset) for output, offset in enumerate(offsets)]
    if tolerance.given is None:
        allowed = [_totals(script, side, *own, Fraction(1)) for side, own in zip(sides, tolerance.allowed, strict=True)]
        tols = shares = [script.linear(weighted(allowed, output, False)) for output in range(len(gaps))]
    else:
        tols, shares = [_real(tolerance.given)] * len(gaps), [_real(Fraction(tolerance.given) / 2)] * len(gaps)
    beyond = script.any([f"(or (> {gap} {tol}) (> (- {gap}) {tol}))" for gap, tol in zip(gaps, tols, strict=True)])
    if not question.centred:
        return beyond
    spread = [f"(> (- {gaps[i]} {shares[i]}) (+ {gaps[j]} {shares[j]}))" for i, j in permutations(range(len(gaps)), 2)]
    return script.all([beyond, script.any(spread)])
