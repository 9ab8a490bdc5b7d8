"""How to grow a tree: the criterion, when to stop, and what things cost."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from dtbdd.errors import UsageError
from dtbdd.learn import criteria
from dtbdd.learn.training_data import TrainingData, position_of
from dtbdd.space.arrays import Array
from dtbdd.space.values import spell

Kernel = IntEnum("Kernel", "GINI GAIN GAIN_RATIO NORMALIZED TWOING ANGULAR KS VARIANCE", start=0)


class Criterion(NamedTuple):
    score: Callable[[Array], Array]  # Of a stack of count tables.
    kernel: Kernel | None = None  # Its compiled twin for numeric columns.
    two_way: bool = False  # It is defined for two branches only.
    two_stage: bool = False  # Of each column's best, those with at least the mean score compete on gain ratio.


SINGLE = {
    "information_gain": Criterion(criteria.information_gain, Kernel.GAIN),
    "gini": Criterion(criteria.gini, Kernel.GINI),
    "gain_ratio": Criterion(criteria.gain_ratio, Kernel.GAIN_RATIO),
    "gain_ratio_two_stage": Criterion(criteria.information_gain, Kernel.GAIN, two_stage=True),
    "normalized_impurity": Criterion(criteria.normalized_impurity, Kernel.NORMALIZED),
    "twoing": Criterion(criteria.twoing, Kernel.TWOING, two_way=True),
    "angular": Criterion(criteria.angular, Kernel.ANGULAR, two_way=True),
    "ks": Criterion(criteria.ks, Kernel.KS, two_way=True),
}
VARIANCE = Criterion(criteria.variance_drop, Kernel.VARIANCE)
CRITERIA = (*SINGLE, "consensus")


def applicable(classes: int) -> dict[str, Criterion]:
    """The single criteria that are defined for this many classes."""
    return {name: criterion for name, criterion in SINGLE.items() if name != "ks" or classes <= 2}


@dataclass(frozen=True)
class Recipe:
    """The estimators' parameters, checked. `TopDownClassifier` and `BottomUpClassifier` explain them."""

    criterion: str | Callable[[Array], Any] = "gini"
    bottom_up: bool = False
    clusters_per_class: int | None = 2
    nominal_splits: str = "multiway"
    max_depth: int | None = None
    min_samples_leaf: int = 1
    max_impurity: float = 0.0
    min_gain: float = 0.0
    attribute_costs: Any = None
    cost_matrix: Any = None
    validation_fraction: float | None = None
    random_state: Any = 0

    def __post_init__(self) -> None:
        if not callable(self.criterion) and self.criterion not in CRITERIA:
            raise UsageError(f"criterion is {self.criterion!r}; give a function or one of {', '.join(CRITERIA)}")
        if self.nominal_splits not in ("multiway", "two-way"):
            raise UsageError(f"nominal_splits is {self.nominal_splits!r}; give 'multiway' or 'two-way'")
        for name, kind, least, optional in (
            ("clusters_per_class", Integral, 1, True),
            ("max_depth", Integral, 0, True),
            ("min_samples_leaf", Integral, 1, False),
            ("max_impurity", Real, 0, False),
            ("min_gain", Real, 0, False),
        ):
            value = getattr(self, name)
            if not ((optional and value is None) or (isinstance(value, kind) and least <= float(value) < math.inf)):
                raise UsageError(
                    f"{name} is {value!r}; give a {'whole number' if kind is Integral else 'number'} from {least} up"
                )
        fraction = self.validation_fraction
        if fraction is not None and not (isinstance(fraction, Real) and 0 < float(fraction) < 1):
            raise UsageError(f"validation_fraction is {fraction!r}; give a number between 0 and 1")

    def judges(self, data: TrainingData) -> list[Criterion]:
        """The criteria that choose each split: one, or all for a consensus."""
        if data.classes is None:
            return [VARIANCE]
        if callable(self.criterion):
            known = [c for c in SINGLE.values() if c.score is self.criterion]
            if self.criterion is not criteria.ks:
                return known[:1] or [Criterion(_on_stacks(self.criterion))]
        name, usable = "ks" if callable(self.criterion) else self.criterion, applicable(len(data.classes))
        if name == "consensus":
            return list(usable.values())
        if name not in usable:
            raise UsageError(
                f"ks measures the distance between the distributions of two classes, and the target has "
                f"{len(data.classes)}; twoing and angular take any number"
            )
        return [usable[name]]

    def costs(self, data: TrainingData) -> Array:
        """What each feature costs to measure, relative to the cheapest."""
        given, names = self.attribute_costs, data.schema.names
        if hasattr(given, "items"):
            by_position = {position_of(column, names, "attribute_costs"): cost for column, cost in given.items()}
            given = [by_position.get(at, 1) for at in range(len(names))]
        costs = np.ones(len(names)) if given is None else _numbers(given, (len(names),), "attribute_costs")
        if not (costs > 0).all():
            raise UsageError("attribute costs divide a score, so they must be above 0")
        return costs / costs.min()

    def losses(self, data: TrainingData) -> Array | None:
        """The cost of each prediction (column) for each true class (row), or None if all errors cost the same."""
        if self.cost_matrix is None or data.classes is None:
            return None
        given, classes = self.cost_matrix, data.classes
        if isinstance(given, Mapping):
            for pair in given:
                if not (isinstance(pair, tuple) and len(pair) == 2 and set(pair) <= set(classes)):
                    listing = ", ".join(map(spell, classes[:40]))
                    raise UsageError(f"cost_matrix has the key {pair!r}; give (true, predicted) out of {listing}")
            given = [[given.get((true, said), true != said) for said in classes] for true in classes]
        return _numbers(given, (len(classes), len(classes)), "cost_matrix")


def _numbers(given: Any, shape: tuple[int, ...], name: str) -> Array:
    try:
        array = np.array(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} must hold numbers, in the shape {shape}") from error
    if array.shape != shape:
        raise UsageError(f"{name} has the shape {array.shape}, where {shape} is needed")
    if not (np.isfinite(array) & (array >= 0)).all():
        raise UsageError(f"{name} must be finite and not negative")
    return array


def _on_stacks(function: Callable[[Array], Any]) -> Callable[[Array], Array]:
    """A user's function of one table, which never sees an empty branch."""

    def score(tables: Array) -> Array:
        scores = np.array([float(function(table[table.any(axis=1)])) for table in tables])
        if np.isnan(scores).any():
            raise UsageError(f"the criterion gave NaN for the table {tables[np.isnan(scores).argmax()].tolist()}")
        return scores

    return score
