"""What two models answered on the same rows, side by side."""

from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.errors import ScopeError, UnsupportedError
from dtbdd.formats.unknown.runner import Answers, apart
from dtbdd.space.arrays import Array
from dtbdd.space.features import Schema
from dtbdd.space.values import Value, value_order
from dtbdd.study.loaded import Loaded
from dtbdd.study.options import Options
from dtbdd.study.output_columns import classes_spelt
from dtbdd.study.run_study import RunStudy, plain_value
from dtbdd.text import MODELS
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.tree import Tree
from ensembles.sums.cutoffs import Cutoffs


class RanPair:
    """`labels` has each model's positions in `classes`, and `outputs` its numbers; either may be None.

    `severities` says, for each part that is compared, how much the models differ on each row.
    """

    def __init__(self, study: RunStudy, answers: list[Answers], options: Options | None = None) -> None:
        options = options or study.options
        answers = _with_columns_by_name(study, _with_indices_as_classes(study, answers))
        self.classes, self.labels = _labels(answers)
        self.outputs = _outputs(answers, self.classes)
        self._own_classes = self.classes
        self.cutoffs: Cutoffs | None = None
        self.severities: dict[str, Array] = {}
        if options.cutoff is not None or options.margin is not None:
            self._apply_cutoffs(options)
        elif self.labels is not None:
            self.severities["label"] = (self.labels[0] != self.labels[1]).astype(np.float64)
        if self.outputs is not None:
            self.severities["score"] = apart(self.outputs[0], self.outputs[1], options.tol).max(axis=1)
        self.severities = {part: own for part, own in self.severities.items() if options.on in ("all", part)}
        if not self.severities:
            asked = "nothing" if options.on == "all" else f"no {options.on}"
            raise ScopeError(f"there is {asked} to compare: the two models do not both give that")

    def _apply_cutoffs(self, options: Options) -> None:
        if self.outputs is None or self.outputs.shape[2] > (2 if self.classes else 1) or len(self.classes or ()) > 2:
            raise UnsupportedError("a cut-off needs the probabilities of two classes, or one value")
        self.cutoffs = Cutoffs.of([self.stand_in(Schema(()))] * 2, options.cutoff, options.margin)
        above = self.outputs[:, :, -1] - np.array(self.cutoffs.levels)[:, None]
        self.classes, self.labels = self.classes or (False, True), (above >= 0).astype(np.intp)
        is_clear = (np.abs(above) >= self.cutoffs.margin).all(axis=0)
        self.severities["label"] = ((self.labels[0] != self.labels[1]) & is_clear).astype(np.float64)

    @property
    def size(self) -> float:
        """Of the largest output, and at least 1."""
        return 1.0 if self.outputs is None else float(np.abs(self.outputs[np.isfinite(self.outputs)]).max(initial=1))

    def stand_in(self, schema: Schema) -> Tree:
        """A single leaf with the classes and the kind of outputs that both models have."""
        classes, width = self._own_classes, 0 if self.outputs is None else self.outputs.shape[2]
        values = np.zeros((1, width)) if width and width == len(classes or range(width)) else None
        label = None if classes is None else np.zeros(1, np.int32)
        return Tree(schema=schema, nodes=Nodes.of([LEAF]), classes=classes, label=label, values=values)

    def side(self, side: int, row: int) -> dict[str, Any]:
        """As a `Witness` has it."""
        found: dict[str, Any] = {"differs": [part for part, own in self.severities.items() if own[row]]}
        if self.labels is not None and self.classes is not None:
            found["label"] = self.classes[self.labels[side, row]]
        if self.outputs is not None:
            found["scores"] = found["output"] = self.outputs[side, row].tolist()
        return found


def _with_indices_as_classes(study: RunStudy, answers: list[Answers]) -> list[Answers]:
    """A file that lost its labels has their positions."""
    answers = list(answers)
    for side, given in enumerate(study.given):
        own, classes = answers[side], answers[side - 1].classes
        if not isinstance(given, Loaded) or not given.model.indexed or own.labels is None:
            continue
        if classes and len(classes) == len(own.classes or ()):
            answers[side] = Answers(np.array(classes, object)[own.labels.astype(np.intp)], own.outputs, classes)
    return answers


def _with_columns_by_name(study: RunStudy, answers: list[Answers]) -> list[Answers]:
    """A query's scores are for the classes that their names spell."""
    answers = list(answers)
    for side, given in enumerate(study.given):
        own, classes = answers[side], answers[side - 1].classes
        if not isinstance(given, Loaded) or own.outputs is None or not classes:
            continue
        if (spelt := classes_spelt(given.model, classes)) is not None:
            outputs = np.hstack([1 - own.outputs, own.outputs]) if own.outputs.shape[1] == 1 else own.outputs
            answers[side] = Answers(own.labels, outputs[:, [*map(spelt.index, classes)]], classes)
    return answers


def _labels(answers: list[Answers]) -> tuple[tuple[Value, ...] | None, Array | None]:
    import pandas

    if any(own.labels is None for own in answers):
        return None, None
    coded = [pandas.factorize(own.labels, use_na_sentinel=False) for own in answers]
    given = [[_label(value) for value in distinct.tolist()] for _, distinct in coded]
    listed = [_label(value) for own in answers for value in own.classes or ()]
    if not listed and {*given[0], *given[1]} <= {0, 1}:  # Few rows may show only one of the two.
        listed = [False, True] if isinstance(given[0][0], bool) else [0, 1]
    classes = tuple(dict.fromkeys([*listed, *sorted({*given[0], *given[1]}, key=value_order)]))
    places = [np.array([*map(classes.index, own)])[codes] for own, (codes, _) in zip(given, coded, strict=True)]
    return classes, np.array(places)


def _label(value: Any) -> Value:
    label = plain_value(value)
    return str(value) if isinstance(label, float) and not np.isfinite(label) else label


def _outputs(answers: list[Answers], classes: tuple[Value, ...] | None) -> Array | None:
    """Class beside class, where the models say which those are."""
    found = []
    for own in answers:
        if own.outputs is None:
            return None
        outputs = own.outputs
        if classes and own.classes and len(own.classes) == outputs.shape[1]:
            outputs = np.zeros((len(outputs), len(classes)))
            outputs[:, [classes.index(_label(label)) for label in own.classes]] = own.outputs
        elif len(classes or ()) == 2 and outputs.shape[1] == 1:
            outputs = np.hstack([1 - outputs, outputs])
        found.append(outputs)
    widths = {outputs.shape[1] for outputs in found}
    if widths == {1, 2}:  # A lone number stands for the second class.
        return np.array([outputs[:, -1:] for outputs in found])
    if len(widths) > 1:
        raise ScopeError(f"{MODELS[0]} has {found[0].shape[1]} outputs, and {MODELS[1]} has {found[1].shape[1]}")
    return np.array(found)


def with_tolerance(options: Options, bound: float | None) -> Options:
    """What a proof allows the outputs is no difference on a row either."""
    return replace(options, tol=max(bound, options.tol or 0)) if bound else options
