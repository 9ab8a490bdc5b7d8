"""Fills in the HTML templates of this folder. Whatever is not `Markup` goes in as text."""

import re
from functools import cache
from typing import Any

from markupsafe import Markup

from dtbdd.report.markup import DIFFERENCE, GREY, PATH, clip, columns, escape, figure, label
from dtbdd.text import counted, printable


def render(template: str, **values: Any) -> Markup:
    return Markup(_environment().get_template(template).render(values))


@cache
def _environment() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    found = Environment(loader=PackageLoader(__package__, ""), autoescape=True, finalize=_shown)
    found.undefined, found.trim_blocks, found.lstrip_blocks = StrictUndefined, True, True
    found.globals.update(counted=counted, zip=zip, label=label, figure=figure)
    found.globals.update(GREY=GREY, PATH=PATH, DIFFERENCE=DIFFERENCE)
    found.filters.update(clip=clip, columns=columns, wrapped=_wrapped)
    found.filters["on_lines"] = lambda lines: Markup("<br>".join(map(escape, lines)))
    return found


def _shown(value: Any) -> str:
    """A float that a template has not formatted is a coordinate."""
    return value if isinstance(value, Markup) else f"{value:.1f}" if isinstance(value, float) else printable(str(value))


def _wrapped(text: str, pattern: str, element: str) -> Markup:
    """`text` with each match in the place of the element's `{}`."""
    return Markup(re.sub(pattern, element.format(r"\g<0>"), escape(text)))
