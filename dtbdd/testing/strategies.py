"""Hypothesis strategies. `features` is "boolean", "nominal", "numeric" (with NaN) or "mixed"."""

from collections.abc import Sequence
from typing import Any

from hypothesis import strategies as st

from dtbdd.testing.families import Family, Setting, one_cell
from dtbdd.testing.sketches import Groups, Sketch, grow
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.majority import Majority

_RANDOMS = st.randoms(use_true_random=False)  # Hypothesis makes each choice, so it can shrink them.


def sketches(groups: Groups, leaves: Sequence[Any], depth: int) -> st.SearchStrategy[Sketch]:
    return _RANDOMS.map(lambda random: grow(random, groups, lambda: random.choice(leaves), depth))


def _models(setting: Setting) -> st.SearchStrategy[Any]:
    return _RANDOMS.map(setting.draw).map(setting.build)


def _pairs(setting: Setting, families: Sequence[Family]) -> st.SearchStrategy[tuple[Any, Any]]:
    drawn = _RANDOMS.map(lambda random: random.choice(families)(setting, random))
    return drawn.map(lambda pair: (setting.build(pair[0]), setting.build(pair[1])))


def trees(features: str = "boolean", *, classes: int = 2, depth: int = 4) -> st.SearchStrategy[Tree]:
    """Trees, which need not be clean. Two classes are false and true, and more are 0, 1, 2 and so on."""
    return _models(Setting("trees", features, classes, depth))


def votes(features: str = "boolean", *, classes: int = 2, depth: int = 2) -> st.SearchStrategy[Majority]:
    """Votes of one to five trees."""
    return _models(Setting("votes", features, classes, depth))


def sums(features: str = "boolean", *, depth: int = 2) -> st.SearchStrategy[Additive]:
    """Regressors that add one to five trees, whose leaves add up without rounding."""
    return _models(Setting("sums", features, depth=depth))


def equivalent_pairs(
    features: str = "boolean", *, models: str = "trees", classes: int = 2, depth: int | None = None
) -> st.SearchStrategy[tuple[Any, Any]]:
    """Pairs of "trees", "votes" or "sums" that are equivalent by construction. `depth` holds before the rewriting."""
    setting = Setting(models, features, classes, depth)
    return _pairs(setting, list(setting.equivalent_families.values()))


def different_pairs(
    features: str = "boolean", *, models: str = "trees", classes: int = 2, depth: int | None = None
) -> st.SearchStrategy[tuple[Any, Any]]:
    """Pairs that differ in a single cell, which lies below up to 18 tests."""
    return _pairs(Setting(models, features, classes, depth), [one_cell])
