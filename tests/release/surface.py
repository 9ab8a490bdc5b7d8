"""What a user's program can see of the dtbdd that is imported, as plain data. Only public paths are used."""

import contextlib
import importlib
import inspect
import io
import json
import pkgutil
import shutil
import sys
import tomllib
from pathlib import Path
from unittest import mock

import click

import dtbdd
import ensembles

STORED = Path(__file__).parent / "stored"
PROJECT = tomllib.loads((Path(dtbdd.__file__).parent.parent / "pyproject.toml").read_text())["project"]
ENTRY = PROJECT["scripts"]["dtbdd"]
DOCUMENTED = ["ensembles.majority:Majority", "dtbdd.limits:ENGINE_BYTES"]
ESTIMATORS = "TopDownClassifier", "TopDownRegressor", "BottomUpClassifier"
OPERATORS = {"__bool__", "__len__", "__iter__", "__getitem__", "__and__", "__or__", "__invert__", "_repr_html_"}
INPUTS = {
    "t.dt": "p(q(true, false), false)",
    "u.dt": "q(p(true, false), false)",
    "v.dt": "p(true, q(true, false))",
    "outvoted-q.dt": "majority(p(true, false), p(true, false), q(true, false))",
    "outvoted-r.dt": "majority(p(true, false), p(true, false), r(true, false))",
    "broken.dt": "p(true,",
    "rows.csv": "p,q,y\n" + "0,0,a\n0,1,b\n1,0,b\n1,1,b\n" * 4,
}
COMMAND_LINES = [
    "compare t.dt u.dt",
    "compare t.dt v.dt",
    "compare t.dt outvoted-q.dt",
    "compare outvoted-q.dt outvoted-r.dt --engine algebra",
    "compare lightgbm.json xgboost.json --match position",
    "compare lightgbm.json onnx.json --match position",
    "compare t.dt v.dt --replay",
    "compare t.dt broken.dt",
    "compare t.dt absent.dt",
    "compare t.dt u.dt --no-such-flag",
    "compare tree.pickle t.dt",
    "crosscheck t.dt v.dt",
    "diff t.dt v.dt --data rows.csv",
    "diff lightgbm.json xgboost.json --match position",
    "info t.dt",
    "draw t.dt",
    "convert t.dt -o converted.json",
    "predict t.dt rows.csv",
    "simplify outvoted-q.dt --exact",
    "dedupe t.dt u.dt v.dt",
    "rules t.dt",
    "prove t.dt u.dt",
    "prove t.dt v.dt",
    "verify swap.proof t.dt u.dt",
    "verify swap.proof t.dt v.dt",
    "learn rows.csv --target y",
    "learn rows.csv --target y --compare-criteria",
    "learn rows.csv --target y --audit t.dt",
]


def exports():
    modules = dtbdd, ensembles, dtbdd.learn
    names = [f"{module.__name__}:{name}" for module in modules for name in module.__all__]
    criteria = inspect.getmembers(dtbdd.learn.criteria, inspect.isfunction)
    names += [f"dtbdd.learn.criteria:{name}" for name, _ in criteria if not name.startswith("_")]
    return names + DOCUMENTED


