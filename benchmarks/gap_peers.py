"""Veritas and CP-SAT, asked for the largest gap between two XGBoost models.

Both get the trees straight from XGBoost, one thread, and the first direction's answer as a floor for the second.
Their limits are in CPU seconds, and building their models is not counted.
"""

import json
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import veritas
from ortools.sat.python import cp_model

SCALE = 10**7  # CP-SAT's objective is in whole numbers.


class Answer(NamedTuple):
    lower: float
    upper: float
    seconds: float
    solved: bool


class Boosted(NamedTuple):
    trees: list[dict]
    base: float

    @classmethod
    def of(cls, classifier: Any) -> "Boosted":
        learner = json.loads(classifier.get_booster().save_raw("json"))["learner"]
        trees = learner["gradient_booster"]["model"]["trees"]
        for tree in trees:
            tree["split_conditions"] = np.float32(tree["split_conditions"]).tolist()
        share = float(learner["learner_model_param"]["base_score"].strip("[]"))
        return cls(trees, math.log(share / (1 - share)))


def both_ways(peer: Callable[..., Answer], a: Boosted, b: Boosted, limit: float, halves: bool = False) -> Answer:
    """With `halves`, the first direction gets half of the limit at most, so that both have bounds."""
    first = peer(a, b, limit / 2 if halves else limit, -math.inf)
    if not (first.solved or halves):
        return Answer(first.lower, math.inf, limit, False)
    second = peer(b, a, max(limit - first.seconds, 0.01), first.lower)
    lower, upper = max(first.lower, second.lower), max(first.upper, second.upper)
    return Answer(lower, upper, first.seconds + second.seconds, first.solved and second.solved)


def for_veritas(model: Boosted) -> Any:
    ensemble = veritas.AddTree(1, veritas.AddTreeType.REGR)
    ensemble.set_base_score(0, model.base)
    for source in model.trees:
        tree = ensemble.add_tree()
        pending = [(0, tree.root())]
        while pending:
            old, new = pending.pop()
            if source["left_children"][old] < 0:
                tree.set_leaf_value(new, 0, source["split_conditions"][old])
            else:
                tree.split(new, source["split_indices"][old], source["split_conditions"][old])
                pending.append((source["left_children"][old], tree.left(new)))
                pending.append((source["right_children"][old], tree.right(new)))
    return ensemble


def by_veritas(a: Boosted, b: Boosted, limit: float, floor: float) -> Answer:
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.ignore_state_when_worse_than = floor
    difference, reasons = for_veritas(a).concat_negated(for_veritas(b)), veritas.StopReason
    start = time.process_time()
    search, reason = config.get_search(difference), reasons.NONE
    while reason in (reasons.NONE, reasons.OUT_OF_TIME) and time.process_time() - start < limit:
        reason = search.step_for(0.02, 100)
    seconds, solved = time.process_time() - start, reason in (reasons.OPTIMAL, reasons.NO_MORE_OPEN)
    lower = max(floor, search.get_solution(0).output) if search.num_solutions() else floor
    return Answer(lower, lower if solved else search.current_bounds().top_of_open, seconds, solved)


def _for_cp_sat(a: Boosted, b: Boosted) -> tuple[Any, Any, int]:
    """A variable per leaf and threshold, exactly one leaf per tree, at most one per side of a split."""
    model, leaves, weights, top = cp_model.CpModel(), [], [], 0
    below: dict[int, dict[float, Any]] = defaultdict(dict)
    for sign, tree in [(1, tree) for tree in a.trees] + [(-1, tree) for tree in b.trees]:
        under, first = {}, len(weights)
        for node in reversed(range(len(tree["left_children"]))):  # Children come after their parents.
            left, right = tree["left_children"][node], tree["right_children"][node]
            number, feature = tree["split_conditions"][node], below[tree["split_indices"][node]]
            if left < 0:
                under[node] = [model.new_bool_var("")]
                leaves += under[node]
                weights.append(round(sign * number * SCALE))
                continue
            if number not in feature:
                feature[number] = model.new_bool_var("")
            model.add_at_most_one([*under[left], ~feature[number]])
            model.add_at_most_one([*under[right], feature[number]])
            under[node] = under[left] + under[right]
        model.add_exactly_one(under[0])
        top += max(weights[first:])
    for feature in below.values():
        for low, high in pairwise(sorted(feature)):
            model.add_implication(feature[low], feature[high])
    return model, cp_model.LinearExpr.weighted_sum(leaves, weights), top


def by_cp_sat(a: Boosted, b: Boosted, limit: float, floor: float) -> Answer:
    (model, objective, top), base = _for_cp_sat(a, b), a.base - b.base
    model.maximize(objective)
    if floor > -math.inf:
        model.add(objective >= round((floor - base) * SCALE))
    solver, finished, bounds = cp_model.CpSolver(), threading.Event(), [top]
    solver.parameters.num_workers, solver.parameters.linearization_level = 1, 2
    solver.best_bound_callback = bounds.append

    def stop_at_limit() -> None:
        while not finished.wait(0.02):
            if time.process_time() - start >= limit:
                solver.stop_search()

    start, watch = time.process_time(), threading.Thread(target=stop_at_limit)
    watch.start()
    try:
        status = solver.solve(model)
    finally:
        finished.set()
    seconds = time.process_time() - start
    watch.join()
    found, solved = status in (cp_model.OPTIMAL, cp_model.FEASIBLE), status in (cp_model.OPTIMAL, cp_model.INFEASIBLE)
    lower = solver.objective_value / SCALE + base if found else floor
    return Answer(lower, lower if solved else min(bounds) / SCALE + base, seconds, solved)
