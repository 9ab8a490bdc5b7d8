"""The steps of feature-engine and category_encoders that act on each column alone.

No formula is copied. `FRAME_STEPS` says which values matter to a step, and the real step says what it makes of them.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.front import KEEP, REJECT, Step, Table
from dtbdd.formats.front.pieces import Line
from dtbdd.formats.sklearn.blocks import Block, Column, name_of
from dtbdd.formats.sklearn.probing import Response, Responses, responses
from dtbdd.formats.sklearn.transformers import facts_of
from dtbdd.space.arrays import Array
from dtbdd.space.floats import MAX32, widen
from dtbdd.space.frame_types import WIDENS
from dtbdd.space.rows import is_absent
from dtbdd.space.stages import FILLS_NONE, Fact
from dtbdd.space.values import Value, ValueSet, as_value

Reader = Callable[[Any, Block], Block]
ByColumn = Callable[[Any], Mapping[Any, Sequence[Any]]]


def reader_of(step: Any) -> Reader | None:
    """A subclass from anywhere else may do anything."""
    package = type(step).__module__.partition(".")[0]
    if package == "feature_engine" and any(kind.__name__ == "BaseSelector" for kind in type(step).__mro__):
        return _dropping
    return FRAME_STEPS.get((package, name_of(step)))


def categories_of(step: Any) -> Mapping[Any, list[Any]]:
    """What an encoder of these libraries knows of each column."""
    reader = reader_of(step)
    return _encoder_dict(step) if reader is _BY_DICT else _mapping(step) if reader is _BY_MAPPING else {}


def _given(step: Any, block: Block) -> dict[Any, Column]:
    if block.form == "sparse":
        raise UnsupportedError("it is not modelled on a sparse matrix")
    if any(map(callable, vars(step).values())):
        raise UnsupportedError("it holds a function, which is not modelled")
    if block.form == "array" and any(own.kind in "iub" for own in getattr(step, "feature_dtypes_in_", ())):
        raise UnsupportedError("it casts an array to integers, which is not modelled")
    return dict(zip(step.feature_names_in_, block.columns, strict=True))


def _probed(step: Any, block: Block, tried: Mapping[Any, Array]) -> Responses:
    """A pipeline's columns are followed once for each type of frame, and most steps answer alike for all."""
    key = id(step), tuple(values.dtype for values in tried.values())
    if key not in block.probed:
        block.probed[key] = responses(step, tried)
    return block.probed[key]


def _numpy_type(dtype: Any) -> Any:
    return dtype if isinstance(dtype, np.dtype) else np.dtype(object)


def _float_type(column: Column) -> Any:
    return np.float32 if column.dtype == np.float32 else np.float64


def _widening(constants: Sequence[Any]) -> dict[str, Fact]:
    """To put some numbers into a float32 column, pandas makes it float64: NumPy's that float32 does not hold."""
    import pandas

    narrow = pandas.Series([0], dtype=np.float32)
    with np.errstate(over="ignore"):
        wide = tuple(float(own) for own in constants if narrow.where([False], own).dtype == np.float64)
    return {WIDENS: wide} if wide else {}


def _dropping(step: Any, block: Block) -> Block:
    kept = [column for name, column in _given(step, block).items() if name not in step.features_to_drop_]
    return block.of(kept, "frame")


def _indicating(step: Any, block: Block) -> Block:
    given, is_missing = _given(step, block), Table(name_of(step), {}, 0.0, 1.0)
    return block.of([*given.values(), *(given[name].then(is_missing, np.int8) for name in step.variables_)], "frame")


def _filling(step: Any, block: Block) -> Block:
    given, tried = _given(step, block), {}
    for name, fill in step.imputer_dict_.items():
        tried[name] = np.array([fill, math.nan], object if isinstance(fill, str) else _float_type(given[name]))
    found = _probed(step, block, tried)
    for name, response in found.columns.items():
        column, fill = given[name], as_value(response.outputs[name][1])
        facts = facts_of(fill_value=fill) | _widening([] if isinstance(fill, str) else [step.imputer_dict_[name]])
        if column.dtype == object:
            facts[FILLS_NONE] = True
        dtype = _numpy_type(found.dtypes[name]) if column.dtype.kind == "f" else column.dtype
        given[name] = column.then(Table(name_of(step), {}, KEEP, fill, facts), dtype)
    return block.of(list(given.values()), "frame")


