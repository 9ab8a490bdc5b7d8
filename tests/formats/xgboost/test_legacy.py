"""Each sample was written by the XGBoost that it names, and `predictions.json` has that version's own answers."""

import json
import random
import struct
from pathlib import Path

import numpy as np
import pytest

import dtbdd
from dtbdd.errors import InputError, LimitError
from dtbdd.formats.real_library import replay
from tests.formats.damaging import damaged_bytes, loads_or_is_refused

SAMPLES = Path(__file__).parent / "samples" / "binary"
RECORDED = json.loads((SAMPLES / "predictions.json").read_text())


@pytest.mark.parametrize("name", RECORDED)
def test_a_file_predicts_as_its_own_version_did(name, tmp_path):
    rows, margins, values = (np.array(RECORDED[name][key], np.float32) for key in ("rows", "margins", "values"))
    dtbdd.save(SAMPLES / name, tmp_path / "snapshot.json")
    for model in dtbdd.load(tmp_path / "snapshot.json"), dtbdd.load(SAMPLES / name):
        assert np.array_equal(model.scores(rows).ravel(), margins.ravel())
        assert np.allclose(model.link(model.scores(rows)).ravel(), values.ravel(), rtol=1e-6)
    assert all("JSON copy" in answer["library"] for answer in replay(SAMPLES / name, model, rows[:4].tolist()))


def test_a_migration_is_proved():
    old, new = (SAMPLES.parent / f"xgboost-1.0.2-bin.{ending}" for ending in ("bin", "json"))
    assert dtbdd.compare(old, new, on="score")


def test_a_base_score_may_look_like_the_start_of_a_pickle():
    data = (SAMPLES / "xgboost-0.90-reg.bin").read_bytes()
    assert dtbdd.load(b"\x80\x04\x00\x3f" + data[4:]).base[0] == struct.unpack("<f", b"\x80\x04\x00\x3f")[0]


def test_a_pickle_that_no_longer_opens_names_its_version():
    with pytest.raises(InputError, match="saved by XGBoost 1.0.2"):
        dtbdd.load(SAMPLES / "xgboost-1.0.2.pkl", trust_pickle=True)


def test_a_count_is_not_believed():
    data = (SAMPLES / "xgboost-0.90-reg.bin").read_bytes()
    at = data.index(b"gbtree") + 6
    with pytest.raises(LimitError, match="trees"):
        dtbdd.load(data[:at] + b"\xff" * 4 + data[at + 4 :])
    with pytest.raises(InputError, match="cut off or damaged in tree 0"):
        dtbdd.load(data[: at + 164] + b"\xff" * 4 + data[at + 168 :])


def test_damage_gives_a_model_or_one_line():
    rng, files = random.Random(0), [(SAMPLES / name).read_bytes() for name in RECORDED]
    assert {loads_or_is_refused(dtbdd.load, damaged_bytes(rng.choice(files), rng)) for _ in range(200)} == {True, False}
