import pytest

import dtbdd
from tests.learn.examples import WEATHER, weather


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "weather.csv").write_text(WEATHER)
    (tmp_path / "gaps.csv").write_text("x,y\n1,a\n2,a\n?,b\n5,b\n7,?\n")
    (tmp_path / "price.csv").write_text("x,w,y\n1,1,1.5\n1,3,2.5\n3,1,7\n")
    (tmp_path / "typo.csv").write_text("x,y\n1.5,a\n2.5,b\n3.O,c\n")
    return tmp_path


@pytest.mark.parametrize("output", ["tree.dt", "tree.json"])
@pytest.mark.parametrize("way", [[], ["--bottom-up"], ["--criterion", "consensus"], ["--nominal-splits", "two-way"]])
def test_the_saved_tree_predicts_its_table(cli, folder, output, way):
    assert cli("learn", "weather.csv", "--target", "play", "-o", output, *way).code == 0
    assert cli("predict", output, "weather.csv").out.split()[1:] == weather()[1].tolist()


def test_without_an_output_the_tree_is_printed(cli, folder):
    assert dtbdd.parse(cli("learn", "weather.csv", "--target", "play").out).size == 3
    assert cli("learn", "weather.csv", "--target", "Play", "--json").json["training_error"] == 0


def test_costs(cli, folder):
    learn = "learn", "weather.csv", "--target", "play"
    assert cli(*learn, "--attribute-cost", "outlook", 2).out.startswith("humidity")
    assert cli(*learn, "--error-cost", "no", "yes", 2, "--max-depth", 0).out == "no\n"


def test_the_notation_does_not_silently_lose_missing_values(cli, folder):
    learn = "learn", "gaps.csv", "--target", "y", "-o"
    assert "--no-missing" in cli(*learn, "tree.dt").err
    assert not (folder / "tree.dt").exists()
    assert cli(*learn, "tree.dt", "--no-missing").code == 0
    assert "left out 1 of the rows" in cli(*learn, "tree.json").err
    assert cli("predict", "tree.json", "gaps.csv").out.split()[1:] == list("aabbb")


def test_fractional_targets_are_a_regression(cli, folder):
    assert cli("learn", "price.csv", "--target", "y", "--weight", "w").out == "[x <= 2](2.25, 7)\n"
    as_classes = cli("learn", "price.csv", "--target", "y", "--weight", "w", "--task", "classification")
    assert as_classes.out == "[x <= 2](2.5, 7)\n"


def test_compare_criteria(cli, folder):
    learn = "learn", "weather.csv", "--target", "play", "--compare-criteria"
    assert "equivalent: information_gain, gini" in cli(*learn, "--holdout", 0).out
    report = cli(*learn, "--json").json
    assert [row["name"] for row in report["strategies"]] == [*dtbdd.learn.CRITERIA, "bottom_up"]
    assert all(0 <= row["error"] <= 1 and row["simplified"] <= row["size"] for row in report["strategies"])
    late = cli(*learn, "--json", "--timeout", 0)
    assert late.code == 0


def test_audit(cli, folder):
    (folder / "stump.dt").write_text("humidity{high: no, normal: yes}")
    learn = "learn", "weather.csv", "--target", "play", "--audit", "stump.dt"
    assert cli(*learn, "--json").json["splits"][0]["best_under"] == ["ks"]
    assert "humidity (multiway)  (14 rows)  best under: ks" in cli(*learn).out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("weather.csv --target golf", "the columns are outlook, temperature, humidity, wind, play"),
        ("weather.csv --target outlook --criterion ks", "two classes, and the target has 3"),
        ("weather.csv --target play --task regression", "line 2, column play: 'no' is not a number"),
        ("weather.csv --target play --compare-criteria -o a.dt", "do not go together"),
        ("weather.csv --target play -o weather.csv", "not as .csv"),
        ("weather.csv --target play --error-cost no maybe 2", "out of no, yes"),
        ("price.csv --target y --compare-criteria", "quantity"),
        ("typo.csv --target y", "line 4, column x: '3.O' is not a number; correct it, or give --nominal x"),
    ],
)
def test_mistakes_are_named(cli, folder, line, message):
    done = cli("learn", *line.split())
    assert done.code == 2
    assert message in done.err
