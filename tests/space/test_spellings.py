"""An underscore stands for a space only where a library or an exporter may have made the one of the other."""

import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.tree import DecisionTreeRegressor

import dtbdd

FRAME, TARGET = pd.DataFrame({"net pay": [1.0, 2.0] * 30, "age": [3.0, 4.0, 5.0] * 20}), [0.0, 1.0] * 30


def test_two_libraries_that_check_names_share_no_table():
    spaced = DecisionTreeRegressor().fit(FRAME, TARGET)
    joined = DecisionTreeRegressor().fit(FRAME.rename(columns={"net pay": "net_pay"}), TARGET)
    with pytest.raises(ValueError, match="feature names"):
        joined.predict(FRAME)
    with pytest.raises(dtbdd.Error, match='"net pay" and the other net_pay.*--match name'):
        dtbdd.compare(spaced, joined)
    assert dtbdd.compare(spaced, joined, domain=dtbdd.Domain(match="name"))


def test_lightgbm_stores_underscores():
    boosted = LGBMRegressor(n_estimators=1, learning_rate=1, verbose=-1).fit(FRAME, TARGET)
    assert "by name" in str(dtbdd.compare(boosted, DecisionTreeRegressor().fit(FRAME, TARGET)).scope)
