"""scikit-learn: its objects, as it has no file of its own."""

from dtbdd.errors import UnsupportedError
from dtbdd.formats.source import Source
from dtbdd.formats.subclasses import is_from


def recognise(source: Source) -> bool:
    if source.text.startswith("|--- "):
        raise UnsupportedError(
            "the text of scikit-learn's export_text has rounded thresholds; save the estimator with joblib"
        )
    return is_from(source.thing, "sklearn")
