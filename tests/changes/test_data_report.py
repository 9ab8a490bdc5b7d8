"""Labels, moves, targets and regions on a user's rows, held to the real library."""

import hashlib
import re
from copy import deepcopy
from dataclasses import replace

import lightgbm
import numpy as np
import pytest

import dtbdd
from dtbdd.space.splits import Op, Split
from ensembles.links import Link
from tests.builders import additive
from tests.changes.retraining import X, Y, model, trained
from tests.ensembles.sums.models import ROWS, inside


def hasty(*arguments, **options):
    return dtbdd.diff(*arguments, timeout=0, **options)


def test_the_table_the_moves_and_the_target_are_those_of_the_library():
    old, new = (own.predict_proba(X)[:, 1] for own in (model(), model("two")))
    truth = np.where(np.arange(len(Y)) % 10, Y, np.nan)
    changes = hasty(model(), model("two"), X.assign(Paid=truth), target="paid", cutoff=0.2).changes
    was, now = old >= 0.2, new >= 0.2
    assert changes.labels.counts == tuple(tuple(((was == i) & (now == j)).sum() for j in (0, 1)) for i in (0, 1))
    assert changes.target.fixed == tuple(np.flatnonzero((now == truth) & (was != truth)))
    assert changes.target.broken == tuple(np.flatnonzero((was == truth) & (now != truth)))
    assert changes.target.new == pytest.approx((now == truth).sum() / (truth == truth).sum())
    assert (changes.moves.up, changes.moves.mean) == ((new > old).sum(), pytest.approx((new - old).mean()))
    sizes = np.abs(new - old)
    assert [abs(m.new - m.old) for m in changes.movers] == pytest.approx(np.sort(sizes)[:-6:-1])
    assert all((m.old, m.new) == pytest.approx((old[m.row], new[m.row])) for m in changes.movers)


def test_only_features_of_trees_that_changed_account_for_a_move():
    shared, extra = [Split(Op.LE, 0, 0.5), (-3.0,), (3.0,)], [Split(Op.LE, 1, 2.0), (0.0,), (1.0,)]
    old, new = (replace(additive(trees), link=Link("sigmoid")) for trees in ([shared], [shared, extra]))
    movers = dtbdd.diff(old, new, ROWS).changes.movers
    assert [[(f["name"], f["share"]) for f in mover.features] for mover in movers] == [[("x1", pytest.approx(1))]] * 5


def test_a_regressor_fixes_the_rows_that_it_gets_closer_to():
    old, new = (trained(X.income, seed, lightgbm.LGBMRegressor) for seed in (0, 1))
    errors = [np.abs(own.predict(X) - X.income) for own in (old, new)]
    target = hasty(old, new, X, target=X.income).changes.target
    assert (target.fixed, target.old) == (tuple(np.flatnonzero(errors[1] < errors[0])), pytest.approx(errors[0].mean()))
    assert hasty(old, new, X, cutoff=40_000).changes.labels.names == ("below 40000", "40000 or more")


def test_models_without_labels_take_the_targets_values_in_order_and_say_so():
    boosters = model().booster_, model("two").booster_
    found = hasty(*boosters, X, target=Y + 1)
    assert found.changes.target.fixed == hasty(*boosters, X, target=Y).changes.target.fixed
    assert "taken to be 1, 2" in str(found)
    with pytest.raises(dtbdd.Error, match=r"worse than chance.*--target-classes"):
        hasty(*boosters, X, target=np.where(Y, "bad", "good"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"data": X, "target": "paid"}, "no column paid"),
        ({"data": X, "target": np.where(Y, "yes", "no")}, "the target has no, yes, but the models' classes are 0, 1"),
        ({"data": X, "target": Y[:5]}, "5 values for 1,500 rows"),
        ({"data": X, "target": Y * np.nan}, "has a target"),
        ({"data": X, "target": Y, "on": "score"}, "needs labels"),
        ({"target": "paid"}, "--target needs --data"),
    ],
)
def test_a_target_that_does_not_fit_is_refused(options, words):
    with pytest.raises(dtbdd.Error, match=words):
        hasty(model(), model("two"), **options)


def test_regions_start_from_flipped_rows_and_have_short_numbers():
    old, new = model(), model("two")
    regions, flipped = dtbdd.diff(old, new, X, on="label").regions, old.predict(X) != new.predict(X)
    records = X.rename(columns={"years old": "years_old"}).to_dict("records")
    assert regions
    for region in regions:
        rows = inside(region, records)
        assert flipped[rows].all() and rows.sum() == region.rows > 0
        assert not re.search(r"[\d.]{10}", region.rule)


