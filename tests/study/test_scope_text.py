import pandas as pd
from xgboost import XGBRegressor

import dtbdd


def test_beside_a_model_of_plain_numbers_the_scope_lists_only_the_categories_that_xgboost_takes():
    frame = pd.DataFrame({"t": pd.Categorical([10, 20, 30, 40] * 20)})
    model = XGBRegressor(n_estimators=1, enable_categorical=True).fit(frame, frame.t == 30)
    assert "t: 10, 20, 30, 40" in dtbdd.compare(dtbdd.parse("[t <= 25](1.0, 2.0)"), model).scope.lines


def test_the_first_line_says_that_an_export_must_get_codes(tmp_path):
    frame = pd.DataFrame({"t": [0, 1, 2, 3] * 20})
    model = XGBRegressor(n_estimators=1, enable_categorical=True, feature_types=["c"]).fit(frame, frame.t == 2)
    dtbdd.save(model, tmp_path / "model.onnx", domain=dtbdd.Domain(categories="code"))
    assert "t as codes" in str(dtbdd.compare(model, tmp_path / "model.onnx")).splitlines()[0]
    assert "as codes" not in str(dtbdd.compare(model, model)).splitlines()[0]
