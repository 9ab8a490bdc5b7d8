"""A drafted domain admits its rows, reads back, and fits the models of its table."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd import Domain, compare, parse
from dtbdd.space.domain import Range, domain_text, read_domain
from tests.comparison.real_models import CODES, EFFECT, NUMBERS, categorical, exported, lgb, xgb

SHOP = pd.DataFrame(
    {
        "unit price": [2.18, 10.5, -0.07, 3.0],
        "age": [18, 40, math.nan, 77],
        "time": [1.7e9, 1.7e9 + 1, 1.7e9, 1.7e9],
        "noise": [math.pi, 1 / 3, 1.0, math.inf],
        "colour": ["red", 'gr"een\\', "red", None],
        "side_north": [True, False, False, False],
        "owner": [1, 1, 0, 0],
        "side_south_west": [False, True, True, True],
        "a": [1, 0, 0, 1],
        "b": [0, 1, 1, 0],
    }
)


def test_a_frame_and_its_file_give_one_draft(cli, tmp_path):
    draft = Domain.from_data(SHOP)
    assert draft.features == {
        "unit price": Range(-0.07, 10.5, missing=False, decimals=2),
        "age": Range(18, 77, integer=True, missing=True),
        "time": Range(1.7e9, 1.7e9 + 1, integer=True, missing=False, decimals=0),
        "noise": Range(0.333333, math.inf, missing=False, infinite=True),
        "colour": Range(values=('gr"een\\', "red"), missing=True),
        "owner": Range(0, 1, integer=True, missing=False),
    }
    assert draft.one_hot == {"side": ("side_north", "side_south_west"), "group": ("a", "b")}
    SHOP.to_csv(tmp_path / "shop.csv")
    assert cli("domain", tmp_path / "shop.csv", "-o", tmp_path / "shop.toml").code == 0
    assert read_domain(tmp_path / "shop.toml") == draft
    assert cli("domain", tmp_path / "shop.csv", "--json").json["domain"]["features"]["unit price"]["decimals"] == 2
    assert "would replace an input" in cli("domain", tmp_path / "shop.csv", "-o", tmp_path / "shop.csv").err


CELLS = [st.floats(), st.floats(width=32), st.integers(-(2**62), 2**62), st.integers(-999, 999).map(lambda n: n / 100)]
CELLS += [st.text(max_size=4) | st.none(), st.booleans(), st.integers(0, 1), st.integers(0, 3) | st.text(max_size=1)]


@given(
    st.dictionaries(st.text(max_size=4), st.one_of([st.lists(c, min_size=3, max_size=3) for c in CELLS]), min_size=1)
)
def test_any_table_is_admitted_and_reads_back(tmp_path_factory, columns):
    draft, path = Domain.from_data(columns), tmp_path_factory.getbasetemp() / "draft.toml"
    for name, settings in draft.features.items():
        assert all(settings.missing if v is None or v != v else settings.admits(v) for v in columns[name])
    for members in draft.one_hot.values():
        assert np.sum([columns[name] for name in members], axis=0).tolist() == [1, 1, 1]
    path.write_text(domain_text(draft), encoding="utf-8")
    assert read_domain(path) == draft


def test_columns_that_no_model_reads_are_named_and_not_used():
    a, b = parse("[age <= 77](side_north(x, y), z)"), parse("side_north(x, y)")
    assert compare(a, b).verdict == "different"
    result = compare(a, b, domain=Domain.from_data(SHOP))
    assert result and any(line.startswith("not used of the domain: ") for line in result.scope.lines)
    with pytest.raises(dtbdd.Error, match="the domain names agee"):
        compare(a, b, domain=Domain(columns=["age"], features={"agee": {"min": 1}}))
    with pytest.raises(dtbdd.Error, match="the domain describes other, but the features are"):
        compare(a, b, domain=Domain.from_data({"other": [1]}))


def test_models_without_names_go_by_position():
    model = lgb(NUMBERS.to_numpy(), NUMBERS.age)
    for table in NUMBERS, NUMBERS.assign(target=0.5), NUMBERS.to_numpy():
        result = compare(model, model, domain=Domain.from_data(table), data=table)
        assert "x0, x1: any integer from 20 up to 59" in result.scope.lines
        assert "data: 120 rows" in result.scope.lines
    with pytest.raises(dtbdd.Error, match="describes 3 columns, but the models take 2 by position.*--ignore"):
        compare(model, model, domain=Domain.from_data(NUMBERS.assign(id=0.5)))


@pytest.mark.parametrize("train", [lgb, xgb])
@pytest.mark.parametrize("categories", [["blue", "green", "red"], [" a", " b", "?"], [10, 20, 30], ["01", "02", "03"]])
@pytest.mark.parametrize("coded", [None, "code"])
def test_no_category_of_the_table_is_lost(tmp_path, train, categories, coded):
    table = categorical(categories)
    table.to_csv(path := tmp_path / "rows.csv", index=False)
    for changed in range(3):
        models = [train(table, EFFECT + more * (changed == CODES), 1) for more in (0, 3)]
        for source in table, path:
            domain = Domain(**vars(Domain.from_data(source)) | {"categories": coded})
            cells = compare(*models, domain=domain).comparison.pair.cells
            assert {0, 1, 2} <= set(cells.codes[0, 0].tolist())


def test_an_export_that_takes_codes_fits_a_draft_of_words():
    model = lgb(categorical(["blue", "green", "red"]), EFFECT)
    table = pd.DataFrame({"c": ["red", "mauve"]})
    result = compare(model, exported(model), domain=Domain.from_data(table), data=table)
    assert "c: 2, or NaN" in result.scope.lines and "data: 2 rows" in result.scope.lines


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (SHOP[:0], "no rows"),
        ({}, "no columns"),
        ({"a": [1], "b": [1, 2]}, "one length"),
        (SHOP[["age", "age"]], "two columns are named age"),
    ],
)
def test_what_is_no_table_is_refused(data, cause):
    with pytest.raises(dtbdd.Error, match=cause):
        Domain.from_data(data)


@pytest.mark.parametrize("word", [" Private", "NA"])
def test_a_draft_keeps_a_hashed_category_that_the_table_spells_otherwise(tmp_path, word):
    import catboost

    frame = pd.DataFrame({"work": [word, "State", "Self"] * 9})
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    settings = {"boost_from_average": False, "one_hot_max_size": 5, "thread_count": 1, "allow_writing_files": False}
    left, right = (
        catboost.CatBoostRegressor(1, 1.0, 1, random_strength=0, verbose=0, **settings).fit(
            frame, (frame.work == word) * size, [0]
        )
        for size in (1, 2)
    )
    assert dtbdd.compare(left, right, domain=dtbdd.Domain.from_data(path)).witness.input == {"work": word}
