"""PMML tree and mining models, read as the standard says and JPMML-Evaluator runs them."""

import re

from dtbdd.formats.source import Source


def recognise(source: Source) -> bool:
    start = source.text[:20_000] or source.data[:20_000].decode("latin-1")  # XML may declare any encoding.
    return start.lstrip().startswith("<") and bool(re.search(r"<(?:\w{1,40}:)?PMML[\s>/]", start))
