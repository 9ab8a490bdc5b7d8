"""Models for the picture tests."""

import json

import numpy as np

import dtbdd

LOAN = "[age <= 30](student(approve, [income <= 40000](refuse, approve)), [income <= 25000](refuse, approve))"
STRICTER = LOAN.replace("age <= 30", "age < 30")
ODD_NAMES = [
    "<script>alert(1)</script>",
    "a\"b'c\\N\\",
    "[red]x[/red]{y|z}",
    "&lt;&amp;]]>",
    "年齢 גיל возраст",
    "\x1b[31m\n\0\u202e",
    "</style><img src=x>",
]


def odd_pair(name):
    """Two trees that differ, with `name` as a feature, a category and a class."""
    word, other = json.dumps(name), json.dumps(name + "2")
    return [
        dtbdd.parse(f"[{word} <= {cut}]({other}{{{word}: {word}, *: plain}}, [z <= 0](plain, {other}))")
        for cut in (1, 2)
    ]


def data(classes=2, rows=400):
    X = np.random.default_rng(0).normal(size=(rows, 5))
    return X, np.digitize(X[:, 0] * X[:, 1] + X[:, 2], np.linspace(-1, 1, classes + 1)[1:-1])


def boosted(trees, classes=2, seed=0, rows=400):
    import lightgbm

    settings = {"n_jobs": 1, "verbose": -1, "colsample_bytree": 0.6, "learning_rate": 0.02, "min_child_samples": 5}
    return lightgbm.LGBMClassifier(n_estimators=trees, random_state=seed, **settings).fit(*data(classes, rows))


def exported(model, path):
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType

    export = convert_lightgbm(model, initial_types=[("x", FloatTensorType([None, 5]))], zipmap=False)
    path.write_bytes(export.SerializeToString())
    return path