def parameters(item):
    """Each parameter's name, kind and default. Functions and classes only."""
    if not (inspect.isroutine(item) or inspect.isclass(item)) or item in (dtbdd.Verdict, dtbdd.Error):
        return None
    try:
        found = inspect.signature(item).parameters.values()
    except ValueError:
        return None
    return [[p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in found if p.name[0] != "_"]


def members(item):
    """An object's public members, with the parameters of the methods that dtbdd defines."""
    found = {}
    for name in dir(item):
        if name in OPERATORS or not name.startswith("_"):
            method = inspect.getattr_static(item, name, None)
            ours = inspect.isfunction(method) and method.__module__.startswith(("dtbdd", "ensembles"))
            found[name] = parameters(method)[1:] if ours and name not in OPERATORS else None
    return found


def returned():
    """One of each kind of object that the public functions hand back."""
    t, u, v = (dtbdd.parse(INPUTS[name]) for name in ("t.dt", "u.dt", "v.dt"))
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 4, [0, 1, 1, 1] * 4
    result, found = dtbdd.compare(t, v), dtbdd.diff(t, v)
    total, other = (dtbdd.load(STORED / name) for name in ("lightgbm.json", "onnx.json"))
    fitted = {name: getattr(dtbdd.learn, name)().fit(X, y) for name in ESTIMATORS}
    proof, info = dtbdd.prove(t, u), dtbdd.info(t)
    return fitted | {
        "Tree": t,
        "Majority": ensembles.Majority([t, u, v]),
        "Additive": total,
        "Domain": dtbdd.Domain(),
        "Verdict": dtbdd.Verdict,
        "compare": result,
        "compare.witness": result.witness,
        "compare.scope": result.scope,
        "compare.causes[0]": dtbdd.compare(total, other, domain=dtbdd.Domain(match="position")).causes[0],
        "crosscheck": dtbdd.crosscheck(t, v),
        "diff": found,
        "diff.regions[0]": found.regions[0],
        "max_gap": dtbdd.max_gap(total, total),
        "dedupe": dtbdd.dedupe([t, u, v]),
        "prove": proof,
        "verify": dtbdd.verify(proof, t, v),
        "rules[0]": dtbdd.rules(t)[0],
        "to_formula": dtbdd.to_formula(t),
        "info": info,
        "info.sizes[stored]": info.sizes["stored"],
        "audit": dtbdd.audit(fitted["TopDownClassifier"], X, y),
        "compare_criteria": dtbdd.compare_criteria(X, y, holdout=0),
    }


def options():
    """Per command, its arguments by position and its options by every spelling."""
    module = importlib.import_module(ENTRY.partition(":")[0])
    (group,) = (item for item in vars(module).values() if isinstance(item, click.Group))
    context, found = click.Context(group), {}
    for name in ["", *group.list_commands(context)]:
        found[name] = own = {}
        for place, parameter in enumerate((group.get_command(context, name) if name else group).params):
            info = parameter.to_info_dict()
            facts = {key: info.get(key) for key in ("required", "nargs", "multiple", "is_flag")}
            # Versions of click differ in how they write "no default".
            facts |= {"default": info["default"] or None, "choices": list(info["type"].get("choices", ()))}
            spellings = info["opts"] + info["secondary_opts"] if isinstance(parameter, click.Option) else [str(place)]
            own |= dict.fromkeys(spellings, facts)
    return found


def prepare(folder):
    """Put the files that the command lines name in `folder`."""
    shutil.copytree(STORED, folder, dirs_exist_ok=True)
    for name, text in INPUTS.items():
        (Path(folder) / name).write_text(text)


def run(line, out=None):
    """The exit code and the output of a command line, in this process."""
    out = out or io.StringIO()
    with mock.patch.object(sys, "argv", ["dtbdd", *line.split()]), contextlib.redirect_stdout(out):
        try:
            pkgutil.resolve_name(ENTRY)()
        except SystemExit as end:
            return end.code, out.getvalue()
    return 0, out.getvalue()


def outcome(line):
    """A command line's exit code, without and with --json, and the keys of that JSON."""
    code, text = run(f"{line} --json")
    printed = json.loads(text)
    words = [printed.get("verdict"), printed.get("error", {}).get("kind")]
    return {"codes": [run(line)[0], code], "words": words, "keys": sorted(keys(printed))}


def keys(item, path=""):
    """The path to every value, with its JSON type unless it is null."""
    if isinstance(item, dict):
        return {path}.union(*(keys(value, f"{path}.{key}") for key, value in item.items()))
    if isinstance(item, list):
        return {path}.union(*(keys(value, f"{path}[]") for value in item))
    kind = {bool: "boolean", int: "number", float: "number", str: "string"}.get(type(item))
    return {path, f"{path}: {kind}"} if kind else {path}


def behaviour(model, rows):
    """What a model or an estimator gives on some rows."""
    found = {"predict": model.predict(rows).tolist()}
    if hasattr(model, "predict_proba"):
        found["predict_proba"] = model.predict_proba(rows).tolist()
    if hasattr(model, "tree_"):
        return found | {"tree_": str(model.tree_)}
    if isinstance(model, ensembles.Additive):
        found["scores"] = model.scores(rows).tolist()
    classes = model.classes and list(model.classes)
    return found | {"size": model.size, "feature_names": list(model.feature_names), "classes": classes}
