"""One SELECT. Each CTE adds a few trees to the running sums, which keeps their order, and each engine's limits."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from dtbdd import limits
from dtbdd.errors import LimitError, UnsupportedError
from dtbdd.formats.onnx.writer.trees import Forest
from dtbdd.formats.ports.writer import ending
from dtbdd.formats.ports.writer.branches import Branches, Part
from dtbdd.formats.ports.writer.conditions import Test, Words, comparisons, takes_words, tests_of
from dtbdd.formats.ports.writer.sums import Sums
from dtbdd.space.arrays import Array
from dtbdd.space.values import Value, ValueSet, spell
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive

PREDICTION = "prediction"
_DEEPEST = 12  # SQLite's parser holds 18 CASEs within each other, and fewer with parentheses in a CTE.
_TERMS_PER_STAGE = 50
_STAGES_UNTIL_STORED = 10  # SQLite and PostgreSQL would join all stages into one expression, which is too deep.
_MOST_COLUMNS = {"duckdb": 5000, "sqlite": 2000}
_MOST_COLUMNS_ANYWHERE = 1664
_MOST_OPERANDS = 100
_NAME = re.compile(r"\b[a-z]+\d+(?:_\d+)?\b")  # Of a column of a stage.


class Target(NamedTuple):
    """Without a `dialect`, the query runs in all three engines. `keep` are columns to hand on, such as a key."""

    dialect: str | None
    table: str
    keep: tuple[str, ...]


def write_sql(model: Tree | Additive, by_code: bool, target: Target, stem: str) -> tuple[str, list[str], list[str]]:
    """The query, and the names of the columns that it reads and of those that it computes. `stem` names the scores."""
    query = _Query(model, by_code, target)
    scores, label = query.of_tree(model) if isinstance(model, Tree) else query.of_sum(model)
    results = [*scores, *filter(None, [label])]
    names = [stem] if len(scores) == 1 else [f"{stem}_{at}" for at in range(len(scores))]
    if label is not None:
        names.append(PREDICTION)
    taken = {name.lower() for name in target.keep}
    for at in range(len(names)):
        while names[at] in taken:
            names[at] += "_"
    return query.finish(dict(zip(names, results, strict=True))), list(query.read.values()), names


class _Query:
    def __init__(self, model: Model, by_code: bool, target: Target) -> None:
        self._target, self._dialect = target, target.dialect
        self.exp_raises = target.dialect in (None, "postgres")
        self._tests = tests_of(model.schema, model.nodes.splits, by_code)
        self._names, self._condition = model.schema.names, cache(self._condition_of)
        self.read = {f"x{at}": model.schema.names[at] for at in np.unique(model.nodes.splits.feature).tolist()}
        self._worded = {f"x{at}" for at, own in enumerate(model.schema.features) if takes_words(own, by_code)}
        spellings = Counter(name.lower() for name in self.read.values())
        if self._dialect != "postgres" and (twice := [name for name, count in spellings.items() if count > 1]):
            raise UnsupportedError(f"two columns differ only in case, as {spell(twice[0])}, and so are one to SQL")
        self._kept = {f"kept{at}": name for at, name in enumerate(target.keep)}
        self._stages: list[tuple[dict[str, str], bool]] = []  # The columns that each computes; whether it is stored.

    def number(self, number: float, float32: bool = False) -> str:
        if float32 and self._dialect != "sqlite":
            return self.cast(_literal(float(np.float32(number))), True)
        literal = _literal(float(np.float32(number)) if float32 else number)
        return self.cast(literal, False) if self._dialect in (None, "postgres") else literal

    def cast(self, value: str, float32: bool) -> str:
        return value if self._dialect == "sqlite" else f"CAST({value} AS {'REAL' if float32 else 'DOUBLE PRECISION'})"

    def named(self, stem: str, values: Sequence[str], float32: bool) -> list[str]:
        """An engine that folds a stage into the next computes it once for each use, so a wide one is stored."""
        names = [f"{stem}{len(self._stages)}_{at}" for at in range(len(values))]
        self._stages.append((dict(zip(names, values, strict=True)), len(values) > 2 or stem == "top"))
        return names

    def largest(self, values: Sequence[str], float32: bool) -> str:
        if self._dialect is None:
            return ending.chained_largest(self, values, float32)
        top, function = values[0], "MAX" if self._dialect == "sqlite" else "GREATEST"
        for at in range(1, len(values), _MOST_OPERANDS):
            top = f"{function}({', '.join([top, *values[at : at + _MOST_OPERANDS]])})"
        return self.named("top", [top], float32)[0]

    def first(self, cases: Sequence[tuple[str, str]], otherwise: str) -> str:
        return f"CASE {' '.join(f'WHEN {holds} THEN {value}' for holds, value in cases)} ELSE {otherwise} END"

    def label(self, classes: tuple[Value, ...], at: int) -> str:
        label = classes[at]
        if len({isinstance(own, str) for own in classes}) > 1:
            raise UnsupportedError("labels that mix words and numbers fit no column of SQL")
        if isinstance(label, str):
            return _word(label)
        if all(isinstance(own, bool) for own in classes):
            return "TRUE" if label else "FALSE"
        return str(int(label)) if all(isinstance(own, int) for own in classes) else self.number(label)

    def of_tree(self, tree: Tree) -> tuple[list[str], str | None]:
        split = np.maximum(tree.nodes.split, LEAF)
        columns = np.empty((0, 0)) if tree.values is None else tree.values.T
        scores = [self._case(split, column, _literal, self.number) for column in columns]
        if tree.classes is None or tree.label is None:
            return scores, None
        labels = [self.label(tree.classes, at) for at in range(len(tree.classes))]
        return scores, self._case(split, tree.label, labels.__getitem__, labels.__getitem__)

    def of_sum(self, model: Additive) -> tuple[list[str], str | None]:
        sums, split = Sums(model), np.maximum(model.nodes.split, LEAF)
        names = [f"s{at}" for at in range(len(sums.starts))]
        terms: list[list[str]] = [[] for _ in names]
        leaves: dict[str, str] = {}  # For a tree whose values are looked up, which of them a row gets.
        # Reading the lists back takes a step for each node and value.
        has_lists = self._dialect == "duckdb" and sums.values.size <= limits.PORT_STEPS // 4
        for tree, first in enumerate(sums.first):
            span = model.nodes.span(tree)
            values = sums.values[span].astype(np.float32 if sums.float32 else np.float64).astype(np.float64)
            columns = np.flatnonzero(values.any(axis=0)).tolist()
            looked_up = self._looked_up(split[span], values, leaves) if has_lists and len(columns) > 1 else {}
            for column in columns:
                term = looked_up.get(column) or self._case(split[span], values[:, column], _literal, self.number)
                if len(terms[first + column]) < 2 and column not in looked_up and not term.startswith("CASE"):
                    term = self._unfolded(term)
                terms[first + column].append(self.cast(term, True) if sums.float32 else term)
        so_far = [self.number(start, sums.float32) for start in sums.starts]
        starts = range(0, max(1, *map(len, terms)), _TERMS_PER_STAGE)
        for count, at in enumerate(starts, 1):
            added = [
                "\n    + ".join([total, *own[at : at + _TERMS_PER_STAGE]])
                for total, own in zip(so_far, terms, strict=True)
            ]
            if due := {name: leaves.pop(name) for name in _NAME.findall(" ".join(added)) if name in leaves}:
                self._stages.append((due, False))
            so_far = [f"{name}_{count}" for name in names]
            is_stored = count % _STAGES_UNTIL_STORED == 0 or count == len(starts)
            self._stages.append((dict(zip(so_far, added, strict=True)), is_stored))
        scores, label = ending.outputs(self, model, sums.by_score(so_far))
        if model.arithmetic.gives_float32:  # Drivers hand on a REAL by its shortest digits, which are another double.
            scores = [self.cast(score, False) for score in scores]
        return scores, label

    def _looked_up(self, split: Array, values: Array, leaves: dict[str, str]) -> dict[int, str]:
        """A term for each column that varies, so that a tree is walked once for all classes. It adds to `leaves`."""
        distinct, which = np.unique(values[split == LEAF], axis=0, return_inverse=True)
        varying = np.flatnonzero((distinct != distinct[0]).any(axis=0)).tolist()
        if len(varying) < 2:
            return {}
        positions = np.zeros(len(split))
        positions[split == LEAF] = which.ravel() + 1
        name = f"leaf{len(leaves)}"
        leaves[name] = self._case(split, positions, _whole, _whole)
        lists = {column: ", ".join(map(_literal, distinct[:, column].tolist())) for column in varying}
        return {column: f"list_extract([{listed}], {name})" for column, listed in lists.items()}

    def _unfolded(self, constant: str) -> str:
        """An early tree without a split stays a tree when it is read back, where constants would be added up."""
        if not self.read:
            self.read = {f"x{at}": name for at, name in enumerate(self._names[:1])}
        tests = [(f"{name} IS NULL", f"{constant} + 0") for name in self.read]
        return self.first(tests[:1], constant) if tests else constant

    def _case(self, split: Array, leaves: Array, leaf: Callable[..., str], last: Callable[..., str]) -> str:
        """A tree with one value at each leaf. The `last` of each CASE gives the others its type."""
        tree = Forest(split, leaves, np.zeros(len(split), np.int64)).pruned()
        values, words = tree.weight.tolist(), []
        if len(values) == 1:
            return last(values[0])
        branches = Branches(tree.split.tolist(), tree.links()[0].tolist(), self._tests, _DEEPEST)
        if branches.least[0] > _DEEPEST + 2 and self._dialect in (None, "sqlite"):
            raise LimitError(f"a tree needs {branches.least[0]} CASEs within each other, which is too many for SQLite")
        for part, _, what in branches.parts(0, self._condition):
            if isinstance(what, str):
                words.append(f"CASE WHEN {what} THEN" if part is Part.FIRST else f"WHEN {what} THEN")
            else:
                words.append(leaf(values[what]) if part is Part.LEAF else f"ELSE {last(values[what])} END")
        return " ".join(words)

    def _condition_of(self, row: int, holds: bool) -> str:
        test: Test = self._tests[row] if holds else ~self._tests[row]
        name, passing = f"x{test.feature}", test.passing
        ways = _among_words(name, passing) if isinstance(passing, Words) else _among_numbers(name, passing)
        ways += [f"{name} IS NULL"] if passing.nan else []
        while len(ways) > _MOST_OPERANDS:  # SQLite limits an expression's depth.
            ways = [f"({' OR '.join(ways[at : at + _MOST_OPERANDS])})" for at in range(0, len(ways), _MOST_OPERANDS)]
        return " OR ".join(ways) or "FALSE"

    def _input(self, alias: str, name: str) -> str:
        """A number as the library gets it: a double, whatever the column's type, with NULL for all that is missing."""
        column = f"t.{_identifier(name)}"  # Without `t`, SQLite takes the name of an absent column for a word.
        if alias in self._kept or alias in self._worded:
            return column
        double = f"CAST({column} AS DOUBLE PRECISION)"
        number = double if self._dialect == "sqlite" else f"NULLIF({double}, 'NaN')"
        if self._dialect not in (None, "sqlite"):
            return number
        # SQLite imports an empty field or NaN as text, which is above all numbers and casts to 0.
        return self.first([(f"{double} = 0 AND {column} > CAST(0 AS INTEGER)", "NULL")], number)

    def finish(self, results: dict[str, str]) -> str:
        """Each stage hands on just the columns that a later one names."""
        table = ".".join(map(_identifier, self._target.table.split(".")))
        stem = "stage"
        while self._target.table.lower().startswith(stem):
            stem += "_"
        kept = [f"{alias} AS {_identifier(name)}" for alias, name in self._kept.items()]
        selects = [[*kept, *(f"{value} AS {name}" for name, value in results.items())]]
        needed = {*self._kept, *_NAME.findall(" ".join(results.values()))}
        known = [*self._kept, *self.read, *(name for columns, _ in self._stages for name in columns)]
        for columns, _ in reversed(self._stages):
            known = known[: len(known) - len(columns)]
            selects.append(
                [
                    *(name for name in known if name in needed),
                    *(f"{value} AS {name}" for name, value in columns.items()),
                ]
            )
            needed.update(_NAME.findall(" ".join(columns.values())))
        inputs = [f"{self._input(alias, name)} AS {alias}" for alias, name in (self._kept | self.read).items()]
        selects = [inputs or ["0 AS unused"], *reversed(selects)]
        most = _MOST_COLUMNS.get(self._dialect or "", _MOST_COLUMNS_ANYWHERE)
        if (widest := max(map(len, selects))) > most:
            raise LimitError(f"the query needs {widest:,} columns at once, and the engine takes {most:,}")
        sources = [f"{table} AS t", *(f"{stem}{at}" for at in range(len(selects)))]
        *texts, last = (
            "SELECT\n  " + ",\n  ".join(own) + f"\nFROM {source}" for own, source in zip(selects, sources, strict=False)
        )
        stored = [own and self._dialect != "duckdb" for own in (True, *(is_stored for _, is_stored in self._stages))]
        stages = (f"{stem}{at} AS {'MATERIALIZED ' if stored[at] else ''}(\n{text}\n)" for at, text in enumerate(texts))
        return "WITH " + ",\n".join(stages) + f"\n{last}\n"


