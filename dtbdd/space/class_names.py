"""Which class the name of a column of scores spells: low, p_low, P(low), lowProb, class_0.

A name counts only if it says nothing else. With the classes No and Yes, p_no_show spells neither.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dtbdd.space.values import Value, spell

_OF_A_CLASS = "p", "pr", "prob", "proba", "probability", "class"
_FILLERS = (*_OF_A_CLASS, "score", "output", "expected", "pred", "predicted", "label", "is", "of", "y")
_NEGATIONS = "no", "not", "non"
_MARKS = re.compile(r"[\s_:()\[\]]|(?<=[^\W_])-(?=[^\W_])|(?<!\d)\.|\.(?!\d)")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MINUS = re.compile(r"(?<![^\W_])(?:minus|neg|negative)[\s_]?(?=\d)", re.IGNORECASE)
_MAY_MEAN_ZERO = re.compile(r"(?<!\d)0(?!\d)|(?<![^\W_])(?:not?|non)(?![^\W_])|neg|false|zero")
_CUSTOMARY = [0, 1], ["false", "true"]  # Of these classes, everyone takes a lone score for the second's.
_LONGEST_NAME = 100


class LoneScore(NamedTuple):
    is_first: bool  # Of the two classes.
    taken_for: Value | None  # That class, where the name leaves room for doubt. A claim then has to name it.


class ClassNames:
    def __init__(self, classes: Sequence[Value]) -> None:
        self._classes = classes
        self._texts = [label if isinstance(label, str) else spell(label) for label in classes]
        self._places: dict[str | float, list[int]] = {}
        for at, text in enumerate(self._texts):
            self._places.setdefault(_key(_squeezed(text)), []).append(at)

    def of_several(self, names: Sequence[str]) -> list[int | None]:
        """Each name's class. Other words may stand around it if they are the same in all, as in risk_low, risk_high."""
        found = [*map(self._spelt, names)]
        if None not in found:
            return found
        for before, after in self._frames(_squeezed(names[0])):
            framed = [self._between(name, before, after) for name in names]
            if None not in framed and len(set(framed)) == len(names):
                return framed
        return found

    def of_lone_score(self, name: str, outputs: int, by_position: bool = False, picks_first: bool = False) -> LoneScore:
        """Which of two classes a port's only score is for: the one that its name spells, or else the second.

        The model has so many `outputs`. With `by_position` the name is dtbdd's, whose numbers are never classes.
        A score that `picks_first` is high where the port's own label is the first class, and by default for that.
        """
        if len(self._texts) != 2:
            return LoneScore(False, None)
        found, position = self._spelt(name, any_number=True), _POSITIONS._spelt(name, any_number=True)
        if position is not None and (by_position or found is None):
            found = position
        # Generators number even their only output.
        if not by_position and _squeezed(name) in ("output0", "score0" if outputs == 1 else None):
            found = None
        if found is None and picks_first:
            return LoneScore(True, self._classes[0])
        is_first = self._hints_at_first(name) if found is None else found == 0
        return LoneScore(is_first, None if self._leaves_no_doubt(name) else self._classes[0 if is_first else 1])

    def _leaves_no_doubt(self, name: str) -> bool:
        """Only a word does, or the custom of 0 and 1. Of the classes 1 and 2, p_1 may be either."""
        keys = [_key(_squeezed(text)) for text in self._texts]
        if keys in _CUSTOMARY:
            return self.of_one(name) is not None or not _MAY_MEAN_ZERO.search(name.casefold())
        at = self._spelt(name)
        return at is not None and isinstance(keys[at], str)

    def of_one(self, name: str) -> int | None:
        """The class or the position that it spells."""
        found = self._spelt(name)
        return _POSITIONS._spelt(name) if found is None else found

    def _hints_at_first(self, name: str) -> bool:
        """As churn_risk does for the classes churn and stay. That is only a guess, which a claim has to name."""
        first, second = map(_squeezed, self._texts)
        words = _MARKS.split(name.casefold())
        if first in _NEGATIONS or _NUMBER.fullmatch(first) or second in _squeezed(name):
            return False
        return first in words and set(words).isdisjoint(_NEGATIONS)

    def _spelt(self, name: str, any_number: bool = False) -> int | None:
        squeezed = _squeezed(name)
        if len(squeezed) > _LONGEST_NAME or (squeezed in _FILLERS and squeezed not in self._places):
            return None
        # A score_0 may be a booster's only raw score.
        may_be_number = any_number or _NUMBER.fullmatch(squeezed) or _says_class(name)
        cores = [core for core in _cores(squeezed) if may_be_number or not _NUMBER.fullmatch(core)]
        for core in cores:
            if (at := self._place(core, name)) is not None:
                return at
        denied = (core.removeprefix(word) for core in cores for word in _NEGATIONS if core.startswith(word))
        for core in denied if len(self._texts) == 2 else ():
            if (at := self._place(core, name)) is not None:
                return 1 - at
        return None

    def _place(self, core: str, name: str) -> int | None:
        """Two classes may differ only in their case or their spaces."""
        places = (self._places.get(_key(core)) or self._places.get(_key(with_signs(core)), [])) if core else []
        if len(places) > 1:
            places = [at for at in places if self._texts[at] in name]
        return places[0] if len(places) == 1 else None

    def _frames(self, squeezed: str) -> Iterator[tuple[str, str]]:
        """What stands before and after each word of a class in a name."""
        for word in self._places:
            if isinstance(word, str) and word:
                for found in re.finditer(re.escape(word), squeezed):
                    yield squeezed[: found.start()], squeezed[found.end() :]

    def _between(self, name: str, before: str, after: str) -> int | None:
        squeezed = _squeezed(name)
        if not (squeezed.startswith(before) and squeezed.endswith(after)):
            return None
        return self._place(squeezed[len(before) : len(squeezed) - len(after)], name)


def with_signs(name: str) -> str:
    """p_neg1 as p_-1, which SQL would have to quote."""
    return _MINUS.sub("-", name)


def _squeezed(text: str) -> str:
    """SQL loses the case that parts the words of probBad, so no parting counts."""
    return _MARKS.sub("", text).casefold()


def _key(squeezed: str) -> str | float:
    return float(squeezed) if _NUMBER.fullmatch(squeezed) else squeezed


def _says_class(name: str) -> bool:
    words = re.findall(r"[a-z]+", name.casefold())
    return any(word in _OF_A_CLASS or "prob" in word or "class" in word for word in words)


def _cores(squeezed: str) -> list[str]:
    """What is left of a name without fillers at its ends, the longest first."""
    found, waiting = {squeezed}, [squeezed]
    while waiting:
        text = waiting.pop()
        shorter = {cut for word in _FILLERS for cut in (text.removeprefix(word), text.removesuffix(word))}
        waiting += shorter - found
        found |= shorter
    return sorted(found, key=lambda core: (-len(core), core))


_POSITIONS = ClassNames((0, 1))
