"""The report: one HTML page without scripts, which loads nothing."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from dtbdd.checkers.result import Result, Witness
from dtbdd.comparison.questions import Comparison
from dtbdd.deadline import SMALL
from dtbdd.diagrams.proposition import expanded, has_large_tree
from dtbdd.errors import UsageError
from dtbdd.properties.findings import Checked
from dtbdd.report import properties
from dtbdd.report.bounds import bounds_html
from dtbdd.report.maps import maps_html
from dtbdd.report.paths import Paths
from dtbdd.report.plane import locate, plane_through
from dtbdd.report.templates import render
from dtbdd.report.wording import verdicts as wording
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.values import spell
from dtbdd.trees.model import Model

if TYPE_CHECKING:
    from dtbdd.changes.diff_result import Diff

_MOST_SCORES = 12
_TITLES = {"rejects": "Input", "label": "Label", "votes": "Votes", "scores": "Score", "output": "Output"}


def to_html(found: "Result | Diff | Checked", names: Sequence[str] = ("", "")) -> str:
    """What `compare`, `diff` or `check` found, as a page of its own. `names` says what to call the models."""
    if isinstance(found, Checked):
        return properties.page(found, names if isinstance(names, str) else ", ".join(filter(None, names)))
    return str(render("page.html", report=Markup(fragment(found, names)), verdict=found.verdict, names=names))


def fragment(found: "Result | Diff", names: Sequence[str] = ("", "")) -> str:
    """The report for use inside another page. Its styles reach nothing outside it."""
    result = found if isinstance(found, Result) else getattr(found, "result", None)
    if not isinstance(result, Result):
        raise UsageError(f"a report takes what compare, diff or check returns, not {type(found).__name__}")
    if isinstance(names, str) or len(names) != 2:
        raise UsageError("names must be a pair, one for each model")
    comparison = result.comparison  # A result that was pickled has no models.
    if comparison and comparison.on_diagrams:
        comparison = None if has_large_tree(*expanded(*comparison.given)) else comparison.as_trees()
    models = comparison.plain.models if comparison else (None, None)
    parts: dict[str, Any] = {"result": result, "names": names, "models": models, "output_rows": _rows}
    parts["bounds"] = bounds_html(result.study.history) if result.study else ""
    if isinstance(found, Result):
        parts |= _pictures(comparison, result, _time_left(comparison, result))
        return str(render("report.html", words=("Left", "Right"), **parts))
    from dtbdd.report.change import change_parts

    timeout = found.provenance["options"]["timeout"] if found.provenance else None
    parts |= _pictures(comparison, result, Budget(None if timeout is None else max(0, timeout - result.seconds)))
    return str(render("change.html", words=("Old", "New"), diff=found, **parts, **change_parts(found)))


def _time_left(comparison: Comparison | None, result: Result) -> Budget:
    """What the verdict has left of the timeout. Small models are drawn in any case."""
    if comparison is None or len(comparison.pair.trees.test) < SMALL:
        return Budget()
    timeout = None if result.options is None else result.options["timeout"]
    return Budget(None if timeout is None else max(0, timeout - result.seconds))


def _pictures(comparison: Comparison | None, result: Result, budget: Budget) -> dict[str, Any]:
    """The paths and the map, as far as there is time for them."""
    parts, witness = {"paths": "", "maps": "", "late": False}, result.witness
    if not witness or not comparison or "rejects" in witness.left | witness.right or None in witness.row:
        return parts
    try:
        budget.check()
        point = locate(comparison.pair.cells, witness)
        paths = Paths(comparison.pair, witness, point)
        parts["paths"] = paths.html()
        # A map holds all axes but two, and counters would move with those.
        if not comparison.pair.cells.derived:
            plane = plane_through(comparison, witness, point, paths.axes(), budget)
            parts["maps"] = maps_html(comparison.pair, plane) if plane else ""
    except OutOfBudget:
        parts["late"] = True
    return parts


def _rows(witness: Witness, models: Sequence[Model | None]) -> Iterator[tuple[str, bool, list[list[str]]]]:
    """Per kind of output: its title, whether it differs, and each model's lines."""
    pairs = zip(witness.left.get("scores", ()), witness.right.get("scores", ()), strict=False)
    apart = [f"{ours:.7g}" != f"{theirs:.7g}" for ours, theirs in pairs if ours != theirs]
    digits = 17 if apart and not any(apart) else 7  # All, if it takes more to tell two scores apart.
    left, right = _outputs(witness.left, models[0], digits), _outputs(witness.right, models[1], digits)
    titles = _TITLES
    if "output" in left | right:
        chances = all(0 <= p <= 1 for side in (witness.left, witness.right) for p in side.get("output", ()))
        classifiers = all(model and model.classes for model in models)
        titles = titles | {"scores": "Raw score", "output": "Probability" if chances and classifiers else "Output"}
    for key, title in titles.items():
        if key in left or key in right:
            differs = {"output": "score"}.get(key, key.removesuffix("s")) in ("reject", *witness.left["differs"])
            yield title, differs, [own.get(key, ["-"]) for own in (left, right)]


def _outputs(side: dict[str, Any], model: Model | None, digits: int) -> dict[str, list[str]]:
    if "rejects" in side:
        return {"rejects": [wording.output_text(side)]}
    lines = {"label": [spell(side["label"])]} if "label" in side else {}
    for key in wording.score_keys(side):
        lines[key] = [f"{value:.{digits}g}" for value in side[key]]
        if model and model.classes and len(model.classes) == len(side[key]):
            lines[key] = [f"{text} for {spell(c)}" for text, c in zip(lines[key], model.classes, strict=True)]
    if "votes" in side:
        lines["votes"] = [f"{count:,} for {spell(label)}" for label, count in side["votes"]]
    return {key: own[:_MOST_SCORES] + ["…"] * (len(own) > _MOST_SCORES) for key, own in lines.items()}
