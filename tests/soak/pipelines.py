"""The family of random pipelines, their edits and their exports. These read raw frames, and are judged here."""

import copy
import functools
import itertools

import numpy as np
import onnxruntime
import pandas as pd
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm
from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost
from skl2onnx import to_onnx, update_registered_converter
from skl2onnx.common.shape_calculator import (
    calculate_linear_classifier_output_shapes,
    calculate_linear_regressor_output_shapes,
)
from sklearn.base import is_classifier
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_extraction import DictVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import dtbdd
from dtbdd.errors import InternalError
from tests.formats.sklearn.pipelines import (
    ON_CATEGORIES,
    ON_NUMBERS,
    RUN_ON_NUMBERS,
    RUN_ON_WORDS,
    WORDS,
    columns,
    customers,
    edge_rows,
    refusals,
    typed,
)
from tests.soak import certifying, written
from tests.soak.data import Layout, pick
from tests.soak.handing import hand
from tests.soak.other_greens import fault_in_gates, fault_in_properties
from tests.soak.rule import Claim, Rule, in_types
from tests.soak.subjects import Outputs, Subject

LAST = (
    (DecisionTreeRegressor, DecisionTreeClassifier, {"max_depth": 5, "random_state": 0}),
    (RandomForestRegressor, RandomForestClassifier, {"n_estimators": 3, "max_depth": 3, "random_state": 0}),
    (GradientBoostingRegressor, GradientBoostingClassifier, {"n_estimators": 3, "random_state": 0}),
    (XGBRegressor, XGBClassifier, {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}),
    (
        LGBMRegressor,
        LGBMClassifier,
        {"n_estimators": 3, "num_leaves": 6, "min_child_samples": 4, "verbose": -1, "n_jobs": 1},
    ),
)
_CONSTANTS = "mean_", "scale_", "min_", "center_", "statistics_", "target_mean_", "lambdas_", "quantiles_"
_ODD_WORDS, _ODD_NUMBERS = (np.nan, None, "unseen"), (np.nan, np.inf, -np.inf, -1.0, 0.5, 1e9)
_ODD_TABLES, _EDGE_ROWS, _GATED_EVERY = 6, 1_500, 3
_BY_COLUMN = "imputer_dict_", "right_tail_caps_"


def soak_pipelines(random, only, say, tally, place, most):
    frame, members = _relatives(random, tally)
    others = list(itertools.combinations(members, 2))
    first = len(members) - 1
    pairs = others[:first] + [others[at] for at in first + random.permutation(len(others) - first)]
    models = {name: _loaded(thing) for name, thing in members.items()}
    subjects = {name: _subject(name, members, models[name]) for name in members}
    judge = _Judge(frame, [model for model in models.values() if not isinstance(model, str)], random)
    if only is None:
        _judge_written(members["pipeline"], frame, tally, place)
        _judge_properties(subjects["pipeline"], judge, tally, place)
    for number, names in enumerate(pairs[:most]):
        names, dtype = names[:: pick(random, 1, -1)], pick(random, None, None, None, "float32", "float64")
        if only not in (None, number):
            continue
        tally.counts["pairs"] += 1
        if refused := [models[name] for name in names if isinstance(models[name], str)]:
            tally.counts["refused"] += 1
            tally.notes["refused", refused[0][:100]] += 1
            continue
        pair, asked = tuple(map(subjects.get, names)), {"on": "all", "domain": dtbdd.Domain(dtype=dtype)}
        try:
            result = dtbdd.compare(*map(models.get, names), **asked, timeout=10, jobs=1)
        except dtbdd.errors.ScopeError as error:
            tally.counts["refused"] += 1
            tally.notes["refused", str(error)[:100]] += 1
            continue
        tally.counts[str(result.verdict)] += 1
        fault, where = None, f"{place} --pair {number} [pipelines] {names} {dtype}"
        if result.verdict == "different":
            fault = _fault_in_witness(result.witness, pair, frame, dtype)
        elif result.verdict == "equivalent":
            tally.counts["banded"] += result.band is not None
            fault = judge.fault_in_green(Claim.of(result), pair, dtype)
            fault = fault or certifying.judge(result, [models[name] for name in names], asked, tally)
        else:
            tally.notes["unknown", result.reason[:60]] += 1
        if fault:
            tally.wrong(where, f"{result.verdict}, {fault}")
        if number % _GATED_EVERY == 0:
            fault = fault_in_gates(np.random.default_rng(number), pair, frame, judge.fault_in_green, tally)
            if fault:
                tally.wrong(where, f"gate {fault}")
        if say:
            say(f"{members['pipeline']}\n{names} {dtype}\n{result}")


