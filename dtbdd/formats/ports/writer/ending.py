"""From the sums of the leaves to the outputs: the scale, the link and the label rule, in either language."""

from collections.abc import Sequence
from functools import reduce
from typing import Protocol

from dtbdd.space.values import Value
from ensembles.additive import Additive
from ensembles.links import Link

LINKS = "identity", "sigmoid", "exp", "softmax"
_LARGEST_EXPONENT = {False: 700.0, True: 100.0}  # By whether it is a float32. PostgreSQL raises on an underflow.


class Language(Protocol):
    exp_raises: bool

    def number(self, number: float, float32: bool = False) -> str: ...

    def cast(self, value: str, float32: bool) -> str: ...

    def named(self, stem: str, values: Sequence[str], float32: bool) -> list[str]:
        """Compute each of the values once, and give their names."""

    def largest(self, values: Sequence[str], float32: bool) -> str: ...

    def first(self, cases: Sequence[tuple[str, str]], otherwise: str) -> str:
        """The value of the first case that holds."""

    def label(self, classes: tuple[Value, ...], at: int) -> str: ...


def is_written(link: Link) -> bool:
    return link.name in LINKS and (link.slope == 1 or link.name == "sigmoid")


def outputs(language: Language, model: Additive, parts: Sequence[Sequence[str]]) -> tuple[list[str], str | None]:
    """The scores that are shown, and the label. `parts` has the partial sums of each raw score."""
    float32, narrow = model.arithmetic.float32, model.arithmetic.gives_float32
    raw = _raw(language, model, parts)
    needs_link = not model.labels_only or (model.rule is not None and model.rule.after_link)
    linked = raw
    if needs_link:
        if narrow and not float32:
            linked = language.named("rounded", [language.cast(score, True) for score in raw], True)
        linked = _linked(language, model, linked)
    shown = [] if model.labels_only else linked
    if shown and model.link.name == "sigmoid" and len(linked) == 1 and model.classes is not None:
        shown = [f"{language.number(1, narrow)} - {linked[0]}", *linked]
    if model.rule is None:
        return shown, None
    return shown, _label(language, model, *((linked, narrow) if model.rule.after_link else (raw, float32)))


def _raw(language: Language, model: Additive, parts: Sequence[Sequence[str]]) -> list[str]:
    """Each step has a name of its own, so that no compiler fuses two."""
    float32 = model.arithmetic.float32
    raw = [own[0] for own in parts]
    if len(parts[0]) > 1:
        raw = language.named("total", [" + ".join(own) for own in parts], float32)
    for stem, operator, number in ("scaled", "*", model.scale), ("mean", "/", model.divisor):
        if number != 1:
            raw = language.named(stem, [f"{own} {operator} {language.number(number, float32)}" for own in raw], float32)
    is_like_slope = model.scale != 1 and model.link.name == "sigmoid"  # An added zero tells the two apart.
    if is_like_slope or (model.base.any() and not model.arithmetic.base_first):
        bases = (language.number(base, float32) for base in model.base.tolist())
        raw = language.named("raw", [f"{own} + {base}" for own, base in zip(raw, bases, strict=True)], float32)
    return raw


def _linked(language: Language, model: Additive, raw: list[str]) -> list[str]:
    float32, link = model.arithmetic.gives_float32, model.link
    one = language.number(1, float32)
    if link.name == "identity":
        return raw
    if link.name == "exp":
        return _powers(language, model, raw, clamped=False)
    if link.name == "sigmoid":
        factor = "-" if link.slope == 1 else f"{language.number(-link.slope, float32)} * "
        powers = _powers(language, model, [factor + score for score in raw], clamped=True)
        return language.named("share", [f"{one} / ({one} + {power})" for power in powers], float32)
    top = language.largest(raw, float32)
    powers = _powers(language, model, [f"{score} - {top}" for score in raw], clamped=True)
    added = " + ".join(language.cast(power, False) if float32 else power for power in powers)
    [total] = language.named("divisor", [language.cast(added, True) if float32 else added], float32)
    return language.named("share", [f"{power} / {total}" for power in powers], float32)


def _powers(language: Language, model: Additive, exponents: list[str], clamped: bool) -> list[str]:
    """Taken in float64, which gives a float32 its nearest value."""
    float32 = model.arithmetic.gives_float32
    reach = model.added.reach(model.nodes.roots) * abs(model.scale / model.divisor) + abs(model.base)
    most = _LARGEST_EXPONENT[float32]
    if clamped and language.exp_raises and 2 * model.link.slope * reach.max() > most:
        for stem, relation, end in ("floored", "<", -most), ("capped", ">", most):
            limit = language.number(end, float32)
            names = language.named(f"un{stem}", exponents, float32)
            exponents = [language.first([(f"{name} {relation} {limit}", limit)], name) for name in names]
    if float32:
        return language.named(
            "power", [language.cast(f"exp({language.cast(own, False)})", True) for own in exponents], True
        )
    return language.named("power", [f"exp({own})" for own in exponents], False)


def _label(language: Language, model: Additive, scores: list[str], float32: bool) -> str:
    assert model.rule is not None and model.classes is not None
    rule, labels = model.rule, [language.label(model.classes, at) for at in range(len(model.classes))]
    if rule.cut is not None:
        score = scores[rule.first - 1]
        above = f"{language.cast(score, False) if float32 else score} > {language.number(rule.cut)}"
        return language.first([(above, labels[not rule.below])], labels[rule.below])
    if len(scores) == 1:
        return labels[0]
    top = scores[1] if len(scores) == 2 else language.largest(scores, float32)
    return language.first([(f"{score} >= {top}", labels[at]) for at, score in enumerate(scores[:-1])], labels[-1])


def chained_largest(language: Language, values: Sequence[str], float32: bool) -> str:
    """For a language without a function for it."""

    def larger(top: str, value: str) -> str:
        return language.named("top", [language.first([(f"{top} >= {value}", top)], value)], float32)[0]

    return reduce(larger, values)
