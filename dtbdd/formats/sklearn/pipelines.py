"""A pipeline as a model over its raw columns."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from dtbdd.errors import Error, InputError, UnsupportedError
from dtbdd.formats.front import MISSING, NUMBERS, REJECT, UNUSED, WORDS, Origin, Step, Table, pull_back, run
from dtbdd.formats.quiet import catching_warnings
from dtbdd.formats.sklearn.blocks import Block, Column, OnIntegers, name_of
from dtbdd.formats.sklearn.composing import Named, refuse_unknown, steps_of, through, working
from dtbdd.formats.sklearn.holders import (
    counts_columns,
    first_to_look,
    handed,
    has_transformers,
    innermost,
    is_mean_of_models,
    picked_columns,
    runs_in,
    takes_by_name,
)
from dtbdd.formats.sklearn.integers import integer_stages, into_library, refuse_wrapping
from dtbdd.formats.sklearn.means import read_mean
from dtbdd.formats.sklearn.nones import Steps, none_stages
from dtbdd.formats.sklearn.raw_tables import as_table, category_lists, word_columns
from dtbdd.formats.sklearn.records import keys_of
from dtbdd.formats.sklearn.transformers import NeedsObjects
from dtbdd.formats.sklearn.trees import kinds_of
from dtbdd.formats.source import Source
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind, Lookup, Schema
from dtbdd.space.floats import round32
from dtbdd.space.frame_types import IN_INT64, PEERS, RAISES_ON_INT64, WIDENS, peer_groups, peers_fact, peers_of
from dtbdd.space.stages import COUNTS_COLUMNS, NEEDS_UNUSED, NONE_ACTS, Stage
from dtbdd.space.values import Value, spell
from dtbdd.trees.frame_columns import unlisted_columns
from dtbdd.trees.model import IN_MIXED_TYPES, Model

_PROBE_ROWS = 48
_OF_RAW_COLUMNS = {PEERS, RAISES_ON_INT64, COUNTS_COLUMNS}  # Facts that do not carry over from an inner pipeline.


class _Front(NamedTuple):
    steps: list[Named]
    raw: Schema
    block: Block  # What the last step is given.
    last: Any
    inner: Model  # Its reading.
    on_int64: Block  # What it is given where the numbers are int64.


class _SparseMeaningsError(UnsupportedError):
    """The last step holds XGBoost, to which an absent entry is missing, and a model to which it is zero."""


def read_pipeline(source: Source) -> Model:
    try:
        front = _front(source)
    except _SparseMeaningsError:
        steps, last = _opened(source)
        if not is_mean_of_models(last.thing) or "BaseBagging" in kinds_of(last.thing):
            raise
        return read_mean(last.thing, partial(_read_behind, source, steps))
    except Error:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"this pipeline is not fitted, or is from another version of scikit-learn ({cause})"
        ) from error
    origins = _entering(front)
    model = pull_back(front.inner, front.raw, origins, _loose_ends(front.block.checks, origins))
    if not source.int64:
        _hold_to_library(front, model.schema, source.float32)
    otherwise = list(integer_stages(front.on_int64, raises=False))
    source.integer_steps.extend(stage.name for stage in otherwise)
    stages = [stage for stage in model.stages if _OF_RAW_COLUMNS.isdisjoint(dict(stage.facts))]
    stages = _with_none_stages(source, front, model, origins, stages)
    if not _computes(front):  # The same numbers reach the trees in either type.
        stages = [own._replace(facts=tuple(fact for fact in own.facts if fact[0] != WIDENS)) for own in stages]
    stages += [*_peer_stages(front), *integer_stages(front.on_int64, raises=True)]
    stages += _column_stages(front)
    vars(model)["stages"] = (*stages, *otherwise) if source.int64 else tuple(stages)
    vars(model)["handed_on"] = _handed_on(front)
    vars(model)["source"] = f"scikit-learn Pipeline with {front.inner.source or 'a dtbdd model'}"
    return model


def _column_stages(front: _Front) -> Iterator[Stage]:
    """Which columns the pipeline asks of a frame."""
    first = first_to_look(front.steps)
    if counts_columns(first):
        yield Stage("Pipeline", 0, ((COUNTS_COLUMNS, True),))
    for at in picked_columns(first):
        if front.raw.features[at].unused:
            yield Stage("Pipeline", at, ((NEEDS_UNUSED, True),))


def _handed_on(front: _Front) -> frozenset[int]:
    """The raw columns that no step changes on their way to one of the last step's `unlisted_columns`."""
    if front.block.form != "frame":
        return frozenset()
    origins = (front.block.columns[at].origin for at in unlisted_columns(front.inner))
    return frozenset(own.column for own in origins if own.column is not None and not any(s.facts for s in own.steps))


