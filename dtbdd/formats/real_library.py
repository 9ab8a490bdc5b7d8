"""Run rows through a model's own library, and hold dtbdd's reading of the model to what comes back."""

import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dtbdd.errors import Error, InputError, InternalError
from dtbdd.formats import table
from dtbdd.formats.quiet import catching_warnings
from dtbdd.formats.runtime import LINK_ERROR, PARSING_ERROR, Row, Run
from dtbdd.formats.source import Source
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from dtbdd.space.rows import encode_column
from dtbdd.space.values import Value, as_value
from dtbdd.trees.model import CLASSES_NAMED, IN_MIXED_TYPES, Model
from ensembles.additive import Additive
from ensembles.rounding import rounding_bound

_NO_LIBRARY = "this model comes from no library that could run it"


def replay(
    source: Any, model: Model, rows: Sequence[Sequence[Value]], by_code: bool | Sequence[bool] = False
) -> list[dict[str, Any]]:
    """For each row: `row`, `ours`, and either `library` and `theirs`, or `skipped` with the reason.

    `ours` and `theirs` hold a `label`, raw `scores` and `values` after the link, as far as each side has them.
    `model` must have been loaded from `source`: a pickle is opened again on that trust. Rows are in the model's own
    columns, and `by_code` says, for all columns or for each, that categories are given as codes. Rows run one at a
    time on one thread. Outputs that differ by more than rounding raise `InternalError`.
    """
    if CLASSES_NAMED in model.notes:  # Its library knows only the indices.
        model = model.amended(classes=tuple(range(len(model.classes or ()))), indexed=True)
    if IN_MIXED_TYPES in model.notes:
        rows = [_as_stored(model, row) for row in rows]
    prepared = [_prepare(model, row, by_code) for row in rows]
    leaves = (model.nodes.descend(model.schema.with_derived(row.encoded)) for row in prepared)
    results: list[dict[str, Any]] = [
        {"row": row.values, "ours": model.outputs_at(at, "values")} for row, at in zip(prepared, leaves, strict=True)
    ]
    library = "its library"
    try:
        with catching_warnings():
            engine = _library_for(source, model) if model.port is None else _engine_for(model)
            if isinstance(engine, str):
                return [result | {"skipped": engine} for result in results]
            library, start = engine
            run = start()
            answers = [run(row) for row in prepared]
    except Error:
        raise
    except Exception as error:  # Each library has its own kinds of error.
        cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
        raise InputError(f"replay: {library} cannot run this model, which dtbdd reads: {cause}") from error
    slack = 2 * rounding_bound(model) if isinstance(model, Additive) else np.zeros(1)
    for result, answer in zip(results, answers, strict=True):
        if ("rejects" in answer) != ("rejects" in result["ours"]):
            raise InternalError(
                f"replay mismatch on the row {result['row']}: of {library} and dtbdd's reading, only one gives a "
                "prediction; do not rely on this verdict"
            )
        through = f", {answer['through']}" if "through" in answer else ""
        result |= {"library": library + through, "theirs": _plain(answer, result["ours"])}
        for part, theirs in result["theirs"].items():
            ours, room = result["ours"][part], slack
            if part == "values" and (np.size(answer[part]), len(ours)) == (2, 1):  # Comparisons rely on the first too.
                first = -ours[0] if isinstance(model, Additive) and model.opposite else 1 - ours[0]
                ours, theirs = [first, *ours], np.ravel(answer[part]).tolist()
                room = slack + np.array([LINK_ERROR * max(abs(first), 1), 0])
            if not _agree(model, part, ours, theirs, room):
                raise InternalError(
                    f"replay mismatch on the row {result['row']}: {library} gives the {part} {theirs!r}, "
                    f"but dtbdd reads the model as giving {ours!r}; do not rely on this verdict"
                )
    return results


def _library_for(source: Any, model: Model) -> tuple[str, Callable[[], Run]] | str:
    """The library's name and what starts it, or why it cannot run the model."""
    found, inner = table.identify(Source.of(source, trust_pickle=True))
    if not found.runtime:
        return _NO_LIBRARY
    runtime = table.part(found.runtime)
    try:
        module = importlib.import_module(runtime.MODULE)
    except ImportError:
        return f"{runtime.PACKAGE} is not installed"
    library, start = f"{runtime.PACKAGE} {module.__version__}", partial(runtime.start, module, inner)
    if inner.serving is None:
        return library, partial(start, model)
    serve = table.part("mlflow.runtime:start_served")
    return library, lambda: serve(inner, model, table.part(found.read)(inner), start)


def _engine_for(model: Model) -> tuple[str, Callable[[], Run]] | str:
    if model.port is None or model.port.runnable is None:
        return "code is parsed, and never run"
    return table.part("ports.sql.runtime:engine_for")(model.port.runnable, model)


def _as_stored(model: Model, values: Sequence[Value]) -> list[Value]:
    """As a table holds them whose columns of float32 are the model's."""
    pairs = zip(model.schema.features, values, strict=False)
    return [float(round32(own)) if feature.float32 and isinstance(own, float) else own for feature, own in pairs]


def _prepare(model: Model, values: Sequence[Value], by_code: bool | Sequence[bool]) -> Row:
    features = model.schema.features
    if len(values) != len(features):
        raise InputError(f"a row has {len(values)} values, but the model reads {len(features)}")
    flags = [by_code] * len(features) if isinstance(by_code, bool) else by_code
    encoded, by_value = [], True
    for feature, value, coded in zip(features, values, flags, strict=True):
        if feature.coded:  # A word is never a code, and a number is never one of a list of words.
            words = all(isinstance(category, str) for category in feature.categories or ())
            coded = not isinstance(value, str) and value == value and (coded or words)
            by_value = by_value and not coded
        encoded.append(encode_column(feature, np.array([value], dtype=object), coded)[0])
    return Row(list(values), np.array([encoded], dtype=np.float64), by_value)


def _plain(answer: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
    """The parts of a library's answer that our model has too, as Python values."""
    theirs: dict[str, Any] = {}
    for part in filter(answer.__contains__, ours):
        if part in ("label", "rejects"):
            theirs[part] = as_value(np.ravel(answer[part])[0])
        else:
            numbers = np.ravel(answer[part]).astype(np.float64).tolist()
            second_only = part == "values" and (len(numbers), len(ours[part])) == (2, 1)
            theirs[part] = numbers[1:] if second_only else numbers
    return theirs


def _agree(model: Model, part: str, ours: Any, theirs: Any, slack: Array) -> bool:
    if part in ("label", "rejects"):
        return ours == theirs or str(ours) == str(theirs)
    if len(ours) != len(theirs):
        return False
    if isinstance(model, Additive):
        if part == "values" and model.link.name != "identity":
            slack = (2 * slack.max() * model.link.slope + LINK_ERROR) * np.maximum(np.abs(ours), 1)
        slack = slack + PARSING_ERROR * np.abs(ours)
    with np.errstate(invalid="ignore"):
        return bool((np.equal(ours, theirs) | (np.abs(np.subtract(ours, theirs)) <= slack)).all())
