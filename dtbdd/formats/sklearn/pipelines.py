"""A pipeline as a model over its raw columns."""

import math
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dtbdd.errors import Error, InputError, UnsupportedError
from dtbdd.formats.front import KEEP, MISSING, NUMBERS, REJECT, UNUSED, WORDS, Origin, Step, Table, pull_back, run
from dtbdd.formats.sklearn.composing import Named, through, working
from dtbdd.formats.sklearn.transformers import Block, Column, name_of
from dtbdd.formats.sklearn.trees import kinds_of
from dtbdd.formats.source import Source
from dtbdd.formats.subclasses import is_from
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind, Lookup, Naming, Schema
from dtbdd.space.floats import round32
from dtbdd.space.values import Value
from dtbdd.trees.model import Model

_PROBE_ROWS = 48


class _Front(NamedTuple):
    steps: list[Named]
    raw: Schema
    block: Block  # What the last step is given.
    inner: Model


def has_transformers(pipeline: Any) -> bool:
    return any(working(pipeline.steps[:-1]))


def read_pipeline(source: Source) -> Model:
    try:
        front = _front(source)
    except Error:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"this pipeline is not fitted, or is from another version of scikit-learn ({cause})"
        ) from error
    origins = _entering(front)
    model = pull_back(front.inner, front.raw, origins, _loose_ends(front.block.checks, origins))
    _hold_to_library(front, model.schema, source.float32)
    vars(model)["source"] = f"scikit-learn Pipeline with {front.inner.source or 'a dtbdd model'}"
    return model


def pipeline_tables(source: Source, model: Model) -> Callable[[Sequence[Value]], Any] | None:
    """How a row reaches the pipeline that `model` was read from, perhaps through wrappers. None if there is none."""
    kinds, pipeline = kinds_of(source.thing), _innermost(source.thing)
    if "Pipeline" not in kinds_of(pipeline):
        return None
    categorical = set[int | None]()
    if "Pipeline" in kinds and has_transformers(source.thing):
        front = _front(source)
        pairs = zip(front.block.columns, front.inner.schema.features, strict=True)
        categorical = {column.origin.column for column, feature in pairs if _takes_categorical(front.block, feature)}
    float32 = any(feature.float32 for feature in model.schema.features)
    return lambda row: _as_table(model.schema, [np.array([value], object) for value in row], float32, categorical)


def _as_table(schema: Schema, columns: Sequence[Array], float32: bool, categorical: Collection[int | None] = ()) -> Any:
    """Raw columns as users hand them over: in a data frame if they have names."""
    dtype = np.float32 if float32 else np.float64
    words = [
        (f.kind is Kind.NOMINAL and (not f.categories or isinstance(f.categories[0], str)))
        or any(isinstance(value, str) for value in column.tolist())
        for f, column in zip(schema.features, columns, strict=True)
    ]
    with np.errstate(over="ignore"):
        columns = [column.astype(object if word else dtype) for column, word in zip(columns, words, strict=True)]
    if schema.naming is not Naming.NAMES:
        return np.column_stack(columns)
    import pandas

    series = (
        pandas.Series(column, dtype="category" if at in categorical else column.dtype)
        for at, column in enumerate(columns)
    )
    return pandas.DataFrame(dict(zip(schema.names, series, strict=True)))


def _front(source: Source) -> _Front:
    steps: list[Named] = []
    last = source
    while "Pipeline" in kinds_of(last.thing):
        steps += working(last.thing.steps[:-1])
        read_last, last = last.held(last.thing.steps[-1][1])
    library = _innermost(last.thing)
    first = next((step for _, step in steps if hasattr(step, "n_features_in_")), last.thing)
    names, dtype = getattr(first, "feature_names_in_", None), np.dtype(np.float32 if source.float32 else np.float64)

    def traced(words: Collection[int]) -> Block:
        columns = [Column(Origin(at), np.dtype(object) if at in words else dtype) for at in range(first.n_features_in_)]
        start = Block((), "array", is_from(library, "xgboost"), [])
        return through(steps, start.of(columns, "array" if names is None else "frame"))

    block = traced(())
    nested = "Pipeline" in kinds_of(library)
    if nested and block.form == "sparse":
        raise UnsupportedError(f"a sparse matrix into a pipeline inside {name_of(last.thing)} is not modelled")
    float32 = nested and all(column.dtype == np.float32 for column in block.columns)
    if (key := (id(last.thing), float32)) not in source.last_steps:
        source.last_steps[key] = last.thing, read_last(replace(last, float32=float32))
    inner = source.last_steps[key][1]
    if len(block.columns) != len(inner.schema.features):
        raise InputError(
            f"the pipeline gives {len(block.columns)} columns to a model that reads {len(inner.schema.names)}"
        )
    words = _word_columns(block, inner.schema.features)
    block = traced(words) if words else block
    if block.form == "sparse" and not any(is_from(library, name) for name in ("xgboost", "lightgbm", "catboost")):
        no_nan = Step(name_of(last.thing), rejects=MISSING)
        block = block.of([column.then(no_nan) for column in block.columns])
    read = {origin.column for origin in block.checks if origin.steps} | {c.origin.column for c in block.columns}
    numbers = replace(NUMBERS, float32=source.float32)
    kinds = [WORDS if at in words else numbers if at in read else UNUSED for at in range(first.n_features_in_)]
    lookup = Lookup.NAME if names is not None and "ColumnTransformer" in kinds_of(first) else Lookup.CHECKED
    return _Front(steps, replace(Schema.of_library(names, kinds), lookup=lookup), block, inner)


