"""The scope of a question about one model, whose file declares which values it takes."""

from collections.abc import Collection
from dataclasses import replace

from dtbdd.space.domain import Domain, Range
from dtbdd.space.names import match_features_named
from dtbdd.trees.model import Model
from dtbdd.trees.routing import silence_in


def within_declared(model: Model, domain: Domain | None) -> Domain | None:
    """`domain`, without the undeclared values for which `model` gives no prediction.

    A range that is only informative, as the model answers outside it too, narrows nothing.
    """
    if model.declared is None or not isinstance(domain, Domain | None):
        return domain
    stated = domain or Domain()
    if (found := silence_in(model, stated)) is None:
        return domain
    blamed, tested = found
    # An evaluator may check fields that no tree reads, and leaving their values out hides nothing.
    narrowed = _narrowed(stated, model, blamed | (model.declared.features.keys() - tested))
    if silence_in(model, narrowed) is None:
        return narrowed
    return _narrowed(stated, model, model.declared.features.keys())


def _narrowed(domain: Domain, model: Model, names: Collection[str]) -> Domain:
    assert model.declared is not None
    # The domain may spell a feature in its own way.
    spellings = list(dict.fromkeys([*domain.columns, *domain.features]))
    places = match_features_named(spellings, model.feature_names)
    keys = {model.feature_names[at]: key for key, at in zip(spellings, places, strict=True) if at is not None}
    grouped = {member for group in domain.one_hot.values() for member in group}
    features = dict(domain.features)
    for name, valid in model.declared.features.items():
        if name in names and (key := keys.get(name, name)) not in grouped:
            features[key] = _common(features.get(key, Range()), valid)
    return replace(domain, features=features)


def _common(given: Range, valid: Range) -> Range:
    """The values that both admit."""
    lows = [end for end in (given.min, valid.min) if end is not None]
    highs = [end for end in (given.max, valid.max) if end is not None]
    values = given.values
    if valid.values is not None:
        values = tuple(filter(valid.admits, valid.values if values is None else values))
    return replace(given, min=max(lows, default=None), max=min(highs, default=None), values=values)
