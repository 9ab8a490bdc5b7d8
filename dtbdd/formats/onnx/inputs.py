"""A graph's inputs as raw columns, and what its trees read of them."""

import json
import math
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.front import KEEP, NUMBERS, REJECT, WORDS, Origin, Step, pull_back
from dtbdd.formats.onnx import counters
from dtbdd.formats.onnx.chains import TO_FLOAT32, WordTable
from dtbdd.formats.onnx.graph import FEATURE_NAMES, Graph, Input, Node
from dtbdd.formats.onnx.tensors import DOUBLE, FLOAT, ROWS, Columns, Reading, unmodelled
from dtbdd.space.features import MISSING_WORD, NONE_WORD, Feature, Kind, Lookup, Naming, Schema
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import ValueSet, spell
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, Nodes
from ensembles.formats.catboost_hash import HashedFeature

# What exporters and their manuals call the whole table. These name no column, even if there is just one.
_TABLE_NAMES = frozenset({"x", "input", "inputs", "float_input", "double_input", "features", "data"})
_MOST_STEPS = 100
_M = TypeVar("_M", bound=Model)
_AS_TEXT = f'takes the word "{MISSING_WORD}" in a string input for a missing value, and "{NONE_WORD}" for None'
_PROVIDED = "NaN or an infinity in a binned column also moves other columns' bins in this graph, so it is left out"


class Inputs:
    """The `tensors` that a graph is given. Trees are read over `schema`, then pulled back to the raw columns."""

    def __init__(self, graph: Graph, ensembles: list[Node]) -> None:
        self.notes: list[str] = []
        self._graph, self._ensembles = graph, ensembles
        self._raw: list[Feature] = []
        self._read: dict[tuple[Origin, bool], int] = {}  # With whether the trees see it as float32.
        self._checks: dict[Origin, None] = {}
        self._counters: list[Feature] = []  # They stand as further raw columns until `before` is done.
        self._keys: list[counters.Keys] = []
        self.tensors = {entry.name: self._declare(entry) for entry in graph.inputs}

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _declare(self, entry: Input) -> Columns:
        if entry.dtype == np.bool_:
            feature = replace(NUMBERS, kind=Kind.BOOLEAN, missing=False, infinite=False)
        elif entry.dtype.kind == "f":
            feature = replace(NUMBERS, float32=entry.dtype == FLOAT)
        elif entry.dtype == object:
            feature = replace(WORDS, missing=True, text=True)  # onnxruntime calls `str` on each object.
            self._note(_AS_TEXT)
        else:
            feature = _integers(entry.dtype)
        if len(entry.shape) > 2:
            raise unmodelled(f"the input {spell(entry.name)}, which has more axes than a table,")
        readers = [node for node in self._graph.nodes if entry.name in node.inputs]
        bare = len(self._graph.inputs) == 1 and bool(readers) and all(node in self._ensembles for node in readers)
        # One value per row. Of a lone input, an axis of fixed length is one row.
        flat = len(entry.shape) == 1 and (len(self._graph.inputs) > 1 or (entry.shape[0] is None and not bare))
        width = entry.shape[-1] if entry.shape else None
        if flat:
            width = 1
        if width is None:
            if not bare:
                raise UnsupportedError(f"the input {spell(entry.name)} has no fixed width; export it with one")
            width = max(int(node.integers("nodes_featureids").max(initial=0)) for node in readers) + 1
            self.notes.append(f"the ONNX input has no fixed width; its trees read {width} columns")
        start = len(self._raw)
        limits.check(start + width, limits.FEATURES, "features")
        names = [entry.name] if width == 1 else [f"{entry.name}[{column}]" for column in range(width)]
        self._raw += [replace(feature, name=name) for name in names]
        return Columns(tuple(map(Origin, range(start, start + width))), entry.dtype, (ROWS,) if flat else (ROWS, width))

    def note_checks(self, columns: Columns) -> None:
        """A node's newest steps can reject a value, even if no tree reads what they give."""
        if columns.provided:
            self._checks |= dict.fromkeys(columns.provided)
            self._note(_PROVIDED)
        for origin in columns.origins:
            limits.check(len(origin.steps), _MOST_STEPS, "steps on one column")
            for end in range(max(len(origin.steps) - 1, 1), len(origin.steps) + 1):
                step = origin.steps[end - 1]
                if step.rejects if isinstance(step, Step) else step.other is REJECT:
                    self._checks[origin._replace(steps=origin.steps[:end])] = None

    def counted(self, keys: counters.Keys) -> Columns:
        """The columns that a look-up by a combination gives."""
        assert keys.values is not None
        start, width = len(self._raw) + len(self._counters), keys.values.shape[1]
        limits.check(start + width, limits.FEATURES, "features")
        self._counters += [Feature(f"\0{at}", float32=True) for at in range(start, start + width)]
        self._keys.append(keys)
        return Columns(tuple(map(Origin, range(start, start + width))), DOUBLE, (ROWS, width))

    def read(self, columns: Columns) -> Reading:
        """Number the columns that an ensemble reads."""
        if columns.dtype.kind not in "fi":
            raise InputError("its input is not a table of numbers, so onnxruntime cannot load the model")
        features = []
        for origin in columns.origins:
            assert origin.column is not None
            steps, float32 = origin.steps, columns.dtype != DOUBLE  # Integers meet float32 thresholds as float32.
            while steps and steps[-1] is TO_FLOAT32:
                steps, float32 = steps[:-1], True
            float32 = float32 or (not steps and (origin.column >= len(self._raw) or self._raw[origin.column].float32))
            features.append(self._read.setdefault((origin._replace(steps=steps), float32), len(self._read)))
        return Reading(np.array(features), columns.dtype)

    @property
    def schema(self) -> Schema:
        return Schema.of_library(None, [replace(NUMBERS, float32=float32) for _, float32 in self._read])

    def before(self, model: _M) -> _M:
        """A model over `schema` as one over the raw columns."""
        names, origins = [feature.name for feature in self._raw], [origin for origin, _ in self._read]
        several = len(self._graph.inputs) > 1  # As exports from a data frame have. onnxruntime takes inputs by name.
        named = several or (len(names) == 1 and names[0].lower() not in _TABLE_NAMES)
        stored = None if several else self._stored_names()
        raw = Schema.of_library(stored or (names if named else None), self._raw)
        # Of the graphs that dtbdd writes, those that take words have an input per column, even if that is just one.
        takes_words = self._graph.is_ours and any(feature.text for feature in self._raw)
        by_name = (several or takes_words) and raw.naming is Naming.NAMES
        raw = replace(raw, lookup=Lookup.NAME if by_name else Lookup.POSITION)
        if self._keys:
            return self._with_counters(model, raw, origins)
        if self._checks or origins != [*map(Origin, range(len(names)))]:
            return _pulled(model, raw, origins, list(self._checks), self._graph.is_ours)
        casts = zip(raw.features, model.schema.features, strict=True)
        return replace(model, schema=replace(raw, features=tuple(replace(f, float32=t.float32) for f, t in casts)))

    def _stored_names(self) -> list[str] | None:
        if FEATURE_NAMES not in self._graph.metadata:
            return None
        with suppress(ValueError, RecursionError):
            names = json.loads(self._graph.metadata[FEATURE_NAMES])
            if isinstance(names, list) and all(isinstance(name, str) for name in names):
                return names
        raise InputError(f"the metadata {FEATURE_NAMES} is not a JSON list of names")

    def _with_counters(self, model: _M, raw: Schema, origins: list[Origin]) -> _M:
        """Counters tell categories by CatBoost's hash, so that equal ones of two models are known to be equal."""
        digits = list(dict.fromkeys(digit for keys in self._keys for digit, _ in counters.parts(keys)))
        if any(digit.column is None or digit.column >= len(self._raw) for digit in digits):
            raise unmodelled("a key that holds another counter")
        read = {digit.column for digit in digits}
        hashed = [at for at, feature in enumerate(raw.features) if feature.text and at in read]
        features = [replace(f, text=False, missing=False) if at in hashed else f for at, f in enumerate(raw.features)]
        wide, checks = replace(raw, features=(*features, *self._counters)), [*self._checks, *digits]
        asked = list(filter(counters.is_test, digits))
        stumps = Model(
            schema=Schema.of_library(None, [*model.schema.features, *[NUMBERS] * len(asked)]),
            nodes=Nodes.of(n for at in range(len(asked)) for n in (Split(Op.GT, len(origins) + at, 0.5), LEAF, LEAF)),
        )
        model, stumps = _pulled(model, wide, origins, checks), _pulled(stumps, wide, origins + asked, checks)
        features, tests = list(model.schema.features[: len(features)]), stumps.nodes.tolist()[::3]
        for at, (ours, theirs) in enumerate(zip(features, stumps.schema.features, strict=False)):
            if at in hashed:
                features[at] = HashedFeature(ours.name, ours.kind, categories=ours.categories, unseen=ours.unseen)
            if at in read and (ours.categories, ours.float32) != (theirs.categories, theirs.float32):
                raise unmodelled("a column that the trees and a key read in different ways")
        by_digit = {digit: test for digit, test in zip(asked, tests, strict=True) if isinstance(test, Split)}
        tables = tuple(counters.combination(keys, features, by_digit) for keys in self._keys)
        vars(model)["schema"] = replace(raw, features=tuple(features), combinations=tables)
        return model


