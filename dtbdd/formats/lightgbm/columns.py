"""The features of a LightGBM model. Its file lists a data frame's categories, but not which columns they belong to.

The owners are inferred from the columns' order, their training ranges and which of them are categorical.
"""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import replace

from dtbdd.errors import InputError
from dtbdd.formats.entries import Entry
from dtbdd.space.categories import OWNERS_IN_DOUBT
from dtbdd.space.features import Feature, Kind, Lookup, Schema
from dtbdd.space.values import Value

_CODES = re.compile(r"-?[0-9]{1,10}(?::-?[0-9]{1,10})*")
_RANGE_OF_CODES = re.compile(r"\[[0-9]{1,10}:([0-9]{1,10})\]")
_DECLARED = re.compile(r"^\[categorical_feature: ([0-9]{1,9}(?:,[0-9]{1,9})*)\]$", re.MULTILINE)
_CATEGORIES = re.compile(r"^pandas_categorical:(.*)$", re.MULTILINE)


def read_schema(names: Sequence[str], infos: Sequence[str], footer: str) -> tuple[Schema, tuple[str, ...]]:
    """The schema and its notes. `infos` has each column's training range, and `footer` is what follows the trees."""
    nominal = {column for column, info in enumerate(infos) if info != "none" and _CODES.fullmatch(info)}
    if declared := _DECLARED.search(footer):
        nominal |= {column for column in map(int, declared[1].split(",")) if column < len(infos)}
    lists = _category_lists(footer)
    lengths = [len(values) for values in lists]
    certain = _place(lengths, infos, set()) if lists else {}
    # By default LightGBM's categorical columns are the frame's unordered ones. A user may also have named others.
    placed = certain if len(certain) == len(lists) else _place(lengths, infos, nominal) or certain
    codes, numbers = (Feature("", kind, missing=True, infinite=True) for kind in (Kind.NOMINAL, Kind.NUMERIC))
    features = [
        Feature("", Kind.NOMINAL, missing=True, infinite=True, categories=lists[placed[i]], unseen=math.nan, coded=True)
        if i in placed
        else (codes if i in nominal else numbers)
        for i in range(len(infos))
    ]
    made_up = all(name == f"Column_{column}" for column, name in enumerate(names))
    schema = replace(Schema.of_library(None if made_up else names, features), lookup=Lookup.POSITION, frame_codes=True)
    if len(certain) < len(lists):
        schema = replace(schema, unowned=tuple(lists))
    if unplaced := len(lists) - len(placed):
        return schema, (f"the file does not tell which columns own {unplaced} of its category lists; they take codes",)
    if any(_has_rival(infos[column], lengths[placed[column]], infos) for column in placed.keys() - certain.keys()):
        return schema, (OWNERS_IN_DOUBT,)
    return schema, ()


def _category_lists(footer: str) -> list[tuple[Value, ...]]:
    line = _CATEGORIES.search(footer)
    if line is None:
        return []
    try:
        entry = Entry(json.loads(line[1]) or [], "pandas_categorical")
    except (ValueError, RecursionError) as error:
        raise InputError("pandas_categorical is not valid JSON; the file may be cut off") from error
    lists = [tuple(value.value() for value in column.each()) for column in entry.each()]
    if any(len(set(values)) < len(values) for values in lists):
        entry.fail("lists a category twice")
    return lists


def _place(lengths: list[int], infos: Sequence[str], needs_list: set[int]) -> dict[int, int]:
    """The list of each column that has the same one however the lists are laid on the columns in order."""
    largest_codes = [_largest_code(info) for info in infos]
    # Bit k: list k is long enough for the code.
    long_enough = {code: sum(1 << k for k, size in enumerate(lengths) if size > code) for code in set(largest_codes)}
    fits = [long_enough[code] for code in largest_codes]
    # Bit k of `before[c]`: the columns before c can take the first k lists. `after` is the same for the rest.
    before = [1]
    for column, fit in enumerate(fits):
        before.append((before[-1] & fit) << 1 | (0 if column in needs_list else before[-1]))
    after = 1 << len(lengths)
    if not before[-1] & after:
        return {}
    placed = {}
    for column in reversed(range(len(fits))):
        taking = before[column] & fits[column] & after >> 1
        skipping = 0 if column in needs_list else before[column] & after
        if taking.bit_count() == 1 and not skipping:
            placed[column] = taking.bit_length() - 1
        after = taking | skipping
    return placed


def _has_rival(info: str, length: int, infos: Sequence[str]) -> bool:
    """Whether a column never held the last code of its list, while a numeric one has the range of an ordered owner."""
    return 0 <= _largest_code(info) < length - 1 and f"[0:{length - 1}]" in infos


def _largest_code(info: str) -> float:
    """The largest category code that a column held in training; infinite if it held something else."""
    if _CODES.fullmatch(info):
        return max(map(int, info.split(":")))
    if codes := _RANGE_OF_CODES.fullmatch(info):
        return int(codes[1])
    return -1 if info == "none" else math.inf
