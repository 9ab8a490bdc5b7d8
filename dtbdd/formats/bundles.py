"""The one model in a pickled dict, tuple or list."""

from collections.abc import Mapping
from typing import Any

from dtbdd.errors import UnsupportedError
from dtbdd.space.values import spell

_CONTAINERS = Mapping, tuple, list


def lone_model(thing: Any) -> tuple[Any, tuple[str, ...]]:
    """`thing` itself unless it is a container; else its model, with a note that says where that stood."""
    if not isinstance(thing, _CONTAINERS) or hasattr(thing, "predict"):
        return thing, ()
    kind, models, steps = type(thing).__name__, {}, []
    pending, seen = [("", thing)], {id(thing)}
    while pending:
        place, holder = pending.pop()
        for key, item in holder.items() if isinstance(holder, Mapping) else enumerate(holder):
            if id(item) in seen or isinstance(item, type | str | int | float):
                continue
            seen.add(id(item))
            here = f"{place}[{key if type(key) is int else spell(str(key))}]"[:100]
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
        raise UnsupportedError(f"the saved {kind} holds {len(models)} models ({places}); save the one to compare alone")
    if steps:  # A verdict on the model alone would pass for one on both.
        raise UnsupportedError(
            f"the saved {kind} holds a model and a {steps[0]}, and does not say how they are joined; "
            + (
                "save the model alone"
                if steps[0].startswith("Label")
                else "save them as a Pipeline, or the model alone"
            )
        )
    [(place, model)] = models.items()
    return model, (f"is the model at {place} of a saved {kind}, whose other entries are not compared",)
