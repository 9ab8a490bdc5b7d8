"""Pipelines as teams build them, each with the rows that it takes."""

import numpy as np
import pandas as pd
from feature_engine.encoding import MeanEncoder
from feature_engine.outliers import Winsorizer
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from tests.formats.sklearn.pipelines import NUMBERS, WORDS, customers


def data(seed=0, rows=200):
    frame, target = customers(seed, rows)
    frame["note"] = frame.city + " " + frame.plan + np.where(frame.age > 50, " retired", " working")
    return frame, (target > -1.2).astype(int)


def booster():
    return LGBMClassifier(n_estimators=5, learning_rate=0.5, max_depth=3, min_child_samples=4, verbose=-1, n_jobs=1)


def boosters():
    return [("light", booster()), ("extreme", XGBClassifier(n_estimators=3, max_depth=3, n_jobs=1))]


def forest():
    return RandomForestClassifier(3, max_depth=3, random_state=0)


class Ratio(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.floor_ = float(X["age"].min())
        return self

    def transform(self, X):
        return X.assign(ratio=X["income"] / X["age"].clip(lower=self.floor_))


def note_length(X):
    return X.assign(length=X["note"].str.len()).drop(columns="note")


class Scorer:
    """A wrapper class with a cut-off of its own."""

    def fit(self, X, y):
        self.model = booster().fit(X, y)
        return self

    def predict(self, X):
        return pd.Series(np.where(self.model.predict_proba(X)[:, 1] > 0.4, "approve", "deny"))


def _encoded():
    return ColumnTransformer([("words", OneHotEncoder(handle_unknown="ignore"), WORDS)], remainder=StandardScaler())


_PLAIN = [*NUMBERS, *WORDS]
# Each with the columns that it gets, its maker, and the level at which it is compared with a copy.
STRUCTURES = {
    "own step": (_PLAIN, lambda: make_pipeline(Ratio(), _encoded(), booster()), "shared"),
    "own function": ([*NUMBERS, "note"], lambda: make_pipeline(FunctionTransformer(note_length), forest()), "shared"),
    "pca": (NUMBERS, lambda: make_pipeline(StandardScaler(), PCA(2), forest()), "shared"),
    "tf-idf": ("note", lambda: make_pipeline(TfidfVectorizer(), boosters()[1][1]), "shared"),
    "tf-idf of a column": (
        ["age", "note"],
        lambda: make_pipeline(
            ColumnTransformer([("text", TfidfVectorizer(), "note")], remainder="passthrough"), forest()
        ),
        "shared",
    ),
    "vote": (NUMBERS, lambda: VotingClassifier(boosters(), voting="soft"), "read"),
    "stack": (NUMBERS, lambda: StackingClassifier(boosters(), LogisticRegression(), cv=2), "run"),
    "wrapper": (NUMBERS, Scorer, "run"),
    "sampler": (
        _PLAIN,
        lambda: make_sampling_pipeline(_encoded(), RandomOverSampler(random_state=0), forest()),
        "read",
    ),
    "feature-engine": (_PLAIN, lambda: make_pipeline(Winsorizer(fold=1.5), MeanEncoder(), booster()), "read"),
    "dicts": (_PLAIN, lambda: make_pipeline(DictVectorizer(), booster()), "read"),
}


def handed(name, rows):
    return rows.to_dict("records") if name == "dicts" else rows


def fitted(name, seed=0):
    columns, make, _ = STRUCTURES[name]
    frame, target = data(seed)
    return make().fit(handed(name, frame[columns]), target)
