"""Tell a model's format from its content, and hand it to the reader of that format."""

import os
from typing import Any

from dtbdd import files
from dtbdd.errors import UnsupportedError
from dtbdd.trees.model import Model
from ensembles.formats.notation import parse


def read(source: Any, *, trust_pickle: bool = False, all_rounds: bool = False) -> Model:
    """The model in a file or a fitted object. A `Model` is returned as it is."""
    if isinstance(source, Model):
        return source
    if isinstance(source, str | os.PathLike):
        with files.naming(source):
            return parse(files.read_text(source))
    raise UnsupportedError(f"{type(source).__name__} is not a model that dtbdd reads")
