"""Damaged text gives a result or a dtbdd.Error. DTBDD_FUZZ_SECONDS=120 runs each parser for that long."""

import os
import random
import time
from pathlib import Path

import pytest

import dtbdd
from dtbdd.logic.checker import check
from dtbdd.logic.formulas import parse_formula
from dtbdd.logic.proof import read_proof
from dtbdd.trees.boolean import fold
from dtbdd.trees.cleaning import clean
from tests.logic.terms import table

SAMPLES = Path(__file__).parents[1] / "samples"
PIECES = [
    *'()[]{},:|*#"\\\n\0 01234pqrx-.~&^é²٣\ud800\ufeff',
    *["<=", "=>", " in ", "majority(", "true", "false", "null", "NaN", "inf", "1e999", "9" * 30, "9" * 5000, "[]"],
    *['"\\ud800"', "[true]", '"p", ', "backward", "forward", "(" * 2000, "[" * 2000, "0" * 5000, "x0", "[p in {2}]"],
]


def damaged(rng, text):
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        start, other = rng.randrange(len(text) + 1), rng.randrange(len(text) + 1)
        piece = rng.choice([rng.choice(PIECES), rng.choice(PIECES), "", text[other : other + rng.randrange(40)]])
        text = text[:start] + piece + text[start + rng.choice([0, 1, 1, 2, 5, 20]) :]
    return text


def notation(text):
    model = dtbdd.parse(text)
    assert str(dtbdd.parse(str(model))) == str(model)
    if isinstance(model, dtbdd.Tree):
        dtbdd.rules(clean(model))


def formula(text):
    parsed = parse_formula(text)
    assert parse_formula(str(parsed)) == parsed
    str(dtbdd.from_formula(parsed))


def proof(text):
    start, end, steps, _ = read_proof(text)
    if check(start, end, steps, start, end):
        # An attribute that damage has renamed is fixed to false.
        first, second = (
            fold(nodes, lambda label: label, lambda p, yes, no: (p, yes, no) if p in tuple("pqr") else no)
            for nodes in (start, end)
        )
        assert table(first) == table(second)


@pytest.mark.parametrize(("read", "pattern"), [(notation, "*.dt"), (formula, "*.formula"), (proof, "*.proof")])
def test_damaged_text_gives_a_result_or_an_error(read, pattern):
    seconds = float(os.environ.get("DTBDD_FUZZ_SECONDS", 0))
    rng, texts = random.Random(seconds), [path.read_text() for path in sorted(SAMPLES.glob(pattern))]
    deadline, tried, refused = time.monotonic() + seconds, 0, 0
    while tried < 300 or time.monotonic() < deadline:
        tried += 1
        try:
            read(damaged(rng, rng.choice(texts)))
        except dtbdd.Error as error:
            assert "\n" not in str(error)
            refused += 1
    print(f"{read.__name__}: {tried:,} texts, {refused:,} refused")
    assert 0 < refused < tried
