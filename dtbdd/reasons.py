"""Why a question was left open. Code tells reasons apart by identity, so their words can change freely."""

from enum import StrEnum


class Reason(StrEnum):
    TIME = "the time ran out"
    STEPS = "the search reached its limit"
    MEMORY = "the memory ran out"
    UNCONFIRMED = "the search found a candidate that evaluation does not confirm"
    ROUNDING = (
        "the exact scores differ by more than the tolerance, but the libraries' rounding hides that; try a larger --tol"
    )
    UNREAL = (
        "the answer depends on the values of counters (CTR), and no categories were found that give those values;"
        " try --data"
    )
