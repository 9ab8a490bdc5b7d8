"""Trees in the nested JSON of TreeFARMS and GOSDT: one tree, or hundreds of thousands at once."""

import math
import re
from typing import Any

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.native._nested import flatten
from dtbdd.formats.source import Source
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind, Schema, column_number
from dtbdd.space.splits import Op, Split, Splits
from dtbdd.space.values import Value, ValueSet, as_value, spell, value_order
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.tree import Tree

_COMPARISONS = {"<=": Op.LE, "<": Op.LT, ">": Op.GT, ">=": Op.GE}
_PLACEHOLDER = re.compile(r"(?:feature_|Column_|f|x|)(\d{1,9})")
_Test = tuple[str, str, Value]  # The feature's name, the relation and the reference.


def read(source: Source) -> Tree:
    document = source.thing if source.is_object else source.document
    trees = document if isinstance(document, list) else [document]
    if len(trees) != 1:
        raise InputError(f"this is a list of {len(trees):,} trees and not one model; `dedupe` reads such lists")
    reader = Reader()
    reader.add(trees[0])
    model, label = reader.finish()
    return Tree(schema=model.schema, nodes=model.nodes, classes=model.classes, label=label, source=model.source)


class Reader:
    """Collects trees into one flat table, without an object per tree."""

    def __init__(self) -> None:
        self._nodes: list[int] = []  # In preorder: a position in `_tests`, or the complement of one in `_labels`.
        self._tests: list[_Test] = []
        self._rows: dict[tuple[Any, ...], int] = {}
        self._labels: dict[Value, int] = {}
        self._names: dict[tuple[Any, Any], str] = {}

    def add(self, root: Any) -> None:
        """Append one tree. After an error the reader is of no more use."""
        for node in flatten(root, self._nodes, self._labels, self._rows, self._new_label, self._new_test, limits.NODES):
            raise _fault(node)
        limits.check(len(self._nodes), limits.NODES, "nodes")

    def _new_label(self, prediction: Any) -> int:
        return self._labels.setdefault(as_value(prediction), ~len(self._labels))

    def _new_test(self, key: tuple[Any, ...]) -> int:
        column, relation, reference, name = key
        if relation in _COMPARISONS:
            if type(reference) is not float or reference != reference:
                reference = _threshold(as_value(reference))
        elif relation == "==":
            reference = as_value(reference)
        else:
            raise UnsupportedError(f"the relation {relation!r} is not one of ==, <=, <, > and >=")
        self._rows[key] = row = len(self._tests)
        self._tests.append((self._names.get((column, name)) or self._new_name(column, name), relation, reference))
        return row

    def _new_name(self, column: Any, given: Any) -> str:
        if not isinstance(column, int | np.integer) or isinstance(column, bool) or not 0 <= column < limits.FEATURES:
            raise InputError(f'"feature" is {column!r}, which is not a column number')
        name = "" if given is None else str(given)
        placeholder = _PLACEHOLDER.fullmatch(name)
        if not name or (placeholder and int(placeholder[1]) == column):
            name = f"x{column}"
        self._names[column, given] = name
        return name

    def finish(self) -> tuple[Model, Array]:
        """All trees as one bare model, and each node's position in its classes."""
        unnamed = {column for (column, _), name in self._names.items() if name == f"x{column}"}
        for (column, _), name in self._names.items():
            if column in unnamed and name != f"x{column}":
                raise InputError(f"column {column} is named {spell(name)} in one split and has no name in another")
        schema, splits = _features_and_splits(self._tests)
        classes = sorted(self._labels, key=value_order)
        position = {label: position for position, label in enumerate(classes)}
        rank = np.array([position[label] for label in self._labels], dtype=np.int32)
        codes = np.asarray(self._nodes, dtype=np.int32)
        nodes = Nodes(splits, np.maximum(codes, LEAF))
        model = Model(schema=schema, nodes=nodes, classes=tuple(classes), source="TreeFARMS or GOSDT tree")
        return model, np.where(codes < 0, rank[np.maximum(~codes, 0)], 0)


def _fault(node: Any) -> Exception:
    if not isinstance(node, dict):
        return InputError(f"a node is {'null' if node is None else 'a ' + type(node).__name__}, not an object")
    if "children" in node:
        return UnsupportedError('splits with "children" are not read; have GOSDT write binary trees')
    for key in ("feature", "relation", "reference", "true", "false"):
        if key not in node and "prediction" not in node:
            return InputError(f'a node has neither "prediction" nor "{key}"')
    return InputError("a node has a list or an object where a single value belongs")


def _threshold(reference: Value) -> float:
    if isinstance(reference, str):
        raise InputError(f"the reference {spell(reference)} is a word, but its feature is compared as a number")
    if abs(reference) >= 2**1023 or float(reference) != reference:
        raise UnsupportedError("a reference is an integer that float64 cannot hold")
    return float(reference)


def _features_and_splits(tests: list[_Test]) -> tuple[Schema, Splits]:
    equalled: dict[str, set[Value]] = {}
    compared = {name for name, relation, _ in tests if relation != "=="}
    for name, relation, reference in tests:
        if relation == "==":
            equalled.setdefault(name, set()).add(reference)
    names = sorted(compared | equalled.keys(), key=_column_order)
    schema = Schema(tuple(Feature(name) if name in compared else _discrete(name, equalled[name]) for name in names))
    index = schema.index
    thresholds = np.array([0.0 if relation == "==" else reference for _, relation, reference in tests], np.float64)
    ops = np.array([_COMPARISONS.get(relation, Op.IN) for _, relation, _ in tests], np.uint8)
    sets: dict[ValueSet, int] = {}
    for row in np.flatnonzero(ops == Op.IN).tolist():
        name, _, reference = tests[row]
        split = _equality(schema.features[index[name]], reference)
        ops[row] = split.op
        if split.members is not None:
            thresholds[row] = sets.setdefault(split.members, len(sets))
    features = np.array([index[name] for name, _, _ in tests], np.int32)
    return schema, Splits(ops, features, thresholds, np.zeros(len(tests), np.bool_), tuple(sets))


def _column_order(name: str) -> tuple[float, str]:
    column = column_number(name)
    return math.inf if column is None else column, name


def _discrete(name: str, references: set[Value]) -> Feature:
    """A feature that is only ever asked whether it is 1, which TreeFARMS writes as "true", is Boolean."""
    if references <= {1, "true"}:
        return Feature(name, Kind.BOOLEAN)
    return Feature(name, Kind.NOMINAL, categories=tuple(sorted(references, key=value_order)))


def _equality(feature: Feature, reference: Value) -> Split:
    if feature.kind is Kind.BOOLEAN:
        return Split(Op.TRUE, 0)
    if feature.categories is not None:
        return Split(Op.IN, 0, members=ValueSet.points([feature.codes[reference]]))
    return Split(Op.IN, 0, members=ValueSet.points([1.0 if reference == "true" else _threshold(reference)]))
