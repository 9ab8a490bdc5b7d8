"""Every objective of each library, and how to train and export a tiny model with it."""

import copy
from typing import NamedTuple

import catboost
import lightgbm
import numpy as np
import onnx
import onnxmltools
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble, tree

from tests.soak import subjects
from tests.soak.data import ROWS, pick

_BOOSTED = "squared_error absolute_error quantile"
_OBJECTIVES = {  # By the kind of target. The first of each kind is the usual one.
    "xgboost": {
        "real": "reg:squarederror reg:pseudohubererror reg:absoluteerror reg:quantileerror",
        "positive": "count:poisson reg:gamma reg:tweedie reg:squaredlogerror survival:cox survival:aft",
        "unit": "reg:logistic",
        "rank": "rank:ndcg rank:map rank:pairwise",
        "reals": "reg:squarederror",
        "binary": "binary:logistic binary:logitraw binary:hinge",
        "multi": "multi:softprob multi:softmax",
    },
    "lightgbm": {
        "real": "regression regression_l1 huber fair quantile mape",
        "positive": "poisson gamma tweedie",
        "unit": "cross_entropy cross_entropy_lambda",
        "rank": "lambdarank rank_xendcg",
        "binary": "binary",
        "multi": "multiclass multiclassova",
    },
    "catboost": {
        "real": "RMSE MAE MAPE Quantile MultiQuantile:alpha=0.3,0.7 Expectile:alpha=0.3 LogCosh Lq:q=3 Huber:delta=1"
        " RMSEWithUncertainty",
        "positive": "Poisson Tweedie:variance_power=1.5 LogLinQuantile Cox SurvivalAft",
        "rank": "YetiRank YetiRankPairwise PairLogit PairLogitPairwise QueryRMSE QuerySoftMax GroupQuantile LambdaMart"
        " StochasticFilter StochasticRank:metric=NDCG",
        "reals": "MultiRMSE MultiRMSEWithMissingValues",
        "flags": "MultiLogloss MultiCrossEntropy",
        "binary": "Logloss CrossEntropy Focal:focal_alpha=0.5;focal_gamma=2",
        "multi": "MultiClass MultiClassOneVsAll",
    },
    "sklearn": {
        "real": " ".join(f"{kind}GradientBoosting:{loss}" for kind in ("Hist", "") for loss in _BOOSTED.split())
        + " GradientBoosting:huber DecisionTree DecisionTree:absolute_error RandomForest ExtraTrees Bagging Voting"
        " AdaBoost",
        "positive": "HistGradientBoosting:poisson HistGradientBoosting:gamma RandomForest:poisson",
        "reals": "RandomForest",
        "binary": "HistGradientBoosting GradientBoosting GradientBoosting:exponential RandomForest AdaBoost",
        "multi": "HistGradientBoosting GradientBoosting DecisionTree ExtraTree:entropy RandomForest ExtraTrees Bagging"
        " AdaBoost Voting:soft Voting:hard",
    },
}


class Recipe(NamedTuple):
    library: str
    task: str
    objective: str

    def __str__(self):
        return " ".join(self)

    @property
    def classifies(self):
        return self.task in ("binary", "multi")

    @property
    def takes_categories(self):
        return self.library != "sklearn" or self.objective.startswith("Hist")

    @property
    def gaps(self):
        """Which columns may hold NaN."""
        if self.objective.startswith(("GradientBoosting", "AdaBoost")):
            return "none"
        return "numeric" if self.library == "catboost" else "all"


RECIPES = [
    Recipe(library, task, objective)
    for library, tasks in _OBJECTIVES.items()
    for task, objectives in tasks.items()
    for objective in objectives.split()
]
SUBJECT_OF = {
    "xgboost": subjects.of_xgboost,
    "lightgbm": subjects.of_lightgbm,
    "catboost": subjects.of_catboost,
    "sklearn": subjects.of_sklearn,
}


def train(recipe, table, seed):
    """The fitted object. One seed gives one set of settings."""
    trainer = {"xgboost": _xgboost, "lightgbm": _lightgbm, "catboost": _catboost, "sklearn": _sklearn}[recipe.library]
    random = np.random.default_rng(seed)
    return trainer(random, recipe, table, depth=int(random.integers(1, 4)), count=int(random.integers(2, 5)))


def _sklearn(random, recipe, table, depth, count):
    kind, _, option = recipe.objective.partition(":")
    role = "Classifier" if recipe.classifies else "Regressor"
    member, settings = getattr(tree, f"DecisionTree{role}"), {"max_depth": depth, "random_state": 0}
    if kind == "Voting":
        settings = {
            "estimators": [(f"m{i}", member(max_depth=3, max_features=1, random_state=i)) for i in range(count)]
        }
        settings |= {"voting": option, "flatten_transform": False} if option else {}
    elif kind in ("Bagging", "AdaBoost"):
        settings = {"estimator": member(max_depth=depth), "n_estimators": count, "random_state": 0}
    elif option:
        settings["loss" if "Boosting" in kind else "criterion"] = option
    if kind == "HistGradientBoosting":
        settings |= {"max_iter": count, "min_samples_leaf": 2, "learning_rate": 0.7, "max_bins": 16}
        settings |= {"quantile": 0.3} if option == "quantile" else {}
        settings |= {} if table.layout.nominal is None else {"categorical_features": [table.layout.nominal]}
    elif kind in ("GradientBoosting", "RandomForest", "ExtraTrees"):
        settings["n_estimators"] = count
    model = getattr(tree if kind.endswith("Tree") else ensemble, kind + role)(**settings)
    return model.fit(table.shaped, table.target(recipe.task))