class _Judge:
    """The models only suggest where to look: on and beside their thresholds."""

    def __init__(self, frame, models, random):
        self.frame, self.models, self.rule = frame, models, Rule()
        # Each table costs a call of each real pipeline, so a seed takes only some of the odd values.
        odd = [(name, value) for name in frame for value in (_ODD_WORDS if name in WORDS else _ODD_NUMBERS)]
        self.odd = [odd[at] for at in random.permutation(len(odd))[:_ODD_TABLES]]
        self.column = pick(random, *(name for name in frame if name not in WORDS))
        self.tables = functools.cache(self._make_tables)

    def _make_tables(self, dtype):
        random, few = np.random.default_rng(0), self.frame.dropna()[:12].reset_index(drop=True)
        parts = {"training": self.frame, "rounded": self.frame.dropna().round()}
        for name, value in self.odd:
            column = pd.Series([value] * len(few), dtype=few[name].dtype)
            parts[f"{name} = {value}"] = few.assign(**{name: column})
        for numbers in np.float32, np.float64:
            edges = pd.concat([edge_rows(model, self.frame, numbers, random, 1) for model in self.models])
            edges = typed(edges.sample(min(len(edges), _EDGE_ROWS), random_state=0, ignore_index=True), np.float64)
            odd = np.any([no for model in self.models for no in refusals(model, edges)], axis=0)
            odd |= (edges.select_dtypes("float").abs() > 1e30).any(axis=1)
            if not odd.all():
                parts[f"{numbers.__name__} edges"] = edges[~odd]
        tables = (in_types(name, table.reset_index(drop=True), dtype) for name, table in parts.items())
        return list(itertools.chain(*tables))

    def fault_in_green(self, claim, pair, dtype=None):
        return self.rule.fault(claim, pair, self.tables(dtype))


def _subject(name, members, model):
    pipeline, member = members["pipeline"], members[name]
    classes = tuple(pipeline.classes_.tolist()) if is_classifier(pipeline) else None
    library = "onnx" if isinstance(member, bytes) else "sklearn"
    return Subject(name, model, functools.partial(_real, member), Layout(None), library, classes=classes)


def _judge_written(pipeline, frame, tally, place):
    for dtype in "float64", "float32":
        if fault := written.judge(pipeline, lambda rows: _for_graph(pipeline, rows), [frame], tally, dtype):
            tally.wrong(f"{place} --count 1 [pipelines]", f"{dtype} graph, {fault}")


def _judge_properties(subject, judge, tally, place):
    if isinstance(subject.source, str):
        return
    names = {at: name for at, name in enumerate(judge.frame) if name == judge.column}
    if fault := fault_in_properties(np.random.default_rng(0), subject, names, judge.tables(None), judge.rule, tally):
        tally.wrong(f"{place} --count 1 [pipelines]", f"property {fault}")


def _for_graph(pipeline, rows):
    real = _real(pipeline, rows)
    return real if is_classifier(pipeline) else real._replace(values=real.values[:, 0])


def _loaded(thing):
    try:
        return dtbdd.load(thing)
    except InternalError:
        raise
    except dtbdd.Error as error:
        return str(error)


def _relatives(random, tally):
    numbers, categories = pick(random, *ON_NUMBERS, *RUN_ON_NUMBERS), pick(random, *ON_CATEGORIES, *RUN_ON_WORDS)
    last = random.integers(len(LAST))
    threshold = pick(random, 0, 0, 1)
    missing = numbers.startswith("nan") and categories.startswith("nan") and (last > 2 or (last < 2 and not threshold))
    frame, target = customers(int(random.integers(2**31)), 80, missing and random.random() < 0.5)
    frame = frame.drop(columns="note")
    front = columns(numbers, categories, pick(random, WORDS, WORDS, ["debts", *WORDS]), sparse_threshold=threshold)
    then = pick(random, [], [], [], [MaxAbsScaler()], [StandardScaler(with_mean=False)])
    regressor, classifier, settings = LAST[last]
    fits_trees = numbers == "tree bins" or categories == "tree codes"  # These refuse a target of two values.
    if classes := pick(random, 0, 0, 3 if fits_trees else 2, 3):
        target = np.digitize(target, np.quantile(target, np.arange(1, classes) / classes))
        if classifier is not XGBClassifier:
            target = np.array(pick(random, [0, 1, 2], [7, -1, 3], ["low", "mid", "high"]))[target]
    learns_target = numbers in ("selected", "tree bins") or "target" in categories or categories in RUN_ON_WORDS
    if classes and learns_target:  # These steps take it for a number.
        target = np.unique(target, return_inverse=True)[1]
    model = (classifier if classes else regressor)(**settings)
    if random.random() < 0.2:
        other = LAST[pick(random, 3, 4)]
        both = [("first", model), ("second", other[bool(classes)](**other[2]))]
        model = VotingClassifier(both, voting="soft") if classes else VotingRegressor(both)
    elif random.random() < 0.2:
        model = (BaggingClassifier if classes else BaggingRegressor)(model, 2, random_state=0)
    if not missing and random.random() < 0.15:
        front = DictVectorizer(sparse=bool(threshold) and last > 2)
    if classes and random.random() < 0.3:
        pipeline = make_sampling_pipeline(front, *then, RandomOverSampler(random_state=0), model)
    else:
        pipeline = make_pipeline(front, *then, model)
    pipeline.fit(_handed(pipeline, frame), target)
    members = {"pipeline": pipeline, "copy": copy.deepcopy(pipeline)}
    try:
        update_registered_converter(XGBRegressor, "XGB", calculate_linear_regressor_output_shapes, convert_xgboost)
        update_registered_converter(
            LGBMRegressor, "LGBM", calculate_linear_regressor_output_shapes, convert_lightgbm, options={"split": None}
        )
        choices = {"nocl": [True, False], "zipmap": [True, False]}
        for kind, convert in (XGBClassifier, convert_xgboost), (LGBMClassifier, convert_lightgbm):
            update_registered_converter(
                kind, kind.__name__, calculate_linear_classifier_output_shapes, convert, options=choices
            )
        options, opsets = {"zipmap": False} if classes else None, {"": 17, "ai.onnx.ml": 3}
        export = to_onnx(pipeline, typed(frame[:1], np.float32), options=options, target_opset=opsets)
        _session(export.SerializeToString())
        members["export"] = export.SerializeToString()
    except Exception as error:  # The exporters lack some steps, and write graphs that do not load for others.
        tally.counts["skipped"] += 1
        tally.notes["skipped", f"no export: {str(error)[:80]}"] += 1
    for number in range(4):
        edited = copy.deepcopy(pipeline)
        members[f"{_edit(random, edited)} {number}"] = edited
    return frame, members


