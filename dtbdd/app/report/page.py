"""The report: one HTML page without scripts, which loads nothing."""

import re
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import TYPE_CHECKING, Any

from dtbdd.app.report.bounds import bounds_html
from dtbdd.app.report.maps import maps_html
from dtbdd.app.report.markup import clip, escape
from dtbdd.app.report.paths import Paths
from dtbdd.app.report.plane import locate, plane_through
from dtbdd.checkers import wording
from dtbdd.checkers.result import Cause, Result, Witness
from dtbdd.errors import UsageError
from dtbdd.space.values import spell
from dtbdd.text import counted
from dtbdd.trees.model import Model

if TYPE_CHECKING:
    from dtbdd.app.diff import Diff
    from dtbdd.app.gap import Gap

_OPEN_FEATURES = 24
_MOST_FEATURES = 5_000
_MOST_ROWS = 100
_MOST_SCORES = 12
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def to_html(found: "Result | Diff", names: Sequence[str] = ("", "")) -> str:
    """What `compare` or `diff` found, as a page of its own. `names` says what to call the two models."""
    body = fragment(found, names)
    verdict = found.verdict.value.capitalize()
    title = f"{verdict}: {names[0]} and {names[1]}" if all(names) else verdict
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"><link rel="icon" href="data:,">'
        f"<title>{escape(title)} - dtbdd</title>"
        "<style>:root{color-scheme:light dark}body{max-width:60rem;margin:0 auto;padding:1rem}</style>"
        f"</head><body><main>\n{body}\n</main></body></html>\n"
    )


def fragment(found: "Result | Diff", names: Sequence[str] = ("", "")) -> str:
    """The report for use inside another page. Its styles reach nothing outside it."""
    result = found if isinstance(found, Result) else getattr(found, "result", None)
    if not isinstance(result, Result):
        raise UsageError(f"a report takes what compare or diff returns, not {type(found).__name__}")
    if isinstance(names, str) or len(names) != 2:
        raise UsageError("names must be a pair, one for each model")
    comparison, witness = result._context, result.witness  # A result that was pickled has no models.
    models = comparison.pair.models if comparison else (None, None)
    sections = [("witness", "Witness", _witness(witness, models) if witness else "")]
    sections.append(("causes", "Causes, from left to right", _causes(result.causes)))
    if witness and comparison:
        point = locate(comparison.pair.cells, witness)
        paths = Paths(comparison.pair, witness, point)
        plane = plane_through(comparison, witness, point, paths.axes())
        sections.append(("paths", "Paths to the witness", paths.html()))
        sections.append(("map", "Map through the witness", maps_html(comparison.pair, plane) if plane else ""))
    if not isinstance(found, Result):
        sections.append(("extent", "Where they disagree", _extent(found)))
        sections.append(("gap", "Largest score gap", _gap(found.gap, models) if found.gap else ""))
    sections.append(("bounds", "Bounds over time", bounds_html(comparison.history) if comparison else ""))
    sections.append(("scope", "Scope", _list(result.scope.lines)))
    style = resources.files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    return "\n".join(
        [
            f'<div class="dtbdd"><style>{style}</style>',
            _header(result, names, models),
            *(f'<section class="{key}"><h2>{title}</h2>{body}</section>' for key, title, body in sections if body),
            f'<p class="note">dtbdd, engine {escape(result.engine)}, {result.seconds:.3f} s</p></div>',
        ]
    )


def _header(result: Result, names: Sequence[str], models: Sequence[Model | None]) -> str:
    rows = "".join(
        f"<dt>{word}</dt><dd><code>{escape(name)}</code> "
        f'<span class="note">{"– " * bool(name and model)}{escape(_summary(model))}</span></dd>'
        for word, name, model in zip(("Left", "Right"), names, models, strict=True)
        if name or model
    )
    headline = wording.headline(result).replace("this input", "the input below")
    details = "".join(f"<p>{_sentence(line)}</p>" for line in wording.details(result))
    return (
        f'<header class="{result.verdict.value}"><h1 class="verdict">{result.verdict.value.capitalize()}</h1>'
        f'<p class="headline">{escape(headline[:1].upper() + headline[1:])}.</p>{details}</header><dl>{rows}</dl>'
    )


def _sentence(text: str) -> str:
    """Text in which no line ends inside an option or a number with an exponent."""
    return re.sub(r"--[a-z-]+|[0-9.]+e-[0-9]+", r'<span class="whole">\g<0></span>', escape(text))


def _summary(model: Model | None) -> str:
    if model is None:
        return ""
    return ", ".join(
        filter(None, [model.source, counted(len(model.nodes.roots), "tree"), counted(model.size, "split")])
    )


