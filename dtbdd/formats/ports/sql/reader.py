"""A query as a model, in one engine's dialect or in all three."""

import re
from dataclasses import replace
from functools import cache, partial
from typing import Any

from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.formats.ports.guards import at_line, with_deep_stack
from dtbdd.formats.ports.readings import with_variants
from dtbdd.formats.ports.shapes.models import Evaluated, is_label, model_of
from dtbdd.formats.ports.sql.dialects import ENGINES
from dtbdd.formats.ports.sql.expressions import Expressions
from dtbdd.formats.ports.sql.integer_columns import parting_on_integers
from dtbdd.formats.ports.sql.queries import Query, calls, parse
from dtbdd.formats.ports.stated_labels import stated_labels
from dtbdd.formats.ports.symbols.scalars import FLOAT32, FLOAT64, TEXT, NotModelledError, Type
from dtbdd.formats.ports.symbols.values import Value
from dtbdd.space.matching import shortlist
from dtbdd.trees.model import Model
from dtbdd.trees.port import Runnable

# What the three grammars read in different ways. Without it, one parse serves them all.
_PARTING = re.compile(r"(?i)\bfloat\b|[`\[\\$^#]|//|\*\*|/\*(?:(?!\*/).)*/\*")


def read_sql(text: str, dialect: str | None, column: str | None) -> Model:
    if dialect is not None and dialect not in ENGINES:
        raise UsageError(f"the dialect is duckdb, sqlite or postgres, not {shortlist([str(dialect)])}")
    return _read(text, dialect, column, FLOAT64)


def _read(text: str, dialect: str | None, column: str | None, numbers: Type) -> Model:
    parsed = cache(partial(parse, text))
    if dialect is None and "list_extract" in text.lower() and calls(parsed("duckdb"), "list_extract"):
        dialect = "duckdb"  # The others cannot run it.
    is_common = dialect is None and not _PARTING.search(text)
    readings = {}
    for own in [dialect] if dialect else ENGINES:
        try:
            readings[own] = _in_dialect(text, parsed("duckdb" if is_common else own), own, column, numbers)
        except UnsupportedError as error:
            if not readings:
                raise
            raise UnsupportedError(f"{error} in {ENGINES[own]}; --dialect names the one engine that counts") from None
    kind = "REAL" if numbers is FLOAT32 else "DOUBLE"
    table = f"with all numbers in {kind} columns, not in integer ones, and NULL, never NaN, as the missing value"
    on_real = None
    if numbers is FLOAT64:
        on_real = cache(partial(with_deep_stack, partial(_read, text, dialect, column, FLOAT32)))
    not_integers = sorted({at for own in readings.values() if own.port for at in own.port.not_integers})
    model = with_variants(readings, on_float32=on_real, ignores_case=True, not_integers=tuple(not_integers))
    assert model.port is not None
    others = [ENGINES[own] for own in model.port.variants]

    def with_note(own: Model) -> Model:
        assert own.port is not None and own.port.runnable is not None
        engine = ENGINES[own.port.runnable.dialect] if dialect or others else "DuckDB, SQLite or PostgreSQL"
        notes = [*own.notes, f"is read as {engine} runs it, {table}"]
        if own.port.variants:
            notes.append(f"computes otherwise in {' and '.join(others)}; a proof covers all three")
        return own.amended(notes=tuple(notes))

    model = with_note(model)
    assert model.port is not None
    variants = {name: with_note(own) for name, own in model.port.variants.items()}
    return model.amended(port=model.port._replace(variants=variants))


def _in_dialect(text: str, statement: Any, dialect: str, column: str | None, numbers: Type) -> Model:
    with at_line(lambda: 0):
        query = Query(statement, dialect)
        names = query.outputs(column)
    expressions = Expressions(query, dialect, FLOAT64 if dialect == "sqlite" else numbers)
    try:
        with at_line(lambda: expressions.algebra.line):
            outputs = {name: expressions.output(name) for name in names}
            if len(names) > 1 and any(output.is_raw for output in outputs.values()):
                raise NotModelledError("a result that follows an input itself")
            columns = [own.column for own in expressions.inputs.values()]
            found = Evaluated([], columns, expressions.algebra, "SQL query", exp_raises=dialect == "postgres")
            found.labels = stated_labels(text) if column is None else None
            model, ordered = _with_label_last(found, names, outputs)
    except UnsupportedError as error:
        if len(names) == 1 or column is not None:
            raise
        raise UnsupportedError(f"{error}; --column picks one of {shortlist(names)}") from None
    assert model.port is not None
    table = [part.name for part in query.table.parts]
    runnable = Runnable(text, dialect, tuple(table), tuple(ordered), numbers is FLOAT32)
    parting = parting_on_integers(query, dialect, expressions, names) if numbers is FLOAT64 else set()
    not_integers = tuple(at for at, own in enumerate(columns) if own.name in parting)
    return model.amended(port=model.port._replace(runnable=runnable, not_integers=not_integers), float64_only=True)


def _with_label_last(port: Evaluated, names: list[str], outputs: dict[str, Value]) -> tuple[Model, list[str]]:
    """The model, and the order of its columns. One column of words or integers beside scores is their label."""
    labels = [name for name in names if is_label(outputs[name])]
    if len(labels) == 1 and labels[0] != names[-1]:
        ordered = [*(name for name in names if name != labels[0]), labels[0]]
        try:
            return model_of(replace(port, outputs=[outputs[name] for name in ordered])), ordered
        except NotModelledError:
            if outputs[labels[0]].type is TEXT:  # Integers can still be one number among others.
                raise
    return model_of(replace(port, outputs=[outputs[name] for name in names])), names
