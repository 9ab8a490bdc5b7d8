"""A model behind a signature, which picks its columns and fixes their types."""

import math
from dataclasses import replace
from typing import NoReturn

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.front import UNUSED
from dtbdd.formats.front.frames import FRAME_NOTES
from dtbdd.formats.mlflow.absence import spare_columns
from dtbdd.formats.mlflow.serving import Serving
from dtbdd.formats.mlflow.signature import DTYPES, FRAME_TYPES, Input
from dtbdd.formats.source import Source
from dtbdd.space.features import Feature, Kind, Lookup, Naming
from dtbdd.space.floats import round32
from dtbdd.space.frame_types import IN_INT64, PEERS, RAISES_ON_INT64, columns_with, peer_groups
from dtbdd.space.matching import shortlist
from dtbdd.space.rejected_types import TAKES_TYPES
from dtbdd.space.stages import COUNTS_COLUMNS, NEEDS_COLUMN, Fact, Stage
from dtbdd.space.values import Value, ValueSet, spell
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import Nodes

_WHOLE = "long", "integer"
_ANY_NUMBER = Feature("", missing=True, infinite=True)


def behind_signature(model: Model, source: Source) -> Model:
    """`model` with the signature's names and types. Its own columns keep their places, and further ones follow."""
    serving = source.serving
    assert serving is not None
    if not serving.signature.inputs:
        return model
    inputs = placed_inputs(model, serving)
    enforced = _enforced(model, source, inputs, serving.signature.names)
    width = len(model.schema.features)
    model = _in_types(model, inputs[:width])
    features = [*model.schema.features, *(_further(column, model.library) for column in inputs[width:])]
    features = [
        _typed(feature.named(column.name or feature.name), column, serving, model.library)
        for feature, column in zip(features, inputs, strict=True)
    ]
    schema = replace(model.schema, features=tuple(features), frame_codes=False)
    if serving.signature.names is not None:
        schema = replace(schema, naming=Naming.NAMES, lookup=Lookup.NAME)
    elif serving.signature.as_arrays:
        schema = replace(schema, lookup=Lookup.POSITION)
    splits = model.nodes.splits
    tested = np.where(splits.feature < width, splits.feature, splits.feature + len(inputs) - width)  # Counters go last.
    nodes = Nodes(replace(splits, feature=tested), model.nodes.split)
    return replace(model, schema=schema, nodes=nodes, stages=(*enforced, *model.stages))


def _further(column: Input, library: str) -> Feature:
    """A column that is not the model's own. CatBoost makes floats of it all the same, which fails on words and NaT."""
    if library != "CatBoost":
        return UNUSED
    if column.type in ("string", "binary"):
        _does_not_fit(f"it gives the further column {spell(column.name or '')} as words, where CatBoost wants numbers")
    return replace(UNUSED, missing=column.type != "datetime")


def _enforced(model: Model, source: Source, inputs: list[Input], names: list[str] | None) -> list[Stage]:
    """What `pyfunc` asks of each column, whether or not the model reads it."""
    spare, listed = spare_columns(model, source, inputs), set(names or ())
    unlisted = [(at, own.name) for at, own in enumerate(inputs) if own.name is not None and own.name not in listed]
    if lacking := [name for at, name in unlisted if at not in spare]:
        _does_not_fit(f"it lacks the model's columns {shortlist(lacking)}")
    stages = []
    for at, column in enumerate(inputs):
        facts: list[tuple[str, Fact]] = [] if names is None else [(NEEDS_COLUMN, at not in spare)]
        if column.type in FRAME_TYPES:
            facts.append((TAKES_TYPES, FRAME_TYPES[column.type]))
        if facts:
            stages.append(Stage("signature", at, tuple(facts)))
    return stages


def placed_inputs(model: Model, serving: Serving) -> list[Input]:
    """The input that reaches each of a model's columns, and then those that reach none."""
    schema, library = model.schema, model.library
    inputs, names = list(serving.signature.inputs), serving.signature.names
    named = schema.naming is Naming.NAMES
    picks = named and schema.lookup is Lookup.NAME
    if picks and names is not None:
        given = dict(zip(names, inputs, strict=True))
        if absent := [f.name for f in schema.features if f.name not in given and not f.unused]:
            _does_not_fit(f"it lacks the model's columns {shortlist(absent)}")
        if library == "CatBoost":  # It tells its categorical columns by their places before it reads names.
            nominal = {f.name for f in schema.features if f.kind is Kind.NOMINAL}
            if any((ours in nominal) != (theirs in nominal) for ours, theirs in zip(schema.names, names, strict=False)):
                _does_not_fit("it moves a categorical column, which CatBoost wants in its place")
        own = [given.pop(name, Input(name, "any", required=False)) for name in schema.names]
        if given and columns_with(model.stages, COUNTS_COLUMNS):
            _does_not_fit(f"it gives {shortlist(list(given))}, and the model takes no further column")
        return [*own, *given.values()]
    ignores_further = library == "CatBoost" and names is not None
    if len(inputs) < len(schema.features) or (len(inputs) > len(schema.features) and not ignores_further):
        _does_not_fit(f"it has {len(inputs)} columns, and the model reads {len(schema.features)}")
    if named and names is not None and schema.lookup is Lookup.CHECKED and names != list(schema.names):
        _does_not_fit(f"it gives the columns {shortlist(names)}, and the model wants {shortlist(schema.names)}")
    if named and serving.signature.as_arrays:
        wants_frame = picks if library == "scikit-learn" else library == "XGBoost" and serving.is_booster
        if wants_frame:
            _does_not_fit("it gives an array, and the model wants named columns")
    elif picks and len({column.type for column in inputs}) > 1:
        raise UnsupportedError("the signature's types go by position and the model's columns by name; name its columns")
    return inputs


