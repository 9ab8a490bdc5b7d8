"""From sketches to models."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dtbdd.space.features import Feature, Kind, Naming, Schema
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import Value, ValueSet, spell
from dtbdd.testing.sketches import COMPARISONS, Branch, Condition, Inputs, Sketch, parts
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.printing import SYMBOLS
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive

_OPS = {symbol: op for op, symbol in SYMBOLS.items()}


def as_text(sketch: Sketch) -> str:
    """A sketch in the notation, which has no route for NaN."""
    if not isinstance(sketch, Branch):
        return spell(sketch)
    name, op, operand, _, _ = sketch.condition
    if op == "case":
        return f"{name}{{{', '.join(f'{case}: {as_text(child)}' for case, child in _cases(sketch).items())}}}"
    shown = f"{{{', '.join(map(spell, operand))}}}" if op == "in" else repr(operand)
    return f"{name if op == 'holds' else f'[{name} {op} {shown}]'}({as_text(sketch.yes)}, {as_text(sketch.no)})"


def _cases(sketch: Branch) -> dict[str, Sketch]:
    """A chain of cases on one feature as one multiway split."""
    first, found = sketch.condition, dict[str, Sketch]()
    while isinstance(sketch, Branch) and sketch.condition._replace(operand=first.operand) == first:
        found.setdefault(spell(sketch.condition.operand), sketch.yes)
        sketch = sketch.no
    return found | {case: sketch for case in list(map(spell, first.among)) or ["*"] if case not in found}


def library_schema(inputs: Inputs, float32: bool = False, reverse: bool = False) -> Schema:
    """Fixed columns, like a library's. `reverse` codes the categories the other way round."""
    features = []
    for name, op in {condition.name: condition.op for condition in inputs.conditions}.items():
        if op == "holds":
            features.append(Feature(name, Kind.BOOLEAN))
        elif op in COMPARISONS:
            features.append(Feature(name, float32=float32, missing=inputs.nan))
        else:
            listed = sorted((value for value in inputs.values[name] if value and value == value), reverse=reverse)
            features.append(Feature(name, Kind.NOMINAL, missing=inputs.nan, categories=tuple(listed)))
    return Schema(tuple(features), Naming.NAMES)


def preorder(sketch: Sketch, schema: Schema) -> list[Any]:
    """Each node's `Split`, or its leaf."""
    return [_split(part.condition, schema) if isinstance(part, Branch) else part for _, part in parts(sketch)]


def _split(condition: Condition, schema: Schema) -> Split:
    name, op, operand, missing, _ = condition
    at = schema.index[name]
    if op == "holds":
        return Split(Op.TRUE, at)
    if op in _OPS:
        return Split(_OPS[op], at, operand, None, missing)
    codes = (schema.features[at].codes.get(value, value) for value in (operand if op == "in" else [operand]))
    return Split(Op.IN, at, 0.0, ValueSet.points(codes), missing)


def _flat(members: Sequence[Sketch], schema: Schema) -> tuple[Nodes, Any]:
    flat = [node for member in members for node in preorder(member, schema)]
    nodes = Nodes.of(node if isinstance(node, Split) else LEAF for node in flat)
    return nodes, np.array([0 if isinstance(node, Split) else node for node in flat])


def as_tree(sketch: Sketch, schema: Schema, classes: tuple[Value, ...]) -> Tree:
    """The leaves are positions in `classes`."""
    nodes, label = _flat([sketch], schema)
    return Tree(schema=schema, nodes=nodes, classes=classes, label=label.astype(np.int32))


def as_sum(members: Sequence[Sketch], schema: Schema) -> Additive:
    nodes, values = _flat(members, schema)
    first = np.zeros(len(members), dtype=np.int32)
    return Additive(schema=schema, nodes=nodes, values=values[:, None] * 1.0, first_output=first, base=np.zeros(1))
