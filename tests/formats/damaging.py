"""Seeded damage to model files, and what any model that still loads must be able to do."""

import copy
import json
import math
import re

import numpy as np

import dtbdd
from dtbdd.formats.native import snapshot

_WORDS = [
    "",
    "0",
    "-1",
    "1",
    "2",
    "9",
    "nan",
    "inf",
    "-inf",
    "1e308",
    "0.5",
    "4294967296",
    "9" * 30,
    "x",
    "\n",
    "[",
    "٣",
]
_VALUES = [None, True, False, 0, 1, -1, -2, 2, 7, 0.5, 2**31, 2**63, 10**400, 1e308, 5e-324, math.nan, math.inf]
_VALUES += ["", "x", "Infinity", "case", "true", "in", "tree", "majority", "\ud800", [], {}, [[]], [0], [[1, 2]]]


def damaged_text(text, random):
    parts = re.split(r"([ =:\n,])", text)
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(parts))
        span = random.choice([1, 1, 1, 1, 2, 20])
        parts[at : at + span] = [random.choice([random.choice(_WORDS), random.choice(parts)])]
    return "".join(parts)


def damaged_bytes(data, random):
    for _ in range(random.randint(1, 4)):
        at, new = random.randrange(len(data)), random.choice([b"\0", b"\xff" * 4, b"\x7f\x80", random.randbytes(1)])
        data = data[:at] + new + data[at + random.choice([len(new)] * 8 + [0, len(data)]) :]
    return data


def damaged_xml(text, random):
    """With attributes' values replaced, or with attributes or elements dropped or repeated."""
    for _ in range(random.randint(1, 3)):
        pattern = random.choice([r'(?<==")[^"]*'] * 3 + [r' \w+="[^"]*"', r"(?s)<(\w+)[^>]*?(?:/>|>[^<]*</\1>)"])
        found = list(re.finditer(pattern, text))
        old = random.choice(found)
        new = random.choice([random.choice([*_WORDS, "INF", "NaN"]), random.choice(found)[0], ""])
        text = text[: old.start()] + new + text[old.end() :]
    return text


def damaged_json(document, random):
    document = json.loads(json.dumps(document))
    for _ in range(random.randint(1, 2)):
        holder = document
        while holder:
            key = random.choice(list(holder)) if isinstance(holder, dict) else random.randrange(len(holder))
            if isinstance(holder[key], dict | list) and holder[key] and random.random() < 0.85:
                holder = holder[key]
                continue
            if random.random() < 0.2:
                del holder[key]
            else:
                holder[key] = copy.deepcopy(random.choice(_VALUES))
            break
    return document


def loads_or_is_refused(read, content):
    """Whether `content` loads. Anything but a working model or a one-line `dtbdd.Error` fails."""
    try:
        model = read(content)
    except dtbdd.Error as error:
        assert "\n" not in str(error)
        return False
    text = snapshot.write_json(model)
    assert snapshot.write_json(snapshot.read_json(json.loads(text))) == text
    try:
        model.predict(np.arange(2.0)[:, None] * np.ones(len(model.feature_names)))
    except dtbdd.Error as error:
        assert str(error).startswith("row ")
    return True
