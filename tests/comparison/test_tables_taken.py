"""Pairs that agree wherever both answer as they were trained to, and the tables on which they may part."""

import copy

import category_encoders
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from feature_engine.selection import DropFeatures
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, TargetEncoder
from sklearn.tree import DecisionTreeClassifier

import dtbdd

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = pd.DataFrame({"income": np.arange(120.0), "city": pd.Series(["a", "b", "b", "c"] * 30, dtype=object)})
IN_B = (ROWS.city == "b").astype(int)
WITH_A_GAP = ROWS.assign(city=ROWS.city.where(ROWS.index != 3))


def encoded(*steps, last=None):
    words = make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore"))
    front = make_column_transformer((words, ["city"]), remainder="passthrough")
    return make_pipeline(front, last or GradientBoostingClassifier(n_estimators=20, random_state=0))


def stock_export(pipeline):
    types = [("income", FloatTensorType([None, 1])), ("city", StringTensorType([None, 1]))]
    return convert_sklearn(pipeline, initial_types=types).SerializeToString()


def labels_of(graph, rows):
    feed = {"income": rows[["income"]].to_numpy(np.float32), "city": rows[["city"]].to_numpy(object)}
    return onnxruntime.InferenceSession(graph).run(None, feed)[0]


def test_an_export_that_lost_its_imputer_of_words_is_different():
    whole = encoded(SimpleImputer(strategy="most_frequent")).fit(ROWS, IN_B)
    cut = copy.deepcopy(whole)
    cut[0].transformers_[0][1].steps.pop(0)
    graph = stock_export(cut)
    result = dtbdd.compare(whole, graph, replay=True)
    row = pd.DataFrame([result.witness.input]).astype({"city": object})
    assert whole.predict(row) != labels_of(graph, row)
    assert dtbdd.compare(cut, graph, data=WITH_A_GAP)


@pytest.mark.parametrize("category", ["nan", np.nan])
def test_a_stock_graph_takes_nan_as_the_word(category):
    rows = ROWS.assign(city=ROWS.city.where(ROWS.city != "b", category))
    graph = stock_export(encoded().fit(rows, IN_B))
    for table in rows, WITH_A_GAP:
        assert dtbdd.load(graph).predict(table).tolist() == labels_of(graph, table).tolist()


def test_the_word_nan_is_tried_where_a_stock_graph_lists_it():
    rows = ROWS.assign(city=ROWS.city.where(ROWS.city != "c"))
    front = make_column_transformer((TargetEncoder(), ["city"]), remainder="passthrough")
    pipeline = make_pipeline(front, GradientBoostingClassifier(n_estimators=20)).fit(rows, rows.city.isna() * 1)
    assert dtbdd.compare(pipeline, stock_export(pipeline), replay=True).witness.input["city"] == "nan"


def test_a_vote_whose_members_treat_missing_words_otherwise_equals_itself():
    tree = DecisionTreeClassifier(random_state=0)
    members = [("a", encoded(last=tree)), ("b", make_pipeline(category_encoders.OrdinalEncoder(), tree))]
    vote = VotingClassifier(members, voting="soft").fit(ROWS, IN_B)
    assert dtbdd.compare(vote, vote)


def test_a_pipeline_that_needs_a_column_only_to_drop_it_takes_other_tables():
    bare = DecisionTreeClassifier().fit(ROWS[["income"]], ROWS.income > 60)
    dropping = make_pipeline(DropFeatures(["city"]).fit(ROWS), bare)
    for model, rows in (bare, ROWS), (dropping, ROWS[["income"]]):
        with pytest.raises(ValueError, match="feature names|number of columns"):
            model.predict(rows)
    result = dtbdd.compare(bare, dropping)
    assert (result.verdict, result.equivalent_with) == ("different", ["--match", "name"])
    assert dtbdd.diff(bare, dropping, data=ROWS, max_flips=0).gate.status == "undecided"
    renamed = make_pipeline(DropFeatures(["town"]).fit(ROWS.rename(columns={"city": "town"})), bare)
    assert dtbdd.compare(dropping, renamed).verdict == "different"
    picking = make_column_transformer(("passthrough", ["income"])).fit(ROWS)
    assert dtbdd.compare(bare, make_pipeline(picking, bare))


