"""A domain that describes a table, restated for the models that read it. In doubt, a column is left wider.

Where the models get codes, listed categories become their codes, and a range of numbers is widened to hold the codes.
Words for a model that reads numbers narrow nothing.
"""

import math
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace

from dtbdd.errors import ScopeError
from dtbdd.space.domain import Domain, Range
from dtbdd.space.features import Feature, Kind, Naming, Schema
from dtbdd.space.headers import place
from dtbdd.space.matching import Match, shortlist
from dtbdd.space.names import are_placeholders, match_features_named, numbered
from dtbdd.space.values import MISSING_MARKS, Value, is_missing_mark

_FLAG = Range(min=0.0, max=1.0, integer=True, missing=False)


def joint_naming(schemas: Sequence[Schema], width: int) -> Naming:
    """How a table's columns find those of all the models, which are `width` together."""
    whole = [schema.naming for schema in schemas if len(schema.features) == width]
    return next((naming for naming in (Naming.NAMES, Naming.POSITIONS) if naming in whole), Naming.FREE)


def for_models(
    domain: Domain, schemas: Sequence[Schema], matches: Sequence[Match], by_code: Collection[int]
) -> tuple[Domain, list[str]]:
    """The domain under the models' own names and in their terms, and the columns whose settings do not apply."""
    names = [name for name, _ in matches]
    read, described = _placed(domain.columns, names, joint_naming(schemas, len(names))), set(domain.columns)
    readers = [[s.features[at] for s, at in zip(schemas, own, strict=True) if at is not None] for _, own in matches]
    readers = [[feature for feature in own if not feature.unused] for own in readers]
    read = {name: at for name, at in read.items() if readers[at]}
    ranges, groups = dict(domain.features), {}
    for group, members in domain.one_hot.items():
        own = [read.get(member) for member in members if member in described]
        if all(at is not None and at not in by_code and not _words(readers[at]) for at in own):
            groups[group] = tuple(names[read[member]] if member in read else member for member in members)
        else:
            ranges = dict.fromkeys(members, _FLAG) | ranges
    features, unused = {name: given for name, given in ranges.items() if name not in described}, []
    for name in filter(described.__contains__, ranges):
        at = read.get(name)
        given = None if at is None else _restated(ranges[name], readers[at], at in by_code, schemas)
        if at is None or given is None:
            unused.append(name)
        else:
            features.setdefault(names[at], given)
    return replace(domain, columns=(), features=features, one_hot=groups), unused


def _placed(header: Sequence[str], names: list[str], naming: Naming) -> dict[str, int]:
    """For each of the table's columns that a model reads, its place among `names`."""
    found = place(Schema(tuple(map(Feature, names)), naming), header, invented=list(header) == numbered(len(header)))
    if found.columns is not None:
        return {header[at]: column for column, at in enumerate(found.columns)}
    if found.absent is None:
        raise ScopeError(
            f"the domain describes {len(header)} columns, but the models take {len(names)} by position;"
            " draft it from just those, with dtbdd domain --ignore COLUMN"
        )
    known = zip(header, match_features_named(header, names), strict=True)
    read = {name: column for name, column in known if column is not None}
    if not read or are_placeholders(names):
        raise ScopeError(f"the domain describes {shortlist(header)}, but the features are {shortlist(names, 12)}")
    return read


def _words(features: Sequence[Feature]) -> bool:
    return any(isinstance(value, str) for feature in features for value in feature.codes)


def _restated(given: Range, features: list[Feature], by_code: bool, schemas: Sequence[Schema]) -> Range | None:
    listing = [feature for feature in features if feature.categories is not None]
    if listing and given.values is not None:
        given = replace(given, values=_as_listed(given.values, bool(given.missing), listing))
    has_words = any(isinstance(value, str) for value in given.values or ())
    if listing and not by_code and (len(listing) == len(features) or not has_words):
        # Numbers in place of words are their codes, or words that look like numbers.
        return Range(missing=given.missing) if _words(listing) and not has_words else given
    if by_code and (has_words or not _words(listing)):
        return _as_codes(given, listing[0])
    if has_words or (_words(listing) and any(_text(word)[-1:].isdigit() for word in listing[0].codes)):
        return None  # Something that we do not see turns words into numbers, or the numbers may be words.
    # A library may take the numbers of a frame's categorical column for its categories, and see their codes.
    ends = [end for end in given.values or (given.min, given.max) if isinstance(end, int | float)]
    counts = [len(listed) for schema in schemas for listed in schema.unowned if ends and set(ends) <= set(listed)]
    if any(feature.kind is Kind.NOMINAL for feature in features) and not listing and ends:
        if given.values is None and not (given.integer and math.isfinite(max(ends) - min(ends))):
            return Range(missing=given.missing)
        counts.append(len(given.values) if given.values else int(max(ends) - min(ends)) + 1)
    return _with_codes(given, max(counts)) if counts else given


def _as_listed(values: Sequence[Value], missing: bool, listing: Sequence[Feature]) -> tuple[Value, ...]:
    """`values` as the models spell them. A draft drops the spaces round a bare word, and takes ? or NA for missing."""
    spellings: dict[str, list[Value]] = {}
    for category in dict.fromkeys(value for feature in listing for value in feature.codes):
        spellings.setdefault(_text(category), []).append(category)
    found = [own for value in values for own in spellings.get(_text(value), ())]
    marks = [own for text, alike in spellings.items() if missing and is_missing_mark(text) for own in alike]
    if hashing := [feature for feature in listing if any(map(feature.makes_up, feature.codes))]:
        guesses = likely_spellings([value for value in values if isinstance(value, str)], missing)
        found += [word for word in guesses if any(f.code_of(word) not in (None, f.unseen) for f in hashing)]
    return tuple(dict.fromkeys([*values, *found, *marks]))


def likely_spellings(words: Sequence[str], missing: bool) -> list[str]:
    """What a table may have had for the words that were read from it, to try against a model's hashes."""
    marks = [own for mark in sorted(MISSING_MARKS) for own in (mark, mark.upper(), mark.title())] + ["NaN", "None"]
    forms = (unicodedata.normalize(form, word) for word in [*words, *marks * missing] for form in ("NFC", "NFD"))
    return [own for word in dict.fromkeys(forms) for own in (word, f" {word}", f"{word} ", f" {word} ")]


def _text(value: Value) -> str:
    return unicodedata.normalize("NFC", str(value)).strip()


def _as_codes(given: Range, listing: Feature) -> Range | None:
    if given.values is None:
        whole = given.integer and given.min is not None and given.max is not None and given.max - given.min < 2**16
        if not whole:
            return None
        given = replace(given, values=tuple(range(int(given.min or 0), int(given.max or 0) + 1)))
    codes = [code for code in map(listing.code_of, given.values or ()) if code is not None]
    numbers = tuple(dict.fromkeys(int(code) for code in codes if code == code))
    return Range(values=numbers, missing=True if any(map(math.isnan, codes)) else given.missing)


def _with_codes(given: Range, count: int) -> Range:
    if given.values is not None:
        return replace(given, values=tuple(dict.fromkeys([*given.values, *range(count)])))
    low = None if given.min is None else min(given.min, 0.0)
    return replace(given, min=low, max=None if given.max is None else max(given.max, count - 1.0))
