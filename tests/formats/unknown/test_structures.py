import copy
import json
import sys
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

import dtbdd
import ensembles
from dtbdd.cli.main import run
from dtbdd.errors import InputError, UnsupportedError
from tests.formats.sklearn.pipelines import NUMBERS
from tests.formats.unknown.structures import STRUCTURES, Ratio, booster, data, fitted, handed

pytestmark = pytest.mark.filterwarnings("ignore")


def flips(old, new, rows):
    return np.flatnonzero(np.asarray(old.predict(rows)) != np.asarray(new.predict(rows))).tolist()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", STRUCTURES)
def test_a_retrain_flips_the_libraries_rows_and_a_copy_is_proved(name, folder, capsys):
    columns, _, level = STRUCTURES[name]
    old, new, rows = fitted(name), fitted(name, seed=1), data(2)[0][columns]
    joblib.dump(old, "old.pkl")
    joblib.dump(new, "new.pkl")
    rows.to_csv("rows.csv", index=False)
    command = ["diff", "old.pkl", "new.pkl", "--data", "rows.csv", "--max-flips", "0", "--trust-pickle", "--json"]
    assert run(command) == 1
    found = json.loads(capsys.readouterr().out)
    assert found["data"]["flipped"] == flips(old, new, handed(name, rows)) != []
    assert ("nothing is proved" in found["claim"]) == (level != "read")
    result = dtbdd.compare(old, "old.pkl", trust_pickle=True)
    assert (result.verdict, result.level) == ("unknown" if level == "run" else "equivalent", level)


def test_fold_means_flip_the_libraries_rows():
    rows = data(9)[0][NUMBERS]
    sides = [[booster().fit(data(seed)[0][NUMBERS], data(seed)[1]) for seed in own] for own in ((0, 1, 2), (3, 4, 5))]
    old, new = (np.mean([fold.predict_proba(rows) for fold in folds], axis=0).argmax(axis=1) for folds in sides)
    found = dtbdd.diff(*map(ensembles.mean, sides), rows)
    assert list(found.flipped_rows) == np.flatnonzero(old != new).tolist() != []
    assert dtbdd.compare(ensembles.mean(sides[0]), ensembles.mean(copy.deepcopy(sides[0])))


def test_the_whole_report_on_rows(folder):
    old, new, (frame, target) = fitted("own step"), fitted("own step", 1), data(2, rows=600)
    found = dtbdd.diff(
        old, new, frame.drop(columns="note").assign(paid=target), target="paid", by="plan", max_flips=0.9
    )
    first = str(found).partition("\n")[0]
    assert "nothing is proved" in first and "'ratio' (Ratio)" in first
    assert found.gate and found.gap is None and not found.regions
    assert found.changes.target and len(found.changes.groups) == 2
    assert all(mover.features for mover in found.changes.movers) and not any(own.proved for own in found.segments)
    assert "nothing is proved" in dtbdd.to_html(found) and "nothing is proved" in dtbdd.to_markdown(found)
    json.dumps(found.to_dict(), allow_nan=False)
    rows = frame.drop(columns="note")
    before, after = (own.predict_proba(rows)[:, 1] for own in (old, new))
    moved = dtbdd.diff(old, new, rows, cutoff=0.7, margin=0.05, max_gap=1)
    clear = (abs(before - 0.7) >= 0.05) & (abs(after - 0.7) >= 0.05)
    assert list(moved.flipped_rows) == np.flatnonzero(((before >= 0.7) != (after >= 0.7)) & clear).tolist()
    assert moved.gate.status == "undecided"
    assert dtbdd.diff(old, copy.deepcopy(old), rows, max_gap=0, max_flips=0).gate


def test_a_witness_is_a_raw_row_in_the_domain():
    old, new = fitted("own step"), fitted("own step", 1)
    for options in {}, {"data": data()[0].drop(columns="note"), "domain": dtbdd.Domain(features={"age": {"min": 70}})}:
        result = dtbdd.compare(old, new, **options)
        row = pd.DataFrame([result.witness.input])
        assert "ratio" not in row and row.age[0] >= (70 if options else -np.inf)
        assert [old.predict_proba(row)[0].tolist(), new.predict_proba(row)[0].tolist()] == [
            result.witness.left["output"],
            result.witness.right["output"],
        ]
        assert "nothing is proved" in dtbdd.to_html(result)