def test_a_pipeline_that_raises_on_the_others_own_table_is_different():
    own = ROWS[["income"]]
    bare = DecisionTreeClassifier().fit(own, ROWS.income > 60)
    picking = make_pipeline(make_column_transformer(("passthrough", ["income"])).fit(own), bare)
    both = make_column_transformer(("passthrough", ["income", "city"]), verbose_feature_names_out=False)
    fronts = [[DropFeatures(["city"])], [both.set_output(transform="pandas"), picking[0]]]
    fronts.append([FunctionTransformer(), DropFeatures(["city"])])
    for front in copy.deepcopy(fronts):
        needing = make_pipeline(*front, copy.deepcopy(bare)).fit(ROWS, ROWS.income > 60)
        with pytest.raises(ValueError, match="missing|number of columns"):
            needing.predict(own)
        for other in bare, picking:
            result = dtbdd.compare(other, needing)
            assert (result.verdict, result.equivalent_with) == ("different", ["--match", "name"])
        assert dtbdd.compare(needing, copy.deepcopy(needing))


@pytest.mark.parametrize("labels", [[0, 0, 1], [1, 0, 0]], ids=["NaN apart", "NaN as unseen"])
def test_the_claim_names_the_word_that_a_graph_takes_as_missing(labels, tmp_path):
    words = pd.DataFrame({"city": pd.Series(["Ayr", "Bath", np.nan], dtype=object)})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier()).fit(words, labels)
    dtbdd.save(model, tmp_path / "model.onnx")
    session, row = onnxruntime.InferenceSession(tmp_path / "model.onnx"), words.assign(city="nan")
    parts = (session.run(None, {session.get_inputs()[0].name: row.to_numpy()})[0] != model.predict(row)).any()
    assert parts == labels[-1]
    assert ("no word 'nan'" in str(dtbdd.compare(model, tmp_path / "model.onnx")).splitlines()[0]) == parts


def picking_income():
    return make_column_transformer(("passthrough", ["income"]))


@pytest.mark.parametrize("front", [[make_union(picking_income())], [FunctionTransformer(), picking_income()]])
def test_a_step_before_the_one_that_picks_needs_no_further_column(front):
    wide = ROWS[["income"]].assign(id=np.arange(120.0))
    narrow = make_pipeline(picking_income(), DecisionTreeClassifier()).fit(wide[["income"]], ROWS.income > 60)
    model = make_pipeline(*front, DecisionTreeClassifier()).fit(wide, ROWS.income > 60)
    assert all((model.predict(rows) == narrow.predict(rows)).all() for rows in (wide, wide[["income"]]))
    assert dtbdd.compare(narrow, model)


def without_id(rows):
    return rows.drop(columns="id")


def test_no_gate_passes_where_no_table_suits_a_model_that_is_read_and_one_that_is_run():
    wide = ROWS[["income"]].assign(id=np.arange(120.0) % 7)
    bare = DecisionTreeClassifier().fit(wide[["income"]], ROWS.income > 60)
    picking = make_pipeline(picking_income(), DecisionTreeClassifier()).fit(wide[["income"]], ROWS.income > 60)
    for step in PCA(), FunctionTransformer(without_id):
        model = make_pipeline(step, DecisionTreeClassifier()).fit(wide, ROWS.income > 60)
        assert dtbdd.diff(bare, model, wide, max_flips=0.5).gate.status == "undecided"
        assert dtbdd.diff(bare, model, wide, max_flips=0.5, domain=dtbdd.Domain(match="name"))
        assert dtbdd.diff(picking, model, wide, max_flips=0.5)


def test_libraries_that_pick_by_name_do_not_take_a_space_for_an_underscore():
    tables = [pd.DataFrame({name: ROWS.income}) for name in ("net pay", "net_pay")]
    settings = {"iterations": 2, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
    old, new = (CatBoostRegressor(**settings).fit(table, ROWS.income) for table in tables)
    with pytest.raises(Exception, match="net_pay"):
        new.predict(tables[0])
    result = dtbdd.compare(old, new)
    assert (result.verdict, result.equivalent_with) == ("different", ["--match", "name"])
