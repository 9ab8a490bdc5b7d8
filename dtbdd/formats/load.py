"""Models from files, fitted objects and text."""

from typing import Any

from dtbdd.errors import UsageError
from dtbdd.formats.native import dt_text
from dtbdd.formats.reading import read
from dtbdd.trees.model import Model
from dtbdd.trees.tree import Tree
from ensembles.majority import Majority


def load(source: Any, trust_pickle: bool = False, *, all_rounds: bool = False) -> Model:
    """The model in a file or a fitted object. A file's format is told from its content.

    A pickle or joblib file runs code when opened, so it needs `trust_pickle`. A boosted model that stopped early
    ends at its best round unless `all_rounds` is set.
    """
    return read(source, trust_pickle=trust_pickle, all_rounds=all_rounds)


def parse(text: str) -> Tree | Majority:
    """The tree, or the `majority(...)` of trees, that `text` writes in the `.dt` notation."""
    if not isinstance(text, str):
        raise UsageError(f"parse takes text, not {type(text).__name__}; `load` reads files and fitted models")
    return dt_text.parse(text)