def _with_none_stages(
    source: Source, front: _Front, model: Model, origins: list[Origin], stages: list[Stage]
) -> list[Stage]:
    """They replace those of a pipeline inside the last step, and are the same for each type of frame."""
    key = id(front.last), *(id(step) for _, step in front.steps)
    if key not in source.none_stages:
        with_none = partial(_with_none, front, model.schema, source.float32)
        source.none_stages[key] = list(none_stages(model, Steps(front.block, origins, front.inner), with_none))
    own = source.none_stages[key]
    columns = {stage.column for stage in own}
    return [stage for stage in stages if stage.column not in columns or NONE_ACTS not in dict(stage.facts)] + own


def _computes(front: _Front) -> bool:
    """Whether a step does more to numbers than to fill or cap them."""
    steps = {step for column in front.block.columns for step in column.origin.steps}
    own = any(isinstance(step, Step) and step.apply and step.facts.keys() - {"caps", WIDENS} for step in steps)
    return own or bool(front.inner.stages)


def _refuse_by_type(block: Block, names: Sequence[str] | None, held: Sequence[Any], inner: Model) -> None:
    """Some pipelines raise on a frame of float64, though they were fitted on the same values in another type."""
    for origin in block.checks:
        for step in origin.steps:
            if isinstance(step, NeedsObjects):
                name = f"x{origin.column}" if names is None or origin.column is None else names[origin.column]
                raise UnsupportedError(
                    f"the pipeline's step {step.name} was fitted on truth values or numbers of the type object in "
                    f"{spell(name)}, and raises on them as floats, which is not modelled"
                )
    is_floats = block.form == "array" and block.columns[0].dtype.kind == "f"
    has_categories = any(feature.kind is Kind.NOMINAL for feature in inner.schema.features)
    if is_floats and has_categories and not inner.stages and any(runs_in(own, "catboost") for own in held):
        raise UnsupportedError(
            "CatBoost with categorical features behind steps that give an array raises once a column holds floats, "
            "which is not modelled; let the steps give frames, with set_output"
        )


def _read_behind(source: Source, steps: list[Named], member: Any) -> Model:
    from sklearn.pipeline import Pipeline

    return read_pipeline(replace(source, thing=Pipeline([*steps, ("member", member)])))


def _peer_stages(front: _Front) -> list[Stage]:
    """For each step that rounds a column to float32, the raw columns that must be float32 for that."""
    columns, fact = front.block.columns, cache(peers_fact)
    rounded = [(column.origin.column, *step) for column in columns for step in column.rounded]
    for at, groups in peers_of(front.inner.stages, len(columns)).items():  # Of a pipeline inside the last step.
        joined = (frozenset[int]().union(*{columns[peer].peers for peer in peers}) for peers in groups)
        rounded += [(columns[at].origin.column, "Pipeline", peers) for peers in sorted(joined, key=sorted)]
    stages = (Stage(name, at, (fact(peers),)) for at, name, peers in rounded if at is not None and peers)
    return list(dict.fromkeys(stages))


def pipeline_tables(source: Source, model: Model) -> Callable[[Sequence[Value]], Any] | None:
    """How a row reaches the pipeline that `model` was read from, perhaps through wrappers. None if there is none."""
    if not any(map(has_transformers, innermost(source.thing))):
        return None
    categorical = categorical_columns(source)
    narrow = {at for at, feature in enumerate(model.schema.features) if feature.float32}
    float32 = bool(narrow) and IN_MIXED_TYPES not in model.notes
    whole = frozenset[int]().union(*peer_groups(model.stages, len(model.schema.features), IN_INT64))

    def table_of(row: Sequence[Value]) -> Any:
        columns = [np.array([value], object) for value in row]
        return handed(
            source.thing, as_table(model.schema, columns, float32, categorical, whole, () if float32 else narrow)
        )

    return table_of


