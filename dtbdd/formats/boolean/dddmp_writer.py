"""Models as BDDs in a DDDMP file, as CUDD loads it."""

import re
from typing import Any
from urllib.parse import quote

from dtbdd import limits
from dtbdd.diagrams.circuit import Netlist
from dtbdd.diagrams.conversion import new_manager, numbered_nodes, to_bdd
from dtbdd.diagrams.proposition import Proposition
from dtbdd.errors import LimitError, UnsupportedError
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.running.isolation import isolated
from dtbdd.space.domain import Domain
from dtbdd.space.values import spell
from dtbdd.trees.model import Model
from ensembles.diagrams.encoding import encoding_of, true_wire

_SECONDS = 60
_LONGEST_NAME = 499  # CUDD reads a name into a buffer of fixed size.


def write(model: Model, on: str = "all", missing: bool = True) -> str:
    """One root for a Boolean function. Any other model gets a root per outcome, and then one for the constraint."""
    if model.classes is not None and model.outputs and on != "label":
        raise UnsupportedError("DDDMP would lose the classes' probabilities; give them up with --on label")
    budget = Budget(_SECONDS)
    try:
        if isinstance(model, Proposition):
            return isolated(budget, _text, model.netlist, [model.wire], [])
        part = "score" if model.classes is None else "label"
        encoding = encoding_of(model, part, Domain(missing=missing), budget, limits.FORMULA_PARTS)
        if part == "label" and (wire := true_wire(encoding)) is not None:
            return isolated(budget, _text, encoding.netlist, [wire], [])
        roots = [",".join(map(spell, key if isinstance(key, tuple) else [key])) for key in encoding.wires]
        wires = [*encoding.wires.values(), encoding.constraint]
        return isolated(budget, _text, encoding.netlist, wires, [*(f"{part}={root}" for root in roots), "constraint"])
    except OutOfBudget as error:
        raise LimitError(f"the BDD was not built within {_SECONDS} s: {error}") from None


def _word(name: str) -> str:
    word = re.sub(r"[\s%#\x00-\x1f\x7f]", lambda found: quote(found[0]), name)
    if not 0 < len(word.encode(errors="replace")) <= _LONGEST_NAME:
        raise UnsupportedError(f"DDDMP takes names of 1 to {_LONGEST_NAME} bytes, and {spell(name[:40])} is not one")
    return word


def _text(netlist: Netlist, wires: list[int], root_names: list[str]) -> str:
    for sifting in False, True:
        try:
            bdd = new_manager(sifting)
            nodes, roots = numbered_nodes(
                to_bdd(netlist, wires, bdd, netlist.names, limits.FORMULA_PARTS, lambda: None)
            )
            break
        except LimitError as error:
            if sifting:
                raise LimitError(str(error)) from None  # This one survives the way back from a worker.
    order = sorted({name for name, _, _ in nodes}, key=bdd.level_of_var)
    words, level = [*map(_word, order)], {name: place for place, name in enumerate(order)}
    header: dict[str, Any] = {"ver": ["DDDMP-2.0"], "mode": "A", "varinfo": [3], "nnodes": [len(nodes) + 1]}
    header |= {"nvars": [len(order)], "nsuppvars": [len(order)], "suppvarnames": words, "orderedvarnames": words}
    header |= {"ids": range(len(order)), "permids": range(len(order)), "nroots": [len(roots)], "rootids": roots}
    header |= {"rootnames": map(_word, root_names)} if root_names else {}
    lines = [" ".join([f".{key}", *map(str, entries)]) for key, entries in header.items()]
    lines += [".nodes", "1 T 1 0 0"]
    lines += [f"{k} {words[level[name]]} {level[name]} {yes} {no}" for k, (name, yes, no) in enumerate(nodes, 2)]
    return "\n".join([*lines, ".end", ""])
