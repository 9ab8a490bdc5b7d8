"""Which column of a query is which score of the other model. Whoever uses a query reads its columns by name."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dtbdd.errors import ScopeError
from dtbdd.space.class_names import ClassNames, LoneScore, with_signs
from dtbdd.space.matching import shortlist
from dtbdd.space.values import Value
from dtbdd.trees.model import Model
from dtbdd.trees.port import UNNAMED_COLUMN, in_every_reading
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive

_NUMBER = re.compile(r"(?:(?<![^\W_])-)?\d{1,9}(?:\.\d{1,9})?")

Places = list[int | None]
"""For each of a query's score columns, the score of the other model that its name stands for."""


def with_outputs_paired(left: Model, right: Model) -> tuple[Model, Model]:
    """The models with their scores paired as the names say. A query whose names do not say it all is marked so."""
    if any(model.port is not None and model.port.is_rearranged for model in (left, right)):
        return left, right  # They were paired for an earlier study.
    _refuse_other_labels(left, right)
    # A query without labels is the easier one to rearrange.
    if _score_columns(right) and (right.classes is None or not _score_columns(left)):
        return _paired(right, left)[::-1]
    return _paired(left, right) if _score_columns(left) else (left, right)


def classes_spelt(model: Model, classes: Sequence[Value]) -> list[Value] | None:
    """`classes` in the order of a query's score columns, with a lone one last. None if their names say nothing."""
    names = _score_columns(model)
    if len(names) == 1 and len(classes) == 2 and _lone_score(model, classes, outputs=2).is_first:
        return list(classes[::-1])
    if len(names) < 2 or len(names) != len(classes):
        return None
    found = _places(model, (), classes)
    return None if found.count(None) == len(found) else [classes[at] for at in _completed(found)]


def _columns(model: Model) -> list[str]:
    if model.port is None or model.port.runnable is None:
        return []
    return [name.casefold() for name in model.port.runnable.outputs]


def _score_columns(model: Model) -> list[str]:
    return _columns(model) if model.classes is None else _columns(model)[:-1]


def _refuse_other_labels(left: Model, right: Model) -> None:
    ours, theirs = _columns(left), _columns(right)
    if left.classes is None or right.classes is None or not ours or not theirs:
        return
    if ours[-1] != theirs[-1] and (ours[-1] in theirs or theirs[-1] in ours):
        raise ScopeError(
            f"one query has its label in {shortlist(ours[-1:])} and the other in {shortlist(theirs[-1:])}, and both"
            " have a column of that name; --column picks the columns to compare"
        )


def _paired(query: Model, other: Model) -> tuple[Model, Model]:
    names, classes = _score_columns(query), other.keys or other.classes or ()
    if not other.outputs:
        return query, other
    if len(names) == 1:
        return (_with_lone_score(query, classes, other) if len(classes) == 2 else query), other
    width = len(classes) or len(_score_columns(other)) or other.outputs
    if (len(names), width) == (2, 1) and query.classes is not None and _score_columns(other):
        return _paired(other, query)[::-1]
    if len(names) != width:
        return query, other
    found = _places(query, _score_columns(other), classes)
    if found.count(None) > 1:
        query = in_every_reading(query, _marked_by_position)
    if found.count(None) == len(found):
        return query, other
    places = _completed(found)
    is_folded = not classes and other.outputs != query.outputs  # One of them holds `1 - p, p` as a single score.
    if places == _places_by_labels(query, classes, width) and not is_folded:
        return query, other
    if not classes and not is_folded and _has_separate_scores(query, width):
        return in_every_reading(query, partial(_in_order, places=places)), other
    if not classes:
        classes = tuple(_score_columns(other) or range(width))
        other = in_every_reading(other, partial(_with_keys, keys=classes))
    return in_every_reading(query, partial(_with_keys, keys=tuple(classes[at] for at in places))), other


def _with_lone_score(query: Model, classes: Sequence[Value], other: Model) -> Model:
    [name], theirs = _score_columns(query), _score_columns(other)
    if name in theirs and not UNNAMED_COLUMN.fullmatch(name):
        is_first, taken_for = len(theirs) == 2 and name == theirs[0], None
    else:
        is_first, taken_for = _lone_score(query, classes, other.outputs)
        if (spelt := classes_spelt(other, classes)) is not None and spelt[0] != classes[0]:
            is_first = not is_first  # The other is a query too, and has its columns the other way round.
    if is_first != _has_labels_reversed(query, classes):
        query = in_every_reading(query, partial(_with_keys, keys=classes[::-1] if is_first else classes))
    if taken_for is not None:
        query = in_every_reading(query, partial(_taken_for, label=taken_for))
    return query