def _innermost(estimator: Any) -> Any:
    """The estimator, or the pipeline, that wrappers hand their table to."""
    while not is_from(estimator, "xgboost"):
        inside = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
        if "Pipeline" in kinds_of(estimator) and not has_transformers(estimator):
            inside = estimator.steps[-1][1]
        if inside is None:
            break
        estimator = inside
    return estimator


def _word_columns(block: Block, features: Sequence[Feature]) -> set[int]:
    """A fitted pipeline does not store its columns' types, but what first looks a value up shows them."""

    def holds_words(origin: Origin, listed: Collection[Any] = ()) -> bool:
        for step in origin.steps:
            if isinstance(step, Table) and (step.listed or step.other is not KEEP):
                return any(isinstance(key, str) for key in step.listed)
            if isinstance(step, Table) and isinstance(step.missing, str) and step.missing != "missing_value":
                return True
            if isinstance(step, Step) and step.apply is not None:
                return False
        return any(isinstance(value, str) for value in listed)

    found = [origin for origin in block.checks if holds_words(origin)]
    found += [c.origin for c, f in zip(block.columns, features, strict=True) if holds_words(c.origin, f.codes)]
    return {origin.column for origin in found if origin.column is not None}


def _takes_categorical(block: Block, feature: Feature) -> bool:
    return block.form == "frame" and feature.coded and feature.categories is not None


def _entering(front: _Front) -> list[Origin]:
    """The origins of the last step's features, with what its library does to a frame or a sparse matrix."""
    block, schema, origins = front.block, front.inner.schema, []
    if block.form == "frame" and (schema.unowned or any(feature.garbled for feature in schema.features)):
        raise UnsupportedError(
            "the pipeline's last step does not store the categories of each column, as it would need"
        )
    absent = Step("sparse output", _nan_for_zero, (0,), facts={"zeros are missing": True})
    for column, feature in zip(block.columns, schema.features, strict=True):
        origin = column.origin.then(absent) if block.form == "sparse" and block.marks_zeros else column.origin
        if _takes_categorical(block, feature):
            unseen = REJECT if feature.unseen is None else feature.unseen
            origin = origin.then(Table("the last step", feature.codes, unseen, math.nan))
        origins.append(origin)
    return origins


def _nan_for_zero(values: Array) -> Array:
    return np.where(values == 0, math.nan, values)


def _loose_ends(checks: Sequence[Origin], origins: Sequence[Origin]) -> list[Origin]:
    """The chains that no longer one continues, and that reach no tree."""
    covered = {(o.column, o.steps[:length]) for o in (*checks, *origins) for length in range(len(o.steps))}
    covered |= {(origin.column, origin.steps) for origin in origins}
    return [o for o in dict.fromkeys(checks) if o.steps and (o.column, o.steps) not in covered]


def _hold_to_library(front: _Front, schema: Schema, float32: bool) -> None:
    """Runs some rows through the real steps, as another version or an edit by hand may compute something else."""
    rng = np.random.default_rng(0)
    columns = [_probes(feature, rng, float32) for feature in schema.features]
    table = _as_table(schema, columns, float32)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for _, step in front.steps:
                table = step.transform(table)
    except Exception as error:  # Each step has its own kinds of error.
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"the pipeline's step {name_of(step)} does not run on plain rows: {cause}") from error
    names, wanted = list(map(str, getattr(table, "columns", ()))), front.inner.schema
    moved = wanted.lookup is Lookup.NAME and sorted(names) == sorted(wanted.names) and tuple(names) != wanted.names
    sparse = hasattr(table, "toarray")
    real = table.toarray() if sparse else np.asarray(table)
    alike = not moved and sparse == (front.block.form == "sparse") and real.shape[1] == len(front.block.columns)
    for at, (origin, _) in enumerate(front.block.columns if alike else ()):
        alike = alike and _same(run(origin.steps, columns[origin.column or 0])[0], real[:, at])
    if not alike:
        raise UnsupportedError(
            "the pipeline's steps do not compute what their fitted attributes say: they were changed after the fit, "
            "or this version of scikit-learn is not modelled"
        )


def _same(ours: Array, real: Array) -> bool:
    if ours.dtype == object:
        return bool(((ours == real) | ((ours != ours) & (real != real))).all())
    return bool(np.isclose(ours, real.astype(np.float64), rtol=0, atol=1e-300, equal_nan=True).all())


def _probes(feature: Feature, rng: np.random.Generator, float32: bool) -> Array:
    if feature.categories is not None:
        words = feature.kind is Kind.NOMINAL and any(isinstance(value, str) for value in feature.categories)
        unseen = [] if feature.unseen is None else ["unseen"] if words else [0.0]
        listed = np.array([*feature.categories, *unseen], dtype=object if words else np.float64)
        values = np.resize(rng.permutation(listed), _PROBE_ROWS)
    else:
        values = rng.normal(size=_PROBE_ROWS) * 10.0 ** rng.integers(-1, 5, _PROBE_ROWS)
        values[:12] = np.arange(-1, 11)
        values = round32(values) if float32 else values
        low, high = feature.accepted.intervals[-1]
        values = np.where(feature.accepted.holds(values), values, np.clip(1.0, low, high))
    values[-1] = math.nan if feature.missing else values[-1]
    return values
