"""Which name means which column, wherever a user or another model names one."""

import re
import unicodedata
from collections.abc import Callable, Sequence

_PLACEHOLDER = re.compile(r"(?:Column_|f|x|)(\d{1,9})")


def match_names(wanted: Sequence[str], given: Sequence[str], *, ignore_case: bool = True) -> list[int | None]:
    """For each wanted name, where it stands in `given`, or None if no name or more than one could be meant.

    Exact names pair up first, then those that differ by `_` against a space (LightGBM stores the one for the other),
    then those that differ in case. Each given name is used once.
    """
    found: dict[int, int] = {}
    for key in (str, _loosely, _caselessly) if ignore_case else (str, _loosely):
        if len(found) == len(wanted):
            break
        offers = _grouped(given, set(found.values()), key)
        for spelling, askers in _grouped(wanted, set(found), key).items():
            if len(askers) == len(offers.get(spelling, ())) == 1:
                found[askers[0]] = offers[spelling][0]
    return [found.get(at) for at in range(len(wanted))]


def lookalikes(name: str, given: Sequence[str]) -> list[str]:
    """All of `given` that could mean `name`, for a message about why none was chosen."""
    return [other for other in given if _caselessly(other) == _caselessly(name)]


def are_placeholders(names: Sequence[str]) -> bool:
    """Whether each name only counts its column, as f0, f1, ... do."""
    return all((match := _PLACEHOLDER.fullmatch(name)) and int(match[1]) == at for at, name in enumerate(names))


def numbered(count: int) -> list[str]:
    """What columns without names are called."""
    return [f"x{at}" for at in range(count)]


def match_features_named(
    wanted: Sequence[str], features: Sequence[str], *, ignore_case: bool = True
) -> list[int | None]:
    """`match_names` against a model's features. If those are placeholders, xN is another name for column N."""
    found = match_names(wanted, features, ignore_case=ignore_case)
    if None not in found or not are_placeholders(features):
        return found
    aliases, taken = match_names(wanted, numbered(len(features)), ignore_case=ignore_case), set(found)
    return [alias if at is None and alias not in taken else at for at, alias in zip(found, aliases, strict=True)]


def _grouped(names: Sequence[str], taken: set[int], key: Callable[[str], str]) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        if at not in taken:
            groups.setdefault(key(name), []).append(at)
    return groups


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().replace(" ", "_")


def _caselessly(name: str) -> str:
    return _loosely(name).casefold()
