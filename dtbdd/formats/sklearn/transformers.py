"""scikit-learn's transformers that act on each column alone, in the arithmetic of their own `transform`."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.front import KEEP, REJECT, Step, Table
from dtbdd.formats.sklearn.blocks import Block, Column, OnIntegers, name_of
from dtbdd.space.arrays import Array
from dtbdd.space.rejected_types import NEEDS_A_WORD
from dtbdd.space.rows import is_absent
from dtbdd.space.stages import FILLS_NONE, Fact
from dtbdd.space.values import Value, as_value

STORED_ZERO = math.ulp(0.0)
"""Stands for a zero that a sparse matrix holds, which XGBoost does not take as missing. It casts this to 0."""

# Each function, with the values between which it is monotone.
_EXACT: dict[Any, tuple[float, ...]] = {np.sqrt: (0,), np.absolute: (0,), np.square: (0,), np.negative: ()}
_EXACT |= dict.fromkeys((np.positive, np.sign, np.floor, np.ceil, np.rint, np.trunc), ())
_ROUGH: dict[Any, tuple[float, ...]] = {np.log: (0,), np.log2: (0,), np.log10: (0,), np.log1p: (-1,)}
_ROUGH |= dict.fromkeys((np.exp, np.exp2, np.expm1, np.cbrt, np.tanh, np.arctan, np.arcsinh), ())


class IntegerSquare(Step):
    """The square of an int64, as far as it does not wrap around."""


class NeedsObjects(Step):
    """An encoder that was fitted on truth values or numbers among objects raises on a column of floats."""


def facts_of(**facts: Any) -> dict[str, Fact]:
    def plain(thing: Any) -> Value:
        infinite = isinstance(thing, float | np.floating) and math.isinf(thing)
        return "NaN" if is_absent(thing) else str(thing) if infinite else as_value(thing)

    return {
        name.replace("_", " "): tuple(map(plain, fact)) if np.ndim(fact) else plain(fact)
        for name, fact in facts.items()
    }


def _in_place(dtype: Any, operations: Sequence[tuple[np.ufunc, Any]], values: Array) -> Array:
    values = values.astype(dtype)
    for operation, constant in operations:
        operation(values, constant, out=values)
    return values


def _marking(apply: Callable[[Array], Array], values: Array) -> Array:
    outputs = apply(values).astype(np.float64)
    return np.where((outputs == 0) & (values != 0), STORED_ZERO, outputs)


def _arithmetic(step: Any, apply: Any, block: Block, facts: dict[str, Fact]) -> Step:
    """A scaling, which in a sparse table keeps the zeros that are stored apart from those that are not."""
    if block.form == "sparse" and block.marks_zeros:
        return Step(name_of(step), partial(_marking, apply), (0,), facts=facts)
    return Step(name_of(step), apply, facts=facts)


def _scaled(step: Any, block: Block, clip: Any = None, cast: bool = False, **constants: Any) -> Block:
    """Applies the `constants` in their order. With `cast`, they first get the table's dtype."""
    block, columns = block.checked(step, nan=True, floats=True), []
    given = {name: np.asarray(values) for name, values in constants.items() if values is not None}
    functions = {"mean": np.subtract, "scale": np.divide, "factor": np.multiply, "offset": np.add}
    for at, column in enumerate(block.columns):
        own = {name: values[at : at + 1] for name, values in given.items()}
        operations: list[tuple[np.ufunc, Any]]
        if block.form == "sparse":
            operations = [(np.multiply, 1 / own["scale"])] if "scale" in own else []
        else:
            operations = [(functions[name], c.astype(column.dtype) if cast else c) for name, c in own.items()]
        facts = facts_of(**{name: constant[0] for name, constant in own.items()})
        if clip is not None:
            operations += zip((np.maximum, np.minimum), np.array(clip, dtype=column.dtype), strict=True)
            facts |= facts_of(clipping=clip)
        apply = partial(_in_place, column.dtype, operations)
        columns.append(column.then(_arithmetic(step, apply, block, facts)))
    return block.of(columns)


def standard(step: Any, block: Block) -> Block:
    mean, scale = step.mean_ if step.with_mean else None, step.scale_ if step.with_std else None
    return _scaled(step, block, cast=_casts_constants(), mean=mean, scale=scale)


def _casts_constants() -> bool:
    """Whether this version's StandardScaler rounds its constants to float32 for float32 input."""
    from sklearn import __version__

    return tuple(map(int, __version__.split(".")[:2])) >= (1, 8)