def _pulled(model: _M, raw: Schema, origins: list[Origin], checks: list[Origin], is_ours: bool = True) -> _M:
    """`pull_back`, where columns of text stay so, and their NaN goes where its word does.

    A graph of ours lists that word only to stand for NaN. In any other it is a category too.
    """

    def with_gaps(origin: Origin) -> Origin:
        if origin.column is None or not raw.features[origin.column].text:
            return origin
        if not origin.steps or not isinstance(origin.steps[0], WordTable):
            raise unmodelled("this use of a string input")
        return origin._replace(steps=(_gap_as_word(origin.steps[0], is_ours), *origin.steps[1:]))

    model = pull_back(model, raw, [*map(with_gaps, origins)], [*map(with_gaps, checks)])
    pairs = zip(model.schema.features, raw.features, strict=True)
    features = tuple(replace(feature, text=True) if given.text else feature for feature, given in pairs)
    vars(model)["schema"] = replace(model.schema, features=features)
    return model


@lru_cache(maxsize=2)  # Chains that share a step share the work.
def _gap_as_word(table: WordTable, unlists: bool) -> WordTable:
    fate = table.listed.get(MISSING_WORD, table.other)
    listed = {word: own for word, own in table.listed.items() if not (unlists and word == MISSING_WORD)}
    return WordTable(table.name, listed, table.other, MISSING_WORD if fate is KEEP else fate, table.facts)


def _integers(dtype: np.dtype) -> Feature:
    """Types of 32 bits and more are taken to hold any whole number of their sign."""
    info = np.iinfo(dtype)
    if info.bits >= 32 and info.min < 0:
        return Feature("", whole=True)
    largest = info.max if info.bits < 32 else math.inf
    return Feature("", whole=True, rejects=~ValueSet.of([(info.min, largest)], nan=True))
