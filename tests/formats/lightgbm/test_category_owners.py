"""LightGBM stores a frame's category lists without their columns. No guess at the owners may prove anything."""

import lightgbm
import numpy as np
import pandas as pd
import pytest

import dtbdd
from dtbdd.errors import InputError, ScopeError, UnsupportedError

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


@pytest.mark.parametrize("categories", [["a", "b", "c"], [2, 0, 1]])
def test_a_list_does_not_go_to_a_column_that_another_fits_better(categories, tmp_path):
    booster, frame = trained(categories, categorical_feature=["count"])
    assert (dtbdd.load(booster).predict(frame) == booster.predict(frame)).all()
    with pytest.raises(UnsupportedError, match="--categories code"):
        dtbdd.save(booster, tmp_path / "out.sql")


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
