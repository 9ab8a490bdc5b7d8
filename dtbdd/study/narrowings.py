"""All that a claim leaves out, in words for its first line: what the user asked for, and what cannot be asked."""

from collections.abc import Iterator, Sequence

import numpy as np

from dtbdd.space import alike
from dtbdd.space.domain import IntegerInput
from dtbdd.space.features import MISSING_WORD, NONE_WORD, Feature, Kind
from dtbdd.space.matching import shortlist
from dtbdd.space.scope import Column, Scope
from dtbdd.study.loaded import Loaded, Unread
from dtbdd.study.options import Options
from dtbdd.text import MODELS
from dtbdd.trees.calls import stated_floats
from dtbdd.trees.model import CLASSES_NAMED, Model

_MOST_NAMES = 4
_WHO = {(0,): f"{MODELS[0]} does not take", (1,): f"{MODELS[1]} does not take", (0, 1): "neither model takes"}
NO_NUMPY_FLOAT32 = "no float32 frames, as one model takes only doubles"


def asked_for(options: Options, loaded: Sequence[Loaded | Unread]) -> Iterator[str]:
    domain = options.domain
    if domain.dtype is not None:
        yield f"{domain.dtype} inputs only"
    if not domain.missing:
        yield "no NaN"
    if not domain.has_infinities:
        yield "no infinities"
    integers = [name for name, own in domain.features.items() if isinstance(own, IntegerInput)]
    stated = [name for name, own in domain.features.items() if not isinstance(own, IntegerInput)]
    if named := [*stated, *domain.one_hot]:
        yield f"your domain for {shortlist(named, _MOST_NAMES)}"
    if integers:
        yield f"only integers for {shortlist(integers, _MOST_NAMES)}, as the graph declares"
    if options.within_data:
        yield "within the data's ranges and categories"
    if domain.match is not None:
        yield f"columns by {domain.match}"
    if domain.categories is not None:
        yield f"categories by {domain.categories}"
    if any(isinstance(own, Loaded) and CLASSES_NAMED in own.model.notes for own in loaded):
        yield "class indices as --classes names them"
    stated_calls = {stated_floats(own.model) for own in loaded if isinstance(own, Loaded)}
    for floats, whose in ("python", "Python's floats"), ("numpy", "NumPy's"):
        if floats in stated_calls:
            yield f"float32 numbers as {whose}"
    if any(own.all_rounds for own in loaded):
        yield "with the rounds past the best iteration"
    if any(own.model_only for own in loaded):
        yield "without what is saved beside a model"


def near_rows(radius: float) -> str:
    return f"only within {radius:g} of the quantiles around a row of the data"


def as_doubles(names: Sequence[str]) -> str:
    return f"{shortlist(names, _MOST_NAMES)} as DOUBLE only: a query computes otherwise on integers"


def as_codes(scope: Scope) -> Iterator[str]:
    """Of a `category` column, a library without a list takes the codes. A graph or a port must be handed those too."""
    if scope.domain.categories is not None or len({schema.frame_codes for schema in scope.schemas}) < 2:
        return
    nominal = (column for column in alike.kinds(scope.columns) if column.kind is Kind.NOMINAL)
    names = [own.name for own in nominal if all(f.categories is None for f in scope.features(own.positions))]
    if names:
        yield f"{shortlist(names, _MOST_NAMES)} as codes, as neither model lists categories"


def words_for_gaps(scope: Scope, models: Sequence[Model]) -> Iterator[str]:
    """A graph's string input gets NaN and None as words. To the other model those would be unseen categories."""
    if [model.is_graph for model in models].count(True) != 1 or len(models) != 2:
        return
    side = int(models[1].is_graph)
    features, splits, found = models[side].schema.features, models[side].nodes.splits, set[str]()
    for column in alike.kinds(scope.columns):
        at = column.positions[side]
        if at is None or not features[at].text or column.unseen not in (column.values or ()):
            continue
        for word in {MISSING_WORD, NONE_WORD}.difference(column.values or ()):
            codes = np.array([features[at].code_of(word), features[at].unseen], dtype=np.float64)
            passes = splits.passes(np.flatnonzero(splits.feature == at), codes)
            if (passes[:, 0] != passes[:, 1]).any():
                found.add(word)
    if found:
        yield f"no word {' or '.join(map(repr, sorted(found)))}, which the graph takes as missing"


def cannot_be_asked(scope: Scope) -> Iterator[str]:
    """The kinds of value that are out of scope because a model does not take them."""
    lacking: dict[str, set[int]] = {}
    for index, column in alike.firsts(scope.columns):
        for side, at in enumerate(column.positions):
            if at is not None:
                for kind in _kinds_not_taken(scope, index, column, scope.schemas[side].features[at]):
                    lacking.setdefault(kind, set()).add(side)
    by_sides: dict[tuple[int, ...], list[str]] = {}
    for kind, sides in lacking.items():
        by_sides.setdefault(tuple(sorted(sides)), []).append(kind)
    for whose, kinds in by_sides.items():
        who = "the model does not take" if len(scope.schemas) == 1 else _WHO[whose]
        yield f"no {' or '.join(kinds)}, which {who}"


def _kinds_not_taken(scope: Scope, index: int, column: Column, feature: Feature) -> Iterator[str]:
    if all(own.kind is Kind.BOOLEAN for own in scope.features(column.positions)):
        return
    given = scope.ranges.get(index)
    if not feature.missing and scope.may_be_missing(index):
        yield "NaN"
    if given is not None and given.values is not None:
        return
    if feature.kind is Kind.BOOLEAN:
        yield "numbers but 0 and 1 in Boolean features"
    elif feature.looks_up(column.by_code):
        if feature.unseen is None:
            yield "unseen categories"
    elif feature.whole or feature.kind is Kind.NOMINAL:
        if column.integer and not (given is not None and given.integer):
            yield "fractions for integer inputs"
    elif not feature.infinite and scope.domain.has_infinities and (given is None or None in (given.min, given.max)):
        yield "infinities"
    if feature.rejects is not None:
        yield "numbers that a step rejects"
