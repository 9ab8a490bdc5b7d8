"""The family of wrappers: calibrators, cut-offs, transformed targets and IsolationForest, and their exports."""

import copy
from dataclasses import replace

import lightgbm
import numpy as np
import skl2onnx
import xgboost
from sklearn import ensemble, preprocessing, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multioutput import MultiOutputRegressor

import dtbdd
from dtbdd.formats.native.snapshot import write_json
from tests.soak import edits, subjects
from tests.soak.data import make_table, pick
from tests.soak.relatives import Relatives
from tests.soak.subjects import Outputs, Subject

OPSETS = {"": 17, "ai.onnx.ml": 3}


def inner_model(kind, role, count=3):
    """An unfitted estimator. `role` is "Classifier" or "Regressor"."""
    if kind == "XGB":
        return getattr(xgboost, kind + role)(n_estimators=count, max_depth=2, n_jobs=1)
    if kind == "LGBM":
        return getattr(lightgbm, kind + role)(
            n_estimators=count, num_leaves=4, min_child_samples=3, n_jobs=1, verbose=-1
        )
    if kind == "DecisionTree":
        return getattr(tree, kind + role)(max_depth=3, random_state=0)
    size = {"max_iter" if kind.startswith("Hist") else "n_estimators": count}
    return getattr(ensemble, kind + role)(max_depth=2, random_state=0, **size)


def _subject(name, model, layout):
    def run(table):
        if classes is None:
            return Outputs(None, model.predict(table))
        return Outputs(model.predict(table), (model.decision_function if detector else model.predict_proba)(table))

    detector = isinstance(model, ensemble.IsolationForest)
    classes = (-1, 1) if detector else tuple(model.classes_.tolist()) if hasattr(model, "classes_") else None
    cuts = dtbdd.load(model).nodes.splits.threshold  # These only say where to put rows.
    return Subject(name, model, run, layout, "wrapper", "wrapped", classes, False, tuple(cuts[np.isfinite(cuts)]))


def _graph(name, proto, layout):
    subject = subjects.of_onnx(name, proto, layout)
    if not any(node.op_type == "Pow" for node in proto.graph.node):
        return subject
    return replace(subject, classes=(-1, 1), link="graph", run=lambda table: _detected(subject, proto, table))


def _detected(subject, proto, table):
    session = subjects.onnxruntime.InferenceSession(subject.source)
    label, decision = session.run(None, {proto.graph.input[0].name: np.asarray(table, dtype=np.float32)})
    return Outputs(label.ravel(), decision)


class Wrapped(Relatives):
    def __init__(self, random):
        self.random, self.library, self.members, self.twins, self.skipped = random, "wrapper", [], [], []
        self.kind = pick(random, *["RandomForest", "GradientBoosting"] * 2, "DecisionTree", "XGB", "LGBM")
        make = pick(random, *[self._calibrated] * 4, self._cut_off, self._targets, self._isolation)
        self.recipe = f"{make.__name__[1:]} {self.kind}"
        self.table = make_table(random, "array", "none" if self.kind == "GradientBoosting" else "all")
        make()
        if self.members:
            snapshot = write_json(dtbdd.load(self.members[0].source)).encode()
            self.members.append(replace(self.members[0], name="snapshot", source=snapshot))

    def _subject(self, name, model, layout):
        return _subject(name, model, layout)

    def _fit(self, name, model, target):
        return self.add(name, lambda: model.fit(self.table.shaped, target))

    def _export(self, model):
        row = np.zeros((1, self.table.rows.shape[1]), np.float32)
        if self.kind in ("XGB", "LGBM") and not isinstance(model, ensemble.IsolationForest):
            return
        if proto := self.attempt("export", lambda: skl2onnx.to_onnx(model, row, target_opset=OPSETS)):
            self.add("onnx", lambda: proto, wrap=_graph)
            if not isinstance(model, ensemble.IsolationForest):
                how, edited = edits.edit_onnx(self.random, proto)
                self.add(f"onnx {how}", lambda: edited, wrap=_graph)

    def _calibrated(self):
        method = pick(self.random, "sigmoid", "sigmoid", "isotonic", "isotonic", "temperature")
        target = np.unique(self.table.target(pick(self.random, "binary", "binary", "multi")), return_inverse=True)[1]
        inner = inner_model(self.kind, "Classifier")
        self.model = CalibratedClassifierCV(inner, method=method, cv=2, ensemble=bool(self.random.integers(2)))
        if not self._fit("model", self.model, target):
            return
        if method != "temperature":
            self._export(self.model)
        self.change("float32 calibrators", lambda model: _recalibrate(model, lambda x: x.astype(np.float32)))
        factor = 1 - pick(self.random, 1e-7, 1e-5, 1e-3, 0.3)
        self.change(f"calibrators times {factor}", lambda model: _recalibrate(model, lambda x: x * factor))
        self.change("folds reversed", lambda model: model.calibrated_classifiers_.reverse())
        if target.max() == 1:
            self._fit("cut-off", FixedThresholdClassifier(FrozenEstimator(self.model), threshold=0.4), target)

    def _cut_off(self):
        target, inner = self.table.indices(2), inner_model(self.kind, "Classifier")
        self._fit("bare", inner, target)
        values = inner.predict_proba(self.table.shaped)
        for first in 0, 1:
            cutoff = pick(self.random, 0.5, 0.2, float(pick(self.random, *values[:, first])))
            wrapper = FixedThresholdClassifier(FrozenEstimator(inner), threshold=cutoff, pos_label=first)
            self._fit(f"class {first} from {cutoff}", wrapper, target)
        tuned = TunedThresholdClassifierCV(copy.deepcopy(inner), cv=2, thresholds=8)
        if self._fit("tuned", tuned, target):
            self._export(tuned)

    def _targets(self):
        target, inner = self.table.target("positive"), inner_model(self.kind, "Regressor")
        scaler = pick(self.random, "Standard", "MinMax", "Robust", "MaxAbs") + "Scaler"
        if self.random.random() < 0.3:
            several = MultiOutputRegressor(inner)
            self._fit("two targets", several, np.c_[target, -target])
            self._fit("targets swapped", copy.deepcopy(several), np.c_[-target, target])
            self._export(several)
            return
        self._fit(scaler, TransformedTargetRegressor(inner, transformer=getattr(preprocessing, scaler)()), target)
        self._fit("log1p", TransformedTargetRegressor(inner, func=np.log1p, inverse_func=np.expm1), target)
        self._fit("sqrt", TransformedTargetRegressor(inner, func=np.sqrt, inverse_func=np.square), target)
        self._fit("bare", inner, np.log1p(target))

    def _isolation(self):
        settings = {"max_features": pick(self.random, 1.0, 2), "contamination": pick(self.random, "auto", 0.2)}
        self.model = ensemble.IsolationForest(n_estimators=3, max_samples=8, random_state=0, **settings)
        if self._fit("model", self.model, None):
            self._export(self.model)
            self.change("offset moved", lambda model: setattr(model, "offset_", model.offset_ + 0.01))
            self.change("copied", lambda model: None)


def _recalibrate(model, change):
    for calibrator in model.calibrated_classifiers_[-1].calibrators:
        for name in {"a_", "b_", "beta_", "y_thresholds_"} & vars(calibrator).keys():
            setattr(calibrator, name, change(value := getattr(calibrator, name)).astype(value.dtype))
        if hasattr(calibrator, "y_thresholds_"):
            calibrator._build_f(calibrator.X_thresholds_, calibrator.y_thresholds_)
