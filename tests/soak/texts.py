"""The SQL and the C that dtbdd writes, run by the real engines and by gcc."""

import ctypes
import json
import re
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import dtbdd
from tests.soak.subjects import Outputs

LANGUAGES = "c", "duckdb", "sqlite"
_FLAGS = "-std=c99", "-pedantic", "-Wall", "-Werror", "-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"


class Text:
    """Takes the tables that the library takes. For PostgreSQL it needs a `cursor`."""

    def __init__(self, model, language, cursor=None, **options):
        self.model, self.language, self.cursor = model, language, cursor
        self.texts, self.functions = {}, {}
        self.by_code = "domain" in options and options["domain"].categories == "code"
        for on in ["score", "all"] if model.outputs else ["all"]:
            try:
                self._write(on, options)
            except dtbdd.errors.UnsupportedError as error:
                if "--on score gives" not in str(error):
                    raise
        self.is_exact = not any("has no float32" in text for text in self.texts.values())

    def _write(self, on, options):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / ("model.c" if self.language == "c" else "model.sql")
            target = {} if self.language == "c" else {"dialect": self.language, "table": "t", "keep": ["row number"]}
            dtbdd.save(self.model, path, on=on, **options, **target)
            self.texts[on] = path.read_text()
            if self.language == "c":
                subprocess.run(["gcc", *_FLAGS, path, "-o", path.with_suffix(".so"), "-lm"], check=True)
                self.functions[on] = ctypes.CDLL(str(path.with_suffix(".so"))).predict

    def __call__(self, table):
        table = pd.DataFrame(table).astype(object)
        names = list(self.model.feature_names)
        table = table[names] if set(names) <= set(table.columns) else table.set_axis(names, axis=1)
        found = {on: (self._called if self.language == "c" else self._queried)(on, table) for on in self.texts}
        label, values = None, found.get("all")
        if values is not None and self.model.classes is not None:
            label, values = values[:, -1], values[:, :-1]
            if "label, as its position" in self.texts["all"]:
                label = np.array(self.model.classes, dtype=object)[label.astype(int)]
        if values is not None and (not values.size or "is not written" in self.texts["all"]):
            values = None
        if values is not None and values.shape[1] == 1 and label is not None:  # The second class's alone.
            values = np.hstack([(0 if self.model.opposite else 1) - values, values])
        return Outputs(label, values, found.get("score"))

    def _called(self, on, table):
        """As the comment says."""
        rows, text = np.zeros(table.shape), self.texts[on]
        for at, (_, column) in enumerate(table.items()):
            listed = re.search(rf"// +x\[{at}\]: .*, as its position from 0 in (\[.*\]), or", text)
            if (
                listed
                and any(isinstance(value, str) for value in [*column, *json.loads(listed[1])[:1]])
                and not self._is_coded(at)
            ):
                codes = {word: code for code, word in enumerate(json.loads(listed[1]))}
                rows[:, at] = [np.nan if pd.isna(value) else codes.get(_word(value), -1) for value in column]
            elif not self.model.schema.features[at].unused:
                rows[:, at] = column.where(column.notna(), np.nan)
        out = np.zeros((len(rows), int(re.search(r"out gets (\d+)", text)[1])))
        for row, result in zip(rows, out, strict=True):
            self.functions[on](ctypes.c_void_p(row.ctypes.data), ctypes.c_void_p(result.ctypes.data))
        return out

    def _is_coded(self, at):
        return self.by_code and self.model.schema.features[at].coded

    def _queried(self, on, table):
        listed = re.findall(r'(?m)^--   (".*"): (TEXT|REAL|DOUBLE PRECISION)', self.texts[on])
        kinds = {"row number": "INTEGER"} | {json.loads(name): kind for name, kind in listed}
        table = table.assign(**{"row number": range(len(table))})
        columns = [[_cell(value, kind) for value in table[name]] for name, kind in kinds.items()]
        cursor = self.cursor or (
            sqlite3.connect(":memory:") if self.language == "sqlite" else duckdb.connect(config={"threads": 1})
        )
        declared = ", ".join('"{}" {}'.format(name.replace('"', '""'), kind) for name, kind in kinds.items())
        cursor.execute("DROP TABLE IF EXISTS t")
        cursor.execute(f"CREATE TABLE t ({declared})")
        if self.language == "duckdb":
            cursor.execute(f"INSERT INTO t SELECT {', '.join(['unnest(?)'] * len(columns))}", columns)
        else:
            marks = ", ".join(["%s" if self.cursor else "?"] * len(columns))
            cursor.executemany(f"INSERT INTO t VALUES ({marks})", list(zip(*columns, strict=True)))
        answer = cursor.execute(self.texts[on]) or cursor
        return np.array(sorted(map(tuple, answer.fetchall())), dtype=object)[:, 1:]


def _word(value):
    """To CatBoost, 7 is the category "7"."""
    return value if isinstance(value, str) else str(int(value))


def _cell(value, kind):
    return None if pd.isna(value) else {"TEXT": _word, "INTEGER": int}.get(kind, float)(value)
