"""The two readings of a boosted model that stopped early: up to its best iteration, and with all its rounds."""

from dataclasses import replace

from dtbdd.formats.load import load
from dtbdd.formats.source import Source
from dtbdd.formats.table import identify, part
from dtbdd.study.loaded import Loaded
from dtbdd.trees.model import Model
from ensembles.additive import Additive


def stopped_early(model: Model) -> bool:
    return isinstance(model, Additive) and model.stopped_early


def with_other_rounds(loaded: Loaded) -> Model | None:
    """A boosted model with all its rounds, if it stops early; or the reverse."""
    model = loaded.model
    if isinstance(loaded.source, Model | None) or not isinstance(model, Additive):
        return None
    if model.stopped_early:
        other = loaded.with_all_rounds().model
    elif model.any_class:  # A Booster's file stops early once an estimator holds it.
        found, source = identify(replace(Source.of(loaded.source, loaded.trust_pickle), was_held=True))
        other = part(found.read)(source)
    else:
        other = load(loaded.source, loaded.trust_pickle) if loaded.all_rounds else model
    return other if len(other.nodes.roots) != len(model.nodes.roots) and other.schema == model.schema else None
