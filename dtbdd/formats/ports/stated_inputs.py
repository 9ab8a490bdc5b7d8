"""The comment in which C that dtbdd wrote names the elements of its array, and lists their categories."""

import json
import re
from dataclasses import replace
from typing import Any

from dtbdd.errors import InputError
from dtbdd.space.features import Feature, Naming
from dtbdd.space.names import are_placeholders
from dtbdd.trees.model import Model

_INPUT = re.compile(
    r"""(?m)^//   x\[(\d+)\]: ("(?:[^"\\\n]|\\.)*+")(?:, as its position from 0 in (\[.*\]), or -1 for any other)?$"""
)


def with_stated_inputs(model: Model, text: str) -> Model:
    """As it is, unless the comment covers all that the code reads."""
    assert model.port is not None
    if not text.startswith("// Written by dtbdd") or model.schema.naming is not Naming.POSITIONS:
        return model
    lines, features = list(_INPUT.finditer(text.partition("\n\n")[0])), list(model.schema.features)
    if len(lines) < len(features) or any(line[1] != str(at) for at, line in enumerate(lines)):
        return model
    names = [_parsed(line, 2) for line in lines]
    words = {at: tuple(_parsed(line, 3)) for at, line in enumerate(lines) if line[3]}
    if are_placeholders(names) and not words:
        return model
    features += [Feature("", float32=features[-1].float32, missing=True, infinite=True)] * (len(lines) - len(features))
    naming = Naming.POSITIONS if are_placeholders(names) else Naming.NAMES
    schema = replace(model.schema, features=tuple(map(Feature.named, features, names)), naming=naming)
    return model.amended(schema=schema, port=model.port._replace(open_ended=False, stated_words=words))


def _parsed(line: re.Match[str], group: int) -> Any:
    try:
        found = json.loads(line[group])
    except (ValueError, RecursionError):
        found = [None]
    if not all(isinstance(own, str | int | float) for own in found):
        number = line.string.count("\n", 0, line.start()) + 1
        raise InputError(f"line {number}: the name or the categories of x[{line[1]}] are not JSON")
    return found
