"""scikit-learn estimators whose `tree_` is a `Tree`."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dtbdd.errors import InputError
from dtbdd.learn.growth import induce
from dtbdd.learn.recipe import Recipe
from dtbdd.learn.training_data import (
    TrainingData,
    columns_of,
    describe,
    labels_of,
    matrix_of,
    nominal_positions,
    weights_of,
)
from dtbdd.space.arrays import Array
from dtbdd.space.frames import Frame, settled, unmasked


@dataclass(eq=False, repr=False, kw_only=True)
class _Learner(BaseEstimator):
    nominal: Any = None
    nominal_splits: str = "multiway"
    max_depth: int | None = None
    min_samples_leaf: int = 1
    max_impurity: float = 0.0
    min_gain: float = 0.0
    attribute_costs: Any = None
    validation_fraction: float | None = None
    random_state: Any = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. Columns of words or of pandas categories are nominal; None and NaN are missing."""
        recipe = self._recipe()
        names, columns, nominal = self._columns(X, reset=True)
        nominal |= nominal_positions(self.nominal, names, len(columns))
        schema, y = describe(names, columns, nominal), self._target(y, columns[0])
        target, classes = y, None
        if isinstance(self, ClassifierMixin):
            (target, classes), self.classes_ = labels_of(y), np.unique(y)
        data = TrainingData(schema, matrix_of(schema, columns), target, classes, weights_of(sample_weight, len(y)))
        self._grown = induce(data, recipe)
        self.tree_ = self._grown.tree()
        return self

    def prune(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Replace by a leaf every subtree that does no better on this validation set."""
        matrix = self._matrix(X)
        target, classes = self._target(y, matrix), self._grown.classes
        if classes is not None:
            target, found = labels_of(target)
            if unknown := [label for label in found if label not in classes]:
                raise InputError(f"the validation set has the class {unknown[0]!r}, which training did not have")
            target = np.array([classes.index(label) for label in found])[target]
        validation = TrainingData(self._grown.schema, matrix, target, classes, weights_of(sample_weight, len(target)))
        self._grown = self._grown.pruned(validation)
        self.tree_ = self._grown.tree()
        return self

    def apply(self, X: Any) -> Array:
        """The node of `tree_` at which each row ends."""
        matrix = self._matrix(X)
        return self.tree_.nodes.descend(matrix)[0]

    def _recipe(self) -> Recipe:
        given = self.get_params(deep=False)
        if isinstance(given["random_state"], np.random.RandomState):
            given["random_state"] = given["random_state"].randint(2**31)
        chosen = {field.name: given[field.name] for field in fields(Recipe) if field.name in given}
        return Recipe(bottom_up="clusters_per_class" in given, **chosen)

    def _columns(self, X: Any, reset: bool) -> tuple[list[str] | None, list[Array], set[int]]:
        X = unmasked(settled(X))
        if isinstance(X, Frame):  # scikit-learn sees no names in it.
            return self._frame_columns(X, reset)
        if not hasattr(X, "columns") or 0 in X.shape:
            # NumPy would turn the numbers in a list of mixed rows into text.
            mixed = isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US"
            X = check_array(X, dtype=object if mixed else None, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return columns_of(X)

    def _frame_columns(self, frame: Frame, reset: bool) -> tuple[list[str] | None, list[Array], set[int]]:
        if not len(frame) or not frame.names:
            raise InputError("X needs rows and columns")
        if reset:
            self.n_features_in_, self.feature_names_in_ = len(frame.names), np.array(frame.names, dtype=object)
        elif hasattr(self, "feature_names_in_") and list(frame.names) != list(self.feature_names_in_):
            raise InputError("the columns must have the names, and the order, that they had in fit")
        elif len(frame.names) != self.n_features_in_:
            raise InputError(f"X has {len(frame.names)} features, but there were {self.n_features_in_} in fit")
        return columns_of(frame)

    def _target(self, y: Any, rows: Array) -> Array:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        labelled = isinstance(self, ClassifierMixin)
        y = check_array(y, ensure_2d=False, dtype=None if labelled else np.float64, input_name="y", estimator=self)
        y = column_or_1d(y, warn=True)
        check_consistent_length(rows, y)
        if labelled:
            check_classification_targets(y)
        return y

    def _matrix(self, X: Any) -> Array:
        check_is_fitted(self)
        return matrix_of(self.tree_.schema, self._columns(X, reset=False)[1])


@dataclass(eq=False, repr=False, kw_only=True)
class _Classifier(ClassifierMixin, _Learner):
    cost_matrix: Any = None

    def predict(self, X: Any) -> Array:
        """Each row's class: the commonest at its leaf, or with a `cost_matrix` the cheapest."""
        leaves = self.apply(X)
        assert self.tree_.label is not None
        return self.classes_[self.tree_.label[leaves]]

    def predict_proba(self, X: Any) -> Array:
        """The share of each class among the training rows at each row's leaf."""
        leaves = self.apply(X)
        return self._grown.values[leaves]


@dataclass(eq=False, repr=False)
class TopDownClassifier(_Classifier):
    """A decision tree grown from the root, each split being the best under `criterion`.

    Parameters
    ----------
    criterion : a name in `CRITERIA`, or a function from a count table (branches by classes) to a score to maximise.
    nominal : names or positions of columns of numbers that are categories.
    nominal_splits : "multiway" for a branch per value, or "two-way". twoing, angular and ks always split two-way.
    max_depth : the most tests on a path.
    min_samples_leaf : the fewest training rows in a branch.
    max_impurity : a node whose Gini impurity is at most this becomes a leaf.
    min_gain : the least score, before costs, for which a node is split.
    attribute_costs : a cost per column, or a mapping from some columns to costs. A split's score is divided by it.
    cost_matrix : `[true][predicted]` in the order of `classes_`, or a mapping from (true, predicted) to a cost.
        Leaves take the class with the least expected cost, and pruning minimises cost.
    validation_fraction : hold this share of the rows out, and prune on it. `prune` takes a set of your own.
    random_state : chooses the rows that are held out. Nothing else is random.

    Attributes
    ----------
    tree_ : the `Tree`, with labels, and class shares as scores.
    """

    criterion: Any = "gini"


@dataclass(eq=False, repr=False)
class BottomUpClassifier(_Classifier):
    """A decision tree that follows a hierarchy of clusters, built from the rows up.

    Each class is cut into `clusters_per_class` Ward clusters (None: one per row), and the nearest clusters are
    joined until one group is left. Each split is then the test that best tells a group's two halves apart.
    The other parameters and `tree_` are those of `TopDownClassifier`.
    """

    clusters_per_class: int | None = 2


class TopDownRegressor(RegressorMixin, _Learner):
    """A tree with means at its leaves, each split being the one that lowers the variance most.

    The parameters are those of `TopDownClassifier`; `max_impurity` and `min_gain` are variances.
    """

    def predict(self, X: Any) -> Array:
        """The mean of the training rows at each row's leaf."""
        leaves = self.apply(X)
        return self._grown.values[leaves, 0]
