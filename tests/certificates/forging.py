"""Certificates as documents, and ways to change them that leave only the proof to object."""

import copy
import json

import dtbdd
from dtbdd.certificates import checker
from dtbdd.formats.native.snapshot import write_json


def snapshots(*models):
    return [write_json(model).encode() for model in models]


def certified(folder, a, b, **options):
    """The certificate's document."""
    assert dtbdd.compare(a, b, certificate=folder / "c.json", **options)
    return json.loads((folder / "c.json").read_text())


def reworded(document, a, b):
    """`document` with the hashes and the text that the checker wants for these models."""
    document, pair = copy.deepcopy(document), snapshots(a, b)
    document["sha256"] = [checker.digest_of(data) for data in pair]
    models = [checker.Model(data, "float64") for data in pair]
    document["text"] = checker.heading(models, document["sha256"], document["caveats"])
    for claim in document["claims"]:
        space = checker.Space(claim, models)
        stated = [checker.STATEMENTS[own["kind"]](space, own) for own in claim["statements"]] + checker.silence(space)
        document["text"] += checker.claim_text(space, [words for words, _ in stated])
    return document


def objection(document, a, b, reword=True):
    """Why the checker does not confirm it, or "" if it does."""
    try:
        document = reworded(document, a, b) if reword else document
    except (checker.Refused, checker.Damaged) as error:
        return str(error)
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError):
        pass  # The checker has to turn this into a refusal of its own.
    try:
        checker.check(json.dumps(document).encode(), snapshots(a, b))
    except (checker.Refused, checker.Damaged) as error:
        return str(error)
    return ""


def mutated(entry, random):
    """A copy with one part, at any depth, changed, dropped or repeated."""
    entry, places, pending = copy.deepcopy(entry), [], []
    pending.append(entry)
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            pending += [holder[key]] * isinstance(holder[key], dict | list)
    holder, key = random.choice(places)
    old, way = holder[key], random.random()
    if way < 0.2:
        del holder[key]
    elif way < 0.3 and isinstance(holder, list):
        holder.insert(key, copy.deepcopy(old))
    elif way < 0.8 and type(old) in (int, float):
        holder[key] = random.choice([-old, old + 1, old - 1, 0, old * 2, old / 2])
    else:
        other, at = random.choice(places)
        holder[key] = copy.deepcopy(random.choice([other[at], None, True, [], {}, "", 1e308, -1]))
    return entry
