"""Tables with raw columns of every type, random pipelines for them, and rows that try a pipeline's every edge."""

import warnings

import category_encoders
import numpy as np
import pandas as pd
from feature_engine import discretisation, encoding, imputation, outliers
from feature_engine.selection import DropFeatures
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


def filled(step):
    return lambda: make_pipeline(imputation.CategoricalImputer(), step())


# Further steps, whose curves and look-ups come from running them. Those on words take no column of numbers.
RUN_ON_NUMBERS = {
    "nan yeo-johnson": pre.PowerTransformer,
    "box-cox": lambda: make_pipeline(function(np.log1p)(), function(np.exp)(), pre.PowerTransformer("box-cox")),
    "nan quantiles": lambda: pre.QuantileTransformer(n_quantiles=30),
    "normal quantiles": lambda: pre.QuantileTransformer(n_quantiles=30, output_distribution="normal"),
    "nan flagged median": lambda: make_pipeline(
        imputation.AddMissingIndicator(missing_only=False), imputation.MeanMedianImputer()
    ),
    "nan end of tail": imputation.EndTailImputer,
    "nan arbitrary number": lambda: imputation.ArbitraryNumberImputer(-0.1),
    "winsorized": lambda: outliers.Winsorizer(tail="both", fold=1.2, add_indicators=True),
    "winsorized and scaled": lambda: make_pipeline(outliers.Winsorizer(fold=1.2), pre.StandardScaler()),
    "nan capped": lambda: outliers.ArbitraryOutlierCapper({"age": 60.1}, {"income": 20.3}, missing_values="ignore"),
    "equal frequency": lambda: discretisation.EqualFrequencyDiscretiser(q=4),
    "geometric width": lambda: discretisation.GeometricWidthDiscretiser(bins=20),
    "encoded bins": lambda: make_pipeline(
        discretisation.EqualWidthDiscretiser(bins=4, return_object=True), encoding.CountFrequencyEncoder()
    ),
    "given bins": lambda: discretisation.ArbitraryDiscretiser({"age": [0, 30.1, 50, 99]}, errors="raise"),
    "tree bins": lambda: discretisation.DecisionTreeDiscretiser(cv=2, param_grid={"max_depth": [2]}),
    "nan dropped": lambda: DropFeatures(["age"]),
}
RUN_ON_WORDS = {
    "nan filled one-hot": filled(encoding.OneHotEncoder),
    "nan rare labels": filled(
        lambda: make_pipeline(encoding.RareLabelEncoder(0.1, n_categories=2), encoding.OrdinalEncoder())
    ),
    "top categories": lambda: encoding.OneHotEncoder(top_categories=2),
    "means": lambda: encoding.MeanEncoder(unseen="encode"),
    "counts": lambda: encoding.CountFrequencyEncoder(unseen="raise"),
    "tree codes": lambda: encoding.DecisionTreeEncoder(cv=2, param_grid={"max_depth": [2]}),
    "nan numbered": category_encoders.OrdinalEncoder,
    "strictly numbered": lambda: category_encoders.OrdinalEncoder(handle_unknown="error", handle_missing="error"),
    "nan dummies": lambda: category_encoders.OneHotEncoder(use_cat_names=True),
    "nan smoothed means": category_encoders.TargetEncoder,
    "nan merged counts": lambda: category_encoders.CountEncoder(min_group_size=12),
    "nan binary": lambda: category_encoders.BinaryEncoder(return_df=False),
    "nan catboost": category_encoders.CatBoostEncoder,
    "nan left out": category_encoders.LeaveOneOutEncoder,
}


def columns(numbers, categories, categorical=("debts", *WORDS), **options):
    """`debts` counts both as a number and as a category."""
    on_numbers, on_categories = (ON_NUMBERS | RUN_ON_NUMBERS)[numbers], (ON_CATEGORIES | RUN_ON_WORDS)[categories]
    categorical = WORDS if categories in RUN_ON_WORDS else [*categorical]
    parts = [("numbers", on_numbers(), NUMBERS), ("categories", on_categories(), categorical)]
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