def min_max(step: Any, block: Block) -> Block:
    return _scaled(step, block, step.feature_range if step.clip else None, factor=step.scale_, offset=step.min_)


def max_abs(step: Any, block: Block) -> Block:
    return _scaled(step, block, (-1, 1) if getattr(step, "clip", False) else None, scale=step.scale_)


def robust(step: Any, block: Block) -> Block:
    centre, scale = step.center_ if step.with_centering else None, step.scale_ if step.with_scaling else None
    return _scaled(step, block, mean=centre, scale=scale)


def weighted(step: Any, weight: float, block: Block) -> Block:
    columns = []
    for column in block.columns:
        dtype = (np.ones(1, column.dtype) * weight).dtype
        apply = partial(_in_place, dtype if dtype.kind == "f" else np.float64, [(np.multiply, weight)])
        columns.append(column.then(_arithmetic(step, apply, block, facts_of(weight=weight)), dtype))
    return block.of(columns, block.form)


def binarizer(step: Any, block: Block) -> Block:
    block = block.checked(step, nan=False, floats=any(column.dtype == object for column in block.columns))
    dtype, threshold = block.columns[0].dtype, step.threshold
    dtype = dtype if dtype.kind == "f" else np.float64
    above = Step(name_of(step), lambda x: x.astype(dtype) > threshold, facts=facts_of(threshold=threshold))
    return block.of([column.then(above) for column in block.columns])


def bins(step: Any, block: Block) -> Block:
    if step.dtype is not None:
        cast = Step(name_of(step), partial(_in_place, step.dtype, ()))
        block = block.of([column.then(cast, step.dtype) for column in block.columns])
    block, columns = block.checked(step, nan=False, floats=True), list[Column]()
    for column, edges, count in zip(block.columns, step.bin_edges_, step.n_bins_, strict=True):
        search: Any = partial(np.searchsorted, edges[1:-1], side="right")
        binned = column.then(Step(name_of(step), search, edges[1:-1], facts=facts_of(bin_edges=edges[1:-1])))
        columns += [binned] if step.encode == "ordinal" else _hot(step, binned, range(count), column.dtype)
    return block.of(columns, "sparse" if step.encode == "onehot" else "array")


def _hot(step: Any, coded: Column, codes: Sequence[int], dtype: Any) -> Iterator[Column]:
    return (coded.then(Step(name_of(step), partial(np.equal, code), (code,)), dtype) for code in codes)


def _missing_value(step: Any, dtype: Any) -> Value | None:
    """What the step takes as missing, as it compares with a column; None for NaN."""
    if step.missing_values is None:
        raise UnsupportedError("it takes None as missing, which is not modelled; fit it on NaN")
    if is_absent(step.missing_values):
        return None
    weak = dtype.kind == "f" and type(step.missing_values) in (int, float)
    return as_value(dtype.type(step.missing_values) if weak else step.missing_values)


def imputer(step: Any, block: Block) -> Block:
    if step._fit_dtype.kind == "O":
        block = block.of([column._replace(dtype=np.dtype(object)) for column in block.columns])
    floats = step.strategy not in ("most_frequent", "constant") and step._fit_dtype.kind != "O"
    block, columns = block.checked(step, nan=is_absent(step.missing_values), floats=floats), []
    if _raises_on_integers(step) and block.columns[0].dtype.kind == "i" and block.columns[0].peers:
        block.on_integers.append(OnIntegers(name_of(step), block.columns[0], raises=True))
        block = block.of([column._replace(dtype=np.dtype(np.float64)) for column in block.columns])
    for column, statistic in zip(block.columns, step.statistics_, strict=True):
        if statistic is not None and is_absent(statistic) and not step.keep_empty_features:
            continue
        if statistic is None:
            raise UnsupportedError("it fills in None, which is not modelled; fit it on NaN for what is missing")
        absent = _missing_value(step, column.dtype)
        fill = _fill_value(step, statistic, column, block)
        facts = facts_of(fill_value=fill)
        fill = STORED_ZERO if fill == 0 and block.form == "sparse" and block.marks_zeros else fill
        fill = math.nan if is_absent(fill) else as_value(fill)
        listed, missing = ({}, fill) if absent is None else ({absent: fill}, REJECT)
        facts |= {} if absent is None else facts_of(missing_value=absent)
        if column.dtype == object and absent is None:  # With pandas' NA as its missing value, it does.
            facts[FILLS_NONE] = not isinstance(step.missing_values, float | np.floating)
        columns.append(column.then(Table(name_of(step), listed, KEEP, missing, facts)))
    if step.add_indicator:
        columns += [_indicator(step, block.columns[at]) for at in step.indicator_.features_]
    return block.of(columns)


