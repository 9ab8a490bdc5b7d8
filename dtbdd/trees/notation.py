"""The parser of the `.dt` notation. It keeps its own stack, so depth is no limit."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, NoReturn

import numpy as np

from dtbdd import limits
from dtbdd.errors import ParseError
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind, Schema, in_column_order
from dtbdd.space.splits import Op, Split, Splits
from dtbdd.space.values import Value, ValueSet, spell, value_order
from dtbdd.trees.nodes import LEAF, NO_ROUTE, Nodes
from dtbdd.trees.printing import SYMBOLS

_TOKEN = re.compile(r'(?:\s+|#[^\n]*)*+([\w.+-]+|"(?:[^"\\\n]|\\.)*+"|[<>]=|.|\Z)')
_WORD = re.compile(r'[\w.+-]|".')
_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_COMPARISONS = {symbol: op for op, symbol in SYMBOLS.items()}


class Parsed(NamedTuple):
    """One tree, or the members of a vote."""

    schema: Schema
    nodes: Nodes
    classes: tuple[Value, ...]
    label: Array
    weights: list[float] | None  # Per member of a vote. None for one tree.


class _Test(NamedTuple):
    op: Op
    name: str
    threshold: float = 0.0
    members: tuple[Value, ...] = ()


@dataclass
class _Multiway:
    name: str
    seen: set[Value] = field(default_factory=set)
    has_default: bool = False


def parse_notation(text: str) -> Parsed:
    return _Parser(text).parse()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: Iterator[re.Match[str]] = _TOKEN.finditer(text)
        self.token, self.count, self.end = "", 0, 0
        self.tests: dict[_Test, int] = {}
        self.first_use: list[int] = []
        self.labels: dict[Value, int] = {}
        self.label_of_token: dict[str, int] = {}
        self.split: list[int] = []
        self.label: list[int] = []
        self.advance()

    def advance(self) -> str:
        token, match = self.token, next(self.tokens, None)
        self.token, self.count = match[1] if match else "", self.count + 1
        self.end = match.end() if match else len(self.text)
        return token

    def fail(self, cause: str, count: int | None = None) -> NoReturn:
        match = next(islice(_TOKEN.finditer(self.text), (count or self.count) - 1, None), None)
        raise ParseError.at(self.text, match.start(1) if match else len(self.text), cause)

    def unexpected(self, wanted: str) -> NoReturn:
        if self.token == '"':
            self.fail("this quote is never closed")
        self.fail(f"expected {wanted}, found {repr(self.token[:40]) if self.token else 'the end of the text'}")

    def expect(self, token: str) -> None:
        if self.token != token:
            self.unexpected(repr(token))
        self.advance()

    def accept(self, token: str) -> bool:
        return self.token == token and bool(self.advance())

    def word(self, wanted: str) -> str:
        if not _WORD.match(self.token):
            self.unexpected(wanted)
        return self.advance()

    def name(self, token: str) -> str:
        try:
            return json.loads(token, strict=False) if token[0] == '"' else token
        except ValueError:
            self.fail("bad escape in quotes; write a backslash as \\\\", self.count - 1)

    def value(self, token: str) -> Value:
        if token.lower() in ("true", "false"):
            return token.lower() == "true"
        if not _NUMBER.fullmatch(token):
            return self.name(token)
        if math.isinf(float(token)):
            self.fail("this number is too large", self.count - 1)
        return int(token) if len(token) < 400 and token.lstrip("+-").isdigit() else float(token) + 0.0

    def values(self, separator: str) -> tuple[Value, ...]:
        values = [self.value(self.word("a value"))]
        while self.accept(separator):
            values.append(self.value(self.word("a value")))
        return tuple(values)

    def parse(self) -> Parsed:
        ahead = [match[1] for match in islice(_TOKEN.finditer(self.text), 2)]
        vote = ahead == ["majority", "("]
        if vote:
            self.advance()
            self.advance()
        weights = [self.weight()] if vote else None
        self.tree()
        while weights is not None and self.accept(","):
            weights.append(self.weight())
            self.tree()
        if vote and not self.accept(")"):
            self.unexpected("',' or ')'")
        if self.token:
            self.unexpected("the end of the text")
        classes = sorted(self.labels, key=value_order)
        rank = np.argsort([self.labels[label] for label in classes])
        schema, splits = self.features_and_splits()
        return Parsed(schema, Nodes(splits, self.split), tuple(classes), rank[self.label], weights)

    def weight(self) -> float:
        """That of the next member of a vote: the number before a colon, or else 1."""
        following = _TOKEN.match(self.text, self.end)
        if following is None or following[1] != ":":
            return 1
        if not _NUMBER.fullmatch(self.token) or not 0 <= float(self.token) < 2**53:
            self.unexpected("a weight, at least 0 and below 2^53")
        weight = float(self.advance())
        self.advance()
        return weight

    def tree(self) -> None:
        """Read one tree. `unfinished` holds, for each open split, what must follow its current child."""
        unfinished: list[str | _Multiway] = []
        while True:
            while opened := self.node():
                unfinished.append(opened)
            while unfinished and not self.next_child(unfinished):
                unfinished.pop()
            if not unfinished:
                return

    def next_child(self, unfinished: list[str | _Multiway]) -> bool:
        split = unfinished[-1]
        if isinstance(split, str):
            self.expect(split)
            unfinished[-1] = ")"
            return split == ","
        if not split.has_default and self.accept(","):
            self.case(split)
            return True
        if not self.accept("}"):
            self.unexpected("'}' after the default branch" if split.has_default else "',' or '}'")
        if not split.has_default:
            self.split.append(NO_ROUTE)
            self.label.append(0)
        return False

    def node(self) -> str | _Multiway | None:
        """Read a leaf, or a split up to its first child."""
        if self.accept("["):
            self.add(self.bracket())
            self.expect("]")
            self.expect("(")
            return ","
        token = self.word("a leaf or a test")
        if self.token == "(":
            if token == "majority":
                self.fail(
                    'majority(...) must be the whole model; an attribute of that name is "majority"', self.count - 1
                )
            self.add(_Test(Op.TRUE, self.name(token)))
            self.advance()
            return ","
        if self.token == "{":
            multiway = _Multiway(self.name(token))
            self.advance()
            self.case(multiway)
            return multiway
        if token not in self.label_of_token:
            self.label_of_token[token] = self.labels.setdefault(self.value(token), len(self.labels))
        self.split.append(LEAF)
        self.label.append(self.label_of_token[token])
        return None

    def bracket(self) -> _Test:
        name = self.name(self.word("a feature's name"))
        if self.accept("in"):
            self.expect("{")
            members = () if self.token == "}" else self.values(",")
            self.expect("}")
            return _Test(Op.IN, name, members=members)
        if self.token not in _COMPARISONS:
            self.unexpected("<=, <, >, >= or in")
        op = _COMPARISONS[self.advance()]
        if not _NUMBER.fullmatch(self.token) and self.token not in ("inf", "-inf"):
            self.unexpected("a number")
        token = self.advance()
        return _Test(op, name, float(token if token.endswith("inf") else self.value(token)))

    def case(self, multiway: _Multiway) -> None:
        if multiway.seen and self.accept("*"):
            multiway.has_default = True
        else:
            members = self.values("|")
            if twice := multiway.seen.intersection(members):
                self.fail(f"{spell(twice.pop())} has two branches", self.count - 1)
            self.add(_Test(Op.NEXT_CASE if multiway.seen else Op.CASE, multiway.name, members=members))
            multiway.seen.update(members)
        self.expect(":")

    def add(self, test: _Test) -> None:
        row = self.tests.setdefault(test, len(self.tests))
        if row == len(self.first_use):
            self.first_use.append(self.count - 1)
        self.split.append(row)
        self.label.append(0)
        if len(self.split) > limits.NODES:
            limits.check(len(self.split), limits.NODES, "nodes")

    def features_and_splits(self) -> tuple[Schema, Splits]:
        uses: dict[str, list[_Test]] = {}
        for test in self.tests:
            uses.setdefault(test.name, []).append(test)
        names = in_column_order(uses)
        schema = Schema(tuple(self.feature(name, uses[name]) for name in names))
        return schema, Splits.of(_split(schema, test) for test in self.tests)

    def feature(self, name: str, tests: list[_Test]) -> Feature:
        ops = {test.op for test in tests}
        if min(ops) >= Op.IN:
            categories = sorted({value for test in tests for value in test.members}, key=value_order)
            return Feature(name, Kind.NOMINAL, categories=tuple(categories))
        for test in tests:
            if any(isinstance(value, str) for value in test.members):
                use = "a Boolean attribute" if Op.TRUE in ops else "a number"
                self.fail(
                    f"{spell(name)} has words as values here and is {use} elsewhere", self.first_use[self.tests[test]]
                )
        return Feature(name, Kind.BOOLEAN if Op.TRUE in ops else Kind.NUMERIC)


def _split(schema: Schema, test: _Test) -> Split:
    position = schema.index[test.name]
    if test.op < Op.IN:
        return Split(test.op, position, test.threshold)
    feature = schema.features[position]
    numbers = (float(value) if feature.categories is None else feature.codes[value] for value in test.members)
    return Split(test.op, position, members=ValueSet.points(numbers))
