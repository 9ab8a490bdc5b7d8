"""Models to files: the `.dt` notation where it can say them, and the JSON snapshot for all."""

import os
from typing import Any

from dtbdd import files
from dtbdd.errors import UsageError
from dtbdd.formats.load import load
from dtbdd.formats.table import FORMATS, Format, part

_OTHER_FORMATS = {".onnx", ".txt", ".ubj", ".cbm", ".bst", ".pkl", ".pickle", ".joblib", ".pmml", ".xml", ".csv"}
_OTHER_FORMATS |= {".formula", ".jsonl", ".ndjson", ".toml", ".yaml", ".yml", ".tsv", ".parquet", ".arff", ".xlsx"}
_OTHER_FORMATS |= {".dot", ".gv", ".svg", ".png", ".pdf", ".html", ".htm", ".md", ".tex", ".py", ".c", ".cpp", ".sql"}
_OTHER_FORMATS |= {".pla", ".blif", ".aig", ".aag", ".bdd", ".wcnf", ".qdimacs", ".opb", ".lp", ".mps", ".proof"}
_OTHER_FORMATS |= {".ubjson", ".ort", ".pb", ".pt", ".h5", ".npy", ".npz", ".skops", ".mlmodel", ".rds"}
_OTHER_FORMATS |= {".zip", ".tar", ".bz2", ".xz", ".zst"}
_QUESTIONS = {".cnf", ".dimacs", ".smt2", ".smt"}


def save(model: Any, path: files.StrPath, *, on: str = "all", missing: bool = True, trust_pickle: bool = False) -> None:
    """Write a model: in the notation to .dt, as BDDs to .dddmp, else as a JSON snapshot. A further .gz packs it.

    A snapshot loses nothing. The notation is refused if it would lose scores or the routing of NaN, unless
    `on="label"` and `missing=False` give those up. The file is written whole or not at all, and never over `model`.
    """
    if on not in ("all", "label"):
        raise UsageError(f"on must be 'all' or 'label', not {on!r}")
    written = output_format(path)
    files.check_output(path, [model] if isinstance(model, str | os.PathLike) else [])
    model = load(model, trust_pickle)
    with files.naming(path):
        text = part(written.write)(model, on, missing)
    files.write(path, text)


def output_format(path: files.StrPath) -> Format:
    """What `save` writes under this name. The name of another format is refused."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"the output must be a path, not {type(path).__name__}")
    extension, writers = files.extension(path), {known.extension: known for known in FORMATS if known.write}
    if extension in (_OTHER_FORMATS | _QUESTIONS) - writers.keys():
        hint = "; `dtbdd encode A B` writes a comparison for a solver" * (extension in _QUESTIONS)
        raise UsageError(f"{os.fspath(path)}: dtbdd writes models as .dt, .json or .dddmp, not as {extension}{hint}")
    return writers.get(extension, writers[""])
