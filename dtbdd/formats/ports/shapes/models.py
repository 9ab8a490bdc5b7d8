"""The model that a port's outputs are."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, partial
from typing import Any

import numpy as np

from dtbdd import limits
from dtbdd.diagrams.rule_list import RuleList, Rules
from dtbdd.errors import LimitError, UnsupportedError
from dtbdd.formats.ports.guards import at_line, with_deep_stack
from dtbdd.formats.ports.shapes.decisions import Decision, as_decision
from dtbdd.formats.ports.shapes.forests import Forest, feature_of, splits_of
from dtbdd.formats.ports.shapes.links import Linked, LinkFinder
from dtbdd.formats.ports.shapes.rules import RuleCircuit
from dtbdd.formats.ports.shapes.sums import Sum, as_sum
from dtbdd.formats.ports.symbols.algebra import Algebra
from dtbdd.formats.ports.symbols.conditions import Column, has_order
from dtbdd.formats.ports.symbols.scalars import BOOLEAN, TEXT, NotModelledError, is_missing
from dtbdd.formats.ports.symbols.tabulating import Tabulator, TooManyPathsError
from dtbdd.formats.ports.symbols.values import NULL, Choice, Constant, Value, core, new_site, number_of, same
from dtbdd.space.features import Lookup, Naming, Schema
from dtbdd.space.floats import round32
from dtbdd.space.values import value_order
from dtbdd.trees.model import NO_PREDICTION, Model
from dtbdd.trees.port import Port
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.arithmetic import Arithmetic
from ensembles.links import LabelRule, Link

_STEPS_OF_A_SMALL_TREE = 100_000


@dataclass
class Evaluated:
    """What a port gives back, over its inputs."""

    outputs: list[Value]
    columns: list[Column]
    algebra: Algebra
    source: str
    naming: Naming = Naming.FREE
    lookup: Lookup = Lookup.NAME
    notes: list[str] = field(default_factory=list)
    exp_raises: bool = False
    guards: tuple[Choice, ...] = ()  # Each is missing where all outputs are, and else 0. `outputs` leave that out.
    labels: dict[Any, Any] | None = None  # Where the text states what each value of its last output stands for.


def model_of(port: Evaluated) -> Model:
    bare = _unguarded(port)
    decision = as_decision(bare.outputs[-1], port.algebra)
    if decision is not None and (model := _classifier(bare, decision, bare.outputs[:-1])) is not None:
        return _exactly(port, model)
    *scores, last = port.outputs
    if any(score.type is TEXT for score in scores):
        raise NotModelledError("an output of text beside the label")
    if port.labels is not None:
        return _tree(port, scores, last, port.algebra.tabulator, tuple(port.labels.values()))
    if last.type is TEXT or (scores and is_label(last) and not is_label(scores[0])):
        return _tree_or_rules(port, scores, last)
    linked = LinkFinder(port.exp_raises).find(bare.outputs)
    sums = [as_sum(score, port.algebra) for score in linked.scores]
    if linked.link == Link() and not linked.float32 and all(len(own.terms) <= 1 for own in sums):
        if not scores and is_label(last):
            return _tree_or_rules(port, [], last)
        return _tree_or_rules(port, port.outputs, None)
    return _additive(bare, sums, linked)


def _unguarded(port: Evaluated) -> Evaluated:
    """Without the checks in front that leave no prediction, as a `raise` does."""
    while True:
        choices = [own for own in map(core, port.outputs) if isinstance(own, Choice) and not own.size]
        if len(choices) < len(port.outputs) or any(own.condition is not choices[0].condition for own in choices):
            return port
        first, zero = choices[0], Constant(0, BOOLEAN)
        if has_order(first.condition):
            return port
        if all(isinstance(own.yes, Constant) and own.yes.may_be_missing for own in choices):
            outputs, arms = [own.no for own in choices], (NULL, zero)
        elif all(isinstance(own.no, Constant) and own.no.may_be_missing for own in choices):
            outputs, arms = [own.yes for own in choices], (zero, NULL)
        else:
            return port
        guard = Choice(first.condition, *arms, first.line, new_site())
        port = replace(port, outputs=outputs, guards=(*port.guards, guard))


def _exactly(port: Evaluated, model: Additive) -> Model:
    """Where the sums leave some labels open, a small tree has them all."""
    assert model.port is not None
    if len(port.outputs) == 1 and (model.port.is_rough or model.unmodelled is not None):
        with suppress(TooManyPathsError):
            return _tree(port, [], port.outputs[0], Tabulator(_STEPS_OF_A_SMALL_TREE))
    return model


def is_label(value: Value) -> bool:
    return value.type.whole or value.type is TEXT


def _label(constant: Any, kind: Any) -> Any:
    if isinstance(constant, Fraction):
        return int(constant) if constant.denominator == 1 else float(constant)
    return bool(constant) if kind is BOOLEAN else constant


def _stated(port: Evaluated, label: Any) -> Any:
    if port.labels is not None and label not in port.labels:
        raise NotModelledError("a label that the comment does not list")
    return label if port.labels is None else port.labels[label]


def _facts(port: Evaluated, forest: Forest) -> dict[str, Any]:
    return _about(port, forest.lines) | {"nodes": forest.nodes()}


def _about(port: Evaluated, lines: list[int]) -> dict[str, Any]:
    """The features come last, as only all tests together show what a column holds."""
    schema = Schema(tuple(map(feature_of, port.columns)), port.naming, lookup=port.lookup)
    untyped = tuple(at for at, column in enumerate(port.columns) if not column.holds and not column.declared.whole)
    text = Port(np.array(lines, dtype=np.int32), untyped=untyped, lists_classes=port.labels is not None)
    return {"schema": schema, "source": port.source, "notes": tuple(port.notes), "port": text}


def _numbers(leaves: list[Any]) -> Any:
    try:
        return np.array(leaves, dtype=np.float64)  # NULL becomes NaN.
    except (ValueError, OverflowError):
        raise NotModelledError("a result that is a number for some inputs and text for others") from None


def _tree_or_rules(port: Evaluated, scores: Sequence[Value], label: Value | None) -> Tree:
    outputs = [*scores, *([] if label is None else [label])]
    if len(outputs) > 1 or not isinstance(core(outputs[0]), Choice) or 0 < outputs[0].size <= limits.PORT_NODES:
        return _tree(port, scores, label, port.algebra.tabulator)
    try:
        return _tree(port, scores, label, Tabulator(_STEPS_OF_A_SMALL_TREE))
    except TooManyPathsError:
        return _rule_list(port, outputs[0], is_label=label is not None)


def _rule_list(port: Evaluated, output: Value, is_label: bool) -> RuleList:
    @cache
    def tree() -> Tree:
        tabulator = Tabulator(limits.PORT_EXPANSION_STEPS)
        try:
            with at_line(lambda: 0):
                return with_deep_stack(
                    partial(_tree, port, [] if is_label else [output], output if is_label else None, tabulator, classes)
                )
        except UnsupportedError:
            raise LimitError("this needs the rules as one tree, which has too many paths; compare takes them") from None

    found = RuleCircuit(output, port.algebra)
    wires: dict[Any, list[int]] = {}
    for wire, constant, _ in found.firing:
        if constant.value == NO_PREDICTION:
            raise NotModelledError(f"the label '{NO_PREDICTION}' in a long list of rules")
        given = NO_PREDICTION if constant.may_be_missing else _label(constant.value, output.type)
        wires.setdefault(given, []).append(wire)
    outcomes = sorted(wires, key=value_order)
    classes = tuple(own for own in outcomes if own != NO_PREDICTION) if is_label else None
    by_outcome = tuple(found.circuit.any(wires[own]) for own in outcomes)
    tests, firing = splits_of([*found.tests], port.columns), tuple((wire, place) for wire, _, place in found.firing)
    rules = Rules(tests, found.circuit.netlist(), tuple(outcomes), by_outcome, firing, tree)
    return RuleList.of(rules, **_about(port, []), classes=classes)


def _tree(
    port: Evaluated,
    scores: Sequence[Value],
    label: Value | None,
    tabulator: Tabulator,
    known: tuple[Any, ...] | None = None,
) -> Tree:
    forest = Forest(port.columns)
    outputs = [*scores, *([] if label is None else [label])]
    forest.add_together([tabulator.tree(output) for output in outputs])
    silent = np.array([[is_missing(constant) for constant in leaf] for leaf in forest.leaves])
    if (silent.any(axis=1) != silent.all(axis=1)).any():
        raise NotModelledError("a result of which only a part is missing")
    if silent.all():
        raise NotModelledError("a result that is missing for every input")
    facts = _facts(port, forest)
    if silent.any():
        facts["silent"] = forest.per_node(silent[:, 0], np.bool_)
    if scores:
        values = _numbers([leaf[: len(scores)] for leaf in forest.leaves])
        facts["values"] = forest.per_node(np.where(np.isnan(values), 0.0, values), np.float64)
    if label is not None:
        labels = [
            None if is_missing(leaf[-1]) else _stated(port, _label(leaf[-1], label.type)) for leaf in forest.leaves
        ]
        classes = known or sorted({own for own in labels if own is not None}, key=value_order)
        if scores and len(classes) != len(scores):
            raise NotModelledError(f"a label of {len(classes)} classes beside {len(scores)} scores")
        position = {own: at for at, own in enumerate(classes)}
        facts["classes"] = tuple(classes)
        facts["label"] = forest.per_node([position.get(own, 0) for own in labels], np.int32)
    return Tree(**facts)


def _classifier(port: Evaluated, decision: Decision, shown: list[Value]) -> Additive | None:
    """None if the label is not one of sums, or if the scores `shown` beside it are others."""
    classes = tuple(_stated(port, _label(label.value, label.type)) for label in decision.labels)
    moving = [score for score in decision.scores if number_of(score) is None]
    is_cut = len(decision.scores) == 2 and len(moving) == 1
    linked = LinkFinder(port.exp_raises).find(moving if is_cut else decision.scores)
    sums = [as_sum(score, port.algebra) for score in linked.scores]
    if linked.link == Link() and all(len(own.terms) <= 1 for own in sums) and port.labels is None:
        return None
    if is_cut and linked.link == Link() and shown and same(shown[-1], moving[0]):
        shown = LinkFinder(port.exp_raises).without_complement(shown)
    output = LinkFinder(port.exp_raises).find(shown) if shown else linked
    # A cut may be on one of two raw scores.
    among = is_cut and len(output.scores) == 2 and linked.link == Link()
    among = among and not sums[0].decimal
    is_first = among and not same(output.scores[1], linked.scores[0])
    deciding = [output.scores[not is_first]] if among else output.scores
    if len(deciding) != len(linked.scores) or not all(map(same, deciding, linked.scores)):
        return None
    sums = [as_sum(score, port.algebra) for score in output.scores] if among else sums
    if linked.link not in (Link(), output.link):
        return None
    if linked.float32 and not all(own.float32 for own in sums) and linked.link == Link():
        return None
    model = _additive(port, sums, output)
    rule = LabelRule(after_link=linked.link != Link())
    if len(linked.scores) < len(moving):  # The larger of 1 - p and p.
        rule = _cut(model, linked.link, 0.5, reaches=False)
    elif is_cut:
        reaches = number_of(decision.scores[0]) is None  # The score comes first, so it wins a tie.
        classes = classes[::-1] if reaches else classes
        cutoff = number_of(decision.scores[reaches])
        if linked.link == Link() and not among and (sums[0].decimal or _adds_whole_numbers(model)):
            cutoff, reaches = _between_decimals(model, sums[0], cutoff, reaches)
        rule = _cut(model, linked.link, cutoff, reaches)
        rule = replace(rule, first=is_first)
    elif any(own.decimal for own in sums) and _decimal_places(model) is not None:
        return None  # Short decimals tie exactly, where their doubles need not.
    # A NULL score still gets some label, which the sums do not show.
    unmodelled = model.silent if any(score.may_be_missing for score in decision.scores) else None
    return replace(model, classes=classes, rule=rule, labels_only=not shown, unmodelled=unmodelled)


def _cut(model: Additive, link: Link, cutoff: Any, reaches: bool) -> LabelRule:
    if link != Link():
        if model.arithmetic.gives_float32 and float(np.float32(cutoff)) != cutoff:
            raise NotModelledError("a cut-off in double on a float that follows a link")
        return link.pull_back(float(cutoff), 1, model.arithmetic.gives_float32, inclusive=reaches)
    cut = float(cutoff)
    if cut > cutoff or (reaches and cut == cutoff):
        cut = math.nextafter(cut, -math.inf)
    return LabelRule(cut)


def _adds_whole_numbers(model: Additive) -> bool:
    size = np.abs(model.values).sum() + np.abs(model.base).sum()
    return (model.scale, model.divisor) == (1, 1) and _decimal_places(model) == 0 and bool(size < 2**22)


def _decimal_places(model: Additive) -> int | None:
    """So many decimals hold every leaf, if they are few enough for the sums to fall on the same number."""
    numbers = np.append(model.values, model.base)
    size = np.abs(model.values).sum() + np.abs(model.base).sum()
    return next((n for n in range(13) if size * 10**n < 1e13 and (np.round(numbers, n) == numbers).all()), None)


def _between_decimals(model: Additive, total: Sum, cutoff: Any, reaches: bool) -> tuple[Any, bool]:
    """For sums that are exact. Half way between two possible ones, no rounding of ours and no tie band matters."""
    places = _decimal_places(model)
    if places is None:
        return cutoff, reaches
    unit = Fraction(str(total.scale)) / Fraction(str(total.divisor)) / 10**places
    if unit != Fraction(1, 10**places) and total.base:
        raise NotModelledError("a cut-off on a scaled and shifted sum of decimals")
    steps = Fraction(str(cutoff) if isinstance(cutoff, float) else cutoff) / abs(unit)
    first_above = math.ceil(steps) if reaches else math.floor(steps) + 1
    return (first_above - Fraction(1, 2)) * abs(unit), False


def _additive(port: Evaluated, sums: list[Sum], linked: Linked) -> Additive:
    moving = [own for own in sums if own.terms] or sums
    if len({(own.float32, own.scale, own.divisor) for own in moving}) > 1:
        raise NotModelledError("a set of scores that are scaled or rounded in different ways")
    base_first = all(own.base_first or not own.base for own in moving) and any(own.base_first for own in moving)
    sums = sums if base_first else [own.with_base_as_term() for own in sums]
    if port.guards:
        parts = [*sums[0].parts[:-1], [*sums[0].parts[-1], *port.guards]]
        return _additive(replace(port, guards=()), [replace(sums[0], parts=parts), *sums[1:]], linked)
    forest = Forest(port.columns)
    trees = [[port.algebra.tabulator.tree(term) for term in own.terms] for own in sums]
    first_output, groups = _plant(forest, trees, sums)
    if base_first and groups and len(sums) > 1:  # Only the very first partial sum starts at the base.
        return _additive(port, [own.with_base_as_term() for own in sums], linked)
    values = _numbers(forest.leaves).reshape(len(forest.leaves), -1)
    silent = np.isnan(values).any(axis=1)
    float32 = moving[0].float32
    facts = _facts(port, forest)
    adds_doubles = float32 and bool((round32(values) != values)[~silent].any())
    facts["port"] = facts["port"]._replace(is_rough=adds_doubles or any(own.is_rough or own.decimal for own in sums))
    return Additive(
        **facts,
        values=forest.per_node(np.where(np.isnan(values), 0.0, values), np.float64),
        silent=forest.per_node(silent, np.bool_) if silent.any() else None,
        first_output=np.array(first_output, dtype=np.int32),
        base=np.array([own.base for own in sums]),
        scale=moving[0].scale,
        divisor=moving[0].divisor,
        link=linked.link,
        arithmetic=Arithmetic(float32, base_first, linked.float32 and not float32, tuple(groups)),
    )


def _plant(forest: Forest, trees: list[list[Value]], sums: list[Sum]) -> tuple[list[int], list[int]]:
    """Add all trees. Gives each one's first output, and the trees at which a partial sum starts."""
    zero = Constant(0, BOOLEAN)
    if not any(trees):
        forest.add(zero)
        return [0], []
    if len(trees) > 1 and all(len(own.parts) == 1 for own in sums) and (rounds := _rounds(trees)):
        if any(len(shared) > 1 for shared in rounds):
            for shared in rounds:
                forest.add_together([shared.get(output, zero) for output in range(len(trees))])
            return [0] * len(rounds), []
        outputs = [output for shared in rounds for output in shared]
        for shared, output in zip(rounds, outputs, strict=True):
            forest.add(shared[output])
        return outputs, []
    first_output: list[int] = []
    starts = set()
    for output, (own, total) in enumerate(zip(trees, sums, strict=True)):
        start = len(first_output)
        for part in total.parts if any(len(other.parts) > 1 for other in sums) else ():
            starts.add(start)
            start += len(part)
        for tree in own:
            forest.add(tree)
            first_output.append(output)
    return first_output, sorted(start for start in starts if 0 < start < len(first_output))


def _rounds(trees: list[list[Value]]) -> list[dict[int, Value]]:
    """The trees in the order of the program, with those of one branch together. Empty if the sums go otherwise."""
    rounds: dict[tuple[int, int, int], dict[int, Value]] = {}
    for output, own in enumerate(trees):
        site, count = -1, 0
        for tree in map(core, own):
            if isinstance(tree, Choice) and tree.site < site:
                return []
            if isinstance(tree, Choice) and tree.site > site:
                site, count = tree.site, 0
            else:
                count += 1
            rounds.setdefault((site, count, output if count else -1), {})[output] = tree
    return [rounds[key] for key in sorted(rounds)]
