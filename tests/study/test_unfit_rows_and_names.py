"""What the user's rows say of the models: that those were made for other rows, and their categories' names."""

import json

from catboost import CatBoostClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import StandardScaler

import dtbdd
from dtbdd.cli.main import run
from tests.formats.sklearn.pipelines import NUMBERS, WORDS, customers


def forests(rows, target):
    return [RandomForestClassifier(5, max_depth=4, random_state=seed).fit(rows, target) for seed in (0, 1)]


def test_rows_on_another_scale_pass_no_gate():
    frame, target = customers()
    raw = frame[NUMBERS].to_numpy()
    scaled = StandardScaler().fit_transform(raw)
    for trained, other in (scaled, raw), (raw, scaled):
        models = forests(trained, target > -1.2)
        assert dtbdd.diff(*models, trained, max_flips=0.5).gate
        (check,) = dtbdd.diff(*models, other, max_flips=0.5).gate.checks
        assert check.status == "undecided" and "--front" in check.reason
        assert dtbdd.check(models[0], stable=0.01, data=other).verdict != "holds"


def test_catboost_gets_its_names_from_the_data(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed in 0, 1:
        frame, target = customers(seed)
        model = CatBoostClassifier(8, depth=3, cat_features=WORDS, verbose=0, thread_count=1, allow_writing_files=False)
        model.fit(frame[["age", *WORDS]], target > -1.2).save_model(f"{seed}.json", format="json")
    frame[["age", *WORDS]].to_csv("rows.csv", index=False)
    for words in "compare 0.json 1.json", "check 0.json --ignores city", "diff 0.json 1.json --json --html page.html":
        assert run([*words.split(), "--data", "rows.csv"]) in (0, 1)
        out, err = capsys.readouterr()
        assert "unnamed" not in out + err and "does not list" not in err
    assert json.loads(out)["verdict"] in ("different", "fails")
    assert "unnamed" not in (tmp_path / "page.html").read_text()
    assert "unnamed" in str(dtbdd.load("0.json").schema.features)
