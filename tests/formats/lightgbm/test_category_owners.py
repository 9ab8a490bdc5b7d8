"""LightGBM stores a frame's category lists without their columns. No guess at the owners may prove anything."""

import sqlite3

import lightgbm
import numpy as np
import pandas as pd
import pytest

import dtbdd
from dtbdd.errors import InputError, ScopeError, UnsupportedError, UsageError
from dtbdd.shipping.predictions import predict_table
from dtbdd.tables import opened

CODES, COUNT = np.arange(120) % 3, np.arange(120) % 2


def trained(categories, ordered=True, rounds=2, count=COUNT, **options):
    frame = pd.DataFrame({"count": count, "grade": pd.Categorical.from_codes(CODES, categories, ordered=ordered)})
    rows = lightgbm.Dataset(frame, CODES * 1.0, **options)
    return lightgbm.train({"verbose": -1, "num_threads": 1, "min_data_per_group": 1}, rows, rounds), frame


def test_differing_lists_without_owners_are_refused_in_snapshots_too(tmp_path):
    (left, frame), (right, _) = trained(["a", "b", "c"]), trained(["c", "b", "a"])
    assert (left.predict(frame) != right.predict(frame)).any()
    dtbdd.save(left, tmp_path / "left.json")
    assert dtbdd.compare(tmp_path / "left.json", left)
    for source in left, tmp_path / "left.json":
        with pytest.raises(ScopeError, match="category lists differ"):
            dtbdd.compare(source, right)


def test_a_wrongly_presumed_owner_proves_nothing():
    named = {"categorical_feature": ["count"], "count": np.arange(120) // 40}
    (left, frame), (right, _) = (trained(list(names), **named) for names in ("abc", "cba"))
    assert (left.predict(frame) != right.predict(frame)).any()
    assert dtbdd.compare(left, right).verdict == "unknown"
    with pytest.raises(InputError, match="as if count were one"):
        dtbdd.load(left).predict(frame)


@pytest.mark.parametrize(
    "options", [{}, {"categorical_feature": ["count"]}, {"categorical_feature": ["count"], "count": COUNT + 1}]
)
def test_no_table_is_read_by_a_doubtful_owner(options, tmp_path):
    frame = pd.DataFrame({"count": options.get("count", COUNT)})
    frame["grade"] = pd.Categorical.from_codes(np.arange(120) // 24, [1, 2, 3, 4, 5], ordered=True)
    frame["other"] = np.arange(120) % 5 if not options else 0.5 * CODES
    rows = lightgbm.Dataset(frame, frame.grade == 2, categorical_feature=options.get("categorical_feature", "auto"))
    booster = lightgbm.train({"verbose": -1, "min_data_per_group": 1}, rows, 2)
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    with pytest.raises(UsageError, match="could be one"):
        dtbdd.diff(booster, booster, path)
    with pytest.raises(UsageError, match="could be one"):
        predict_table(dtbdd.load(booster), opened(path), False)
    with pytest.raises(UnsupportedError, match="--categories"):
        dtbdd.save(booster, tmp_path / "out.sql")
    dtbdd.save(booster, tmp_path / "out.sql", domain=dtbdd.Domain(categories="code"))
    assert "does not store which columns" in (tmp_path / "out.sql").read_text()


def test_no_gate_takes_a_files_numbers_for_codes_unasked(tmp_path):
    booster, frame = trained([3, 1, 2])
    frame.assign(grade=CODES).to_csv(tmp_path / "rows.csv", index=False)
    assert dtbdd.diff(booster, booster, tmp_path / "rows.csv", max_flips=0, cutoff=1).gate.status == "undecided"
    assert dtbdd.diff(booster, booster, frame, max_flips=0, cutoff=1)


def test_an_unused_last_category_stays_with_its_column(tmp_path):
    frame = pd.DataFrame({"kids": np.arange(120) % 4, "grade": pd.Categorical.from_codes(CODES, [1, 2, 3, 4])})
    booster = lightgbm.train({"verbose": -1, "min_data_per_group": 1}, lightgbm.Dataset(frame, CODES == 0), 2)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    assert (dtbdd.load(booster).predict(frame.astype(int)) == booster.predict(frame)).all()
    assert dtbdd.diff(booster, booster, tmp_path / "rows.csv", max_flips=0, cutoff=0.5)


def test_dedupe_does_not_group_on_a_guess():
    left, right = (trained(list(names), rounds=1)[0] for names in ("abc", "cba"))
    assert dtbdd.dedupe([left, left]).distinct == 1
    with pytest.raises(ScopeError, match="category lists differ"):
        dtbdd.dedupe([left, right])


def test_unordered_categories_still_give_a_witness():
    left, right = (trained(list(names), ordered=False)[0] for names in ("abc", "cba"))
    assert dtbdd.compare(left, right).witness.input["grade"] in "ac"


@pytest.mark.parametrize("categories", [["a", "b", "c"], [2, 0, 1]])
def test_a_frame_names_the_owners_for_predict(categories):
    booster, frame = trained(categories)
    assert (dtbdd.load(booster).predict(frame) == booster.predict(frame)).all()


def test_a_certificate_of_the_model_without_the_doubt_still_holds(tmp_path):
    booster, _ = trained(["a", "b", "c"], categorical_feature=["count"])
    earlier = dtbdd.load(booster).amended(notes=())
    assert dtbdd.load(booster).notes and dtbdd.compare(earlier, earlier, certificate=tmp_path / "c.json")
    assert dtbdd.verify(tmp_path / "c.json", booster, booster)


def test_no_query_for_sqlite_rests_on_a_guessed_owner_of_words(tmp_path):
    booster, _ = trained(["a", "b", "c"], categorical_feature=["count"], count=np.arange(120) // 40)
    for dialect in None, "sqlite":
        with pytest.raises(UnsupportedError, match="if the words are in count, say --categories value"):
            dtbdd.save(booster, tmp_path / "out.sql", dialect=dialect)
    booster, frame = trained(["a", "b", "c"], ordered=False)
    dtbdd.save(booster, tmp_path / "out.sql", domain=dtbdd.Domain(categories="value"))
    frame.astype({"grade": str}).to_sql("data", connection := sqlite3.connect(":memory:"), index=False)
    assert (pd.read_sql((tmp_path / "out.sql").read_text(), connection).prediction == booster.predict(frame)).all()