def _encoding(known_to: ByColumn, step: Any, block: Block) -> Block:
    given, tried = _given(step, block), {}
    for name, categories in known_to(step).items():
        known = list(dict.fromkeys(as_value(own) for own in categories if not is_absent(own)))
        if not known or any(not isinstance(own, str) and float(own) != own for own in known):
            raise UnsupportedError("it has a column without categories, or with one that float64 cannot hold")
        if any(isinstance(own, str) for own in known):
            unseen = max(map(str, known), key=len) + " unseen"
            tried[name] = np.array([*known, unseen, math.nan, None], object)
        else:
            tried[name] = np.array([*known, 2 * max(map(abs, map(float, known))) + 2, math.nan, math.nan], np.float64)
    found = _probed(step, block, tried)
    for name, response in found.columns.items():
        known = [as_value(own) for own in tried[name][:-3].tolist()]
        column = given[name].then(_gate(step, known, response))
        block.checks.append(column.origin)
        for output, values in response.outputs.items():
            given[output] = column.then(_look_up(step, known, values), _numpy_type(found.dtypes[output]))
    return block.of([given[name] for name in found.dtypes], "frame" if getattr(step, "return_df", True) else "array")


def _gate(step: Any, known: list[Value], response: Response) -> Table:
    """It lists the categories, and lets through what the step takes. After those came an unseen one, NaN and None."""
    *listed, unseen, nan, _ = (REJECT if rejected else KEEP for rejected in response.rejected)
    on_unseen, on_nan, on_none = (
        repr([response.rejected[at], *(values[at] for values in response.outputs.values())]) for at in (-3, -2, -1)
    )
    if on_none not in (on_nan, on_unseen):
        raise UnsupportedError("it takes None neither as NaN nor as an unseen word, which is not modelled")
    facts = facts_of(categories=known) | {FILLS_NONE: on_none == on_nan}
    return Table(name_of(step), dict(zip(known, listed, strict=True)), unseen, nan, facts)


def _look_up(step: Any, known: list[Value], outputs: Array) -> Table:
    *values, other, missing, _ = (own if isinstance(own, str) else float(own) for own in outputs.tolist())
    listed = {category: value for category, value in zip(known, values, strict=True) if value != other}
    return Table(name_of(step), listed, other, missing)


def _piecewise(edges_of: ByColumn, fact: str, step: Any, block: Block) -> Block:
    """For steps that, between two edges, give a constant or leave the value as it is."""
    given, tried, edges = _given(step, block), {}, {}
    given_edges = edges_of(step)
    for name, own in given_edges.items():
        edges[name] = np.array([edge for edge in own if math.isfinite(edge)], np.float64)
        line = Line(_float_type(given[name]) is np.float32)
        with np.errstate(over="ignore"):
            keys = line.keys(np.array([-math.inf, 0, math.inf, *edges[name]]))
        points = line.values(np.unique(np.clip([keys - 1, keys, keys + 1], -line.end, line.end)))
        usual = np.median(edges[name]) if len(edges[name]) else 0
        tried[name] = np.array([usual, *points, math.nan], _float_type(given[name]))
    found = _probed(step, block, tried)
    for name, response in found.columns.items():
        column, points = given[name], tried[name][1:-1].astype(np.float64)
        rejects = _rejected(points, response.rejected[1:])
        for output, values in response.outputs.items():
            if any(isinstance(value, str) for value in values.tolist()):
                raise UnsupportedError("it names its bins by words, which is not modelled")
            apply = _through_points(points, values[1:].astype(np.float64), _float_type(column))
            facts = facts_of(**{fact: edges[name]}) | _widening(given_edges[name] if fact == "caps" else ())
            made = column.then(Step(name_of(step), apply, points.tolist(), rejects, facts), np.float64)
            made = made._replace(dtype=_numpy_type(found.dtypes[output]))
            given[output] = made if made.dtype == column.dtype else made._replace(peers=frozenset())
    return block.of([given[name] for name in found.dtypes], "frame")


def _rejected(points: Array, rejected: Array) -> ValueSet:
    """From each rejected point up to the next point. `rejected` ends with NaN's."""
    ends = np.append(np.nextafter(points[1:], -math.inf), math.inf)
    return ValueSet.of(zip(points[rejected[:-1]], ends[rejected[:-1]], strict=True), bool(rejected[-1]))


def _through_points(points: Array, outputs: Array, dtype: Any) -> Callable[[Array], Array]:
    """The function with these `outputs` at the sorted `points`, and then at NaN."""
    outputs, on_nan = outputs[:-1], outputs[-1]
    kept = (outputs[:-1] == points[:-1]) & (outputs[1:] == points[1:])
    constant = (outputs[:-1] == outputs[1:]) | (np.isnan(outputs[:-1]) & np.isnan(outputs[1:]))
    with np.errstate(over="ignore"):
        adjacent = np.nextafter(points[:-1].astype(dtype), dtype(math.inf)) == points[1:]
    if not (kept | constant | adjacent).all():
        raise UnsupportedError("it changes between its edges, which is not modelled")
    kept = np.append(kept, False)

    def apply(values: Array) -> Array:
        piece = np.searchsorted(points, values, side="right") - 1
        return np.where(np.isnan(values), on_nan, np.where(kept[piece], values, outputs[piece]))

    return apply


