"""The words for a condition on one feature, in paths, rules and regions. Names come spelled."""

from collections.abc import Sequence

from dtbdd.space.values import Value, spell


def flag(name: str, holds: object) -> str:
    return name if holds else f"not {name}"


def missing(name: str) -> str:
    return f"{name} is missing"


def among(name: str, values: Sequence[Value], inside: bool = True, as_set: bool = False) -> str:
    if len(values) == 1 and not as_set:
        return f"{name} {'=' if inside else '!='} {spell(values[0])}"
    return f"{name} {'in' if inside else 'not in'} {{{', '.join(map(spell, values))}}}"


def between(name: str, low: tuple[str, str] | None, high: tuple[str, str] | None) -> str:
    """Each end is a number's text, and "<" or "<="."""
    if low and not high:
        return f"{name} {low[1].replace('<', '>')} {low[0]}"
    return " ".join([*(low or ()), name, *(high or ())[::-1]])


def any_of(options: Sequence[str]) -> str:
    return options[0] if len(options) == 1 else f"({' or '.join(options)})"
