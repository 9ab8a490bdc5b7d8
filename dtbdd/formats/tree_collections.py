"""Many trees from folders, JSON Lines, JSON lists and Python iterables."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dtbdd import files
from dtbdd.errors import Error, InputError, UnsupportedError, UsageError
from dtbdd.formats.entries import parse_json
from dtbdd.formats.native import dt_text, holds_trees, snapshot, treefarms
from dtbdd.reduce.collection import Batch
from dtbdd.reduce.sum_as_tree import lone_tree
from dtbdd.space.domain import Domain
from dtbdd.trees.model import Model
from dtbdd.trees.tree import Tree

_JSON = re.compile(r'\s*(?:\{\s*"|\[\s*(?:\{|\]\s*$|"(?:[^"\\]|\\.)*+"\s*(?:,|\]\s*$)))')


def names_lines(path: files.StrPath) -> bool:
    """Whether a file's name says that it holds JSON Lines."""
    return files.extension(path) in (".jsonl", ".ndjson")


@dataclass
class Origin:
    """Where the trees from `start` on come from."""

    start: int
    path: str | None
    content: str | list[Any] | None = None  # Of a file with several trees: JSON Lines, or a parsed list.
    numbers: list[int] = field(default_factory=list)  # Of each tree's line or item there, from 1.

    def place(self, number: int) -> str:
        return f"{'line' if isinstance(self.content, str) else 'item'} {number}"

    def name(self, tree: int) -> str:
        if self.content is None:
            return self.path or f"tree {tree}"
        return f"{self.path}, {self.place(self.numbers[tree - self.start])}"

    def line(self, tree: int) -> str | None:
        """A tree's own JSON on one line, if its file has several."""
        if self.content is None:
            return None
        position = self.numbers[tree - self.start] - 1
        return self._lines[position].strip() if self._lines else json.dumps(self.content[position])

    @cached_property
    def _lines(self) -> list[str]:
        return self.content.split("\n") if isinstance(self.content, str) else []


class TreeCollection:
    """Trees in the order in which they are added. `read` turns a path, bytes or a fitted object into a model."""

    def __init__(self, read: Callable[[Any], Model], domain: Domain) -> None:
        self.batches: list[Batch] = []
        self.models: list[Model] = []  # That each batch was made of.
        self.origins: list[Origin] = []
        self._read, self._domain, self._count = read, domain, 0
        self._nested: treefarms.Reader | None = None

    def gather(self, source: Any) -> None:
        """Add all of a path, or of an iterable of paths and trees."""
        single = isinstance(source, str | bytes | os.PathLike | Model | Mapping) or not isinstance(source, Iterable)
        single = single or hasattr(source, "fit")  # A fitted forest is iterable too.
        for position, item in enumerate([source] if single else source):
            if isinstance(item, str | os.PathLike):
                for path in _files_in(os.fspath(item)):
                    with files.naming(path):
                        self._add_file(path)
                continue
            if not self.origins or self.origins[-1].path is not None:
                self.origins.append(Origin(self._count, None))
            try:
                self._add_document(item) if isinstance(item, dict) else self._add_model(self._read(item))
            except Error as error:
                error.args = (f"tree {position}: {error}",)
                raise
        self._flush()
        if not self._count:
            raise UsageError("there are no trees to group")

    def _add_file(self, path: str) -> None:
        data = files.read_bytes(path)
        text = files.decode(data) if names_lines(path) else files.as_text(data) or ""
        if not names_lines(path) and not _JSON.match(text):
            self.origins.append(Origin(self._count, path))
            self._add_model(self._read(path if os.path.isfile(path) else data))  # A pipe can be read only once.
        elif names_lines(path) or _has_lines(text):
            del data  # These files are large.
            self._add_documents(Origin(self._count, path, text), _lines(text))
        elif isinstance(document := parse_json(text), list):
            self._add_documents(Origin(self._count, path, document), enumerate(document, 1))
        else:
            self.origins.append(Origin(self._count, path))
            self._add_document(document) if holds_trees(document) else self._add_model(self._read(data))

    def _add_documents(self, origin: Origin, documents: Iterable[tuple[int, Any]]) -> None:
        self.origins.append(origin)
        for number, document in documents:
            origin.numbers.append(number)
            try:
                self._add_document(document)
            except Error as error:
                error.args = (f"{origin.place(number)}: {error}",)
                raise
        self._flush()

    def _add_document(self, document: Any) -> None:
        if type(document) is list and len(document) == 1:  # GOSDT writes a list even for one tree.
            document = document[0]
        if isinstance(document, str):
            self._add_model(dt_text.parse(document))
        elif isinstance(document, dict) and "dtbdd" in document:
            self._add_model(snapshot.read_json(document))
        elif isinstance(document, dict) and holds_trees(document):
            self._nested = self._nested or treefarms.Reader()
            self._nested.add(document)
            self._count += 1
        else:
            raise InputError("not a TreeFARMS or GOSDT tree, a snapshot, or a string in the .dt notation")

    def _add_model(self, model: Model) -> None:
        model.refuse_silence("dedupe")
        model.refuse_variants("a class of dedupe", self._domain)
        batch = batch_of(model)
        self._flush()
        self.batches.append(batch)
        self.models.append(model)
        self._count += 1

    def _flush(self) -> None:
        if self._nested is not None:
            self.batches.append(Batch(*self._nested.finish()))
            self.models.append(self.batches[-1].model)
            self._nested = None


def batch_of(model: Model) -> Batch:
    tree = model if isinstance(model, Tree) else lone_tree(model)
    if tree is None:
        raise UnsupportedError("dedupe groups single trees, not ensembles; give it the members, or `simplify` first")
    return Batch(tree, tree.label, tree.values)


def _files_in(path: str) -> list[str]:
    """A file itself; or all below a folder but the hidden ones, in an order where tree2 comes before tree10."""
    if not os.path.isdir(path):
        return [path]

    def fail(error: OSError) -> None:
        with files.naming(error.filename):
            raise error

    found = []
    for folder, folders, names in os.walk(path, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [os.path.join(folder, name) for name in names if not name.startswith(".")]
    if not found:
        raise InputError(f"{path}: the folder has no files")
    for name in found:
        if os.path.exists(name) and not os.path.isfile(name):  # Opening a pipe would wait for ever.
            raise InputError(f"{name}: not a regular file")
    return sorted(found, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(30), name), name))


def _has_lines(text: str) -> bool:
    """Whether the first line is a whole JSON value, and more follows."""
    first, _, rest = text[: 2**24].lstrip().partition("\n")
    try:
        return bool(rest.strip()) and json.loads(first) is not None
    except (ValueError, RecursionError):
        return False


def _lines(text: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(re.finditer(r".*\n?", text), 1):
        if written := line[0].rstrip():
            yield number, parse_json(written, number)
