"""Properties of the columns that a ColumnTransformer keeps from its unknown parts."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import dtbdd
from tests.formats.unknown.structures import data

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS, _ = data(rows=80)


def pipeline(unknown, columns, output=None):
    """Its first derived column is the age."""
    front = make_column_transformer((StandardScaler(), ["age"]), (unknown, columns))
    if output:
        front.set_output(transform=output)
    signs = np.zeros(front.fit_transform(ROWS).shape[1], int)
    signs[0] = 1
    last = LGBMRegressor(n_estimators=3, min_child_samples=4, monotone_constraints=list(signs), verbose=-1, n_jobs=1)
    return make_pipeline(front, last).fit(ROWS, ROWS.age + ROWS.income)


@pytest.mark.parametrize(
    ("unknown", "columns", "output"),
    [(PCA(1), ["income", "debts"], "pandas"), (TfidfVectorizer(), "note", None)],
    ids=["pca", "tf-idf"],
)
def test_other_columns_are_proved(unknown, columns, output):
    model = pipeline(unknown, columns, output)
    checked = dtbdd.check(model, ignores="city", monotone={"age": "up"}, within=(0, 1e3), data=ROWS)
    assert (checked.verdict, checked.level) == ("holds", "shared")
    assert type(unknown).__name__ in checked.claim and "nothing is proved" not in dtbdd.to_html(checked)
    mixed = dtbdd.check(model, ignores="age", monotone={"age": "up"}, data=ROWS)
    assert [own.verdict for own in mixed.properties] == ["fails", "holds"] and "nothing is proved" not in str(mixed)


def test_a_column_that_an_unknown_part_gets_is_not_proved():
    model = pipeline(FunctionTransformer(lambda X: X.income.mask(X.age == 1e7, 0).to_frame()), ["income", "age"])
    assert (model.predict(ROWS.assign(age=1e7)) < model.predict(ROWS.assign(age=1e6))).any()
    assert dtbdd.check(model, monotone={"age": "up"}, data=ROWS).verdict == "unknown"


def test_nothing_is_proved_of_two_rows_beside_a_part_that_draws_on_chance():
    model = pipeline(FunctionTransformer(lambda X: X.replace(1e7, np.random.default_rng().normal())), ["income"])
    assert dtbdd.check(model, ignores="city", data=ROWS).verdict == "unknown"
