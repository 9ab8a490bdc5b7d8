"""What the user has asked for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from dtbdd.errors import UsageError
from dtbdd.running.arguments import Jobs, check_on
from dtbdd.space.domain import Domain, domain_settings

Cutoff = float | Sequence[float] | None

TOL_DIGITS = 1 + 1e-9
"""A tolerance is meant to nine digits, so rounding in float64 does not take a gap of just that size past it."""


class DefaultTimeout(int):
    """Seconds that the user has not asked for, and so is not known to be willing to wait."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments that `compare`, `diff`, `max_gap` and `check` share, under the same names."""

    on: str = "all"
    tol: float | None = None
    domain: Domain = field(default_factory=Domain)
    cutoff: Cutoff = None
    margin: float | None = None
    strict: bool = False
    near: float | None = None  # Only inputs within this share of the quantiles around a row count.
    within_data: bool = False
    any_scale: bool = False  # The rows are right, however they lie against the thresholds.
    engine: str = "auto"
    timeout: float | None = 60
    jobs: Jobs = None

    def __post_init__(self) -> None:
        check_on(self.on)
        if self.tol is not None:
            if not (isinstance(self.tol, Real) and 0 <= self.tol < math.inf):
                raise UsageError(f"tol must be a finite number, zero or more, not {self.tol!r}")
            object.__setattr__(self, "tol", float(self.tol))
        if not isinstance(self.domain, Domain):
            raise UsageError(f"domain must be a dtbdd.Domain, not {type(self.domain).__name__}")
        if self.near is not None:
            check_radius(self.near)

    def to_dict(self) -> dict[str, Any]:
        """All that can change an answer, as plain data."""
        return {name: plain_option(given) for name, given in vars(self).items() if name != "jobs"}


def stated(domain: Domain | None) -> Domain:
    """The user's domain, or the one that narrows nothing."""
    return Domain() if domain is None else domain


def check_radius(radius: float) -> None:
    if not (isinstance(radius, int | float | np.floating) and 0 <= radius <= 1):
        raise UsageError(f"the radius is a share of the quantiles, from 0 to 1, not {radius!r}")


def plain_option(given: Any) -> Any:
    if isinstance(given, Domain):
        return domain_settings(given)
    if isinstance(given, np.generic | np.ndarray):
        return given.tolist()
    if isinstance(given, Mapping):
        return {str(key): plain_option(item) for key, item in given.items()}
    if isinstance(given, Sequence) and not isinstance(given, str):
        return [plain_option(item) for item in given]
    if isinstance(given, Real) and not isinstance(given, int):
        return float(given)
    return given