def categorical_columns(source: Source) -> dict[int | None, Sequence[Value]]:
    """The raw columns that reach the last step of a pipeline in `source` as pandas categories, each with its list."""
    read = [inner.schema.features for _, inner, _ in source.last_steps.values()]
    if read and not any(feature.coded for features in read for feature in features):
        return {}  # Known without following the columns again.
    front = _front(replace(source, thing=next(filter(has_transformers, innermost(source.thing)))))
    if front.block.form != "frame":
        return {}
    lists = category_lists(front.last, front.inner.schema.features)
    return {front.block.columns[at].origin.column: listed for at, listed in lists.items()}


def _opened(source: Source) -> tuple[list[Named], Source]:
    """A pipeline's steps, and the model after them."""
    steps: list[Named] = []
    last = source
    while "Pipeline" in kinds_of(last.thing):
        steps += working(steps_of(last.thing)[:-1])
        refuse_unknown(steps)
        _, last = last.held(last.thing.steps[-1][1])
    return steps, last


def _raw_columns(steps: list[Named], last: Any) -> tuple[Sequence[str] | None, int, Lookup]:
    """Their names if they have any, their number, and how they are taken from a frame."""
    if steps and "DictVectorizer" in kinds_of(steps[0][1]):
        keys = keys_of(steps[0][1])
        return keys, len(keys), Lookup.NAME
    first = next((step for _, step in steps if hasattr(step, "n_features_in_")), last)
    names = getattr(first, "feature_names_in_", None)
    if names is None or not all(isinstance(name, str) for name in names):
        return None, first.n_features_in_, Lookup.CHECKED
    return names, first.n_features_in_, Lookup.NAME if takes_by_name(first_to_look(steps)) else Lookup.CHECKED


def _front(source: Source) -> _Front:
    steps, last = _opened(source)
    read_last, last = last.held(last.thing)
    held = list(innermost(source.thing, past_transformers=True))
    nested, in_xgboost = any(map(has_transformers, innermost(last.thing))), {runs_in(own, "xgboost") for own in held}
    names, width, lookup = _raw_columns(steps, last.thing)
    dtype = np.dtype(np.float32 if source.float32 else np.float64)

    def traced(words: Collection[int], dtype: np.dtype = dtype) -> Block:
        columns = [
            Column(Origin(at), np.dtype(object) if at in words else dtype, frozenset([at])) for at in range(width)
        ]
        start = Block((), "array", True in in_xgboost and not nested, [], [], source.probed)
        return through(steps, start.of(columns, "array" if names is None else "frame"))

    block = traced(())
    if nested and block.form == "sparse":
        raise UnsupportedError(f"a sparse matrix into a pipeline inside {name_of(last.thing)} is not modelled")
    if len(in_xgboost) > 1 and block.form == "sparse":
        raise _SparseMeaningsError(f"a sparse matrix into {name_of(last.thing)} of XGBoost and others is not modelled")
    float32 = nested and all(column.dtype == np.float32 for column in block.columns)
    if (key := (id(last.thing), float32)) not in source.last_steps:
        inside = replace(last, float32=float32, int64=False, integer_steps=[])
        source.last_steps[key] = last.thing, read_last(inside), bool(inside.integer_steps)
    _, inner, minds_integers = source.last_steps[key]
    if inner.on_float32 is not None or inner.on_int64 is not None:
        raise UnsupportedError("steps before a loaded model that has steps of its own are not modelled")
    if len(block.columns) != len(inner.schema.features):
        raise InputError(
            f"the pipeline gives {len(block.columns)} columns to a model that reads {len(inner.schema.names)}"
        )
    words = word_columns(block, inner.schema.features)
    block = traced(words) if words else block
    _refuse_by_type(block, names, held, inner)
    on_int64 = into_library(traced(words, np.dtype(np.int64)), [] if nested else held, inner.nodes.splits)
    refuse_wrapping(on_int64, inner.nodes.splits)
    _pass_integers_on(on_int64, inner, minds_integers)
    block = on_int64 if source.int64 else block
    if block.form == "sparse" and not all(map(_takes_sparse_nan, held)):
        no_nan = Step(name_of(last.thing), rejects=MISSING)
        block = block.of([column.then(no_nan) for column in block.columns])
    read = {origin.column for origin in block.checks if origin.steps} | {c.origin.column for c in block.columns}
    numbers = replace(NUMBERS, float32=source.float32)
    kinds = [numbers if at in read else UNUSED for at in range(width)]
    for at, listed in words.items():
        kinds[at] = replace(WORDS, categories=listed or None)
    return _Front(steps, replace(Schema.of_library(names, kinds), lookup=lookup), block, last.thing, inner, on_int64)


