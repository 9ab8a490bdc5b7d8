"""What a file says of the estimator that saved it. A `Booster` leaves no such trace."""

from typing import NamedTuple

from dtbdd.errors import InputError
from dtbdd.formats.entries import Entry, parse_json
from dtbdd.formats.xgboost.trees import integers
from dtbdd.space.values import Value


class Saver(NamedTuple):
    role: str | None  # "classifier", "regressor" or "ranker", if the file tells.
    missing: float | None = None
    labels: tuple[Value, ...] | None = None


def saver_of(document: Entry) -> Saver | None:
    """The estimator as `load_model` restores it in the version that wrote the file."""
    attributes = document["learner"].get("attributes", {})
    if "scikit_learn" not in attributes:
        return None
    stored = attributes["scikit_learn"]
    text = stored.text()
    try:
        settings = Entry(parse_json(text), stored.path)
    except InputError:
        stored.fail("is not valid JSON")
    role = _role(settings)
    # From 2.0 on the rest is ignored, though a Booster may carry it into a new file.
    if integers(document.get("version", [1, 0])).tolist() >= [2]:
        return Saver(role)
    missing = settings["missing"].number() if "missing" in settings else None
    labels = tuple(label.value() for label in settings.get("_le", {}).get("classes_", []).each())
    return Saver(role, missing, labels or None)


def _role(settings: Entry) -> str | None:
    if "_estimator_type" in settings:
        return settings["_estimator_type"].text()
    class_name = settings.get("type", "").text().lower()  # All that the first 1.x releases store.
    return next((role for role in ("classifier", "regressor", "ranker") if class_name.endswith(role)), None)