def _xgboost(random, recipe, table, depth, count):
    settings = {"objective": recipe.objective, "max_depth": depth, "min_child_weight": 0, "learning_rate": 0.7}
    settings |= pick(random, {}, {}, {"booster": "dart", "rate_drop": 0.5}, {"num_parallel_tree": 2, "subsample": 0.7})
    settings |= {"max_cat_to_onehot": pick(random, 1, 8), "verbosity": 0, "n_jobs": 1}
    settings |= {"quantile_alpha": 0.3} if "quantile" in recipe.objective else {}
    settings |= {"num_class": len(table.labels)} if recipe.task == "multi" else {}
    target, wrapped = table.target(recipe.task), random.random() < 0.5
    if recipe.classifies:
        target = table.indices(settings.get("num_class", 2))
    inputs = {"enable_categorical": True}
    if table.layout.nominal is not None and not table.layout.categories:
        inputs["feature_types"] = ["q" if at in table.numeric else "c" for at in range(3)]
    # XGBClassifier cannot predict with two softprob outputs.
    if wrapped and recipe.task != "rank" and recipe.objective != "survival:aft" and settings.get("num_class") != 2:
        kind = xgboost.XGBClassifier if recipe.classifies else xgboost.XGBRegressor
        return kind(n_estimators=count, **settings, **inputs).fit(table.shaped, target)
    inputs |= {"label_lower_bound": target, "label_upper_bound": target} if recipe.objective == "survival:aft" else {}
    return xgboost.train(settings, xgboost.DMatrix(table.shaped, target, nthread=1, **inputs), count)


def _lightgbm(random, recipe, table, depth, count):
    settings = dict.fromkeys(("min_child_samples", "min_data_in_bin", "min_data_per_group", "n_jobs", "cat_smooth"), 1)
    settings |= {"objective": recipe.objective, "num_leaves": 2 * depth, "verbose": -1, "learning_rate": 0.7}
    forest, dart = {"boosting_type": "rf", "subsample_freq": 1, "subsample": 0.7}, {"boosting_type": "dart"}
    settings |= pick(random, {}, {}, {}, {"zero_as_missing": True}, {"use_missing": False}, dart, forest)
    settings |= pick(random, {}, {}, {}, {"sigmoid": 1.7, "reg_sqrt": recipe.task == "real" and not table.base})
    settings |= {"num_class": len(table.labels)} if recipe.task == "multi" else {}
    coded = table.layout.nominal is not None and not table.layout.categories
    inputs, target = {"categorical_feature": [table.layout.nominal] if coded else "auto"}, table.target(recipe.task)
    if random.random() < 0.5 and recipe.task != "rank" and settings.get("num_class") != 2:
        kind = lightgbm.LGBMClassifier if recipe.classifies else lightgbm.LGBMRegressor
        return kind(n_estimators=count, **settings).fit(table.shaped, target, **inputs)
    target = table.indices(settings.get("num_class", 2)) if recipe.classifies else target
    inputs |= {"group": [ROWS // 2] * 2} if recipe.task == "rank" else {}
    return lightgbm.train(settings, lightgbm.Dataset(table.shaped, target, **inputs), count)


def catboost_pool(table, target=None, **options):
    nominal = [] if table.layout.nominal is None else [table.layout.nominal]
    return catboost.Pool(table.shaped, target, cat_features=nominal, thread_count=1, **options)


def _catboost(random, recipe, table, depth, count):
    settings = {"loss_function": recipe.objective, "iterations": count, "depth": depth, "learning_rate": 0.7}
    settings |= {"nan_mode": pick(random, "Min", "Max"), "thread_count": 1, "verbose": 0, "allow_writing_files": False}
    kind = catboost.CatBoostClassifier if recipe.classifies or recipe.task == "flags" else catboost.CatBoostRegressor
    target, options = table.target(recipe.task), {}
    if recipe.task == "rank":
        kind, options = catboost.CatBoost, {"group_id": np.arange(ROWS) // 10}
    else:
        settings |= {"grow_policy": pick(random, "SymmetricTree", "SymmetricTree", "Depthwise"), "one_hot_max_size": 10}
    target = {"SurvivalAft": np.c_[target, target], "CrossEntropy": table.indices(2)}.get(recipe.objective, target)
    model = kind(settings) if kind is catboost.CatBoost else kind(**settings)
    return model.fit(catboost_pool(table, target, **options))


def export(random, recipe, model, table, folder):
    """The model as an ONNX graph. The exporters raise on many."""
    width, zipmap = table.rows.shape[1], bool(random.integers(2))
    entry = [("x", FloatTensorType([None, width]))]
    if recipe.library == "sklearn":
        options = {"zipmap": zipmap} if recipe.classifies else None
        return skl2onnx.to_onnx(model, np.zeros((1, width), np.float32), options=options)
    if recipe.library == "lightgbm":
        return onnxmltools.convert_lightgbm(model, "m", entry, zipmap=zipmap)
    if recipe.library == "catboost":
        model.save_model(str(folder / "export"), format="onnx")
        return onnx.load_model_from_string((folder / "export").read_bytes())
    model = copy.deepcopy(model)
    booster = model if isinstance(model, xgboost.Booster) else model.get_booster()
    booster.feature_names = None  # The exporter takes no other names than its own.
    return onnxmltools.convert_xgboost(model, "m", entry)
