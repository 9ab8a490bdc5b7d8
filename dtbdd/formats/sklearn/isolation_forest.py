"""`IsolationForest`: a sum of path lengths, whose link gives the decision function."""

from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.formats.sklearn.trees import describe, is_before_1_4, read_members
from dtbdd.trees.nodes import LEAF
from ensembles.additive import Additive
from ensembles.links import isolation_link


def read_isolation_forest(estimator: Any) -> Additive:
    from sklearn.ensemble._iforest import _average_path_length

    members = estimator.estimators_
    subsets = None if estimator._max_features == estimator.n_features_in_ else estimator.estimators_features_
    lengths = zip(estimator._decision_path_lengths, estimator._average_path_length_per_tree, strict=True)
    per_node = np.concatenate([depth + rest - 1.0 for depth, rest in lengths])
    nodes, values = read_members(estimator, members, False, subsets, per_node[:, None])
    divisor = float(len(members) * _average_path_length([estimator._max_samples])[0])
    if not divisor:  # Fitted on one row: scikit-learn takes the quotient for 1.
        values, divisor = (nodes.split == LEAF)[:, None] * 1.0, len(members)
    takes_all = not is_before_1_4(members[0])
    fields, link = describe(estimator, missing=takes_all), isolation_link(-float(estimator.offset_), float32=False)
    features = tuple(replace(feature, infinite=takes_all) for feature in fields["schema"].features)
    return Additive(
        nodes=nodes,
        values=values,
        first_output=np.zeros(len(members), np.int32),
        base=np.zeros(1),
        divisor=divisor,
        link=link,
        rule=link.pull_back(0.0),
        classes=(-1, 1),
        schema=replace(fields["schema"], features=features),
        source=fields["source"],
    )
