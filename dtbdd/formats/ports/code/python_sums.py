"""Python's `sum` adds floats in turn up to 3.11, and from 3.12 on makes up for the rounding."""

from fractions import Fraction

from dtbdd.formats.ports.symbols.values import Choice, Value, core, number_of

_MOST_TOTALS = 20_000
_EXACT_DENOMINATOR = 2**20  # Multiples of its inverse add without rounding.
_LONGEST_DENOMINATOR = 10**6  # Longer decimals come from training, and are within the tie band if they meet a cut-off.


def may_tie(terms: list[Value], cutoff: Value) -> bool:
    """Whether short decimals can add up to the very cut-off, where the way of rounding then decides."""
    if number_of(cutoff) is None:
        return False
    leaves = [{Fraction(repr(float(number))) for number in _leaves(term)} for term in terms]
    denominators = {number.denominator for own in leaves for number in own}
    if max(denominators, default=1) > _LONGEST_DENOMINATOR or not any(_EXACT_DENOMINATOR % own for own in denominators):
        return False
    totals = {Fraction(0)}
    for own in leaves:
        if len(totals) * len(own) > _MOST_TOTALS:
            return True
        totals = {total + number for total in totals for number in own}
    return Fraction(repr(float(number_of(cutoff)))) in totals or not totals


def _leaves(term: Value) -> set[float]:
    found, pending, seen = set(), [term], set()
    while pending:
        part = core(pending.pop())
        if isinstance(part, Choice) and part not in seen:
            seen.add(part)
            pending += part.yes, part.no
        elif number_of(part) is not None:
            found.add(number_of(part))
    return found