def _takes_sparse_nan(library: Any) -> bool:
    return any(runs_in(library, name) for name in ("xgboost", "lightgbm", "catboost"))


def _pass_integers_on(block: Block, inner: Model, minds_integers: bool) -> None:
    """Follow int64 columns into a pipeline inside the last step, which `minds_integers` if it computes otherwise."""
    whole = [column.dtype.kind == "i" and bool(column.peers) for column in block.columns]
    if minds_integers and any(whole):
        raise UnsupportedError(
            "a pipeline inside this one's last step computes otherwise on int64 frames, which is not modelled there"
        )
    for group in peer_groups(inner.stages, len(whole), RAISES_ON_INT64):
        if all(whole[at] for at in group):
            peers = frozenset[int]().union(*(block.columns[at].peers for at in group))
            block.on_integers.append(OnIntegers("Pipeline", block.columns[min(group)]._replace(peers=peers), True))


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


def _real_steps(front: _Front, table: Any) -> Any:
    with catching_warnings():
        for _, step in front.steps:
            try:
                table = step.transform(handed(step, table))
            except Exception as error:  # Each step has its own kinds of error.
                cause = " ".join(str(error).split())[:200]
                kind = UnsupportedError if front.block.probed else InputError
                raise kind(f"the pipeline's step {name_of(step)} does not run on plain rows: {cause}") from error
    return table


def _plain_columns(schema: Schema, float32: bool) -> list[Array]:
    rng = np.random.default_rng(0)
    return [_probes(feature, rng, float32) for feature in schema.features]


def _with_none(front: _Front, schema: Schema, float32: bool, places: Sequence[int]) -> Array | None:
    """A row of words stands beside it, as pandas infers a type from those."""
    columns = [column[:2] for column in _plain_columns(schema, float32)]
    for at in places:
        columns[at][0] = None
    try:
        table = _real_steps(front, as_table(schema, columns, float32))
    except Error:
        return None
    return np.asarray(table.toarray() if hasattr(table, "toarray") else table, object)[0]


def _hold_to_library(front: _Front, schema: Schema, float32: bool) -> None:
    """Runs some rows through the real steps, as another version or an edit by hand may compute something else."""
    columns = _plain_columns(schema, float32)
    table = _real_steps(front, as_table(schema, columns, float32))
    names, wanted = list(map(str, getattr(table, "columns", ()))), front.inner.schema
    moved = wanted.lookup is Lookup.NAME and sorted(names) == sorted(wanted.names) and tuple(names) != wanted.names
    sparse = hasattr(table, "toarray")
    real = table.toarray() if sparse else np.asarray(table)
    alike = not moved and sparse == (front.block.form == "sparse") and real.shape[1] == len(front.block.columns)
    for at, (origin, *_) in enumerate(front.block.columns if alike else ()):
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
        values[:14] = *range(-1, 11), -1e9, 1e9
        values = round32(values) if float32 else values
        low, high = feature.accepted.intervals[-1]
        taken = feature.accepted.holds(values)
        values = np.where(taken, values, values[taken][0] if taken.any() else np.clip(1.0, low, high))
    values[-1] = math.nan if feature.missing else values[-1]
    return values
