"""The samples were pickled by scikit-learn 1.3.2, and `1.3.2-answers.json` has that version's own answers."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import dtbdd
from dtbdd.errors import UnsupportedError
from dtbdd.formats.real_library import replay

SAMPLES = Path(__file__).parent / "samples"
RECORDED = json.loads((SAMPLES / "1.3.2-answers.json").read_text())


@pytest.mark.parametrize("name", RECORDED["models"])
def test_counts_are_read_as_their_own_version_ran_them(name):
    rows, recorded = RECORDED["rows"], RECORDED["models"][name]
    model = dtbdd.load(path := SAMPLES / f"1.3.2-{name}.pkl", trust_pickle=True)
    answers = replay(path, model, rows)
    assert model.predict(rows).tolist() == recorded["labels"]
    np.testing.assert_allclose([answer["ours"]["values"][-1] for answer in answers], recorded["second"], rtol=1e-15)
    assert model.schema.features[0].missing == recorded["takes_nan"]


@pytest.mark.filterwarnings("ignore")
def test_an_object_whose_counts_the_installed_version_misreads_is_refused():
    with pytest.raises(UnsupportedError, match=r"before 1\.4.*pass the file"):
        dtbdd.load(pickle.loads((SAMPLES / "1.3.2-forest.pkl").read_bytes()))
