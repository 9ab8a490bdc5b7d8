import gzip
import json
import pickle
import zlib
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import dtbdd
from dtbdd import limits
from dtbdd.errors import DependencyError, InputError, LimitError, UsageError
from tests.formats.edges import training_data

SAMPLES = Path(__file__).parent / "xgboost" / "samples"
X, Y = training_data(3)
TREE = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, Y)
SAVERS = {
    **{f"pickle-{n}": lambda path, n=n: path.write_bytes(pickle.dumps(TREE, n)) for n in range(6)},
    **{
        f"joblib-{method}": lambda path, method=method: joblib.dump(TREE, path, compress=method)
        for method in (0, 1, 3, 6, 9, "gzip", "bz2", "xz", "lzma")
    },
}


@pytest.mark.parametrize("saver", SAVERS)
def test_every_kind_of_pickle_needs_trust(saver, tmp_path):
    path = tmp_path / "model.json"
    SAVERS[saver](path)
    with pytest.raises(UsageError, match="model.json: .*--trust-pickle"):
        dtbdd.load(path)
    assert np.array_equal(dtbdd.load(path, trust_pickle=True).predict(X), TREE.predict(X))
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="damaged|cut off"):
        dtbdd.load(path, trust_pickle=True)


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_an_untrusted_pickle_is_not_opened(tmp_path):
    data = pickle.dumps(Marker(tmp_path / "opened"))
    (tmp_path / "model").write_bytes(data)
    for source in tmp_path / "model", data:
        with pytest.raises(UsageError):
            dtbdd.load(source)
    assert not (tmp_path / "opened").exists()


def test_a_pickle_names_the_package_that_it_lacks(tmp_path):
    (tmp_path / "model").write_bytes(b"\x80\x02cabsent_package\nModel\n.")
    with pytest.raises(DependencyError, match="absent_package"):
        dtbdd.load(tmp_path / "model", trust_pickle=True)


def test_a_pickle_from_another_version_says_so(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sklearn.base.__version__", "1.5.0")
        joblib.dump(TREE, tmp_path / "model")
    assert "1.5.0" in dtbdd.load(tmp_path / "model", trust_pickle=True).notes[0]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: b"\n " + text.encode() + b"\n\n",
    ],
)
def test_json_is_told_from_its_content_however_it_was_saved(save, tmp_path):
    original = SAMPLES / "xgboost-1.7.6-cat.json"
    (tmp_path / "MODEL.ONNX").write_bytes(save(json.dumps(json.loads(original.read_text()), indent=1)))
    assert np.array_equal(dtbdd.load(tmp_path / "MODEL.ONNX").scores(X[:, 1:]), dtbdd.load(original).scores(X[:, 1:]))


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"", "empty"),
        (b'<?xml version="1.0"?>\n<PMML version="4.4"/>', "PMML with 0 models"),
        (b"<!DOCTYPE html><html></html>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"booster[0]:\n0:leaf=0.5\n", "XGBoost dump"),
        (b'[\n  { "nodeid": 0, "leaf": 0.5 }\n]', "XGBoost dump"),
        (b'{"tree_info": []}', "LightGBM's JSON dump"),
        (b"|--- feature_0 <= 0.50\n", "export_text"),
        (b'{"a": 1}', "not a model"),
        (b'{"learner": {"a', "line 1, column 14: the JSON is cut off"),
        (b'{"learner": 1}', "learner is not an object"),
        (b'{"a":' * 100_000, "nested"),
        (b'{"a":' + b"1" * 5000 + b"}", "digits"),
        (b"{i\x01a" * 100_000 + b"\0", "nested"),
        (b"PK\x03\x04\0\0", "zip"),
        (b"\x89PNG\r\n\x1a\n\0\0", "unknown binary format"),
        (b"x\x9cnonsense", "damaged zlib"),
        ((SAMPLES / "xgboost-1.0.2-bin.bin").read_bytes()[:500], "cut off or damaged in tree 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_model_gets_one_clear_line(content, named, tmp_path):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(dtbdd.Error, match=f"^{tmp_path / 'model'}: .*{named}.*$"):
        dtbdd.load(tmp_path / "model")


@pytest.mark.parametrize("thing", [None, 3, [], {}, DecisionTreeClassifier, np.zeros(2)])
def test_other_objects_are_refused(thing):
    with pytest.raises(dtbdd.Error, match="not a model"):
        dtbdd.load(thing)


def test_unpacking_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    (tmp_path / "model").write_bytes(zlib.compress(bytes(2000)))
    with pytest.raises(LimitError, match="unpacked"):
        dtbdd.load(tmp_path / "model")
