"""Short rules for a Boolean tree: Espresso finds them, and they are checked against the tree."""

from dtbdd.diagrams.circuit import FALSE, TRUE, Circuit
from dtbdd.errors import InternalError, require
from dtbdd.logic.rules import Rule, leaf_boxes
from dtbdd.running.budget import Budget
from dtbdd.running.isolation import isolated
from dtbdd.space.values import spell
from dtbdd.trees.tree import Tree

Cube = dict[int, bool]
"""The attributes that a rule fixes, and their values."""

_CODES = {False: 1, True: 2, None: 3}  # Espresso's positional notation.


def minimised_rules(tree: Tree, budget: Budget) -> list[Rule]:
    """For each class, rules that hold exactly where the tree gives it. Rules of one class may overlap."""
    assert tree.classes is not None and tree.label is not None
    require("pyeda.boolalg.espresso", "minimising rules", "dtbdd[eda]")
    leaves = [
        ({attribute: 1 in values for attribute, values in box.items()}, int(tree.label[leaf]))
        for leaf, box in leaf_boxes(tree)
    ]
    cubes = isolated(budget, _minimise, leaves)  # Espresso cannot be interrupted, and exits when it fails.
    _confirm(leaves, cubes, budget)
    names = [spell(name) for name in tree.schema.names]
    return [
        Rule(
            tuple(("not " if not holds else "") + names[attribute] for attribute, holds in cube.items()),
            tree.classes[label],
        )
        for cube, label in sorted(cubes, key=lambda rule: (-rule[1], len(rule[0]), list(rule[0].items())))
    ]


def _minimise(leaves: list[tuple[Cube, int]]) -> list[tuple[Cube, int]]:
    from pyeda.boolalg import espresso, minimization

    labels = sorted({label for _, label in leaves})
    if len(labels) == 1:
        return [({}, labels[0])]
    attributes = sorted({attribute for cube, _ in leaves for attribute in cube})
    rows = [(tuple(_CODES[cube.get(attribute)] for attribute in attributes), label) for cube, label in leaves]
    espresso.set_config(**minimization.CONFIG)
    cubes = []
    for wanted in labels:
        # The other leaves are the off-set, which spares Espresso a complement.
        cover = [(row, (int(label == wanted),)) for row, label in rows]
        for row, _ in espresso.espresso(len(attributes), 1, cover, intype=espresso.FTYPE | espresso.RTYPE):
            codes = zip(attributes, row, strict=True)
            cubes.append(
                ({attribute: code == _CODES[True] for attribute, code in codes if code != _CODES[None]}, wanted)
            )
    return cubes


def _confirm(leaves: list[tuple[Cube, int]], cubes: list[tuple[Cube, int]], budget: Budget) -> None:
    """Each leaf must meet rules of its own class only, and they must cover it."""
    masks = [_masks(cube) for cube, _ in cubes]
    for leaf, label in leaves:
        budget.check()
        ones, zeros = _masks(leaf)
        met = [rule for rule, (one, zero) in zip(cubes, masks, strict=True) if not (one & zeros or zero & ones)]
        rests = [{str(key): holds for key, holds in cube.items() if key not in leaf} for cube, _ in met]
        if any(other != label for _, other in met) or not _cover_everything(rests):
            raise InternalError("Espresso's rules differ from the tree")


def _masks(cube: Cube) -> tuple[int, int]:
    ones = sum(1 << attribute for attribute, holds in cube.items() if holds)
    return ones, sum(1 << attribute for attribute in cube) ^ ones


def _cover_everything(cubes: list[dict[str, bool]]) -> bool:
    if {} in cubes:
        return True
    circuit = Circuit(name for cube in cubes for name in cube)
    terms = [
        circuit.chain(circuit.both, [TRUE, *(circuit.inputs[name] ^ (not holds) for name, holds in cube.items())])
        for cube in cubes
    ]
    return circuit.always(circuit.chain(circuit.either, [FALSE, *terms]))
