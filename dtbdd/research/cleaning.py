"""Zantema's `strip` and `clean`, on anything that loads as a tree."""

from typing import Any

from dtbdd.formats.load import load
from dtbdd.space.values import Value
from dtbdd.trees import cleaning
from dtbdd.trees.boolean import single_tree
from dtbdd.trees.tree import Tree


def strip(tree: Any, feature: str, value: Value, *, trust_pickle: bool = False) -> Tree:
    """The tree in which each test on `feature` is replaced by the branch that `value` takes."""
    return cleaning.strip(single_tree(load(tree, trust_pickle), "strip"), feature, value)


def clean(tree: Any, *, trust_pickle: bool = False) -> Tree:
    """The equivalent tree without the tests that those above them decide. No Boolean attribute repeats on a path."""
    return cleaning.clean(single_tree(load(tree, trust_pickle), "clean"))
