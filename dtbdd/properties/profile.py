"""What a reviewer wants to know of a model before asking anything: its range, and what each feature does."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from dtbdd.properties.changing import Changing
from dtbdd.properties.findings import Amount, Branch, Influence, Profile, Span, Status
from dtbdd.properties.flips import class_ranks
from dtbdd.properties.model_under_check import ModelUnderCheck
from dtbdd.properties.reach import Reach, spans
from dtbdd.properties.twins import subtree_ends
from dtbdd.reasons import Reason
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.values import spell
from dtbdd.trees.nodes import NO_ROUTE
from dtbdd.trees.printing import condition

_MOST_BRANCHES = 1_000
_RANGE_SHARE = 0.3
_SAMPLED_LEAVES = 2_000_000


def profile_of(subject: ModelUnderCheck, parts: Sequence[str], tol: float | None, budget: Budget) -> Profile:
    """Trends come first, as they are verdicts. The sizes share the time that is left."""
    parts = ("score",) if "score" in parts else ("label",)
    grouped = {column for group in subject.scope.groups.values() for column in group}
    names = [column.name for at, column in enumerate(subject.scope.columns) if at not in grouped]
    names += subject.scope.groups
    grid, tests = subject.cells.grid, subject.trees.test
    splits = np.bincount(grid.test_axis[tests[tests >= 0]], minlength=grid.axes)
    for axis, derivation in subject.cells.derived.axes.items():
        splits[derivation.reads] += splits[axis]
    counts = {name: splits[subject.cells.column_axis[subject.columns_named(name)[0]]] for name in names}
    # The features with the fewest splits go first, and leave their time to the others.
    tested = sorted(filter(counts.__getitem__, names), key=counts.__getitem__)
    trends = {name: "unknown" if counts[name] else "unused" for name in names}
    sizes = {name: Amount(0.0, math.inf if counts[name] else 0.0) for name in names if "score" in parts}
    reasons: dict[str, list[str]] = {}  # For each feature that got a turn, why its questions stayed open.
    for name, share in _turns(tested, budget.part(budget.remaining / 2)):
        trends[name] = _trend(subject, name, parts, tol, share, reasons.setdefault(name, []))
    timed_out = any(trends[name] == "unknown" and Reason.TIME in reasons.get(name, [Reason.TIME]) for name in tested)
    reach, first = subject.scores and Reach(subject, subject.scores), budget.remaining * _RANGE_SHARE
    ranges = spans(reach, budget.part(first)) if reach else ((), ())
    for name, share in _turns(tested if sizes else [], budget):
        with suppress(OutOfBudget), share.watching():
            sizes[name] = Changing(subject, [name], 0, parts, tol).size(share)
        timed_out |= share.timed_out and not sizes[name].exact
    if sizes and not all(size.exact for size in sizes.values()):
        _raise_by_sampling(subject, sizes)
    if reach and _is_open(ranges) and first < budget.remaining < math.inf:
        ranges = spans(reach, budget)
    features = tuple(Influence(name, trends[name], sizes.get(name)) for name in names)
    about = Changing(subject, [], 0, parts, tol).asked.measure or f"the label{subject.cutoffs or ''}"
    rounding = float(subject.scores.rounding.max()) if subject.scores else 0.0
    is_open = "unknown" in trends.values() or not all(size.exact for size in sizes.values()) or _is_open(ranges)
    timed_out |= is_open and budget.remaining < budget.elapsed  # Some bounds never meet, however long the time.
    return Profile(*ranges, features, about, *_unreachable(subject), rounding, timed_out)


def _is_open(ranges: Sequence[Sequence[Span]]) -> bool:
    return not all(span.least.exact and span.greatest.exact for span in ranges[1] or ranges[0])


def _raise_by_sampling(subject: ModelUnderCheck, sizes: dict[str, Amount]) -> None:
    """Features whose turn was too short get what random pairs of inputs attain, so that the main ones still lead."""
    scores, cells = subject.scores, subject.cells
    if scores is None or not subject.boxes.is_whole:
        return

    def scores_at(points: Array) -> Array:
        leaves = subject.leaves(cells.settled(points))
        return scores.outputs_as_run(leaves) if scores.after_link else scores.exact(leaves)

    count = int(np.clip(_SAMPLED_LEAVES // (len(sizes) * len(subject.trees.roots) + 1), 4, 64))
    first, second = (cells.sample(count, np.random.default_rng(seed)) for seed in (0, 1))
    before = scores_at(first)
    for name, size in sizes.items():
        if not size.exact:
            changed, axes = first.copy(), subject.axes_of(subject.columns_named(name))
            changed[:, axes] = second[:, axes]
            if (seen := float(np.abs(scores_at(changed) - before).max())) > size.lower:
                sizes[name] = Amount(min(seen, size.upper), size.upper)


def _turns(names: list[str], budget: Budget) -> Iterator[tuple[str, Budget]]:
    """Each with an equal share of the time that is left, until there is none."""
    for done, name in enumerate(names):
        if not budget.timed_out:
            yield name, budget.part(budget.remaining / (len(names) - done))


def _trend(
    subject: ModelUnderCheck, name: str, parts: Sequence[str], tol: float | None, budget: Budget, reasons: list[str]
) -> str:
    def verdict(sign: int, share: float) -> Status:
        asked = Changing(subject, [name], sign, parts, tol, witnessed=False)
        finding = asked.in_time(budget.part(budget.remaining * share))
        reasons.append(finding.reason)
        return finding.verdict

    if (ignored := verdict(0, 1 / 3)) is not Status.FAILS:
        return "unused" if ignored is Status.HOLDS else "unknown"
    if subject.order(subject.columns_named(name)) is None or (
        parts == ("label",) and class_ranks(subject.labels) is None
    ):
        return "neither"
    rises, falls = verdict(1, 1 / 2), verdict(-1, 1)
    if Status.UNKNOWN in (rises, falls):
        return "unknown"
    # A feature that does both is flat, and it matters only whether it is NaN.
    return "neither" if rises is falls else "rising" if rises is Status.HOLDS else "falling"


def _unreachable(subject: ModelUnderCheck) -> tuple[tuple[Branch, ...], int]:
    """The branches that no input in scope takes, though some reach their split."""
    nodes, trees = subject.model.nodes, subject.trees
    leaves = np.bincount(trees.origin[trees.test < 0] + 1, minlength=len(nodes) + 1).cumsum()
    reached = leaves[subtree_ends(np.where(nodes.split < 0, -1, nodes.no))] > leaves[:-1]
    splits = np.flatnonzero(reached & (nodes.split >= 0))
    children = np.sort(np.concatenate([splits + 1, nodes.no[splits]]))
    dead = children[~reached[children] & (nodes.split[children] != NO_ROUTE)]
    listed = dead[:_MOST_BRANCHES]
    owners = np.searchsorted(nodes.roots, listed, side="right") - 1
    branches = (Branch(tree, _path(subject, node)) for tree, node in zip(owners.tolist(), listed.tolist(), strict=True))
    return tuple(branches), len(dead)


def _path(subject: ModelUnderCheck, node: int) -> tuple[str, ...]:
    nodes, steps = subject.model.nodes, []
    missing = {column.positions[0] for column in subject.scope.columns if column.missing}
    for at, holds in nodes.path(node):
        split = nodes.splits[nodes.split[at]]
        feature = subject.model.schema.tested[split.feature]
        if holds or not nodes.continues[nodes.no[at]] or nodes.no[at] == node:
            takes_nan = split.feature in missing and (math.nan in split.passing) == holds
            step = condition(feature, split, holds)
            steps.append(f"{step} or {spell(feature.name)} is missing" if takes_nan else step)
    return tuple(steps)