def _caps(step: Any) -> dict[Any, list[float]]:
    sides = step.left_tail_caps_, step.right_tail_caps_
    return {name: [caps[name] for caps in sides if name in caps] for name in step.variables_}


def _bin_edges(step: Any) -> dict[Any, Sequence[float]]:
    return {name: _cuts_of_tree(own) if hasattr(own, "predict") else own for name, own in step.binner_dict_.items()}


def _cuts_of_tree(search: Any) -> list[float]:
    """A tree casts to float32, and raises where that overflows."""
    tree, largest = search.best_estimator_.tree_, float(widen(MAX32))
    return [-largest, *widen(tree.threshold[tree.feature >= 0]).tolist(), largest]


def _encoder_dict(step: Any) -> dict[Any, list[Any]]:
    return {name: list(own) for name, own in step.encoder_dict_.items()}


def _mapping(step: Any) -> dict[Any, list[Any]]:
    """Most of category_encoders' steps number the categories first. Rare ones may have been merged before that."""
    if getattr(step, "composite_members_", None):
        raise UnsupportedError("it mixes columns, which is not modelled")
    numbering = getattr(step, "ordinal_encoder", None) or step
    mapping = numbering.mapping
    if not isinstance(mapping, dict):
        mapping = {own["col"]: own["mapping"] for own in mapping}
    found = {name: list(own.index if hasattr(own, "iloc") else own) for name, own in mapping.items()}
    for name, merged in getattr(step, "min_group_lumping_", {}).items():
        found[name] = [*found[name], *merged.keys()]
    return found


_CAPPING: Reader = partial(_piecewise, _caps, "caps")
_BINNING: Reader = partial(_piecewise, _bin_edges, "bin_edges")
_BY_DICT: Reader = partial(_encoding, _encoder_dict)
_BY_MAPPING: Reader = partial(_encoding, _mapping)

FRAME_STEPS: dict[tuple[str, str], Reader] = {
    ("feature_engine", "MeanMedianImputer"): _filling,
    ("feature_engine", "ArbitraryNumberImputer"): _filling,
    ("feature_engine", "EndTailImputer"): _filling,
    ("feature_engine", "CategoricalImputer"): _filling,
    ("feature_engine", "AddMissingIndicator"): _indicating,
    ("feature_engine", "Winsorizer"): _CAPPING,
    ("feature_engine", "ArbitraryOutlierCapper"): _CAPPING,
    ("feature_engine", "ArbitraryDiscretiser"): _BINNING,
    ("feature_engine", "EqualFrequencyDiscretiser"): _BINNING,
    ("feature_engine", "EqualWidthDiscretiser"): _BINNING,
    ("feature_engine", "GeometricWidthDiscretiser"): _BINNING,
    ("feature_engine", "DecisionTreeDiscretiser"): _BINNING,
    ("feature_engine", "CountFrequencyEncoder"): _BY_DICT,
    ("feature_engine", "DecisionTreeEncoder"): _BY_DICT,
    ("feature_engine", "MeanEncoder"): _BY_DICT,
    ("feature_engine", "OneHotEncoder"): _BY_DICT,
    ("feature_engine", "OrdinalEncoder"): _BY_DICT,
    ("feature_engine", "RareLabelEncoder"): _BY_DICT,
    ("feature_engine", "WoEEncoder"): _BY_DICT,
    ("category_encoders", "BackwardDifferenceEncoder"): _BY_MAPPING,
    ("category_encoders", "BaseNEncoder"): _BY_MAPPING,
    ("category_encoders", "BinaryEncoder"): _BY_MAPPING,
    ("category_encoders", "CatBoostEncoder"): _BY_MAPPING,
    ("category_encoders", "CountEncoder"): _BY_MAPPING,
    ("category_encoders", "GLMMEncoder"): _BY_MAPPING,
    ("category_encoders", "GrayEncoder"): _BY_MAPPING,
    ("category_encoders", "HelmertEncoder"): _BY_MAPPING,
    ("category_encoders", "JamesSteinEncoder"): _BY_MAPPING,
    ("category_encoders", "LeaveOneOutEncoder"): _BY_MAPPING,
    ("category_encoders", "MEstimateEncoder"): _BY_MAPPING,
    ("category_encoders", "OneHotEncoder"): _BY_MAPPING,
    ("category_encoders", "OrdinalEncoder"): _BY_MAPPING,
    ("category_encoders", "PolynomialEncoder"): _BY_MAPPING,
    ("category_encoders", "QuantileEncoder"): _BY_MAPPING,
    ("category_encoders", "RankHotEncoder"): _BY_MAPPING,
    ("category_encoders", "SumEncoder"): _BY_MAPPING,
    ("category_encoders", "TargetEncoder"): _BY_MAPPING,
    ("category_encoders", "WOEEncoder"): _BY_MAPPING,
}
