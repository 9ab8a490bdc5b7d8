"""A model that is only run gets the rows that it would really get."""

import numpy as np
import pandas as pd
import polars
import pytest
from feature_engine.imputation import MeanMedianImputer
from feature_engine.selection import DropFeatures
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import dtbdd
from dtbdd.errors import InputError, ScopeError, UnsupportedError
from dtbdd.formats.unknown.sameness import Spelling
from tests.formats.mlflow.folders import FRAME, HIGH, mlflow, save, serve

pytestmark = pytest.mark.filterwarnings("ignore")
INCOME = pd.Series(np.arange(1.0, 121.0))
KIND = np.arange(120) % 3
IS_HIT = KIND == 0


def with_ratio(rows):
    return rows.assign(ratio=1 / rows.income)


def light():
    return LGBMClassifier(n_estimators=5, min_child_samples=2, learning_rate=1, verbose=-1, n_jobs=1)


def written(words, folder):
    rows = pd.DataFrame({"income": INCOME, "kind": np.array(words)[KIND]})
    lines = [f"{income},{kind}" for income, kind in rows.to_numpy()]
    (path := folder / "rows.csv").write_text("\n".join(["income,kind", *lines]))
    return rows, path


def encoding(step=with_ratio):
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["kind"]), remainder="passthrough")
    return make_pipeline(FunctionTransformer(step), encoder, DecisionTreeClassifier(random_state=0))


def retrained(make, rows):
    """Two models that part on one kind of row, and the rows on which they do."""
    old, new = (make().fit(rows, (INCOME > 60) | hit) for hit in (False, IS_HIT))
    flipped = tuple(np.flatnonzero(old.predict(rows) != new.predict(rows)))
    assert flipped
    return old, new, flipped


@pytest.mark.parametrize("words", [("?", "b", "c"), (" a", " b", " c")])
def test_a_word_that_pandas_keeps_stays_as_written(words, tmp_path):
    rows, path = written(words, tmp_path)
    old, new, flipped = retrained(encoding, rows)
    assert dtbdd.diff(old, new, data=path).flipped_rows == flipped


@pytest.mark.parametrize("words", [("NA", "DE", "FR"), ("01", "02", "10")])
def test_a_word_that_pandas_loses_passes_no_gate(words, tmp_path):
    rows, path = written(words, tmp_path)
    old, new, _ = retrained(lambda: encoding(lambda own: own.astype({"kind": object})), rows)
    assert dtbdd.diff(old, new, data=path, max_flips=0).gate.status != "passed"


@pytest.mark.parametrize(
    ("words", "step"),
    [
        (("NA", "DE", "FR"), lambda rows: rows.fillna("NA")),
        (("01", "12", "10"), lambda rows: rows.assign(kind=rows.kind.astype(str).str.zfill(2))),
    ],
)
def test_a_word_that_a_step_makes_is_not_taken_to_stand_in_the_rows(words, step, tmp_path):
    _, path = written(words, tmp_path)
    rows = pd.read_csv(path)
    old = encoding(step).fit(rows, IS_HIT)
    new = make_pipeline(FunctionTransformer(lambda own: own.astype({"kind": str})), *old[1:])
    flipped = tuple(np.flatnonzero(old.predict(rows) != new.predict(rows)))
    assert dtbdd.diff(old, new, data=path).flipped_rows == flipped != ()


def test_pipelines_that_no_table_suits_pass_no_gate():
    rows = pd.DataFrame({"income": INCOME, "id": KIND})
    rest = FunctionTransformer(with_ratio), DecisionTreeClassifier(random_state=0)
    old = clone(make_pipeline(MeanMedianImputer(), *rest)).fit(rows[["income"]], INCOME > 60)
    new = clone(make_pipeline(DropFeatures(["id"]), *rest)).fit(rows, INCOME > 60)
    assert dtbdd.diff(old, new, data=rows, max_flips=0).gate.status == "undecided"
    assert dtbdd.diff(old, new, data=rows, max_flips=0, domain=dtbdd.Domain(match="name")).gate.status == "passed"


def by_hour():
    hours = FunctionTransformer(lambda rows: rows.assign(kind=rows.kind.dt.hour))
    return make_pipeline(hours, DecisionTreeClassifier(random_state=0))


def by_category():
    return make_pipeline(FunctionTransformer(with_ratio), light())


TYPED = {
    "time zone": (by_hour, pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(20 - 4 * KIND, "h")),
    "truth values with gaps": (encoding, pd.Series(KIND == 1, dtype="boolean").where(~IS_HIT)),
    "categories": (by_category, pd.Categorical.from_codes(KIND, ["a", "b", "c"])),
}