def _literal(number: float) -> str:
    """With an exponent, DuckDB takes it for a double. With fewer than 17 digits, SQLite can miss the last bit."""
    return f"{int(number)}e0" if number == int(number) and abs(number) < 1e9 else f"{number:.16e}"


def _whole(number: float) -> str:
    return str(int(number))


def _identifier(name: str) -> str:
    return _quoted(name, '"')


def _word(text: str) -> str:
    return _quoted(text, "'")


def _quoted(text: str, mark: str) -> str:
    if "\0" in text or text != text.encode(errors="replace").decode() or (mark == '"' and not text):
        raise UnsupportedError(f"{spell(text)} cannot stand in SQL")
    return mark + text.replace(mark, mark * 2) + mark


def _among_words(name: str, words: Words) -> list[str]:
    if not words.listed:
        return [f"{name} IS NOT NULL"] if words.others else []
    return [f"{name} {'NOT IN' if words.others else 'IN'} ({', '.join(map(_word, words.listed))})"]


def _among_numbers(name: str, numbers: ValueSet) -> list[str]:
    others = (~numbers).intervals if len(numbers.intervals) > 1 else ()
    if others and all(low == high and np.isfinite(low) for low, high in others):
        return [f"{name} NOT IN ({', '.join(_literal(low) for low, _ in others)})"]
    points = [low for low, high in numbers.intervals if low == high and np.isfinite(low)]
    ways = [f"{name} IN ({', '.join(map(_literal, points))})"] if points else []
    for low, high in numbers.intervals:
        if low != high or not np.isfinite(low):
            ways.append(" AND ".join(comparisons(name, low, high, _literal)) or f"{name} IS NOT NULL")
    return ways
