"""dtbdd's own models and estimators, and formulas as objects."""

from dtbdd.errors import InputError
from dtbdd.formats.native import migration
from dtbdd.formats.source import Source
from dtbdd.formats.subclasses import ADAPTERS
from dtbdd.trees.model import Model


def is_model(source: Source) -> bool:
    if type(source.thing).__module__ == ADAPTERS:
        return False
    ours = any(str(kind.__module__).startswith("dtbdd.") for kind in type(source.thing).__mro__)
    return isinstance(source.thing, Model) or (ours and hasattr(source.thing, "fit"))


def read_model(source: Source) -> Model:
    if isinstance(source.thing, Model):
        return migration.of_pickle(source.thing)
    if not isinstance(getattr(source.thing, "tree_", None), Model):
        raise InputError(f"this {type(source.thing).__name__} is not fitted; call fit first")
    return source.thing.tree_


def is_formula(source: Source) -> bool:
    from dtbdd.logic.formulas import is_proposition

    return is_proposition(source.thing)


def read_formula(source: Source) -> Model:
    from dtbdd.logic.formulas import tree_of

    return tree_of(source.thing)