def _handed(pipeline, rows):
    return rows.to_dict("records") if isinstance(pipeline[0], DictVectorizer) else rows


def _edit(random, pipeline):
    if isinstance(pipeline[0], DictVectorizer):
        pipeline[0].dtype = pick(random, np.float32, np.float64)
        return "dtype"
    parts = [part for _, part, _ in pipeline[0].transformers_] + [step for _, step in pipeline.steps[1:-1]]
    steps = [step for part in parts for step in (dict(part.steps).values() if hasattr(part, "steps") else [part])]
    places = [
        (step, name) for step in steps for name in (*_CONSTANTS, "categories_") if getattr(step, name, None) is not None
    ]
    places = [
        (step, name) for step, name in places if name == "categories_" or np.asarray(getattr(step, name)).dtype == float
    ]
    places += [(step, name) for step in steps for name in _BY_COLUMN if "income" in getattr(step, name, ())]
    step, name = pick(random, *places, (pipeline[0], "sparse_output_"))
    if name in _BY_COLUMN:
        getattr(step, name)["income"] *= pick(random, 1 + 2e-16, 1 + 1e-7, 1.02)
    elif name == "sparse_output_":
        step.sparse_output_ = False
    elif name == "categories_":
        step.categories_[-1][:2] = step.categories_[-1][1::-1].copy()
    else:
        setattr(step, name, getattr(step, name) * pick(random, 1 + 2e-16, 1 + 1e-12, 1 + 1e-7, 1.02))
    return name


@functools.lru_cache(2)
def _session(export):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(export, options)


def _real(member, rows):
    """The labels, if any, and a row of values or probabilities for each of `rows`."""
    if not isinstance(member, bytes):
        table, last = _handed(member, rows), member[-1]
        for _, step in member.steps[:-1]:  # Once for both answers.
            table = table if isinstance(step, RandomOverSampler) else step.transform(table)
        if is_classifier(member):
            return Outputs(last.predict(table), last.predict_proba(table).astype(np.float64))
        return Outputs(None, last.predict(table).astype(np.float64)[:, None])
    session, rows = _session(member), typed(rows, np.float32)
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("integer").columns, np.float32))
    feed = {port.name: rows[[port.name]].to_numpy() for port in session.get_inputs()}
    *label, values = session.run(None, feed)
    return Outputs(label[0] if label else None, values.reshape(len(rows), -1).astype(np.float64))


def _fault_in_witness(witness, pair, frame, dtype):
    row = pd.DataFrame([witness.input], dtype=object)[list(frame)].astype(frame.dtypes)
    row = typed(row, np.float32 if "float32" in (dtype, witness.frame) else np.float64)
    if witness.frame == "int64":
        whole = [name for name in row.select_dtypes("float") if row[name][0] % 1 == 0]
        row = row.astype(dict.fromkeys(whole, np.int64))
    real, told = [hand(subject, row) for subject in pair], (witness.left, witness.right)
    if [found is None for found in real] == ["rejects" in side for side in told]:
        if None in real:
            return None
        alike = np.array_equal(real[0].values, real[1].values) and np.array_equal(real[0].label, real[1].label)
        if not alike and all(map(_as_told, real, told)):
            return None
    return f"the libraries give {real} on {witness.input}, not {told}"


def _as_told(real, told):
    if real.label is not None and real.label[0] != told["label"]:
        return False
    values = told.get("output", told["scores"])
    return np.allclose(real.values[0, -len(values) :], values, rtol=1e-6, atol=1e-6)
