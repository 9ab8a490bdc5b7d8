"""A sum of trees: boosted models, and forests that average."""

import math
import weakref
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.floats import MAX32
from dtbdd.trees.model import Model
from dtbdd.trees.tree import Tree
from ensembles.arithmetic import Arithmetic
from ensembles.links import LabelRule, Link
from ensembles.sparse_leaves import Entries


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Additive(Model):
    """Raw scores `base + scale * (sum of the leaves reached) / divisor`, a link function, and a label rule.

    Get one from `dtbdd.load`. A classifier has one score per class, or one score for two classes.

    It has `predict(X)`, `scores(X)`, `feature_names`, `classes` and `size`, as a `dtbdd.Tree` has.
    """

    values: Array  # Per node, a row of scores.
    first_output: Array  # Per tree, the output at which its rows start.
    base: Array  # Per output.
    scale: float = 1.0
    divisor: float = 1.0
    link: Link = field(default_factory=Link)
    rule: LabelRule | None = None  # None for a regressor.
    arithmetic: Arithmetic = field(default_factory=Arithmetic)
    labels_only: bool = False  # The library shows no scores, as in a weighted vote.
    opposite: bool = False  # One score s for two classes, without a link, stands for [-s, s] and not [1 - s, s].
    stopped_early: bool = False  # Its library holds further rounds, past the best iteration.
    any_class: bool = False  # A file that several of its library's classes can load, each with a link of its own.

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "values", self._checked_values(self.values))
        object.__setattr__(self, "base", frozen(self.base, np.float64))
        if self.base.ndim != 1 or not np.isfinite([*self.base, self.scale, self.divisor]).all() or self.divisor == 0:
            raise InputError("the base, the scale or the divisor of the scores is not a usable number")
        limits.check(len(self.base), limits.OUTPUTS, "outputs")
        first, last = np.asarray(self.first_output), len(self.base) - self.values.shape[1]
        if first.shape != self.nodes.roots.shape or last < 0 or ((first < 0) | (first > last)).any():
            raise InputError(f"a tree feeds an output that does not exist; the model has {len(self.base)}")
        object.__setattr__(self, "first_output", frozen(first, np.int32))
        self._check_labelling()
        self._check_arithmetic()

    def _check_labelling(self) -> None:
        scores = self.link.width_after(len(self.base)) if self.link.folds else len(self.base)
        if self.keys is not None and len(self.keys) not in (scores, max(scores, 2)):
            raise InputError(f"{scores} scores do not fit {len(self.keys)} keys")
        if (self.rule is None) != (self.classes is None) or (self.labels_only and self.rule is None):
            raise InputError("a classifier needs both its classes and a label rule")
        if self.rule is not None and self.classes is not None:
            scores, classes = scores if self.rule.after_link else len(self.base), len(self.classes)
            if not (scores == classes if self.rule.cut is None else classes == 2 and scores <= 2):
                raise InputError(f"{scores} scores do not fit {classes} classes")

    def _check_arithmetic(self) -> None:
        arithmetic, trees = self.arithmetic, len(self.nodes.roots)
        if arithmetic.base_first and (self.scale, self.divisor) != (1, 1):
            raise InputError("a sum that starts at its base cannot be scaled")
        if list(arithmetic.groups) != sorted({start for start in arithmetic.groups if 0 < start < trees}):
            raise InputError("the partial sums do not divide the trees")
        if arithmetic.in_float64:
            is_plain = arithmetic.float32 and not arithmetic.output32 and not arithmetic.groups
            if not is_plain or not set(arithmetic.in_float64) <= set(range(len(self.base))):
                raise InputError("the outputs that are added in float64 do not fit the sum")
        if arithmetic.addends is not None:
            if np.shape(arithmetic.addends) != self.values.shape:
                raise InputError("the runtime's leaf values do not match the stored ones")
            object.__setattr__(
                self, "arithmetic", replace(arithmetic, addends=self._checked_values(arithmetic.addends))
            )
        with np.errstate(over="ignore", invalid="ignore"):
            sums = self.entries.reach(self.nodes.roots)
            largest = np.max(sums * max(1, abs(self.scale), abs(self.scale / self.divisor)) + np.abs(self.base))
        if not float(largest) * max(1, self.link.slope) <= (
            MAX32 if arithmetic.float32 or arithmetic.output32 else math.ldexp(1, 1000)
        ):
            raise UnsupportedError("the leaves are so large that their sum can overflow, which is not modelled")

    @cached_property
    def trees(self) -> tuple[Tree, ...]:
        """The members, as regressors. The scores of tree t add to the outputs from `first_output[t]` on."""
        return tuple(map(self.member, range(len(self.nodes.roots))))

    def member(self, tree: int) -> Tree:
        span = self.nodes.span(tree)
        silent = None if self.silent is None else self.silent[span]
        return Tree(schema=self.schema, nodes=self.nodes.tree(tree), values=self.values[span], silent=silent)

    @cached_property
    def entries(self) -> Entries:
        return self.entries_of(self.values)

    @cached_property
    def added(self) -> Entries:
        """What the runtime adds."""
        return self.entries if self.arithmetic.addends is None else self.entries_of(self.arithmetic.addends)

    def entries_of(self, values: Array) -> Entries:
        first = np.repeat(self.first_output, np.diff(self.nodes.roots, append=len(self.nodes)))
        return Entries.of(values, first, len(self.base))

    @property
    def outputs(self) -> int:
        return 0 if self.labels_only else len(self.base)

    def scores_at(self, leaves: Array) -> Array:
        return runtime_scores(self, leaves).astype(np.float64)

    def values_at(self, leaves: Array) -> Array:
        return self.link(runtime_scores(self, leaves)).astype(np.float64)

    def labels_at(self, leaves: Array) -> Array:
        assert self.rule is not None
        if self.rule.after_link:
            return self.rule(self.values_at(leaves))
        return self.rule(runtime_scores(self, leaves, inside=True).astype(np.float64))


