"""Numbers in a column for which a model lists words, as when a spreadsheet has turned 01 into 1."""

import re
from collections.abc import Collection, Sequence

from dtbdd.space.features import Feature
from dtbdd.space.matching import shortlist
from dtbdd.space.values import Value

_NUMERAL = re.compile(r"[+-]?([0-9]{1,99}|[0-9]*\.[0-9]+)")
_MOST_DIGITS = 12


def lists(features: Sequence[Feature], value: Value) -> bool:
    """Whether `value` is a category of one of `features`."""
    return any((code := feature.code_of(value)) is not None and code >= 0 for feature in features)


def has_only_words(feature: Feature) -> bool:
    return bool(feature.categories) and all(isinstance(value, str) for value in feature.codes)


class Numerals:
    """The listed words that spell numbers."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features, self._hashing = features, [feature for feature in features if len(feature.identities)]
        self.words: dict[float, list[str]] = {}
        for word in dict.fromkeys(value for feature in features for value in feature.codes):
            if isinstance(word, str) and _NUMERAL.fullmatch(word):
                self.words.setdefault(float(word) if "." in word else int(word), []).append(word)

    def spelling(self, number: float) -> list[str]:
        """Where a model keeps only the hashes of its words, leading zeros are tried."""
        if self._hashing and number not in self.words and number >= 0 and number % 1 == 0:
            padded = dict.fromkeys(f"{int(number):0{width}}" for width in range(1, _MOST_DIGITS))
            return [word for word in padded if lists(self._hashing, word)]
        return self.words.get(number, [])

    def objection(self, numbers: Collection[float], alone: bool) -> tuple[float, str] | None:
        """One of `numbers` that cannot be taken for a word, and why. They may be `alone` in their column."""
        for number in numbers:
            if len(words := self.spelling(number)) > 1:
                return number, f"can mean the categories {shortlist(words)}; write it as the model lists it"
        if not numbers or not alone or self._hashing or any(map(self.spelling, numbers)):
            return None
        feature = self._features[0]
        if self.words and not (feature.coded and all(number in range(len(feature.codes)) for number in numbers)):
            return None  # Like a new postcode.
        advice = "; if the column holds codes, give --categories code" if feature.coded else ""
        return next(iter(numbers)), f"is a number that spells none of the words {shortlist([*feature.codes])}{advice}"
