"""Trees and votes from the `.dt` notation, or from the text of a formula."""

import contextlib

from dtbdd import files
from dtbdd.errors import ParseError
from dtbdd.formats.source import Source
from dtbdd.trees.notation import parse_notation
from dtbdd.trees.tree import Tree
from ensembles.majority import Majority


def parse(text: str) -> Tree | Majority:
    """The tree, or the `majority(...)` of trees, that `text` writes in the `.dt` notation."""
    schema, nodes, classes, label, weights = parse_notation(text.removeprefix("\ufeff"))
    if weights is not None:
        return Majority.from_arrays(label, weights, schema=schema, nodes=nodes, classes=classes, source="notation")
    return Tree(schema=schema, nodes=nodes, classes=classes, label=label, source="notation")


def read(source: Source) -> Tree | Majority:
    """A model in the notation, or a formula's tree. Only the file's name tells the attribute `p` from the leaf."""
    text = source.text or files.decode(source.data)  # This says why it is no text.
    extension = ".dt" if source.path is None else files.extension(source.path)
    if extension == ".formula":
        return _read_formula(text)
    try:
        return parse(text)
    except ParseError:
        if extension != ".dt":
            with contextlib.suppress(ParseError):
                return _read_formula(text)
        raise


def _read_formula(text: str) -> Tree | Majority:
    from dtbdd.logic.formulas import parse_formula, tree_of

    return tree_of(parse_formula(text))