def _lone_score(query: Model, classes: Sequence[Value], outputs: int) -> LoneScore:
    [name] = _score_columns(query)
    return ClassNames(classes).of_lone_score(name, outputs, _is_ours(query), _has_labels_reversed(query, classes))


def _has_labels_reversed(query: Model, classes: Sequence[Value]) -> bool:
    """A query lists last the label that its lone score speaks for."""
    return query.classes == tuple(classes[::-1])


def _is_ours(query: Model) -> bool:
    """Ours number their columns by position, even where the classes are such numbers in another order."""
    assert query.port is not None and query.port.runnable is not None
    return query.port.runnable.text.startswith("-- Written by dtbdd")


def _places(query: Model, theirs: Sequence[str], classes: Sequence[Value]) -> Places:
    """`theirs` are the other model's score columns, if it is a query too."""
    names = _score_columns(query)
    named = {name: at for at, name in enumerate(theirs) if not UNNAMED_COLUMN.fullmatch(name)}
    ways = [_each_once([named.get(name) for name in names])]
    if theirs:
        ways.append(_by_number(names, [_number_in(name) for name in theirs]))
    else:
        if classes and not _is_ours(query):
            ways.append(_by_number([*map(with_signs, names)], [*map(_as_number, classes)]))
            ways.append(_each_once(ClassNames(classes).of_several(names)))
        ways += [_by_number(names, range(start, start + len(names))) for start in (0, 1)]
    return min(ways, key=lambda places: places.count(None))


def _completed(places: Places) -> list[int]:
    """The columns that no name places take the other scores in turn."""
    rest = (at for at in range(len(places)) if at not in places)
    return [next(rest) if at is None else at for at in places]


def _each_once(places: Places) -> Places:
    return [at if places.count(at) == 1 else None for at in places]


def _by_number(names: Sequence[str], numbers: Sequence[float | None]) -> Places:
    """All or none, as p_1 is the first of p_1 and p_2, and the second of p_0 and p_1."""
    own = [_number_in(name) for name in names]
    if None in own or len(set(own)) < len(own) or set(own) != set(numbers):
        return [None] * len(names)
    return [numbers.index(number) for number in own]


def _number_in(name: str) -> float | None:
    found = _NUMBER.findall(name)
    return float(found[-1]) if found else None


def _as_number(label: Value) -> float | None:
    if isinstance(label, str):
        return float(label) if _NUMBER.fullmatch(label) else None
    return float(label)


def _places_by_labels(query: Model, classes: Sequence[Value], width: int) -> list[int]:
    """How the scores would pair without their names."""
    if query.classes is not None and set(query.classes) == set(classes):
        return [classes.index(label) for label in query.classes]
    return list(range(width))


def _has_separate_scores(query: Model, width: int) -> bool:
    """Whether no output turns on another, or on their order."""
    assert query.port is not None
    for own in query, *query.port.variants.values():
        if own.classes is not None or own.outputs != width:
            return False
        if isinstance(own, Additive) and (own.link.name == "softmax" or own.arithmetic.groups):
            return False
    return True


def _marked_by_position(query: Model) -> Model:
    assert query.port is not None
    return query.amended(port=query.port._replace(outputs_by_position=True))


def _taken_for(query: Model, label: Value) -> Model:
    assert query.port is not None
    return query.amended(port=query.port._replace(lone_score_of=label))


def _with_keys(model: Model, keys: Sequence[Value]) -> Model:
    port = None if model.port is None else model.port._replace(is_rearranged=True)
    return model.amended(keys=tuple(keys), port=port)


def _in_order(query: Model, places: list[int]) -> Model:
    """The query with each column moved to its place."""
    assert isinstance(query, Tree | Additive) and query.values is not None
    assert query.port is not None and query.port.runnable is not None
    order, runnable = np.argsort(places), query.port.runnable
    runnable = runnable._replace(outputs=tuple(runnable.outputs[at] for at in order))
    port = query.port._replace(runnable=runnable, is_rearranged=True)
    if isinstance(query, Tree):
        return replace(query, values=query.values[:, order], port=port)
    if query.values.shape[1] == 1:  # Each tree adds to one output.
        return replace(query, first_output=np.array(places)[query.first_output], base=query.base[order], port=port)
    return replace(query, values=query.values[:, order], base=query.base[order], port=port)
