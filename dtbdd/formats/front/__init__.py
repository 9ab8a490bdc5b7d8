"""The front of a deployed model: what is done to each column before the trees see it. It knows no library.

A reader says where each feature of the inner model comes from, and gets an ordinary model over the raw columns:

    raw = Schema.of_library(["income", "city"], [NUMBERS, WORDS])
    fill = Table("Imputer", other=KEEP, missing=30.0, facts={"fill value": 30.0})
    scale = Step("Scaler", lambda x: (x - 41.5) / 7.0, facts={"mean": 41.5, "scale": 7.0})
    is_hull = Table("OneHotEncoder", {"Hull": 1.0, "Ayr": 0.0}, other=0.0, facts={"categories": ("Hull", "Ayr")})
    model = pull_back(inner, raw, [Origin(0, (fill, scale)), Origin(1, (is_hull,)), Origin(None, constant=1.0)])
"""

from dtbdd.formats.front.column_steps import INFINITE, KEEP, MISSING, REJECT, Origin, Step, Table, run
from dtbdd.formats.front.pulling import NUMBERS, UNUSED, WORDS, pull_back

__all__ = [
    "INFINITE",
    "KEEP",
    "MISSING",
    "NUMBERS",
    "REJECT",
    "UNUSED",
    "WORDS",
    "Origin",
    "Step",
    "Table",
    "pull_back",
    "run",
]
