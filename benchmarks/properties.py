"""Properties of one model, beside Veritas and CP-SAT: its range, one feature's effect, and stability near rows."""

import math
import time
from collections import Counter
from statistics import geometric_mean
from typing import Any

import numpy as np
import veritas

import dtbdd
from benchmarks.gap_peers import Answer, Boosted, by_cp_sat, by_veritas, for_veritas
from benchmarks.harness import Table, timed
from dtbdd.properties.model_under_check import ModelUnderCheck
from dtbdd.properties.reach import Reach, spans
from dtbdd.running.budget import Budget
from dtbdd.study.options import Options
from dtbdd.study.study import Study

PEERS = {"Veritas": by_veritas, "CP-SAT": by_cp_sat}
FINITE = dtbdd.Domain(missing=False)  # The peers know no NaN.
NOTHING = Boosted([], 0.0)
SAME = 1e-3  # CP-SAT's leaves are rounded.
MODELS = [("credit", 100), ("digits", 200), ("credit", 400), ("digits", 800), ("credit", 800)]
RADIUS = 0.05


def credit(count: int = 10_000) -> tuple[Any, Any]:
    """Made-up loans: ten columns of amounts, counts and flags, and noisy defaults."""
    draw = np.random.default_rng(0)
    income, age = np.round(draw.lognormal(10.5, 0.5, count), -2), draw.integers(18, 80, count)
    debt, usage = np.round(draw.beta(2, 5, count), 2), np.round(draw.beta(1.2, 2, count), 2)
    late, lines, years = draw.poisson(0.6, count), draw.poisson(4, count), draw.integers(0, age - 17)
    amount, (owner, sex) = np.round(draw.lognormal(9.2, 0.7, count), -2), draw.integers(0, 2, (2, count))
    risk = 3 * debt + 2 * usage**2 + 0.8 * late + 1.5 * amount / income - np.log(income / 36_000) - 0.03 * years
    defaults = risk - 0.4 * owner + 0.6 * (age < 25) - 2.5 + draw.logistic(size=count) * 0.6 > 0
    return np.column_stack([income, age, debt, usage, late, lines, years, amount, owner, sex]), defaults


def digits() -> tuple[Any, Any]:
    """scikit-learn's 1,797 images of 64 pixels, odd against even."""
    from sklearn.datasets import load_digits

    images, digit = load_digits(return_X_y=True)
    return images, digit % 2


def trained(data: str, trees: int) -> tuple[Any, Any]:
    from xgboost import XGBClassifier

    rows, target = {"credit": credit, "digits": digits}[data]()
    fitted = XGBClassifier(n_estimators=trees, max_depth=6, learning_rate=0.05, n_jobs=1).fit(rows, target)
    return fitted, rows.astype(np.float32)


def our_range(model: Any, limit: float) -> list[Answer]:
    """The first part of the profile: the greatest raw score, and the negative of the least."""

    def work() -> Any:
        study = Study.of([model], Options(domain=FINITE))
        subject = ModelUnderCheck(study, study.main)
        return spans(Reach(subject, subject.scores), Budget(limit, jobs=1))[1][0]

    seconds, span = timed(work, 1, time.process_time)
    top, bottom = span.greatest, span.least
    return [Answer(top.lower, top.upper, seconds, top.exact), Answer(-bottom.upper, -bottom.lower, 0, bottom.exact)]


def peer_range(peer: Any, model: Boosted, limit: float) -> list[Answer]:
    top = peer(model, NOTHING, limit, -math.inf)
    return [top, peer(NOTHING, model, max(limit - top.seconds, 0.01), -math.inf)] if top.solved else [top]


def our_effect(model: Any, feature: int, limit: float) -> list[Answer]:
    def work() -> Any:  # A failure's size gets a quarter of the time.
        return dtbdd.check(model, ignores=f"x{feature}", on="score", domain=FINITE, timeout=4 * limit, jobs=1)

    seconds, checked = timed(work, 1, time.process_time)
    effect = checked.properties[0].largest
    return [Answer(effect.lower, effect.upper, seconds, effect.exact)]


def split_features(tree: dict) -> list[int]:
    return [at for at, child in zip(tree["split_indices"], tree["left_children"], strict=True) if child >= 0]


def peer_effect(peer: Any, model: Boosted, feature: int, width: int, limit: float) -> list[Answer]:
    """The peers get the same twin as dtbdd: only the trees that test the feature, and one direction."""
    own = [tree for tree in model.trees if feature in split_features(tree)]
    twin = [tree | {"split_indices": [width if at == feature else at for at in tree["split_indices"]]} for tree in own]
    return [peer(Boosted(own, 0.0), Boosted(twin, 0.0), limit, -math.inf)]


