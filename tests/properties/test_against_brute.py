"""Every verdict and every bound, held to trying all cells."""

import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import dtbdd
from dtbdd.properties import twins
from ensembles.optimise import climbing
from tests.properties.brute import Table, domains, models, run, sums

FEW = settings(max_examples=settings().max_examples * 2 // 5)
PARTS = st.sampled_from(["all", "label", "score"])


@pytest.fixture(autouse=True)
def by_searching(monkeypatch):
    """Random probes find nearly all that is to be found in a small model, and would hide a faulty search."""
    monkeypatch.setattr(climbing, "GUESSING", False)
    monkeypatch.setattr(twins, "_GROWTH", 1)


def has(model, on):
    return on == "all" or (model.outputs if on == "score" else model.classes is not None)


def meets(amount, truth):
    return amount.lower == pytest.approx(truth, abs=1e-9) and amount.upper == pytest.approx(truth, abs=1e-9)


def differing(witnesses):
    first, second = (own.input for own in witnesses)
    return {name for name in first if repr(first[name]) != repr(second[name])}


def moved(model, scores, sign):
    """From the scores of pairs, how far each moves the wrong way."""
    apart = scores[0] - scores[1]
    if sign:
        return (apart * sign).max(axis=1)
    counts = np.ptp(apart, axis=1) > 0 if apart.shape[1] == 3 else True
    return np.abs(apart).max(axis=1) * counts


def wrong(model, labels, scores, sign, on, tol):
    found = False
    if scores[0] is not None and on != "label":
        found = moved(model, scores, sign) > tol + 1e-12
    if labels[0] is not None and on != "score" and not (sign and on == "all" and model.outputs > 2):
        found = found | ((labels[0] - labels[1]) * sign > 0 if sign else labels[0] != labels[1])
    return found


def hold_to_pairs(result, table, pairs, names, sign, on, tol):
    model = table.model
    labels, scores = ([None if own is None else own[at] for at in pairs] for own in (table.labels, table.scores))
    assert bool(result) == (not np.any(wrong(model, labels, scores, sign, on, tol or 0)))
    (finding,) = result.properties
    if scores[0] is not None and on != "label" and (sign or scores[0].shape[1] < 3):
        most = moved(model, scores, sign).max(initial=0)
        assert finding.largest.lower - 1e-9 <= most <= finding.largest.upper + 1e-9
        assert result or meets(finding.largest, most)
        if examples := finding.largest.witnesses:
            attained = run(model, [own.input for own in examples])[1]
            assert moved(model, attained[:, None], sign) == pytest.approx(most)
    if not result:
        assert differing(result.witnesses) <= set(names)
        assert not sign or result.witnesses[0].input[names[0]] < result.witnesses[1].input[names[0]]
        labels, scores, _ = run(model, [own.input for own in result.witnesses])
        both = ([None] * 2 if own is None else own[:, None] for own in (labels, scores))
        assert wrong(model, *both, sign, on, tol or 0)


@FEW
@given(models, domains, st.sampled_from([["x"], ["y"], ["colour"], ["p", "q"], ["y", "colour"]]), PARTS, st.data())
def test_ignores(model, domain, names, on, data):
    assume(has(model, on))
    tol = data.draw(st.sampled_from([None, 0.3, 1.1] if model.outputs < 3 else [None]))
    table, result = Table(model, domain), dtbdd.check(model, ignores=names, domain=domain, on=on, tol=tol)
    hold_to_pairs(result, table, table.pairs(names), names, 0, on, tol)


@FEW
@given(models, domains, st.sampled_from("xy"), st.sampled_from([1, -1]), PARTS, st.sampled_from([None, 0.3, 1.1]))
def test_monotone(model, domain, name, sign, on, tol):
    assume(has(model, on))
    result = dtbdd.check(model, monotone={name: "up" if sign > 0 else "down"}, domain=domain, on=on, tol=tol)
    table = Table(model, domain)
    hold_to_pairs(result, table, table.pairs([name], True), [name], sign, on, tol)


@settings(FEW, max_examples=FEW.max_examples // 2)
@given(sums, domains, st.sampled_from([-0.01, 1e-6, 0.01]), st.sampled_from([-0.01, 1e-6, None]))
def test_within(model, domain, below, above):
    outputs = Table(model, domain).outputs
    low, high = outputs.min() - below, math.inf if above is None else outputs.max() + above
    assume(low <= high)
    result = dtbdd.check(model, within=(low, high), domain=domain)
    excess = max(low - outputs.min(), outputs.max() - high, 0)
    assert bool(result) == (not excess) and meets(result.properties[0].largest, excess)
    if excess:
        (found,) = run(model, [own.input for own in result.witnesses])[2]
        assert found.min() < low or found.max() > high


@settings(FEW, max_examples=FEW.max_examples // 3)
@given(sums, domains)
def test_profile(model, domain):
    table, profile = Table(model, domain), dtbdd.check(model, domain=domain).profile
    for span, outputs in zip(profile.ranges, table.outputs.T, strict=True):
        assert meets(span.least, outputs.min()) and meets(span.greatest, outputs.max())
    for feature in profile.features:
        names = ["p", "q"] if feature.name == "group" else [feature.name]
        scores = table.scores[list(table.pairs(names)),]
        most = moved(model, scores, 0).max()
        assert meets(feature.effect, most) or model.outputs == 3
        trend = "neither" if most > 1e-12 else "unused"
        if most > 1e-12 and feature.name not in ("group", "colour"):
            scores = table.scores[list(table.pairs(names, True)),]
            falls, rises = (moved(model, scores, sign).max(initial=0) > 1e-12 for sign in (1, -1))
            trend = "neither" if falls == rises else "falling" if falls else "rising"
        assert feature.trend == trend
    nodes = model.nodes
    encoded = dtbdd.space.rows.encode(model.schema, table.rows)
    visited = {at for leaf in np.unique(nodes.descend(encoded)) for at in (leaf, *dict(nodes.path(leaf)))}
    children = [child for at in visited if nodes.split[at] >= 0 for child in (at + 1, nodes.no[at])]
    assert profile.unreachable_count == len(profile.unreachable) == len(set(children) - visited)


XS, YS = [-1.0, 0.05, 0.5, 2.0, math.nan], [-2.0, 0.0, 3.0]
ROWS = st.lists(
    st.fixed_dictionaries(
        {"p": st.sampled_from([0, 1]), "q": st.just(1), "x": st.sampled_from(XS), "y": st.sampled_from(YS)}
        | {"colour": st.sampled_from(["red", "blue", "never seen"])}
    ),
    min_size=1,
    max_size=5,
)


def around(rows, radius):
    """For each row, inputs in all cells that it can reach. Quantiles count as the manual says."""
    for row in rows:
        options = []
        for name, edges in ("x", [0.0, 0.05, 0.1, float(np.float32(0.1)), 0.5, 1.0, math.nextafter(1, 2)]), ("y", YS):
            ranked = sorted(other[name] for other in rows if other[name] == other[name])
            places = [at for at, value in enumerate(ranked) if value == row[name]]
            near = [
                v for at, v in enumerate(ranked) if places and abs(at - np.mean(places)) <= radius * (len(ranked) - 1)
            ]
            edges = [*edges, -1.0, 2.5, 0.1000000001, *near]
            options.append({row[name], *(v for v in edges if near and min(near) <= v <= max(near))})
        yield [row | {"x": x, "y": y} for x in options[0] for y in options[1]]


@FEW
@given(models, ROWS, st.sampled_from([0, 0.5, 1]))
def test_stable(model, rows, radius):
    assume(model.classes is not None)
    own = model.predict(rows)
    changing = [at for at, near in enumerate(around(rows, radius)) if (model.predict(near) != own[at]).any()]
    result = dtbdd.check(model, stable=radius, data=rows)
    assert list(result.rows) == changing and (result.verdict == "fails") == bool(changing)
    assert result.verdict != "unknown" or [caveat.kind for caveat in result.caveats] == ["untested"]
    for witness in result.witnesses:
        assert witness.near == changing[0] and model.predict([witness.input])[0] != own[witness.near]


@FEW
@given(models, ROWS, st.sampled_from([0, 0.5]), st.sampled_from([("x", 0), ("colour", 0), ("x", 1), ("y", -1)]), PARTS)
def test_near_rows(model, rows, radius, asked, on):
    assume(has(model, on))
    name, sign = asked
    values = {row[name] for row in Table(model).rows}
    near = [row for own in around(rows, radius) for row in own]
    table = Table(model, more=near + [row | {name: value} for row in near for value in values])
    first, second = table.pairs([name], bool(sign))
    inside = np.isin(np.arange(len(table.rows)), np.arange(len(near)) + len(table.rows) - len(near) * (1 + len(values)))
    counted = inside[first] | inside[second]
    wanted = {"monotone": {name: "up" if sign > 0 else "down"}} if sign else {"ignores": name}
    result = dtbdd.check(model, **wanted, data=rows, near=radius, on=on)
    hold_to_pairs(result, table, (first[counted], second[counted]), [name], sign, on, None)


@settings(FEW, max_examples=FEW.max_examples // 2)
@given(sums, st.sampled_from([0.3, 0.6]), st.sampled_from([None, 0.1]))
def test_labels_at_a_cutoff(model, cutoff, margin):
    assume(model.outputs == 1 or (model.classes == (0, 1) and margin is None))
    assume(model.link.name != "Target")
    table = Table(model)
    first, second = (table.outputs[at, 0] for at in table.pairs(["x"]))
    flips = (first >= cutoff + (margin or 0)) & (second <= cutoff - margin if margin else second < cutoff)
    assert bool(dtbdd.check(model, ignores="x", on="label", cutoff=cutoff, margin=margin)) == (not flips.any())
