"""What a verdict says where it could mislead, and the command."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

import dtbdd
from dtbdd.errors import UndecidedError
from dtbdd.space.features import Feature
from ensembles.arithmetic import Arithmetic
from ensembles.links import LabelRule, Link
from ensembles.steps import Step
from tests.builders import ROUNDED, stumps, wrapped

LOAN = "[income <= 10](no, [debt <= 3](yes, [debt <= 2](no, sex{f: no, *: yes})))"


def test_nan_has_no_place_in_an_order_but_is_a_change():
    model = stumps((0, 0, 5, 6), (0, 1, 0, 1))
    assert dtbdd.check(model, monotone={"x": "up"})
    above = dtbdd.Domain(features={"x": {"min": 2}})
    assert dtbdd.check(model, monotone={"x": "down"}, domain=above)
    assert any(math.isnan(own.input["x"]) for own in dtbdd.check(model, ignores="x", domain=above).witnesses)


def test_small_falls_add_up():
    model = stumps(*((0, cut, 0, -0.4) for cut in range(5)))
    result = dtbdd.check(model, monotone={"x": "up"}, tol=1.9)
    assert not result and result.properties[0].largest.lower == pytest.approx(2)
    assert dtbdd.check(model, monotone={"x": "up"}, tol=2.1)


def test_a_dip_between_two_allowed_values_does_not_count():
    model = stumps((0, 1.2, 0, -1), (0, 1.7, 0, 2))
    assert not dtbdd.check(model, monotone={"x": "up"})
    assert dtbdd.check(model, monotone={"x": "up"}, domain=dtbdd.Domain(features={"x": {"integer": True}}))


def test_a_sentinel_excuses_nothing():
    assert not dtbdd.check(stumps((0, 0, 0, -1e-6), (0, 5, 0, 1e25)), monotone={"x": "up"})


def test_float64_inputs_count_though_another_feature_is_cast():
    features = Feature("x"), Feature("y", float32=True)
    model = stumps((0, 0.1, 0, -1), (0, math.nextafter(0.1, 1), 0, 1), features=features)
    assert not dtbdd.check(model, ignores="x")
    assert dtbdd.check(model, ignores="x", domain=dtbdd.Domain(dtype="float32"))


def test_float32_frames_are_asked_too():
    model = stumps((1, 0, 0, 1))
    object.__setattr__(model, "on_float32", stumps((0, 0, 0, 1)))
    assert dtbdd.check(model, ignores="x").witnesses[0].frame == "float32"
    assert dtbdd.check(model, ignores="x", domain=dtbdd.Domain(dtype="float64"))


def test_the_librarys_rounding_is_not_hidden():
    assert dtbdd.check(ROUNDED, ignores="x").properties[0].rounding >= 1
    assert [caveat.kind for caveat in dtbdd.check(ROUNDED, ignores="x", tol=0.5).caveats] == ["rounding"]
    assert dtbdd.check(ROUNDED, within=(0.5, 2)).witnesses[0].output == [0]
    labelled = replace(ROUNDED, classes=(0, 1), rule=LabelRule(0.5))
    assert {own.label for own in dtbdd.check(labelled, ignores="x").witnesses} == {0, 1}
    assert dtbdd.check(labelled, stable=1, data=np.array([[-1.0, 0], [1, 0]])).rows == (0, 1)


@pytest.mark.parametrize("float32", [False, True])
def test_the_ends_of_a_range_count_to_the_last_digit(float32):
    scale, shift = (Step.of(name, [number], float32) for name, number in (("multiply", 1234.567), ("add", -617.28)))
    curve = Step("interpolate", ((0, 0.375, 3, 0.125, 0.3, 0.9),), float32)
    for link in Link("sigmoid"), Link("exp"), wrapped(scale, shift), wrapped(curve):
        for leaf in np.float32([0.7, 1.5, 3.3]).tolist():
            model = stumps((0, 0, 0.5, leaf), link=link, arithmetic=Arithmetic(float32=float32))
            low, high = model.predict([[0, 0], [1, 0]])
            caveats = [caveat.kind for caveat in dtbdd.check(model, within=(low, high)).caveats]
            assert caveats == ["rounding"] * (not link.folds)  # Each runtime has an exp of its own.
            assert dtbdd.check(model, within=(low, high)).verdict == ("holds" if link.folds else "unknown")
            for within in (math.nextafter(low, 9), None), (None, math.nextafter(high, 0)):
                assert not dtbdd.check(model, within=within)


def test_a_float32_probability_may_round_to_nothing():
    model = stumps((0, 0, -30, 30), link=Link("sigmoid"), arithmetic=Arithmetic(float32=True))
    assert dtbdd.check(model, within=(0, 1), strict=True)
    assert dtbdd.check(model, within=(1e-20, 1), strict=True).verdict == "unknown"


def test_the_profile_says_what_it_leaves_out():
    result = dtbdd.check(ROUNDED)
    assert "rounding can move by up to" in str(result) and result.profile.rounding >= 1
    page = dtbdd.to_html(result, "<my model>")
    assert "rounding can move by up to" in page and "&lt;my model&gt;" in page
    domain = dtbdd.Domain(missing=False, features={"x": {"min": 1}})
    assert dtbdd.check(stumps((0, 0, 0, 1)), domain=domain).profile.unreachable[0].path == ("x <= 0",)


def test_what_holds_for_no_good_reason_says_so():
    tree = dtbdd.parse(LOAN)
    assert "has no feature incme" in str(dtbdd.check(tree, monotone={"incme": "up"})).splitlines()[0]
    assert "no row can move" in str(dtbdd.check(tree, stable=0.1, data=[{"income": 10, "debt": 1, "sex": "f"}]))
    model = stumps((0, 0, -1, 1), link=Link("sigmoid"), classes=(0, 1), rule=LabelRule(0.0))
    with pytest.raises(dtbdd.Error, match="from 0 to 1"):
        dtbdd.check(model, ignores="x", on="label", cutoff=50)


def test_a_move_that_rounding_hides_is_no_witness():
    model = stumps((1, 0, 2**30, 2**30), (0, 0, 0, 1), arithmetic=Arithmetic(float32=True))
    assert "rounding hides" in dtbdd.check(model, ignores="x").reason


@pytest.mark.parametrize("asked", [{"ignores": "x"}, {"monotone": {"x": "down"}}])
def test_a_witness_moves_the_probability_if_it_can(asked):
    model = stumps((0, 0, 0, 1), (1, 0, 0, 40), link=Link("sigmoid"), arithmetic=Arithmetic(float32=True))
    first, second = dtbdd.check(model, data=np.array([[-1.0, 1], [-1, -1]]), **asked).witnesses
    assert first.output != second.output


def test_several_classes():
    shape = {"first_output": np.arange(3), "base": np.zeros(3), "classes": (0, 1, 2), "rule": LabelRule()}
    model = stumps(*((0, 0, 0, rise) for rise in (1, 2, 3)), link=Link("softmax"), **shape)
    assert not dtbdd.check(model, monotone={"x": "up"})
    assert dtbdd.check(model, monotone={"x": "up"}, on="score")
    assert dtbdd.check(stumps(*[(0, 0, 0, 1)] * 3, link=Link("softmax"), **shape), ignores="x", on="score")


def test_out_of_time_is_unknown():
    model = stumps((0, 0, 0, 1), (0, 1, 0, -1), (1, 0, 0, 1), classes=(0, 1), rule=LabelRule(1.5))
    for asked in {"within": (0, 2)}, {"stable": 1, "data": np.array([[-1.0, -1], [2, 1]])}:
        result = dtbdd.check(model, timeout=0, **asked)
        with pytest.raises(UndecidedError, match="time ran out"):
            bool(result)


@pytest.fixture
def loan(tmp_path):
    (tmp_path / "loan.dt").write_text(LOAN)
    (tmp_path / "rows.csv").write_text("income,debt,sex\n5,1,f\n9,1,m\n11,1,m\n20,1,f\n30,1,x\n")
    return tmp_path / "loan.dt"


def test_the_command(cli, loan):
    assert cli("check", loan, "--monotone", "income=up,debt=down", "--ignores", "age").code == 0
    failed = cli("check", loan, "--monotone", "income=up", "--ignores", "sex,age", "--json")
    assert failed.code == 1 and [own["verdict"] for own in failed.json["properties"]] == ["fails", "holds"]
    assert {own["label"] for own in failed.json["witnesses"]} == {"no", "yes"}
    stable = cli("check", loan, "--stable", 0.25, "--data", loan.with_name("rows.csv"))
    assert stable.code == 1 and "near 2 rows (counted from 1: 2, 3)" in stable.out
    profile = cli("check", loan)
    assert profile.code == 0 and "income   rising" in profile.out and "income > 10, debt > 3, debt <= 2" in profile.out


def test_the_page_keeps_text_as_text(cli, tmp_path):
    model = stumps((0, 0, 0, 1), features=(Feature("<script>", monotone=-1), Feature("y")))
    dtbdd.save(model, tmp_path / "model.json")
    assert cli("check", tmp_path / "model.json", "--html", tmp_path / "page.html").code == 1
    page = (tmp_path / "page.html").read_text()
    assert (
        "<script" not in page and "&lt;script&gt;" in page and "rising" in page and "as declared</bdi>: fails" in page
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--monotone income", "NAME=up"),
        ("--monotone sex=up", "no order"),
        ("--monotone income=up --monotone income=down", "both directions"),
        ("--within 1", "LOW:HIGH"),
        ("--within 2:1", "holds no number"),
        ("--within nan:1", "holds no number"),
        ("--within 0:1", "labels only"),
        ("--stable 0.1", "needs --data"),
        ("--ignores sex --on score", "no scores"),
        ("--ignore sex", "the property is --ignores"),
    ],
)
def test_bad_requests(cli, loan, arguments, message):
    finished = cli("check", loan, *arguments.split())
    assert finished.code == 2 and message in finished.err


def test_a_name_that_a_library_model_lacks_is_an_error():
    with pytest.raises(dtbdd.Error, match="no feature sex"):
        dtbdd.check(stumps((0, 0, 0, 1)), ignores=["sex"])
    grouped = dtbdd.Domain(one_hot={"group": ["x", "y"]})
    with pytest.raises(dtbdd.Error, match="cannot change alone"):
        dtbdd.check(stumps((0, 0, 0, 1)), ignores=["x"], domain=grouped)


def test_a_result_can_be_pickled():
    result = dtbdd.check(stumps((0, 0, 0, -1), (0, 0, 0, 2)), monotone={"x": "up"})
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
