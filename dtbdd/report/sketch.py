"""What a picture of trees shows, before any format: boxes with text, and labelled edges."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dtbdd import limits
from dtbdd.report.markup import GREY, class_colour
from dtbdd.space.splits import Op
from dtbdd.space.values import spell
from dtbdd.text import counted
from dtbdd.trees.model import NO_PREDICTION, Model
from dtbdd.trees.nodes import LEAF, NO_ROUTE
from dtbdd.trees.printing import condition, listed
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.majority import Majority

MOST_SHAPES = 20_000
_SHAPES_THAT_FIT = 100
_MEMBERS_THAT_FIT = 5
_MOST_SCORES = 4


@dataclass
class Shape:
    lines: list[str]
    kind: str = "split"  # Or "leaf", or "fold" for what is left out.
    colour: str = GREY
    edges: list[tuple[str, int]] = field(default_factory=list)  # Each with its words and the shape that it leads to.
    node: int = -1  # In the model.


@dataclass
class Sketch:
    """Shapes from the root on. Those of a tree come after their parents; a diagram's can be shared."""

    caption: str
    shapes: list[Shape]
    shared: bool = False


def sketch_trees(model: Model, depth: int | None = None, tree: int | None = None, names: Sequence[str] = ()) -> Sketch:
    """One tree, or an ensemble's first few under a common root, folded below `depth`. `names` renames features."""
    nodes, count = model.nodes, len(model.nodes.roots)
    alone = tree is not None or isinstance(model, Tree)
    members = [tree or 0] if alone else list(range(count))
    if not alone and len(nodes) > (_SHAPES_THAT_FIT if depth is None else 10 * _SHAPES_THAT_FIT):
        members = members[:_MEMBERS_THAT_FIT]
    span = slice(nodes.span(members[0]).start, nodes.span(members[-1]).stop) if members else slice(0, 0)
    depths = nodes.depths()
    totals = np.cumsum(np.bincount(depths[span][(nodes.split[span] != NO_ROUTE) & ~nodes.continues[span]], minlength=1))
    if depth is None:
        depth = max(1, int(np.searchsorted(totals, _SHAPES_THAT_FIT, side="right")) - 1)
    limits.check(int(totals[min(depth, len(totals) - 1)]), MOST_SHAPES, f"nodes in a picture of depth {depth}")
    shapes = [Shape([], node=int(nodes.roots[member])) for member in members]
    if not alone:
        root = Shape([_combination(model), counted(count, "tree")])
        root.edges = [(member_name(model, member), member + 1) for member in members]
        shapes.insert(0, root)
        if len(members) < count:
            root.edges.append(("", len(shapes)))
            shapes.append(Shape([counted(count - len(members), "more tree")], "fold"))
    for shape in shapes:  # It grows on the way.
        if shape.node < 0:
            continue
        if nodes.split[shape.node] == LEAF:
            shape.kind, (shape.lines, shape.colour) = "leaf", leaf_lines(model, shape.node)
        elif depths[shape.node] >= depth:
            shape.kind, shape.lines = "fold", [counted(leaves_below(model, shape.node), "leaf", "leaves")]
        else:
            shape.lines, branches = question(model, shape.node, names)
            shape.edges = [(words, len(shapes) + place) for place, (words, _) in enumerate(branches)]
            shapes += [Shape([], node=child) for _, child in branches]
    caption = counted(nodes.size if tree is None else nodes.tree(tree).size, "split")
    if not isinstance(model, Tree):
        caption = (counted(count, "tree") if tree is None else f"tree {tree} of {count:,}") + f", {caption}"
    return Sketch(caption + (f", folded below depth {depth}" if depth < len(totals) - 1 else ""), shapes)


def _combination(model: Model) -> str:
    if not isinstance(model, Additive):
        return "majority of"
    link = "" if model.link.name == "identity" else f"{spell(model.link.name)} of the "
    return link + ("mean of" if model.divisor == len(model.nodes.roots) > 1 else "sum of")


def member_name(model: Model, member: int) -> str:
    """A tree's number, and which score it feeds if it does not feed all."""
    if isinstance(model, Additive) and model.values.shape[1] < len(model.base):
        output = int(model.first_output[member])
        return f"tree {member}, " + (f"class {spell(model.classes[output])}" if model.classes else f"output {output}")
    if isinstance(model, Majority) and model.weights is not None:
        return f"tree {member}, weight {model.weights[member]:.6g}"
    return f"tree {member}"


def leaves_below(model: Model, node: int) -> int:
    last = node
    while model.nodes.split[last] >= 0:
        last = int(model.nodes.no[last])
    return int(np.count_nonzero(model.nodes.split[node : last + 1] == LEAF))


def question(model: Model, node: int, names: Sequence[str] = ()) -> tuple[list[str], list[tuple[str, int]]]:
    """A split's feature and test, and each answer with its child."""
    branches = model.nodes.branches(node)
    first = model.nodes.splits[model.nodes.split[node]]
    feature = model.schema.tested[first.feature]
    feature = replace(feature, name=names[first.feature]) if names else feature
    name = spell(feature.name)
    if first.op >= Op.CASE:
        lines = [name]
        answers = [
            "otherwise" if split is None else ", ".join(map(spell, listed(feature, split.passing) or []))
            for split, _ in branches
        ]
    else:
        lines, answers = [name, condition(feature, first).removeprefix(name).strip()], ["yes", "no"]
    if feature.missing:
        takes_nan = (place for place, (split, _) in enumerate(branches) if split is None or split.missing)
        if (place := next(takes_nan, None)) is not None:
            answers[place] += ", NaN" if answers[place] else "NaN"
    return list(filter(None, lines)), [(words, child) for words, (_, child) in zip(answers, branches, strict=True)]


def leaf_lines(model: Model, node: int) -> tuple[list[str], str]:
    """What a leaf holds, and its colour."""
    if model.silent is not None and model.silent[node]:
        return [NO_PREDICTION], GREY
    values = getattr(model, "values", None)
    lines = [] if values is None else [scores_text(values[node].tolist())]
    if isinstance(model, Tree | Majority) and model.classes is not None and model.label is not None:
        return [spell(model.classes[model.label[node]]), *lines], class_colour(int(model.label[node]))
    return lines, GREY


def scores_text(scores: Sequence[float]) -> str:
    if len(scores) == 1:
        return f"{scores[0]:.6g}"
    return " ".join([f"{score:.3g}" for score in scores[:_MOST_SCORES]] + (["…"] if len(scores) > _MOST_SCORES else []))