def median_feature(model: Boosted) -> int:
    """Of the features that are tested, the one with the median number of splits."""
    ranked = Counter(at for tree in model.trees for at in split_features(tree)).most_common()
    return ranked[len(ranked) // 2][0]


def extremes(models: dict[tuple[str, int], Any], limit: float) -> Table:
    rows: list[list[float | int | str]] = []
    ratios, wrong, timed_out = {"range": [], "effect": []}, 0, 0
    for (data, trees), (fitted, table) in models.items():
        model, boosted = dtbdd.load(fitted), Boosted.of(fitted)
        feature = median_feature(boosted)
        for question, found in ratios.items():
            if question == "range":
                answers = [our_range(model, limit), *(peer_range(peer, boosted, limit) for peer in PEERS.values())]
            else:
                answers = [our_effect(model, feature, limit)]
                answers += [peer_effect(peer, boosted, feature, table.shape[1], limit) for peer in PEERS.values()]
            solved = [all(part.solved for part in own) for own in answers]
            seconds = [
                sum(p.seconds for p in own) if done else limit for own, done in zip(answers, solved, strict=True)
            ]
            pairs = (pair for peer in answers[1:] for pair in zip(answers[0], peer, strict=False))
            wrong += any(peer.lower > ours.upper + SAME or peer.upper < ours.lower - SAME for ours, peer in pairs)
            timed_out += not any(solved[1:])
            found.append(min(seconds[1:]) / seconds[0])
            times = [own if done else f"> {limit:g}" for own, done in zip(seconds, solved, strict=True)]
            rows.append([data, trees, question, *times, found[-1]])
    every = [ratio for own in ratios.values() for ratio in own]
    apart = ", ".join(f"{geometric_mean(own):.0f} for the {question}" for question, own in ratios.items())
    return Table(
        "The exact range, and the largest effect of one feature",
        "XGBoost classifiers of depth 6, without NaN, on made-up loans and on scikit-learn's digits. The feature is "
        "the one with the median number of splits. CPU seconds on one thread, from loaded models; dtbdd's include its "
        f"set-up and its witnesses, and the peers' do not. A time-out counts as {limit:g} s, so where only the peers "
        "time out, the ratio is a lower bound. dtbdd's limit is on the clock, so a busy machine gives it less.",
        ["data", "trees", "question", "dtbdd", *PEERS, "better peer / dtbdd"],
        rows,
        [
            f"dtbdd is {geometric_mean(every):.0f} times as fast as the better peer in geometric mean: {apart}.",
            f"Both peers time out on {timed_out} of {len(rows)} questions. Answers that disagree: {wrong}.",
        ],
    )


def boxes(rows: Any) -> tuple[Any, Any]:
    """Around each value, those of its column that lie `RADIUS` of the quantiles below and above."""
    ends = []
    for column, ranked in zip(rows.T, np.sort(rows, axis=0).T, strict=True):
        middle = (np.searchsorted(ranked, column) + np.searchsorted(ranked, column, side="right") - 1) / 2
        steps = RADIUS * (len(rows) - 1) + 1e-9
        ends.append(ranked[np.clip([np.ceil(middle - steps), middle + steps], 0, len(rows) - 1).astype(int)])
    return np.array(ends)[:, 0].T, np.array(ends)[:, 1].T


def unstable_by_veritas(fitted: Any, rows: Any) -> tuple[float, list[int]]:
    """One search per row, which stops at the first input past the cut-off and drops all that cannot get there."""
    model = Boosted.of(fitted)
    against = [for_veritas(model), for_veritas(NOTHING).concat_negated(for_veritas(model))]
    low, high = boxes(rows)
    ends = zip(low.tolist(), np.nextafter(high, np.float32(np.inf)).tolist(), strict=True)
    around = [[veritas.Interval(*own) for own in zip(*pair, strict=True)] for pair in ends]
    labels, found, start = fitted.predict(rows).tolist(), [], time.process_time()
    for number, (label, box) in enumerate(zip(labels, around, strict=True)):
        config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
        config.ignore_state_when_worse_than, config.stop_when_num_solutions_exceeds = 0.0, 1
        config.stop_when_atleast_bound_better_than = 0.0
        search, reason, begun = config.get_search(against[label], box), veritas.StopReason.NONE, time.process_time()
        while reason == veritas.StopReason.NONE and time.process_time() - begun < 1:
            reason = search.steps(100)
        found += [number] * bool(search.num_solutions() and search.get_solution(0).output > 0)
    return time.process_time() - start, found


def stability(models: dict[tuple[str, int], Any], count: int) -> Table:
    rows: list[list[Any]] = []
    for (data, trees), (fitted, table) in models.items():
        model, some = dtbdd.load(fitted), table[:count]
        seconds, checked = timed(
            lambda model=model, some=some: dtbdd.check(model, stable=RADIUS, data=some, timeout=None, jobs=1),
            1,
            time.process_time,
        )
        theirs, found = unstable_by_veritas(fitted, some)
        rows.append(
            [data, trees, len(checked.rows), len(set(found) ^ set(checked.rows)), seconds, theirs, theirs / seconds]
        )
    ratios = [row[-1] for row in rows]
    mean = geometric_mean(ratios)
    return Table(
        f"Stability of {count:,} rows",
        f"The rows whose label changes within {RADIUS:g} of the quantiles, for the same models. CPU seconds on one "
        "thread. dtbdd's include reading the rows and finding their neighbourhoods, and those of Veritas do not. "
        "Veritas gives up on a row after 1 s, which then counts as that time, and as stable.",
        ["data", "trees", "unstable rows", "rows where they differ", "dtbdd", "Veritas", "Veritas / dtbdd"],
        rows,
        [f"dtbdd is {mean:.1f} times as fast as Veritas in geometric mean, and {min(ratios):.1f} at worst."],
    )


def run(quick: bool) -> list[Table]:
    models = {shape: trained(*shape) for shape in ([("digits", 20)] if quick else MODELS)}
    return [extremes(models, 1 if quick else 20), stability(models, 50 if quick else 1_000)]
