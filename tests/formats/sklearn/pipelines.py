"""Tables with raw columns of every type, random pipelines for them, and rows that try a pipeline's every edge."""

import warnings

import numpy as np
import pandas as pd
from sklearn import feature_selection as selection
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

NUMBERS, WORDS = ["age", "income", "debts"], ["city", "plan"]


def customers(seed=0, rows=150, missing=False):
    """A frame and a numeric target. No pipeline reads `note`."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.uniform(18, 80, rows).round(1),
            "income": rng.lognormal(3.5, 0.6, rows).round(2),
            "debts": rng.poisson(1.2, rows).astype(float),
            "city": rng.choice(["Ayr", "Bath", "Hull", "York", "Wick"], rows, p=[0.4, 0.3, 0.2, 0.05, 0.05]),
            "plan": rng.choice(["basic", "family"], rows),
            "note": "none",
        }
    ).astype(dict.fromkeys([*WORDS, "note"], object))
    target = (
        frame.age / 20 - np.log(frame.income) + (frame.debts == 1) + (frame.city == "Bath") - (frame.plan == "basic")
    )
    if missing:
        for name in "income", "city":
            frame.loc[rng.random(rows) < 0.15, name] = np.nan
    return frame, target.to_numpy() + rng.normal(0, 0.2, rows)


def one_hot(**options):
    return lambda: pre.OneHotEncoder(**options)


def function(func):
    return lambda: pre.FunctionTransformer(func, feature_names_out="one-to-one")


# Those whose names start with "nan" are fitted on missing values.
ON_NUMBERS = {
    "nan standard": pre.StandardScaler,
    "uncentred": lambda: pre.StandardScaler(with_mean=False),
    "nan min-max": pre.MinMaxScaler,
    "clipped": lambda: pre.MinMaxScaler((-0.3, 2.1), clip=True),
    "max-abs": pre.MaxAbsScaler,
    "robust": pre.RobustScaler,
    "nan imputer": lambda: SimpleImputer(add_indicator=True),
    "nan imputed and scaled": lambda: make_pipeline(SimpleImputer(strategy="median"), pre.StandardScaler()),
    "zeros imputed": lambda: SimpleImputer(missing_values=0, add_indicator=True),
    "bins": lambda: pre.KBinsDiscretizer(4, encode="ordinal", strategy="uniform"),
    "hot bins": lambda: pre.KBinsDiscretizer(3, strategy="uniform", dtype=np.float32),
    "binarizer": lambda: pre.Binarizer(threshold=33.1),
    "selected": lambda: make_pipeline(pre.RobustScaler(), selection.SelectKBest(selection.f_regression, k=2)),
    "nan variance": lambda: selection.VarianceThreshold(5),
    "log1p": function(np.log1p),
    "nan root": function(np.sqrt),
    "folded": lambda: make_pipeline(pre.StandardScaler(), function(np.abs)(), function(np.negative)()),
    "nan passthrough": lambda: "passthrough",
}
ON_CATEGORIES = {
    "one-hot": one_hot(),
    "nan ignoring": one_hot(handle_unknown="ignore"),
    "dropping": one_hot(drop="first", handle_unknown="ignore", sparse_output=False),
    "nan infrequent": one_hot(min_frequency=15, handle_unknown="infrequent_if_exist", drop="if_binary"),
    "nan ordinal": pre.OrdinalEncoder,
    "nan grouped": lambda: pre.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2, max_categories=4
    ),
    "nan target": lambda: pre.TargetEncoder(target_type="continuous"),
    "nan filled": lambda: make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot(handle_unknown="ignore")()),
}


def columns(numbers, categories, categorical=("debts", *WORDS), **options):
    """`debts` counts both as a number and as a category."""
    parts = [("numbers", ON_NUMBERS[numbers](), NUMBERS), ("categories", ON_CATEGORIES[categories](), [*categorical])]
    return ColumnTransformer(parts, **options)


def typed(frame, dtype):
    with np.errstate(over="ignore"):
        return frame.astype(dict.fromkeys(frame.select_dtypes("float").columns, dtype))


def edge_rows(model, frame, dtype, rng, each=2):
    """Rows of `frame` with one value replaced: by those on and next to each edge, and by odd ones."""
    parts, splits = [], model.nodes.splits
    for at, feature in enumerate(model.schema.features):
        if frame[feature.name].dtype.kind != "f":
            values = np.array([*(feature.categories or ()), "unseen", np.nan], dtype=object)
        else:
            sets = [splits[row].passing for row in np.flatnonzero(splits.feature == at)] + [feature.accepted]
            edges = [*{end for members in sets for pair in members.intervals for end in pair}]
            with np.errstate(over="ignore"):
                edges = np.array([*edges, *(feature.categories or ()), 0, -1, 0.5, np.inf, -np.inf], dtype)
                values = np.unique([edges, np.nextafter(edges, dtype(np.inf)), np.nextafter(edges, dtype(-np.inf))])
            values = np.append(values, np.nan).astype(np.float64)
        part = frame.iloc[rng.integers(len(frame), size=each * len(values))].reset_index(drop=True)
        parts.append(part.assign(**{feature.name: pd.Series(np.tile(values, each), dtype=values.dtype)}))
    return typed(pd.concat(parts, ignore_index=True), dtype)


def refusals(model, rows):
    """For each column, the rows whose value there `model` says is rejected."""
    for feature in model.schema.features:
        values = rows[feature.name].to_numpy()
        if feature.categories is not None:
            yield np.array([feature.code_of(value) is None for value in values.tolist()])
        else:
            with np.errstate(over="ignore"):
                yield ~feature.accepted.holds(values.astype(np.float32 if feature.float32 else float).astype(float))


def runs(pipeline, rows):
    try:
        pipeline.predict(rows)
    except (ValueError, TypeError):
        return False
    return True


def check(pipeline, loaded, frame, seed=0, most_rejected=3):
    """Holds `loaded` to the real pipeline on both types of frame: bit for bit, and in what it rejects."""
    rng = np.random.default_rng(seed)
    for dtype in np.float64, np.float32:
        model = loaded.on_frames(dtype.__name__)
        rows = edge_rows(model, frame, dtype, rng)
        rejected = np.any(list(refusals(model, rows)), axis=0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            np.testing.assert_array_equal(loaded.predict(rows[~rejected]), pipeline.predict(rows[~rejected]))
            for row in rng.permutation(np.flatnonzero(rejected))[:most_rejected]:
                assert not runs(pipeline, rows.iloc[[row]]), rows.iloc[row].to_dict()