def test_the_command_records_its_inputs_and_replays(cli, tmp_path):
    files = [tmp_path / name for name in ("old.txt", "new.txt", "rows.csv")]
    for file, own in zip(files, (model(), model("two")), strict=False):
        own.booster_.save_model(file)
    X.assign(paid=Y).to_csv(files[2], index=False)
    line = "--data", files[2], "--target", "paid", "--cutoff", 0.3, "--replay", "--timeout", 0, "--json"
    found = cli("diff", *files[:2], *line).json
    record, hashes = found["provenance"], [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    assert [record[key]["sha256"] for key in ("left", "right", "data")] == hashes
    assert (record["version"], record["options"]["cutoff"], record["options"]["replay"]) == (
        dtbdd.__version__,
        [0.3],
        True,
    )
    assert found["changes"]["target"]["column"] == "paid"
    assert [row["theirs"]["scores"] for row in found["replay"]["right"][:2]] == [
        pytest.approx(witness["right"]["scores"]) for witness in (found["witness"], found["gap"]["witness"])
    ]


def test_the_gap_waits_only_when_asked_and_is_never_milder_than_a_row(monkeypatch):
    monkeypatch.setattr("dtbdd.changes.diff._BRIEF_STEPS", 0)
    monkeypatch.setattr("ensembles.optimise.climbing.GUESSING", False)
    old, new = model(), model("two")
    brief, patient = dtbdd.diff(old, new, X).gap, dtbdd.diff(old, new, X, timeout=60).gap
    moves = np.abs(new.predict_proba(X) - old.predict_proba(X))[:, 1]
    raw = np.abs(new.predict(X, raw_score=True) - old.predict(X, raw_score=True))
    assert (brief.lower, brief.output.lower) == pytest.approx((raw.max(), moves.max()))
    assert brief.output.witness.input["income"] == X.income[moves.argmax()]
    assert patient.exact and brief.lower < patient.lower <= brief.upper


def test_a_retraining_is_not_blamed_on_its_scaler():
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rows = X[["income", "years old"]]
    old, new = (
        make_pipeline(StandardScaler(), GradientBoostingClassifier(n_estimators=8)).fit(rows[k::2], Y[k::2])
        for k in (0, 1)
    )
    assert "StandardScaler" not in str(dtbdd.diff(old, new, rows).result.causes)
    shifted = deepcopy(old)
    shifted[0].mean_ += 5
    assert "StandardScaler" in str(dtbdd.diff(old, shifted, rows).result.causes)


def test_the_headline_leads_with_rows_that_only_one_model_takes():
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline

    rows = np.arange(40.0)[:, None]
    bare, other = (GradientBoostingClassifier(n_estimators=2).fit(rows, rows[:, 0] > cut) for cut in (20, 30))
    imputing = make_pipeline(SimpleImputer().fit(rows), bare)
    rows[:6] = np.nan
    lead = "DIFFERENT: the {} model rejects 6 of the data's 40 rows, which the {} one answers; "
    found = dtbdd.diff(imputing, bare, rows)
    assert str(found).startswith(lead.format("new", "old") + "they agree on the 34 rows that both take\n")
    assert found.to_dict()["changes"]["unanswered"] == [0, 6]
    assert str(dtbdd.diff(other, imputing, rows)).startswith(lead.format("old", "new") + "of those that both take, ")
    assert "the 4 of the data's 10 rows that both take" in str(dtbdd.diff(bare, other, rows[:10], on="label"))
    narrowed = dtbdd.diff(imputing, bare, rows, domain=dtbdd.Domain(missing=False))
    assert narrowed.verdict == "equivalent" and "the new model rejects 6" in str(narrowed).splitlines()[0]
    assert '<header class="unknown">' in dtbdd.to_html(narrowed)


def test_single_rows_do_not_crowd_a_large_group_out_of_the_comment():
    rows = {"x": np.arange(100), "town": [f"t{at}" for at in range(10)] + ["Ayr"] * 90}
    found = dtbdd.diff(dtbdd.parse("[x < 0](1, 0)"), dtbdd.parse("[x < 60](1, 0)"), rows, by="town")
    assert "| town = Ayr | 90 |" in dtbdd.to_markdown(found)
