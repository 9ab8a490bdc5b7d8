"""Users' text made safe for HTML and SVG, and the colours that all pictures share."""

import html
import unicodedata
from collections.abc import Iterable
from itertools import takewhile

from markupsafe import Markup

from dtbdd.text import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart, and three more. Red is kept for differences.
_CLASS_COLOURS = "#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#8c6d46", "#9b7fe6", "#9acd32"
GREY, PATH, DIFFERENCE = "#8a8f98", "#2f7de1", "#e5383b"


def class_colour(number: int) -> str:
    return _CLASS_COLOURS[number % len(_CLASS_COLOURS)]


def escape(text: object) -> str:
    """Text for an element or a quoted attribute. Control characters, which XML forbids, are spelled out."""
    return html.escape(printable(str(text)))


def clip(text: str, most: int = 36) -> str:
    """`text` without its middle if it is long. Names often differ only in their ends."""
    return text if len(text) <= most else text[: most * 2 // 3] + "…" + text[-(most - most * 2 // 3 - 1) :]


def clipped_apart(texts: Iterable[str], most: int = 36) -> dict[str, str]:
    """Each text and its `clip`. Those that would then read the same keep the place where they differ."""
    alike: dict[str, list[str]] = {}
    for text in dict.fromkeys(texts):
        alike.setdefault(clip(text, most), []).append(text)
    found = {}
    for short, own in alike.items():
        if len(own) == 1:
            found[own[0]] = short
            continue
        shared = sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*own, strict=False)))
        start = shared - most // 4
        if start <= most // 4:
            found |= {text: text for text in own}
            continue
        ends = clipped_apart((text[start:] for text in own), most)
        found |= {text: f"{text[: most // 4]}…{ends[text[start:]]}" for text in own}
    return found


def columns(text: str) -> int:
    """How many columns `text` takes in a font of fixed width."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 0 if unicodedata.combining(c) else 1 for c in text)


def label(x: float, y: float, text: str, anchor: str = "middle", extra: str = "") -> Markup:
    """An SVG text element."""
    return Markup(f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{extra}>{escape(text)}</text>')


def figure(width: float, height: float, description: str, body: str, extra: str = "") -> Markup:
    """An SVG element whose text takes the colour of the page round it."""
    return Markup(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}"'
        f' viewBox="0 0 {width:.0f} {height:.0f}" role="img" aria-label="{escape(description)}" fill="currentColor"'
        f' font-family="ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="12"{extra}>{body}</svg>'
    )
