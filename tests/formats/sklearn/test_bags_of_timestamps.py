"""A bag hands LightGBM an array, and LightGBM casts one of integers to float32."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import BaggingRegressor

import dtbdd


def test_a_bag_that_answers_otherwise_on_int64_is_refused():
    rows = pd.DataFrame({"time": 1_700_000_000 + 7 * np.arange(200)})
    bag = BaggingRegressor(LGBMRegressor(n_estimators=2, verbose=-1), 2, random_state=0)
    bag.fit(rows.astype(float), np.arange(200))
    assert (bag.predict(rows) != bag.predict(rows.astype(float))).any()
    with pytest.raises(dtbdd.Error, match="past 2\\^24"):
        dtbdd.load(bag)