def _raises_on_integers(step: Any) -> bool:
    """A constant that was fitted among floats is not cast to an integer, even if it is whole."""
    return step.strategy == "constant" and getattr(step, "_fill_dtype", step.statistics_.dtype).kind == "f"


def _fill_value(step: Any, statistic: Any, column: Column, block: Block) -> Any:
    """The statistic in the column's type, which truncates it among integers."""
    stored = np.array([statistic], object).astype(getattr(step, "_fill_dtype", object))
    fill = stored.astype(column.dtype).item()
    if column.dtype.kind != "i" or fill == stored.item():
        return fill
    absent = _missing_value(step, column.dtype)
    if not isinstance(absent, int | float) or not float(absent).is_integer():  # No integer is missing.
        return stored.item()
    block.on_integers.append(OnIntegers(name_of(step), column))
    return fill


def _indicator(step: Any, column: Column) -> Column:
    absent = _missing_value(step, column.dtype)
    listed, missing = ({}, 1.0) if absent is None else ({absent: 1.0}, REJECT)
    return column.then(Table(name_of(step), listed, 0.0, missing), np.bool_)


def indicator(step: Any, block: Block) -> Block:
    block = block.checked(step, nan=is_absent(step.missing_values))
    if step.error_on_new:
        for at in np.setdiff1d(np.arange(len(block.columns)), step.features_):
            flag = _indicator(step, block.columns[at])
            block.checks.append(flag.origin.then(Table(name_of(step), {0.0: 0.0})))
    sparse = step.sparse is True or (step.sparse == "auto" and block.form == "sparse")
    return block.of([_indicator(step, block.columns[at]) for at in step.features_], "sparse" if sparse else "array")


def _encoder_input(step: Any, block: Block) -> Iterator[tuple[int, Column]]:
    for at, column in enumerate(block.checked(step, nan=True, form=block.form).columns):
        is_as_given = block.form == "frame" and not any(own.facts for own in column.origin.steps)
        has_words = any(isinstance(value, str) for value in step.categories_[at])
        if is_as_given and column.dtype == object and has_words:
            column = column.then(Step(name_of(step), facts={NEEDS_A_WORD: True}))
        elif column.dtype != object and step.categories_[at].dtype == object and not has_words:
            column = column.then(NeedsObjects(name_of(step)))
        yield at, column


def _encoding(step: Any, at: int, outputs: Any, unknown: Any, **facts: Any) -> Table:
    """From the categories of one column to `outputs`. A NaN that training never saw is unknown."""
    categories = step.categories_[at]
    if any(category is None for category in categories):
        raise UnsupportedError("it has None as a category, which is not modelled; fit it on NaN for what is missing")
    if categories.dtype.kind not in "OUbiuf":
        raise UnsupportedError(f"its categories have the type {categories.dtype}, which is not modelled")
    pairs = list(zip(categories, np.asarray(outputs, dtype=np.float64).tolist(), strict=True))
    listed = {as_value(category): output for category, output in pairs if not is_absent(category)}
    if any(not isinstance(category, str) and float(category) != category for category in listed):
        raise UnsupportedError("a category is a whole number that float64 cannot hold, which is not modelled")
    unknown = unknown if unknown is REJECT else float(unknown)
    missing = next((output for category, output in pairs if is_absent(category)), unknown)
    treatment = "rejected" if unknown is REJECT else facts.pop("treatment", unknown)
    facts.pop("treatment", None)
    facts = facts_of(categories=categories, treatment_of_unknown_values=treatment, **facts)
    return Table(name_of(step), listed, unknown, missing, facts)


def _grouped(step: Any, at: int) -> tuple[Array, dict[str, Any]]:
    """Each category's code, which the infrequent ones share, and those as a fact."""
    codes = np.arange(len(step.categories_[at]))
    if not step._infrequent_enabled or (mapping := step._default_to_infrequent_mappings[at]) is None:
        return codes, {}
    codes[: len(mapping)] = mapping
    return codes, {"infrequent_categories": step.infrequent_categories_[at]}