# Each model's last read-only leaves, with their scores. A batch of rows is asked for labels and outputs in turn.
_LAST_SCORES: weakref.WeakKeyDictionary[Additive, tuple[weakref.ref[Array], bool, Array]] = weakref.WeakKeyDictionary()


def runtime_scores(model: Additive, leaves: Array, inside: bool = False) -> Array:
    """The raw scores that the library computes at `leaves`, in its own precision; with `inside`, before `output32`."""
    if leaves.flags.writeable:
        return _runtime_scores(model, leaves, inside)
    inside = inside and model.arithmetic.output32
    last = _LAST_SCORES.get(model)
    if last is None or last[0]() is not leaves or last[1] != inside:
        last = _LAST_SCORES[model] = weakref.ref(leaves), inside, _runtime_scores(model, leaves, inside)
    return last[2].copy()


def _runtime_scores(model: Additive, leaves: Array, inside: bool) -> Array:
    arithmetic = model.arithmetic
    total = _scores_in(np.float32 if arithmetic.float32 else np.float64, model, leaves, inside)
    if arithmetic.in_float64:
        total, wide = total.astype(np.float64), list(arithmetic.in_float64)
        total[:, wide] = _scores_in(np.float64, model, leaves, inside)[:, wide]
    return total


def _scores_in(dtype: type[np.floating], model: Additive, leaves: Array, inside: bool) -> Array:
    arithmetic = model.arithmetic
    with np.errstate(over="ignore", invalid="ignore"):
        base = model.base.astype(dtype)
        total = np.zeros((leaves.shape[1], len(base)), dtype)
        for start, stop in pairwise((0, *arithmetic.groups, len(leaves))):
            first = base if arithmetic.base_first and start == 0 else np.zeros_like(base)
            total += model.added.totals(leaves[start:stop], first)
        total = total * dtype(model.scale) / dtype(model.divisor)
        total = total if arithmetic.base_first else total + base
        return total.astype(np.float32) if arithmetic.output32 and not inside else total


def per_output(model: Additive, per_tree: Array) -> Array:
    """Add up one row per tree, each at the outputs that its tree feeds."""
    totals = np.zeros(len(model.base))
    np.add.at(totals, model.first_output[:, None] + np.arange(per_tree.shape[1]), per_tree)
    return totals
