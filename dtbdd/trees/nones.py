"""What a model makes of None in a column of words."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from dtbdd.errors import UnsupportedError
from dtbdd.space import alike
from dtbdd.space.features import NONE_WORD, Feature
from dtbdd.space.stages import AS_NAN, AS_UNSEEN, FILLS_NONE, NONE_ACTS, RAISES, Stage
from dtbdd.space.values import Value

if TYPE_CHECKING:
    from dtbdd.trees.model import Model


def none_codes(model: "Model") -> dict[int, float | None]:
    """For each feature that does not take None as it takes NaN: the code that its tests see, or None if it raises.

    To scikit-learn's encoders None is a word like any unseen one, unless an imputer has filled it in. What the real
    steps were seen to do goes before that. A graph's string input gets it as the word None.
    """
    features = model.schema.features
    if model.is_graph:
        return {at: own.code_of(NONE_WORD) for at, own in alike.firsts(features) if _takes_text(own)}
    facts = [(stage.column, dict(stage.facts)) for stage in model.stages]
    encoded = {column for column, own in facts if "categories" in own}
    filled = {column for column, own in facts if own.get(FILLS_NONE)}
    codes = {at: features[at].unseen for at in encoded - filled if _holds_words(features[at])}
    for at, ways in ways_of_none(model.stages).items():
        if RAISES in ways:
            if at in codes or features[at].missing:
                codes[at] = None
        elif AS_UNSEEN not in ways:
            codes.pop(at, None)
        elif AS_NAN not in ways:
            codes[at] = features[at].unseen
    return codes


def none_words(model: "Model") -> dict[int, str | None]:
    """As `none_codes`, with a word that acts as None does in place of each code."""
    words: dict[int, str | None] = {}
    for at, code in none_codes(model).items():
        word = NONE_WORD if model.is_graph else unseen_word(model.schema.features[at])
        words[at] = None if code is None else word
    return words


def ways_of_none(stages: Iterable[Stage]) -> dict[int, set[Value]]:
    """For each column, the ways to describe None that are true of all pipelines with these stages."""
    stated: dict[int, list[set[Value]]] = {}
    for stage in stages:
        if isinstance(ways := dict(stage.facts).get(NONE_ACTS), tuple):
            stated.setdefault(stage.column, []).append(set(ways))
    found: dict[int, set[Value]] = {}
    for column, own in stated.items():
        found[column] = {RAISES} if {RAISES} in own else set.intersection(*own)
        if not found[column]:
            raise UnsupportedError(
                "one of its pipelines takes None as NaN and another as an unseen word, which is not modelled"
            )
    return found


def unseen_word(feature: Feature) -> str:
    return max(map(str, feature.categories or ()), key=len, default="") + " unseen"


def _takes_text(feature: Feature) -> bool:
    return feature.text and feature.categories is not None and not len(feature.identities)


def _holds_words(feature: Feature) -> bool:
    """Words that go by a hash are left out: CatBoost raises on None as it does on NaN."""
    return any(isinstance(value, str) for value in feature.categories or ()) and not len(feature.identities)