@pytest.mark.parametrize("name", TYPED)
def test_the_types_of_a_parquet_file_survive(name, tmp_path):
    make, column = TYPED[name]
    pd.DataFrame({"income": INCOME, "kind": column, "answer": IS_HIT}).to_parquet(path := tmp_path / "rows.parquet")
    old, new, flipped = retrained(make, pd.read_parquet(path).drop(columns="answer"))
    assert dtbdd.diff(old, new, data=path, target="answer").flipped_rows == flipped


def test_the_categories_of_a_polars_frame_survive():
    rows = pd.DataFrame({"income": INCOME, "kind": TYPED["categories"][1]})
    old, new, flipped = retrained(by_category, rows)
    assert dtbdd.diff(old, new, data=polars.from_pandas(rows)).flipped_rows == flipped


def test_an_index_is_refused_only_if_a_step_reads_it():
    rows = pd.DataFrame({"income": INCOME, "kind": KIND}).set_axis(np.arange(120) + 1000)
    old, new, flipped = retrained(encoding, rows)
    assert dtbdd.diff(old, new, data=rows).flipped_rows == flipped
    joining = FunctionTransformer(lambda own: own.join(rows.kind))
    old, new, _ = retrained(lambda: make_pipeline(joining, DecisionTreeClassifier(random_state=0)), rows[["income"]])
    with pytest.raises(UnsupportedError, match="reads the rows' index"):
        dtbdd.diff(old, new, data=rows[["income"]], max_flips=0)


def test_several_labels_are_run():
    labels = np.column_stack([INCOME > 60, IS_HIT]).astype(int)
    rows = pd.DataFrame({"income": INCOME, "kind": KIND})
    old, new = (RandomForestClassifier(3, random_state=0).fit(rows, own) for own in (labels, labels[:, ::-1]))
    assert dtbdd.compare(old, new, data=rows).verdict == "different"


def test_an_infinity_that_a_shared_step_makes_of_a_zero_stands_in_the_way_of_a_proof():
    rows = pd.DataFrame({"income": INCOME})
    imputers = MeanMedianImputer("mean"), SimpleImputer()
    old, new = (make_pipeline(FunctionTransformer(with_ratio), own, light()).fit(rows, IS_HIT) for own in imputers)
    old.predict(0 * rows)
    with pytest.raises(ValueError, match="infinity"):
        new.predict(0 * rows)
    assert "infinities" in dtbdd.compare(old, new, data=rows).reason
    assert dtbdd.compare(new, new, data=rows)


@pytest.mark.parametrize("holder", [pd.Categorical, pd.Series, pd.DataFrame, pd.CategoricalIndex])
def test_the_unused_categories_in_a_step_are_part_of_its_state(holder):
    words = [f"w{at}" for at in range(500)]
    one, copy, other = (
        Spelling(holder(pd.Categorical(["w0"], [*words[:250], middle, *words[250:]]))).words for middle in "aab"
    )
    assert one == copy != other


@pytest.fixture
def folders(tmp_path):
    model = make_pipeline(PCA(2), light()).fit(FRAME.to_numpy(), HIGH)
    return [serve(save("forest", tmp_path / name, model), dict.fromkeys("abc", "double")) for name in ("old", "new")]


def gate(folders):
    return dtbdd.diff(*folders, data=FRAME, max_flips=0, trust_pickle=True)


def test_a_signature_orders_the_columns(folders):
    assert gate(folders).gate.status == "passed"
    serve(folders[1], dict.fromkeys("bac", "double"))
    old, new = (mlflow.pyfunc.load_model(str(folder)).predict(FRAME) for folder in folders)
    assert gate(folders).flipped_rows == tuple(np.flatnonzero(old != new)) != ()


def test_signatures_of_other_types_pass_no_gate(folders):
    serve(folders[1], {"a": "double", "b": "long", "c": "double"})
    assert gate(folders).gate.status == "undecided"


def test_a_signature_raises_on_what_its_type_cannot_hold(folders):
    serve(folders[1], {"a": "long", "b": "double", "c": "double"})
    with pytest.raises(InputError, match="takes a as long"):
        gate(folders)


def test_served_labels_are_not_compared_with_served_probabilities(folders):
    serve(folders[1], dict.fromkeys("abc", "double"), predict_fn="predict_proba")
    with pytest.raises(ScopeError, match="MLflow serves"):
        gate(folders)