def _list(lines: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{escape(line)}</li>" for line in lines) + "</ul>"


def _witness(witness: Witness, models: Sequence[Model | None]) -> str:
    items = list(witness.input.items())
    if len(items) > _OPEN_FEATURES:
        items.sort(key=lambda item: item[1] == 0)
    values = [
        f"<li><bdi>{escape(spell(name))}</bdi> = <b><bdi>{escape(wording.value_text(value))}</bdi></b></li>"
        for name, value in items[:_MOST_FEATURES]
    ]
    values += [f"<li>and {len(items) - len(values):,} more, which --json lists</li>"] * (len(items) > len(values))
    text = f'<ul class="input">{"".join(values[:_OPEN_FEATURES]) or "<li>any input</li>"}</ul>'
    if rest := items[_OPEN_FEATURES:]:
        summary = counted(len(rest), "more feature") + ", all 0" * (rest[0][1] == 0)
        text += (
            f'<details><summary>{summary}</summary><ul class="input">{"".join(values[_OPEN_FEATURES:])}</ul></details>'
        )
    digits = _digits(witness)
    left, right = _outputs(witness.left, models[0], digits), _outputs(witness.right, models[1], digits)
    rows = []
    for key, title in ("label", "Label"), ("votes", "Votes"), ("scores", "Score"), ("output", "After the link"):
        if key in left or key in right:
            differs = ' class="differs"' * (key.removesuffix("s") in witness.left["differs"])
            cells = ("<br>".join(map(escape, side.get(key, ["-"]))) for side in (left, right))
            rows.append(f"<tr{differs}><th>{title}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>")
    return f"{text}<table><tr><td></td><th>Left</th><th>Right</th></tr>{''.join(rows)}</table>"


def _outputs(side: dict[str, Any], model: Model | None, digits: int) -> dict[str, list[str]]:
    lines = {"label": [spell(side["label"])]} if "label" in side else {}
    for key in "scores", "output":
        if key in side and (key == "scores" or side[key] != side.get("scores")):
            lines[key] = [f"{value:.{digits}g}" for value in side[key]]
            if model and model.classes and len(model.classes) == len(side[key]):
                lines[key] = [f"{text} for {spell(c)}" for text, c in zip(lines[key], model.classes, strict=True)]
    if "votes" in side:
        lines["votes"] = [f"{count:,} for {spell(label)}" for label, count in side["votes"]]
    return {key: own[:_MOST_SCORES] + ["…"] * (len(own) > _MOST_SCORES) for key, own in lines.items()}


def _digits(witness: Witness) -> int:
    """Seven, or all if it takes more to tell two scores apart."""
    pairs = zip(witness.left.get("scores", ()), witness.right.get("scores", ()), strict=False)
    apart = [f"{left:.7g}" != f"{right:.7g}" for left, right in pairs if left != right]
    return 17 if apart and not any(apart) else 7


def _causes(causes: Sequence[Cause]) -> str:
    items = [
        f"<li><b>{escape(cause.summary)}</b>"
        + f" ({_sentence(cause.remedy)} sets this aside)" * bool(cause.remedy)
        + f"<br><code>{escape(cause.example)}</code>" * bool(cause.example)
        + "</li>"
        for cause in causes
    ]
    return f"<ul>{''.join(items)}</ul>" if items else ""


def _gap(gap: "Gap", models: Sequence[Model | None]) -> str:
    bounds = f"{gap.lower:.7g}, proved" if gap.exact else f"At least {gap.lower:.7g}, at most {gap.upper:.7g}"
    reached = (
        f"<details><summary>An input with a gap of {gap.lower:.7g}</summary>{_witness(gap.witness, models)}</details>"
    )
    return f"<p><b>{bounds}</b>, in the scores that are compared.</p>" + reached * bool(gap.lower)


def _extent(found: "Diff") -> str:
    parts = []
    if found.share:
        parts.append(f"<p>They disagree in <b>{100 * float(found.share):.4g}%</b> of the cells.</p>")
    if found.regions:
        items = "".join(
            f"<li><code>{escape(clip(region.rule, 2000))}</code><br>{region.part}s differ"
            + (f" by more than {region.gap:.3g}" if region.gap else "")
            + f"; {100 * region.share:.3g}% of the cells</li>"
            for region in found.regions
        )
        parts.append(f"<p>The main regions:</p><ul>{items}</ul>")
    if parts:
        parts.append(
            '<p class="note">The two models\' tests cut the inputs into cells, and every cell counts once.</p>'
        )
    if found.rows is not None:
        shown = ", ".join(str(row + 1) for row in found.rows[:_MOST_ROWS]) + ", …" * (len(found.rows) > _MOST_ROWS)
        listing = f" (counted from 1: {shown})" * bool(shown)
        parts.append(f"<p><b>{len(found.rows):,} of {found.rows_checked:,} rows</b> of the data disagree{listing}.</p>")
    return "".join(parts)
