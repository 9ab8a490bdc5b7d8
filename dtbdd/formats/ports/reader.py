"""A port's file as a model."""

import os
from functools import partial

from dtbdd import files, limits
from dtbdd.errors import InputError, require
from dtbdd.formats.ports import language_of
from dtbdd.formats.ports.guards import with_deep_stack
from dtbdd.formats.ports.stated_inputs import with_stated_inputs
from dtbdd.formats.source import Source
from dtbdd.trees.model import Model


def read(source: Source) -> Model:
    language = language_of(source)
    assert language is not None and source.path is not None
    limits.check(len(source.data), limits.PORT_BYTES, f"bytes of {language}")
    text = files.decode(source.data)
    if not text.strip():
        raise InputError("the file is empty")
    if language == "SQL":
        require("sqlglot", "reading SQL", "dtbdd[sql]")
        from dtbdd.formats.ports.sql.reader import read_sql

        return with_deep_stack(partial(read_sql, text, source.of_port.dialect, source.of_port.column))
    from dtbdd.formats.ports.code.reader import read_code

    model = with_deep_stack(partial(read_code, text, language, os.path.dirname(source.path), source.of_port.entry))
    return with_stated_inputs(model, text) if language == "C" else model