def _does_not_fit(cause: str) -> NoReturn:
    """`pyfunc` raises on most such folders, but may answer where a column is optional or CatBoost never tests it."""
    raise UnsupportedError(f"the signature does not fit the model: {cause}; give the model's own file")


def _in_types(model: Model, inputs: list[Input]) -> Model:
    """A pipeline computes in its frame's types. Behind a signature there is one such reading."""
    for group in peer_groups(model.stages, len(inputs), RAISES_ON_INT64):
        if all(inputs[at].type in _WHOLE for at in group):
            names = shortlist([model.feature_names[at] for at in sorted(group)])
            _does_not_fit(f"it gives {names} as integers, on which the imputer raises")
    for stage in model.stages:
        if ("function", "square") in stage.facts and inputs[stage.column].type == "integer":
            name = spell(model.feature_names[stage.column])
            raise UnsupportedError(f"the square of {name} can overflow in the signature's type integer; make it long")
    if model.on_float32 is None and model.on_int64 is None:
        return model
    if model.on_int64 is not None:
        for group in peer_groups(model.on_int64.stages, len(inputs), IN_INT64):
            own = [inputs[at] for at in group]
            if all(column.type in _WHOLE for column in own) and not all(column.required for column in own):
                raise UnsupportedError(
                    "the pipeline computes otherwise on integers, and the signature's optional columns are integers "
                    "only in a batch without gaps; that is not modelled"
                )
    empty = (np.empty(0, DTYPES.get(column.type, object)) for column in inputs)
    schema, nodes = model.reading_for(dict(zip(model.feature_names, empty, strict=True)))
    stages = tuple(stage for stage in model.stages if PEERS not in dict(stage.facts))
    notes = tuple(note for note in model.notes if note not in FRAME_NOTES)
    return replace(model, schema=schema, nodes=nodes, stages=stages, notes=notes)


def _typed(feature: Feature, column: Input, serving: Serving, library: str) -> Feature:
    # Integers and truth values hold no NaN, unless `pyfunc` lets floats or objects stand in for them.
    missing = column.type not in (*_WHOLE, "boolean") or _takes_gaps(column, serving, library)
    if feature.unused:
        if column.type not in (*FRAME_TYPES, "any"):
            raise UnsupportedError(
                f"the signature's type {spell(column.type[:40])} of {spell(feature.name)} is not modelled; "
                "give the model's own file"
            )
        if column.type not in (*_WHOLE, "boolean"):
            return feature
        feature = _ANY_NUMBER.named(feature.name)
    feature = replace(feature, missing=feature.missing and missing)
    if feature.categories is not None:
        return _typed_categories(feature, column)
    if column.type == "string" and feature.kind is Kind.NOMINAL and library == "ONNX":
        return feature
    if column.type not in DTYPES:
        _refuse(feature, column, "numbers")
    if library == "ONNX":  # A graph takes its own types alone, but for a cast from double to float.
        if (column.type in _WHOLE, column.type == "boolean") != (feature.whole, feature.kind is Kind.BOOLEAN):
            _refuse(
                feature,
                column,
                "integers" if feature.whole else "floats" if feature.kind is Kind.NUMERIC else "booleans",
            )
        return replace(feature, float32=feature.float32 or column.type == "float")
    if column.type == "float":
        return replace(feature, float32=True)
    if column.type == "boolean":
        return replace(feature, kind=Kind.BOOLEAN, infinite=False)
    if column.type == "integer":
        ends = np.array([-(2.0**31), 2.0**31 - 1])
        low, high = (round32(ends) if feature.float32 else ends).tolist()
        beyond = ~ValueSet.of([(low, high)], nan=True)
        feature = replace(feature, rejects=beyond if feature.rejects is None else beyond | feature.rejects)
    return replace(feature, whole=True, infinite=False) if column.type in _WHOLE else feature


def _takes_gaps(column: Input, serving: Serving, library: str) -> bool:
    if serving.signature.as_arrays:
        return False
    if column.type == "boolean":  # With gaps that is a column of objects, on which the other libraries raise.
        return library in ("scikit-learn", "CatBoost")
    return not column.required and column.name is not None


def _typed_categories(feature: Feature, column: Input) -> Feature:
    if feature.text or len(feature.identities):  # To these, 7 and "7" are one category.
        fits = column.type in ("string", *_WHOLE)
    else:
        fits = all(_holds(column.type, value) for value in feature.categories or ())
    if not fits:
        _refuse(feature, column, f"the categories {shortlist(feature.categories or (), 3)}")
    return feature


def _holds(kind: str, value: Value) -> bool:
    if isinstance(value, str):
        return kind == "string"
    if kind in _WHOLE:
        return math.isfinite(value) and value == int(value)
    if kind == "boolean":
        return value in (0, 1)
    return kind == "double" or (kind == "float" and round32(float(value)) == value)


def _refuse(feature: Feature, column: Input, wanted: str) -> NoReturn:
    raise UnsupportedError(
        f"the signature gives {spell(feature.name)} the type {spell(column.type[:40])}, but the model takes {wanted}; "
        "give the model's own file"
    )