def one_hot(step: Any, block: Block) -> Block:
    columns = list[Column]()
    for at, column in _encoder_input(step, block):
        codes, facts = _grouped(step, at)
        joins = bool(facts) and step.handle_unknown in ("infrequent_if_exist", "warn")
        unknown = REJECT if step.handle_unknown == "error" else codes.max() if joins else -1
        dropped = None if step._drop_idx_after_grouping is None else step._drop_idx_after_grouping[at]
        facts |= {} if dropped is None else {"dropped_category": step.categories_[at][np.argmax(codes == dropped)]}
        coded = column.then(_encoding(step, at, codes, unknown, treatment="infrequent" if joins else "zeros", **facts))
        block.checks.append(coded.origin)
        columns += _hot(step, coded, [code for code in range(codes.max() + 1) if code != dropped], step.dtype)
    return block.of(columns, "sparse" if step.sparse_output else "array")


def ordinal(step: Any, block: Block) -> Block:
    columns = []
    for at, column in _encoder_input(step, block):
        codes, facts = _grouped(step, at)
        outputs = np.append(codes, 0).astype(step.dtype)
        if at in step._missing_indices:
            outputs[:-1][codes == step._missing_indices[at]] = step.encoded_missing_value
            facts["code_for_NaN"] = step.encoded_missing_value
        if takes_unknown := step.handle_unknown == "use_encoded_value":
            outputs[-1] = step.unknown_value
        encoding = _encoding(step, at, outputs[:-1], outputs[-1] if takes_unknown else REJECT, **facts)
        columns.append(column.then(encoding, step.dtype))
    return block.of(columns, "array")


def target(step: Any, block: Block) -> Block:
    means, columns = np.ravel(step.target_mean_), []
    for at, column in _encoder_input(step, block):
        for encodings, mean in zip(step.encodings_[at * len(means) :], means, strict=False):
            columns.append(column.then(_encoding(step, at, encodings, mean, encodings=encodings), np.float64))
    return block.of(columns, "array")


def function(step: Any, block: Block) -> Block:
    if step.validate:
        block = block.checked(step, nan=False, floats=any(column.dtype == object for column in block.columns))
    if step.func is None:
        return block
    known = isinstance(step.func, np.ufunc) and (step.func in _EXACT or step.func in _ROUGH)
    name = getattr(step.func, "__name__", name_of(step.func))
    if not known or step.kw_args:
        raise UnsupportedError(f"its function {name} is none of the NumPy functions known to act on each value alone")
    if block.form == "sparse" or any(column.dtype == object for column in block.columns):
        raise UnsupportedError(f"{name} of words or of a sparse matrix is not modelled")
    special, facts, columns = (_EXACT | _ROUGH)[step.func], facts_of(function=name), []
    for column in block.columns:
        dtype = step.func(np.ones(1, column.dtype)).dtype
        apply = partial(_in_place, dtype if dtype.kind == "f" else np.float64, ())
        kind = IntegerSquare if step.func is np.square and dtype.kind == "i" else Step
        applied = kind(
            name_of(step), partial(_after, step.func, apply), special, facts=facts, rough=step.func in _ROUGH
        )
        columns.append(column.then(applied, dtype))
    return block.of(columns, block.form)


def _after(second: Callable[[Array], Array], first: Callable[[Array], Array], values: Array) -> Array:
    return second(first(values))


def gives_frames(step: Any) -> bool:
    from sklearn import get_config

    own = getattr(step, "_sklearn_output_config", {})
    return bool(own.get("transform", get_config()["transform_output"]) != "default")


def selector(step: Any, block: Block) -> Block:
    if not (block.form == "frame" and gives_frames(step)):
        takes_all = step.__sklearn_tags__().input_tags.allow_nan
        block = block.of(block.columns) if takes_all else block.checked(step, nan=False)
    return block.of(
        [column for column, kept in zip(block.columns, step.get_support(), strict=True) if kept], block.form
    )


TRANSFORMERS: dict[str, Callable[[Any, Block], Block]] = {
    "StandardScaler": standard,
    "MinMaxScaler": min_max,
    "MaxAbsScaler": max_abs,
    "RobustScaler": robust,
    "Binarizer": binarizer,
    "KBinsDiscretizer": bins,
    "SimpleImputer": imputer,
    "MissingIndicator": indicator,
    "OneHotEncoder": one_hot,
    "OrdinalEncoder": ordinal,
    "TargetEncoder": target,
    "FunctionTransformer": function,
    "SelectorMixin": selector,
}
