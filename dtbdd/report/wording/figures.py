"""Numbers for people to read."""


def percent(share: float) -> str:
    """Never 0% or 100% unless it is that."""
    digits = next((n for n in range(share < 0.1, 9) if 0.5 < share * 10 ** (n + 2) < 10 ** (n + 2) - 0.5), 0)
    return f"{share:.{digits}%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"


def two_numbers(old: float, new: float) -> tuple[str, str]:
    """With as many digits as it takes to tell them apart."""
    if number(old) != number(new) or old == new:
        return number(old), number(new)
    digits = next(n for n in range(4, 18) if f"{old:.{n}g}" != f"{new:.{n}g}")
    return f"{old:.{digits}g}", f"{new:.{digits}g}"
