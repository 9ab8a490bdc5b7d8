"""Group trees by the function that they compute."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate, compress, pairwise
from typing import Any

import numpy as np

from dtbdd import files
from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.formats.load import load
from dtbdd.formats.native import snapshot
from dtbdd.formats.tree_collections import Origin, TreeCollection, batch_of, names_lines
from dtbdd.reduce.collection import Collection
from dtbdd.reduce.grouping import leaders
from dtbdd.running.arguments import check_on
from dtbdd.shipping.save import save
from dtbdd.space.domain import Domain
from dtbdd.space.features import Naming
from dtbdd.space.matching import shortlist
from dtbdd.study.python_calls import about_unmodelled
from dtbdd.study.readings import Reading, counts_float32, has_float32_steps, in_python_floats, on_float32_frames
from dtbdd.study.scope_text import input_lines
from dtbdd.text import counted
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import number_pairs
from dtbdd.trees.routing import cut
from dtbdd.trees.tree import Tree

_SHOWN = 10


class Classes:
    """Trees grouped by function. Trees are numbered from 0 as they were given; classes, by their first member.

    Iterating gives `classes`, and `len` is `distinct`.
    """

    def __init__(self, source: Any, on: str, domain: Domain | None, read: Callable[[Any], Model]) -> None:
        check_on(on)
        gathering = TreeCollection(read, domain or Domain())
        gathering.gather(source)
        self._batches, self._origins = gathering.batches, gathering.origins
        self._starts = [0, *accumulate(len(batch.model.nodes.roots) for batch in self._batches)]
        first, *others = _readings(gathering.models, domain or Domain())
        collection = _collected(gathering, first, on)
        order = np.argsort(collection.sizes, kind="stable")
        self._cells, trees = cut([collection.model], domain)
        leader = leaders(trees, collection.outcome[trees.origin], order)
        for reading in others:  # Trees are alike only if they are so in every reading.
            other = _collected(gathering, reading, on)
            trees = cut([other.model], reading.domain)[1]
            further = leaders(trees, other.outcome[trees.origin], order)
            numbers, firsts = number_pairs(leader[order], further[order])
            leader[order] = order[firsts[numbers]]
        class_of, firsts = number_pairs(leader, leader)
        self.on = collection.parts  # What was compared: "label", "score" or both.
        self.trees, self.distinct = len(leader), len(firsts)
        self.class_of: list[int] = class_of.tolist()  # Per tree.
        self.sizes: list[int] = collection.sizes.tolist()  # Per tree.
        self.smallest: list[int] = leader[firsts].tolist()  # Per class, its member with the fewest splits.
        members = np.argsort(class_of, kind="stable").tolist()
        ends = [0, *np.cumsum(np.bincount(class_of)).tolist()]
        self.classes = [members[start:end] for start, end in pairwise(ends)]

    @cached_property
    def representatives(self) -> list[Tree]:
        """The smallest member of each class."""
        return [self.tree(index) for index in self.smallest]

    @cached_property
    def scope(self) -> list[str]:
        """In words, the inputs on which the members of a class agree."""
        return input_lines(self._cells)[0]

    def tree(self, index: int) -> Tree:
        index = range(self.trees)[index]
        batch = bisect_right(self._starts, index) - 1
        return self._batches[batch].tree(index - self._starts[batch])

    def name(self, index: int) -> str:
        """Where a tree came from: its file, and its line or place there."""
        return self._origin(index).name(index)

    def save(self, path: files.StrPath) -> None:
        """Write the smallest member of each class: as JSON Lines if `path` ends in .jsonl, else into a new folder."""
        inputs = [origin.path for origin in self._origins if origin.path]
        check_destination(path, inputs)
        if names_lines(path):
            files.write(path, "".join(self._line(index) + "\n" for index in self.smallest))
            return
        with files.naming(path):
            os.makedirs(path, exist_ok=True)
        for index in self.smallest:
            tree, stem = self.tree(index), os.path.join(path, f"tree-{index}")
            try:
                save(tree, stem + (".dt" if tree.schema.naming is Naming.FREE else ".json"))
            except UnsupportedError:  # The notation would lose something.
                save(tree, stem + ".json")

    def _line(self, index: int) -> str:
        return self._origin(index).line(index) or snapshot.write_json(self.tree(index)).replace("\n", "")

    def _origin(self, index: int) -> Origin:
        if not 0 <= index < self.trees:
            raise IndexError(f"there is no tree {index}")
        return self._origins[bisect_right(self._origins, index, key=lambda origin: origin.start) - 1]

    def to_dict(self) -> dict[str, Any]:
        """What `dtbdd dedupe --json` prints. `sources` says which trees each file gave."""
        ends = [*(origin.start for origin in self._origins[1:]), self.trees]
        sources = [
            {"path": origin.path, "first": origin.start, "trees": end - origin.start}
            for origin, end in zip(self._origins, ends, strict=True)
        ]
        counts = {"trees": self.trees, "distinct": self.distinct, "classes": self.classes, "smallest": self.smallest}
        return {**counts, "on": list(self.on), "scope": self.scope, "sources": sources}

    def __len__(self) -> int:
        return self.distinct

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self.classes)

    def __getitem__(self, number: int) -> list[int]:
        return self.classes[number]

    def __repr__(self) -> str:
        return f"<Classes: {self.trees:,} trees, {self.distinct:,} distinct>"


def _readings(models: Sequence[Model], domain: Domain) -> list[Reading]:
    """A pipeline or Python can be another function on float32, which counts among those that take it."""
    _refuse_other_calls(models, domain)
    found = [Reading.of(models, domain)]
    if not any(model.is_python or has_float32_steps(model) for model in models):
        return found
    takes = [counts_float32([model]) for model in models]
    takers = list(compress(models, takes))
    if domain.dtype is None and len(takers) > 1:
        if unmodelled := next(about_unmodelled(takers), None):
            raise UnsupportedError(unmodelled.detail)
        if narrow := on_float32_frames(takers, domain):
            switched = (
                own.on_frames("float32") if it_does else own for own, it_does in zip(models, takes, strict=True)
            )
            found.append(replace(narrow, models=tuple(switched)))
    return [*found, *(other for reading in found for other in in_python_floats(reading, models))]


def _refuse_other_calls(models: Sequence[Model], domain: Domain) -> None:
    """`compare` calls each of two functions in the ways of the other too."""
    ports = [model.port for model in models if model.is_python and model.port is not None]
    if len(ports) > 1 and (optional := sorted({name for port in ports for name in port.optional})):
        raise UnsupportedError(
            f"functions with a default for {shortlist(optional)} are not grouped; compare takes them"
        )
    if domain.admits_missing and len({(port.nones.numbers, port.nones.absent) for port in ports}) > 1:
        raise UsageError("only some of these functions are written for None; --no-missing leaves missing values out")


def _collected(gathering: TreeCollection, reading: Reading, on: str) -> Collection:
    parts = zip(gathering.batches, gathering.models, reading.models, strict=True)
    return Collection([batch if own is given else batch_of(own) for batch, given, own in parts], on)


def check_destination(path: files.StrPath, inputs: Iterable[files.StrPath]) -> None:
    """Refuse what `Classes.save` cannot write to. Call it before long work."""
    name = os.fspath(path)
    if names_lines(path):
        files.check_output(path, inputs)
    elif name.lower().endswith((".json", ".dt", ".gz")) or (os.path.exists(path) and not os.path.isdir(path)):
        raise UsageError(f"{name}: many trees go to a .jsonl or .jsonl.gz file, or to a folder")
    elif os.path.isdir(path) and os.listdir(path):
        raise UsageError(f"{name}: the folder is not empty; choose a new one")


def dedupe(trees: Any, *, on: str = "all", domain: Domain | None = None, trust_pickle: bool = False) -> Classes:
    """Group trees that give exactly the same outputs on every input that all of them accept.

    `trees` is a folder, a file of JSON Lines or of TreeFARMS or GOSDT JSON, or an iterable of such paths, of
    `Tree`s, of fitted trees and of TreeFARMS dictionaries. `on="label"` ignores the scores.
    """
    return Classes(trees, on, domain, partial(load, trust_pickle=trust_pickle))


def summary(found: Classes) -> list[str]:
    compared = " and ".join(f"{part}s" for part in found.on)
    lines = [f"{counted(found.trees, 'tree')}, {found.distinct:,} distinct (by {compared})"]
    repeated = [(members, best) for members, best in zip(found, found.smallest, strict=True) if len(members) > 1]
    repeated.sort(key=lambda entry: -len(entry[0]))
    for members, best in repeated[:_SHOWN]:
        numbers = ", ".join(map(str, members[:6])) + (", ..." if len(members) > 6 else "")
        size = counted(found.sizes[best], "split")
        lines.append(f"  {len(members):,} alike ({numbers}); smallest, with {size}: {found.name(best)}")
    if len(repeated) > _SHOWN:
        lines.append(f"  and {len(repeated) - _SHOWN:,} more classes with several members; --json lists all")
    return [*lines, *(f"scope: {line}" for line in found.scope)]
