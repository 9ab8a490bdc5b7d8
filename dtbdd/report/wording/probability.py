"""The chance that the labels differ, in words."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

from dtbdd.changes.probability import CONFIDENCE, Probability
from dtbdd.report.sections import Section, texts

_DRAWN = {"data": "each from its column of the data", "domain": "each evenly from its range in the domain"}


def probability_section(found: Probability | None) -> Section:
    lines = [] if found is None else [*_numbers(found), _assumption(found)]
    return Section("probability", "The chance of another label", texts(*lines))


def _numbers(found: Probability) -> list[str]:
    if found.exact:
        return [f"The labels differ with a probability of {_percent(found.estimate)}, counted exactly."]
    if not found.draws:
        return [f"The labels differ with a probability of {_range(found.lower, found.upper)}, which is proved."]
    return [
        f"The labels differ with a probability of about {_percent(found.estimate)}: {_range(*found.interval)} with"
        f" {CONFIDENCE:.0%} confidence, from {found.draws:,} random inputs.",
        f"Proved: {_range(found.lower, found.upper)}.",
    ]


def _assumption(found: Probability) -> str:
    return (
        f"The columns are taken as independent, {_DRAWN[found.drawn_from]}. Real columns seldom are, so the share of"
        " real rows that flip can be far higher or lower."
    )


def _range(low: float, high: float) -> str:
    return f"{_percent(low, ROUND_FLOOR)} to {_percent(high, ROUND_CEILING)}"


def _percent(share: float, rounding: str = ROUND_HALF_EVEN) -> str:
    return f"{float(Context(4, rounding).multiply(Decimal(repr(share)), 100)):.4g}%"
