"""Which output a column of answers is, by its name: low, p_low, P(low), prob_1, expected_2."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dtbdd.space.class_names import ClassNames, LoneScore, with_signs
from dtbdd.space.values import Value, spell

_NUMBER = re.compile(r"((?:(?<![^\W_])-)?\d+(?:\.\d+)?)(?=[)\]]?_*$|_[^\W\d]+$)")
_OURS = frozenset(["expected", "expected_score"])
_BY_POSITION = _OURS | {"score"}  # So dtbdd numbers its own columns.
_RAW = re.compile(r"(?:^|_)(?:raw|rawscore|margin|logit|log_?odd|decision_function|expected_score)s?(?:_|$)")
_PROBABILITY = re.compile(r"prob(?!lem|able)|(?:^|_)(?:p|pr|chance)(?:_|$)")
_SCORE = re.compile(r"(?:^|_)(?:score|confidence|likelihood)s?(?:_|$)")
_LABEL = re.compile(r"(?:^|_)(?:label|class)(?:e?s)?(?:_|$)")


class Header(NamedTuple):
    """A name, its `stem` without a class or number, and that number."""

    stem: str
    name: str = ""
    number: float | None = None

    @property
    def says_probability(self) -> bool:
        return bool(_PROBABILITY.search(self.stem))

    @property
    def says_raw_score(self) -> bool:
        """A mere score does not: many ports, and our own queries, call a probability so."""
        return bool(_RAW.search(self.stem)) and not self.says_probability

    @property
    def says_number(self) -> bool:
        """A probability or any score, and so no label."""
        return self.says_probability or self.says_raw_score or bool(_SCORE.search(self.stem))

    @property
    def says_label(self) -> bool:
        """class_1 does not: it is that class's score."""
        return bool(_LABEL.search(self.stem)) and self.number is None and not self.says_number


class Headers:
    """Reads names for a model with these classes. A regressor has none, and its outputs are only numbered."""

    def __init__(self, classes: Sequence[Value]) -> None:
        self._count, self._names = len(classes), ClassNames(classes)
        self._texts = {at: label if isinstance(label, str) else spell(label) for at, label in enumerate(classes)}
        numbers = {at: text for at, text in self._texts.items() if _NUMBER.fullmatch(text)}
        self._numbered = {float(text): at for at, text in numbers.items()}
        self._words = {at: _plain(text) for at, text in self._texts.items() if at not in numbers and _plain(text)}

    def read(self, name: str) -> Header:
        plain, numbered = _plain(name), _numbered(name)
        if (signed := _numbered(with_signs(name))).number in self._numbered:
            numbered = signed._replace(name=name)
        stems = {at: stem for at, word in self._words.items() if (stem := _without(word, plain)) is not None}
        if not stems:
            return numbered

        def fit(at: int) -> tuple[int, bool, int, bool]:
            """p_very_high is not for high. Two classes may also differ only in case or punctuation."""
            word, text = self._words[at], self._texts[at]
            return len(word), _without(text, name) is not None, len(text), plain.endswith(word)

        at = max(stems, key=fit)
        is_usual = numbered.stem in _BY_POSITION or numbered.number is not None
        if is_usual and self._words[at] == numbered.stem:  # p_0 is not for a class named p.
            return numbered
        return Header(_plain(stems[at]), name)

    def order(self, headers: Sequence[Header]) -> list[int] | None:
        """Per output, the column that holds it. Those that name none fill the gaps. None if two name the same."""
        places = self._places(headers)
        named = {place: column for column, place in enumerate(places) if place is not None}
        others = [column for column, place in enumerate(places) if place is None]
        if len(named) + len(others) < len(headers):
            return None
        return [named[place] if place in named else others.pop(0) for place in range(len(headers))]

    def _places(self, headers: Sequence[Header]) -> list[int | None]:
        has_all_classes = len(headers) == self._count
        numbers = [own.number for own in headers if own.number is not None]
        if has_all_classes and len(numbers) < len(headers):
            spelt = self._names.of_several([own.name for own in headers])
            if any(at is not None for at in spelt):
                return spelt
        stems = {own.stem for own in headers}
        only_count = stems <= _BY_POSITION or (stems == {""} and numbers == sorted(numbers))
        are_positions = only_count and set(numbers) <= set(range(len(headers)))
        if has_all_classes and set(numbers) <= self._numbered.keys() and not are_positions:
            return [None if own.number is None else self._numbered[own.number] for own in headers]
        if len(numbers) == len(headers):  # They count from 0 or 1, or are labels that the model does not store.
            return [sorted(numbers).index(number) for number in numbers]
        return [None] * len(headers)

    def lone_score(self, header: Header, outputs: int) -> LoneScore:
        """The model has so many `outputs` of its kind."""
        return self._names.of_lone_score(header.name, outputs, by_position=header.stem in _OURS)


def _numbered(name: str) -> Header:
    if found := _NUMBER.search(name):
        return Header(_plain(name[: found.start()] + "_" + name[found.end() :]), name, float(found[1]))
    return Header(_plain(name), name)


def _plain(name: str) -> str:
    """In lower case, with one _ between its words."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\s_.:()\[\]-]+", "_", parted).strip("_").lower()


def _without(word: str, name: str) -> str | None:
    """`name` without the last place where it has `word` as a word of its own; None if it has none."""
    found = re.fullmatch(rf"(.*)(?<![^\W_]){re.escape(word)}(?![^\W_])(.*)", name) if word in name else None
    return found and f"{found[1]}_{found[2]}"
