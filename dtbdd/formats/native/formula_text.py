"""Text that is a formula rather than a tree."""

from dtbdd import files
from dtbdd.errors import ParseError
from dtbdd.formats.native import dt_text
from dtbdd.trees.model import Model


def read_text(text: str, path: files.StrPath = "") -> Model:
    """A model in the notation, or a formula's tree. Only the file's name tells the attribute `p` from the leaf."""
    extension = files.extension(path)
    if extension == ".formula":
        return _read_formula(text)
    try:
        return dt_text.parse(text)
    except ParseError as as_notation:
        if extension == ".dt":
            raise
        try:
            return _read_formula(text)
        except ParseError:
            raise as_notation from None


def _read_formula(text: str) -> Model:
    from dtbdd.logic.formulas import parse_formula, tree_of

    return tree_of(parse_formula(text))
