"""Certify an equivalent pair, and check the file against the models as a user would."""

import re
import tempfile
from pathlib import Path

import dtbdd
from dtbdd.certificates.of_verdicts import of_verdict
from dtbdd.errors import NoCertificateError
from dtbdd.running.budget import Budget

SECONDS = 10


def _is_wrapped(model):
    return hasattr(model, "link") and bool(model.link.folds)


def judge(result, sources, asked, tally):
    """Counts the pair as certified or notes what it lacks. Returns the fault, if a file that was written is refused."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "certificate"
        try:
            path.write_text(of_verdict(result, Budget(SECONDS)))
        except NoCertificateError as error:
            tally.notes["no certificate", re.sub(r"^.*?: ", "", str(error))] += 1
            return None
        confirmed = dtbdd.verify(path, *sources, on=asked["on"], domain=asked["domain"])
    if confirmed.accepted_with == ["--on", "score"] and any(map(_is_wrapped, result.comparison.given)):
        tally.notes["no certificate", "of the labels behind unequal links, but one of the outputs"] += 1
        return None
    tally.counts["certified"] += bool(confirmed)
    return None if confirmed else f"certificate: {confirmed.reason}"
