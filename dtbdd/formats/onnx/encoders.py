"""The transformers of the ai.onnx.ml domain, as onnxruntime computes them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError
from dtbdd.formats.front import KEEP, MISSING, REJECT, Origin, Step, Table
from dtbdd.formats.onnx.chains import TO_FLOAT32, WordTable, exact, looking_up
from dtbdd.formats.onnx.columnwise import after, arithmetic_step, entrywise, of_type, truncation
from dtbdd.formats.onnx.graph import Node
from dtbdd.formats.onnx.tensors import DOUBLE, FLOAT, INT64, ROWS, Columns, Label, Tensor, unmodelled
from dtbdd.space.arrays import Array
from dtbdd.space.stages import Fact

_NO_WORD = "_Unused"  # The default of the attribute default_string.


def _facts(name: str, values: list[Any]) -> dict[str, Fact]:
    finite = tuple(value for value in values if isinstance(value, str) or math.isfinite(value))
    return {} if not finite else {name: finite if name == "categories" else finite[0]}


def _table_width(columns: Columns) -> int:
    if len(columns.shape) > 2:
        raise unmodelled("an input with more than two axes")
    return len(columns.origins)


def scaler(node: Node, tensor: Tensor) -> Tensor:
    columns, offsets, factors = of_type(tensor, FLOAT, DOUBLE, INT64, np.int32), *map(node.floats, ("offset", "scale"))
    if len(offsets) != len(factors) or len(offsets) not in (1, _table_width(columns)):
        raise InputError(f"{len(offsets)} offsets and {len(factors)} scales do not fit {len(columns.origins)} columns")
    dtype = DOUBLE if columns.dtype == DOUBLE else FLOAT  # Doubles are rounded once, at the end.

    def entry(origin: Origin, offset: float, factor: float) -> Origin:
        origin = origin.then(arithmetic_step(node.op, "Sub", offset, dtype))
        origin = origin.then(arithmetic_step(node.op, "Mul", factor, dtype))
        return origin.then(TO_FLOAT32) if dtype == DOUBLE else origin

    return entrywise((columns, offsets, factors), FLOAT, entry)


def imputer(node: Node, tensor: Tensor) -> Tensor:
    columns = of_type(tensor, FLOAT, INT64)
    if columns.dtype == FLOAT:
        fills, gap = node.floats("imputed_value_floats"), node.number("replaced_value_float")
    else:
        fills, gap = node.integers("imputed_value_int64s"), exact(np.array(node.integer("replaced_value_int64"))).item()
    if not len(fills):
        raise InputError("it has no fill values of its input's type")

    def entry(origin: Origin, fill: float) -> Origin:
        facts = _facts("fill value", [fill])
        if math.isnan(gap):
            return origin.then(Table(node.op, other=KEEP, missing=fill, facts=facts))
        return origin.then(Step(node.op, lambda x: np.where(x == gap, fill, x), special=(gap,), facts=facts))

    # A list of any other length gives its first value to all columns.
    if len(fills) > 1 and len(fills) != _table_width(columns):
        fills = fills[:1]
    return entrywise((columns, fills), columns.dtype, entry)


def feature_vectorizer(node: Node, *tensors: Tensor) -> Tensor:
    """Its inputs side by side, as float32."""
    inputs = [of_type(tensor, FLOAT, DOUBLE, INT64, np.int32) for tensor in tensors]
    if len({columns.dtype for columns in inputs}) > 1:
        raise InputError("its inputs have different types, so onnxruntime cannot load the model")
    if any(len(columns.shape) < 2 or columns.shape[0] != ROWS for columns in inputs):
        raise unmodelled("an input that is no table")
    if node.integers("inputdimensions").tolist() != [len(columns.origins) for columns in inputs]:
        raise unmodelled("cutting or padding an input")
    origins = tuple(origin for columns in inputs for origin in columns.origins)
    limits.check(len(origins), limits.FEATURES, "columns")
    table = Columns(origins, inputs[0].dtype, (ROWS, len(origins)))
    return table if table.dtype == FLOAT else after(table, FLOAT, TO_FLOAT32)


def binarizer(node: Node, tensor: Tensor) -> Tensor:
    cut = node.number("threshold")
    step = Step(node.op, lambda x: x > cut, [cut] if math.isfinite(cut) else [], MISSING, _facts("threshold", [cut]))
    return after(of_type(tensor, FLOAT), FLOAT, step)


def one_hot(node: Node, tensor: Tensor) -> Tensor:
    columns = of_type(tensor, FLOAT, DOUBLE, INT64, object)
    words, numbers = node.texts("cats_strings"), node.integers("cats_int64s")
    exact(numbers)
    categories, table = (words, WordTable) if columns.dtype == object else (numbers.tolist(), Table)
    if not categories or (words and len(numbers)):
        raise InputError("it needs one list of categories, of its input's type")
    limits.check(len(columns.origins) * len(categories), limits.FEATURES, "columns")
    if columns.dtype.kind == "f":
        columns = after(columns, INT64, truncation(node.op))
    other = KEEP if node.integer("zeros", 1) else REJECT
    known = table(node.op, dict.fromkeys(categories, KEEP), other, facts=_facts("categories", categories))
    places = {category: place for place, category in enumerate(categories)}  # Of two alike, the last one is hot.
    hot = [table(node.op, {key: float(places[key] == place)}, 0.0, 0.0) for place, key in enumerate(categories)]
    origins = tuple(looking_up(origin, known, step) for origin in columns.origins for step in hot)
    return Columns(origins, FLOAT, (*columns.shape, len(hot)))


def _looked_up(node: Node, tensor: Tensor, keys: Array, values: Array, default: Any, first_counts: bool) -> Tensor:
    if isinstance(tensor, Label):
        classes = _looked_up(node, tensor.classes, keys, values, default, first_counts)
        assert isinstance(classes, np.ndarray)
        return replace(tensor, classes=classes)
    if not isinstance(tensor, Columns | np.ndarray):
        raise unmodelled("a look-up after the trees")
    if len(keys) != len(values) or not len(keys) or tensor.dtype != keys.dtype:
        raise InputError("its keys do not fit its values, or its input's type")
    pairs = list(zip(exact(keys).tolist(), exact(values).tolist(), strict=True))
    pairs, default = pairs[::-1] if first_counts else pairs, exact(np.array(default, values.dtype)).item()
    found = {key: value for key, value in pairs if key == key}
    # Before version 4, NaN as a key matches nothing.
    missing = [default, *(value for key, value in pairs if key != key and node.version >= 4)][-1]
    listed = [key for key in keys.tolist() if key == key]
    table = (WordTable if keys.dtype == object else Table)(
        node.op, {key: found[key] for key in listed}, default, missing, _facts("categories", listed)
    )
    if isinstance(tensor, Columns):
        return Columns(tuple(looking_up(origin, table) for origin in tensor.origins), values.dtype, tensor.shape)
    return table(exact(tensor).ravel())[0].astype(values.dtype).reshape(tensor.shape)


def _list(node: Node, name: str) -> Array:
    lists = np.array(node.texts(f"{name}_strings"), dtype=object), node.integers(f"{name}_int64s")
    given = [each for each in (*lists, node.floats(f"{name}_floats"), node.tensor(f"{name}_tensor")) if each.size]
    if len(given) != 1:
        raise InputError(f"it has {len(given)} lists of {name}")
    return given[0].ravel()


def _default(node: Node, dtype: np.dtype) -> Any:
    if "default_tensor" in node:
        if (given := node.tensor("default_tensor")).size != 1 or given.dtype != dtype:
            raise InputError("its default is not one value of the type of the others")
        return given.item()
    if dtype.kind == "O":
        return node.text("default_string", _NO_WORD)
    if dtype not in (FLOAT, DOUBLE, INT64):
        raise unmodelled(f"a look-up of {dtype.name} values without default_tensor")
    if dtype == INT64:
        return node.integer("default_int64", -1)
    return node.number("default_float") if dtype == FLOAT else 0.0


def _either_way(node: Node, tensor: Tensor, words: list[str], numbers: Array) -> Tensor:
    """From words to numbers or back, as the input's type says."""
    keys, values = np.array(words, dtype=object), numbers
    given = tensor.classes if isinstance(tensor, Label) else tensor
    if isinstance(given, Columns | np.ndarray) and given.dtype.kind != "O":
        keys, values = values, keys
    return _looked_up(node, tensor, keys, values, _default(node, values.dtype), first_counts=False)


def label_encoder(node: Node, tensor: Tensor) -> Tensor:
    if node.version < 2:
        return _either_way(node, tensor, words := node.texts("classes_strings"), np.arange(len(words)))
    keys, values = _list(node, "keys"), _list(node, "values")
    return _looked_up(node, tensor, keys, values, _default(node, values.dtype), first_counts=True)


def category_mapper(node: Node, tensor: Tensor) -> Tensor:
    return _either_way(node, tensor, node.texts("cats_strings"), node.integers("cats_int64s"))
