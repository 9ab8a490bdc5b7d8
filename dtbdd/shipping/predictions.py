"""A model's output for each row of a table."""

from dataclasses import replace

import numpy as np

from dtbdd.errors import InputError, UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.matching import shortlist
from dtbdd.space.rows import encode, float32_features, placed, split_columns
from dtbdd.space.values import spell
from dtbdd.study.category_owners import check_owners
from dtbdd.study.column_types import are_whole, numbers_of_query, words_of_query
from dtbdd.study.python_calls import rounds
from dtbdd.tables import Table, TextTable, encoded_batches, rows_for
from dtbdd.text import csv_field
from dtbdd.trees.calls import is_all_float32, stated_floats, taking
from dtbdd.trees.dialects import check_engines_agree, first_parting
from dtbdd.trees.model import NO_SCORES, Model

_CELLS_PER_BATCH = 2**15


def predict_table(
    model: Model, table: Table, with_scores: bool, categories: str | None = None
) -> tuple[Array, Array | None]:
    """A row in which all is missing gets None if the model rejects it, so that the others keep their places."""
    if with_scores and not model.outputs:
        raise UsageError(NO_SCORES)
    model, codes = _for_its_types(taking(model, table), table), categories == "code"
    with table.naming_lines():
        schema = model.schema
        check_owners(model, table, categories, lambda: split_columns(schema, rows_for(table, schema, codes))[1])
    if model.port is not None and (model.port.variants or model.port.not_integers):
        with table.naming_lines():
            encoded = encode(model.schema, rows_for(table, model.schema, codes))
            check_engines_agree(model, len(encoded), encoded.__getitem__)
        if whole := [model.schema.names[at] for at in model.port.not_integers if are_whole(encoded[:, at])]:
            table.note(f"took {shortlist(whole)} as DOUBLE; the query computes otherwise on a column of integers")
        if model.is_python:
            model = _with_gaps_as_nan(model, table, encoded)
    model = model.for_rows
    if not table.empty.any() or _takes_empty_rows(model, table, codes):
        return _predicted(model, table, with_scores, codes)
    predictions, scores = _predicted(model, table.where(~table.empty), with_scores, codes)
    table.note(
        f"the model rejects {table.empty_places()}, in which all is missing, so its output there is empty;"
        " --skip-empty-rows leaves such rows out"
    )
    return _with_gaps(predictions, table.empty), None if scores is None else _with_gaps(scores, table.empty)


def _for_its_types(model: Model, table: Table) -> Model:
    """A query runs on the columns as they are stored. Python gets floats, which is said where that matters."""
    if isinstance(table, TextTable):
        return model
    with table.naming_lines():
        model.check_columns(table)
        if model.port is None:
            return model
        names, columns, narrow = model.schema.names, placed(model.schema, table), float32_features(model.schema, table)
        for at in words_of_query(model):
            if columns.columns[at].dtype.kind in "biuf" and not columns.absent(at).all():
                raise InputError(f"the query compares {spell(names[at])} with text, and the column holds none")
        numbers = set(numbers_of_query(model))
        if numbers & narrow and numbers - narrow:
            raise InputError("the query reads both float32 and other numbers here; store all of them in one type")
    if narrow and rounds(model):
        if stated_floats(model) == "numpy" and is_all_float32(model.schema, table):
            return model.on_frames("float32")
        table.note("took the float32 numbers as Python's floats; NumPy's float32 would round the function's constants")
    return model.on_frames("float32") if numbers & narrow else model


def _with_gaps_as_nan(model: Model, table: Table, encoded: Array) -> Model:
    """A file does not say how Python is handed its gaps, which is said where that matters."""
    assert model.port is not None
    for variant in model.port.variants.values():
        if variant.schema == model.schema and (row := first_parting(model, variant, len(encoded), encoded.__getitem__)):
            table.note(f"took missing values as NaN; on row {row} the function answers otherwise for None")
            break
    return model.amended(port=model.port._replace(variants={}, optional=()))


def _takes_empty_rows(model: Model, table: Table, codes: bool) -> bool:
    first = table.where(np.arange(len(table)) == table.empty.argmax())
    try:
        _predicted(model, replace(first, notes=[]), False, codes)
    except InputError:
        return False
    return True


def _with_gaps(outputs: Array, empty: Array) -> Array:
    spread = np.full((len(empty), *outputs.shape[1:]), None)
    spread[~empty] = outputs
    return spread


def _predicted(model: Model, table: Table, with_scores: bool, codes: bool) -> tuple[Array, Array | None]:
    with table.naming_lines():
        if not isinstance(table, TextTable) or model.on_int64 is not None:  # Types decide how a pipeline computes.
            rows = rows_for(table, model.schema, codes, integers=True)
            return model.predict(rows), model.scores(rows) if with_scores else None
        labels, predictions, scores = _compact_labels(model), [], []
        for leaves in model.leaves_of(encoded_batches(table, model.schema, codes), model.nodes):
            found = model.prediction_at(leaves)
            predictions.append(model.predictions(found) if labels is None else labels[found])
            if with_scores:
                scores.append(model.scores_at(leaves))
    return np.concatenate(predictions), np.concatenate(scores) if with_scores else None


def _compact_labels(model: Model) -> Array | None:
    """The classes, in a type that takes little room per row."""
    if model.classes is None:
        return None
    are_bytes = all(type(label) is int and 0 <= label < 256 for label in model.classes)
    return np.array(model.classes, dtype=np.uint8 if are_bytes else object)


def as_csv(predictions: Array, scores: Array | None) -> str:
    columns = dict[str, Array]()
    for stem, array in ("prediction", predictions), ("score", scores):
        own = [] if array is None else list(array.reshape(len(array), -1).T)
        columns |= {stem if len(own) == 1 else f"{stem}_{at}": column for at, column in enumerate(own)}
    batch, parts = max(1, _CELLS_PER_BATCH // len(columns)), [",".join(columns)]
    for start in range(0, len(predictions), batch):
        cells = [_cells(column[start : start + batch]) for column in columns.values()]
        parts.append("\n".join(cells[0] if len(cells) == 1 else map(",".join, zip(*cells, strict=True))))
    return "\n".join([*parts, ""])


def _cells(column: Array) -> list[str]:
    values = column.tolist()
    if column.dtype.kind == "f":
        return list(map(repr, values))
    return list(map({label: _cell(label) for label in set(values)}.__getitem__, values))


def _cell(label: object) -> str:
    if label is None:
        return ""
    return csv_field(str(label).lower() if isinstance(label, bool) else label)
