"""One BDD from a DDDMP file in text mode."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from dtbdd import files, limits
from dtbdd.diagrams.conversion import from_nodes
from dtbdd.diagrams.proposition import Proposition
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.boolean import integer
from dtbdd.formats.source import Source

_Lines = Iterator[tuple[int, list[str]]]
_CONSTANTS = {"1": True, "T": True, "0": False, "F": False}


class _Header:
    def __init__(self, lines: _Lines) -> None:
        self.entries: dict[str, tuple[int, list[str]]] = {}
        for number, (key, *words) in lines:
            if key == ".nodes":
                return
            if not key.startswith(".") or key in self.entries:
                raise InputError(f"line {number}: expected a new key such as .nodes, found {key[:40]!r}")
            self.entries[key] = number, words
        raise InputError("the file is cut off before .nodes")

    def words(self, key: str, count: int) -> list[str]:
        if key not in self.entries:
            raise InputError(f"the header lacks {key}")
        number, words = self.entries[key]
        if len(words) != count:
            raise InputError(f"line {number}: {key} has {len(words):,} entries, not {count:,}")
        return words

    def integers(self, key: str, count: int = 1) -> list[int]:
        return [integer(word, self.entries[key][0]) for word in self.words(key, count)]

    def support(self) -> list[str]:
        """The variables that nodes test, from the top."""
        (count,) = self.integers(".nsuppvars")
        ids, levels = self.integers(".ids", count), self.integers(".permids", count)
        # Version 1.0 calls them .varnames.
        key = next((key for key in (".suppvarnames", ".varnames") if key in self.entries), None)
        if key is not None:
            names = self.words(key, count)
        elif ".orderedvarnames" in self.entries:
            ordered = self.words(".orderedvarnames", self.integers(".nvars")[0])
            if not all(0 <= level < len(ordered) for level in levels):
                raise InputError(".permids has a level that .orderedvarnames lacks")
            names = [ordered[level] for level in levels]
        else:
            names = [f"x{number}" for number in ids]
        if len({*map(unquote, names)}) < count or len(set(levels)) < count:
            raise InputError("the header gives two variables one name or one level")
        return [name for _, name in sorted(zip(levels, names, strict=True))]


def read(source: Source) -> Proposition:
    if re.search(rb"^\.mode\s+B", source.data.partition(b"\n.nodes")[0], re.MULTILINE):
        raise UnsupportedError("binary DDDMP is not read; store the BDD in text mode (DDDMP_MODE_TEXT)")
    numbered = enumerate((source.text or files.decode(source.data)).split("\n"), 1)
    lines = ((number, words) for number, line in numbered if (words := line.split()) and words[0][0] != "#")
    header = _Header(lines)
    (roots,), (count,), names = header.integers(".nroots"), header.integers(".nnodes"), header.support()
    if roots != 1:
        ours = header.entries.get(".rootnames", (0, []))[1][-1:] == ["constraint"]
        advice = "convert writes those for other tools; use .dt or .json" if ours else "store it in a file of its own"
        raise UnsupportedError(f"the file holds {roots:,} functions, and a model is one; {advice}")
    limits.check(count, limits.FORMULA_PARTS, "BDD nodes")
    (root,), named = header.integers(".rootids"), header.integers(".varinfo") == [3]
    nodes: list[tuple[str, int, int] | bool] = []
    for number, words in lines:
        if words == [".end"]:
            break
        if len(nodes) == count or len(words) not in (4, 5) or integer(words[0], number) != len(nodes) + 1:
            raise InputError(f"line {number}: expected {'.end' if len(nodes) == count else f'node {len(nodes) + 1}'}")
        nodes.append(_node(words, number, names, len(nodes), named and ".suppvarnames" in header.entries))
    else:
        raise InputError("the file is cut off before .end")
    if len(nodes) != count or not 0 < abs(root) <= count:
        raise InputError(f"the header says {count:,} nodes with the root {root}, but the file has {len(nodes):,}")
    if next(lines, None):
        raise InputError("the file goes on after .end")
    return from_nodes(map(unquote, names), nodes, root, "DDDMP")


def _node(words: list[str], line: int, names: list[str], earlier: int, named: bool) -> tuple[str, int, int] | bool:
    yes, no = integer(words[-2], line), integer(words[-1], line)
    if yes == no == 0:
        if words[-3] not in _CONSTANTS:
            raise UnsupportedError(f"line {line}: the terminal {words[-3][:40]!r} is not 0 or 1; only BDDs are read")
        return _CONSTANTS[words[-3]]
    variable = integer(words[-3], line)
    if not (0 <= variable < len(names) and 0 < abs(yes) <= earlier and 0 < abs(no) <= earlier):
        raise InputError(f"line {line}: the node has a variable that the header lacks, or a child that is not above it")
    if named and words[1] != names[variable]:
        raise InputError(f"line {line}: the node names {words[1][:40]!r}, but its number is another variable's")
    return unquote(names[variable]), yes, no
