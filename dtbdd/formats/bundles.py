"""The one model in a pickled dict, tuple or list."""

import hashlib
import pickle
import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from dtbdd.errors import UnsupportedError
from dtbdd.space.values import spell

_CONTAINERS = Mapping, tuple, list


class Unpacked(NamedTuple):
    """A model, a note that says where it stood, and the place and a digest of each entry beside it."""

    model: Any
    notes: tuple[str, ...] = ()
    beside: tuple[tuple[str, str], ...] = ()


def lone_model(thing: Any) -> Unpacked:
    """`thing` itself unless it is a container; else the model in it."""
    if not isinstance(thing, _CONTAINERS) or hasattr(thing, "predict"):
        return Unpacked(thing)
    kind, models, steps = type(thing).__name__, {}, []
    pending, seen = [("", thing)], {id(thing)}
    while pending:
        place, holder = pending.pop()
        for key, item in _items(holder):
            if id(item) in seen or isinstance(item, type | str | int | float):
                continue
            seen.add(id(item))
            here = _place(place, key)
            if hasattr(type(item), "predict") or type(item).__name__ == "ModelProto":
                models[here] = item
            elif hasattr(type(item), "fit") and hasattr(type(item), "transform"):
                steps.append(f"{type(item).__name__} at {here}")
            elif isinstance(item, _CONTAINERS):
                pending.append((here, item))
    if not models:
        raise UnsupportedError(f"the saved {kind} is not a model, and holds none")
    if len(models) > 1:
        places = ", ".join(list(models)[:5])
        advice = "save the one to compare alone, or give --mean for the mean of a list"
        raise UnsupportedError(f"the saved {kind} holds {len(models)} models ({places}); {advice}")
    if steps:  # A verdict on the model alone would pass for one on both.
        raise UnsupportedError(
            f"the saved {kind} holds a model and a {steps[0]}, and does not say how they are joined; "
            + (
                "save the model alone"
                if steps[0].startswith("Label")
                else "save them as a Pipeline, or apart and give --front"
            )
        )
    [(place, model)] = models.items()
    note = f"is the model at {place} of a saved {kind}, whose other entries are not compared"
    return Unpacked(model, (note,), tuple(_other_entries(thing, model, "", {id(thing)})))


def _other_entries(holder: Any, model: Any, place: str, seen: set[int]) -> Iterator[tuple[str, str]]:
    for key, item in _items(holder):
        here = _place(place, key)
        if item is model:
            continue
        if isinstance(item, Mapping) or (isinstance(item, _CONTAINERS) and _may_hold_model(item)):
            if id(item) not in seen:
                yield from _other_entries(item, model, here, seen | {id(item)})
        else:
            yield here, _digest(item)


def _may_hold_model(items: Any) -> bool:
    return not all(isinstance(item, str | int | float) for item in items)


def _digest(item: Any) -> str:
    """Equal only for equal values. What cannot be pickled equals nothing."""
    try:
        return hashlib.sha256(pickle.dumps(item)).hexdigest()
    except Exception:  # An object's own code decides what is raised.
        return uuid.uuid4().hex


def _items(holder: Any) -> Iterable[tuple[Any, Any]]:
    return holder.items() if isinstance(holder, Mapping) else enumerate(holder)


def _place(place: str, key: Any) -> str:
    return f"{place}[{key if type(key) is int else spell(str(key))}]"[:100]
