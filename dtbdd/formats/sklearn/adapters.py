"""Estimators for what scikit-learn has none for, so that it can end a pipeline and be called like the rest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

from dtbdd.space.arrays import Array
from dtbdd.trees.model import Model


class _Fitted(BaseEstimator):
    def fit(self, X: Any, y: Any = None) -> Any:
        raise NotImplementedError("it is made of fitted models")

    def __sklearn_is_fitted__(self) -> bool:
        return True


class ReadModel(_Fitted):
    """A model that dtbdd has read, from a file or from a booster."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def n_features_in_(self) -> int:
        return len(self.model.schema.features)

    @property
    def classes_(self) -> Array:
        if self.model.classes is None:
            raise AttributeError("classes_")
        return self.model.predictions(np.arange(len(self.model.classes)))

    def predict(self, X: Any) -> Array:
        return self.model.predict(self._dense(X))

    @available_if(lambda self: self.model.classes is not None and self.model.outputs)
    def predict_proba(self, X: Any) -> Array:
        values = self.model.linked(self._dense(X))
        return np.hstack([1 - values, values]) if values.shape[1] == 1 else values

    def _dense(self, X: Any) -> Any:
        """To XGBoost, what a sparse matrix does not store is missing."""
        if not hasattr(X, "tocoo"):
            return X
        stored, dense = X.tocoo(), np.full(X.shape, np.nan if self.model.library == "XGBoost" else 0.0)
        dense[stored.row, stored.col] = stored.data
        return dense


class FoldMean(_Fitted):
    """The mean of the probabilities, or the predictions, of several estimators."""

    def __init__(self, estimators_: Sequence[Any]) -> None:
        self.estimators_ = estimators_

    @property
    def n_features_in_(self) -> int:
        return int(self.estimators_[0].n_features_in_)

    @property
    def classes_(self) -> Array:
        return np.asarray(self.estimators_[0].classes_)

    def predict(self, X: Any) -> Array:
        if hasattr(self, "predict_proba"):
            return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])
        return np.asarray(np.mean([own.predict(X) for own in self.estimators_], axis=0))

    @available_if(lambda self: hasattr(self.estimators_[0], "predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        return np.asarray(np.mean([own.predict_proba(X) for own in self.estimators_], axis=0))