def test_a_model_that_is_read_against_one_that_is_run():
    old, new, rows = fitted("vote"), fitted("stack"), data(2)[0][NUMBERS]
    assert list(dtbdd.diff(old, new, rows).flipped_rows) == flips(old, new, rows)


def test_properties_fail_on_real_rows_or_stay_unknown():
    frame, _ = data()
    rows = frame[NUMBERS]
    model = make_pipeline(Ratio(), DecisionTreeRegressor(max_depth=4)).fit(rows, frame.income / frame.age)
    checked = dtbdd.check(model, ignores="age", monotone={"age": "up"}, within=(0, 1), data=rows)
    ignoring, rising, within = ([pd.DataFrame([w.input]) for w in own.witnesses] for own in checked.properties)
    assert model.predict(ignoring[0]) != model.predict(ignoring[1])
    assert ignoring[0].drop(columns="age").equals(ignoring[1].drop(columns="age"))
    assert rising[0].age[0] < rising[1].age[0] and model.predict(rising[0]) > model.predict(rising[1])
    assert model.predict(within[0]) > 1
    assert dtbdd.check(model, stable=0.1, cutoff=0.8, data=rows).verdict == "fails"
    assert dtbdd.check(model, within=(0, 1e9))
    unknown = dtbdd.check(model, monotone={"debts": "up"})
    assert unknown.verdict == "unknown" and "nothing is proved" in str(unknown).partition("\n")[0]
    assert "nothing is proved" in dtbdd.to_html(checked)


def test_what_needs_a_reading_refuses_by_name(folder):
    model = fitted("own step")
    for refused in (
        lambda: dtbdd.save(model, "model.onnx"),
        lambda: dtbdd.compare(model, model, certificate="proof.cert"),
        lambda: dtbdd.diff(model, model, certificate="proof.cert"),
        lambda: dtbdd.check(model, within=(0, 1), certificate="proof.cert"),
        lambda: dtbdd.check(model),
        lambda: dtbdd.max_gap(model, model),
    ):
        with pytest.raises(UnsupportedError, match="Ratio"):
            refused()
    assert not list(folder.iterdir())


def picky(X):
    if (X["age"] > 100).any():
        raise RuntimeError("too\nold")
    return X


def test_a_step_that_raises_is_named():
    frame, target = data()
    model = make_pipeline(FunctionTransformer(picky), booster()).fit(frame[NUMBERS], target)
    with pytest.raises(InputError, match=r"'functiontransformer' \(FunctionTransformer of picky\) raises.*too old"):
        dtbdd.diff(model, model, frame.assign(age=101))


@pytest.mark.parametrize(("module", "advice"), [("team_steps", "module team_steps"), ("__main__", "Gone.*notebook")])
def test_a_pickle_that_needs_the_teams_code_says_so(module, advice, folder):
    (folder / "model.pkl").write_bytes(b"\x80\x02c" + module.encode() + b"\nGone\n)\x81.")
    with pytest.raises(dtbdd.Error, match=f"{advice}.*PYTHONPATH"):
        dtbdd.load("model.pkl", trust_pickle=True)


def test_no_code_runs_without_trust(folder, monkeypatch):
    (folder / "team_code.py").write_text("class Step: pass")
    (folder / "model.pkl").write_bytes(b"\x80\x02cteam_code\nStep\n)\x81.")
    (folder / "tree.dt").write_text("p(true, false)")
    monkeypatch.syspath_prepend(folder)
    for words in ["model.pkl"] * 2, ["model.pkl", "tree.dt", "--mean"], ["tree.dt", "tree.dt", "--front", "model.pkl"]:
        assert run(["compare", *words]) == 2
    assert "team_code" not in sys.modules


@pytest.mark.parametrize(
    "predict",
    [lambda X: [{"p": 0.5}] * len(X), lambda X: (X.age > 50, X.to_numpy()), lambda X: X.assign(label="deny")],
    ids=["dicts", "tuple", "table"],
)
def test_answers_of_another_form_get_one_clear_line(predict):
    model = SimpleNamespace(predict=predict)
    with pytest.raises(InputError, match="does not give one answer for each row"):
        dtbdd.diff(model, model, data()[0][NUMBERS])
