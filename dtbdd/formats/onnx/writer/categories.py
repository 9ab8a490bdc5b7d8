"""What a model's file leaves open about its categories, and what the user's domain says of that."""

import copy
from collections.abc import Iterator
from dataclasses import replace

from dtbdd.errors import UnsupportedError
from dtbdd.space.categories import has_unplaced_lists, recodes_numbers
from dtbdd.space.domain import Domain, Range
from dtbdd.space.features import MISSING_WORD, Feature, Kind, Lookup, Naming, Schema
from dtbdd.space.matching import shortlist
from dtbdd.space.scope import Scope
from dtbdd.space.table_domain import likely_spellings
from dtbdd.trees.model import Model

_WIDEST_RANGE = 2**18
_ONLY_BY_CODE = (
    "so the export must take codes, also for categories that are numbers; if you can give it those, "
    "say --categories code"
)


def goes_by_code(schema: Schema, wanted: str | None = None) -> bool:
    """Whether an export takes codes. Where those are not the values themselves, the user must have `wanted` that."""
    owners = [feature.name for feature in schema.features if feature.categories is not None]
    garbled = [feature.name for feature in schema.features if feature.garbled]
    lost = bool(garbled) or has_unplaced_lists(schema)
    if wanted == "value" and lost:
        raise UnsupportedError("the file does not say which values all its codes stand for; use --categories code")
    if wanted is not None:
        return wanted == "code"
    # An export takes numbers without complaint, be they values or codes, and SQLite words too. So this is no guess.
    if unlisted := garbled or unlisted_categories(schema):
        raise UnsupportedError(
            f"the file does not say which values the codes of {shortlist(unlisted)} stand for, {_ONLY_BY_CODE}"
        )
    if lost and (recoded := [values for values in schema.unowned if values != tuple(range(len(values)))]):
        raise UnsupportedError(
            f"the file does not say which column has each list of categories, such as {shortlist(recoded[0])}, "
            + _ONLY_BY_CODE
        )
    if recodes_numbers(schema.unowned):
        raise UnsupportedError(
            "LightGBM does not store which columns own its lists of categories; if just the columns "
            f"{shortlist(owners)} had the dtype category, say --categories value for an export by value, "
            "or else --categories code for one by code; in Python, domain=dtbdd.Domain(categories=...)"
        )
    return lost


def unlisted_categories(schema: Schema) -> list[str]:
    """The columns of which XGBoost may have got a frame's codes, as it does before 3.1 without storing the values.

    LightGBM, which goes by position, lists all categories of a frame.
    """
    if not schema.frame_codes or schema.naming is not Naming.NAMES or schema.lookup is Lookup.POSITION:
        return []
    return [own.name for own in schema.features if own.kind is Kind.NOMINAL and own.categories is None]


def with_words_settled(model: Model, domain: Domain) -> Model:
    """`model` with the domain's names for categories that it knows by hash, and the word nan as a word if it can be.

    A hash is of the text, so 10 and "10" are one category. In a column of text it is the word.
    """
    schema, features = model.schema, list(model.schema.features)
    for at, feature in enumerate(features):
        if any(map(feature.makes_up, feature.codes)):
            features[at] = _named(feature, domain)
    if hashed := [at for at, feature in enumerate(features) if len(feature.identities)]:
        ranges = Scope([schema], domain).ranges
        for at in hashed:
            listed = (*features[at].codes, *(ranges.get(at, Range()).values or ()))
            if any(isinstance(value, str) for value in listed):
                features[at] = replace(features[at], categories=tuple(map(str, features[at].codes)))
    if torn := [at for at, feature in enumerate(features) if feature.missing and MISSING_WORD in feature.codes]:
        columns = Scope([schema], domain).columns
        for at in torn:
            features[at] = replace(features[at], missing=columns[at].missing)
    model = copy.copy(model)
    vars(model)["schema"] = replace(schema, features=tuple(features))
    return model


def _named(feature: Feature, domain: Domain) -> Feature:
    """A name with the right hash acts as the category, so where columns go by position, any column's will do."""
    categories = list(feature.categories or ())
    lacking = {code for code, value in enumerate(categories) if feature.makes_up(value)}
    own = [domain.features[feature.name]] if feature.name in domain.features else list(domain.features.values())
    for name in _names(own):
        if (code := feature.code_of(name)) is not None and code in lacking:
            categories[int(code)] = name
            lacking.remove(int(code))
        if not lacking:
            break
    return replace(feature, categories=tuple(categories))


def _names(ranges: list[Range]) -> Iterator[str]:
    """The likeliest come first."""
    values = (value for given in ranges for value in given.values or ())
    words = [str(int(value) if isinstance(value, float) and value.is_integer() else value) for value in values]
    yield from words
    yield from likely_spellings(words, missing=True)
    for given in ranges:
        if given.integer and given.min is not None and given.max is not None and given.max - given.min < _WIDEST_RANGE:
            yield from map(str, range(int(given.min), int(given.max) + 1))
