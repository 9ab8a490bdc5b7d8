"""Models to files: ONNX with a proof, the `.dt` notation where it can say them, and the JSON snapshot for all."""

import os
from dataclasses import replace
from typing import Any

from dtbdd import files
from dtbdd.errors import UsageError
from dtbdd.formats.load import load
from dtbdd.formats.table import FORMATS, Format, part
from dtbdd.space.domain import Domain

_OTHER_FORMATS = {".txt", ".ubj", ".cbm", ".bst", ".pkl", ".pickle", ".joblib", ".pmml", ".xml", ".csv"}
_OTHER_FORMATS |= {".formula", ".jsonl", ".ndjson", ".toml", ".yaml", ".yml", ".tsv", ".parquet", ".arff", ".xlsx"}
_OTHER_FORMATS |= {".dot", ".gv", ".svg", ".png", ".pdf", ".html", ".htm", ".md", ".tex", ".py", ".c", ".cpp", ".sql"}
_OTHER_FORMATS |= {".pla", ".blif", ".aig", ".aag", ".bdd", ".wcnf", ".qdimacs", ".opb", ".lp", ".mps", ".proof"}
_OTHER_FORMATS |= {".ubjson", ".ort", ".pb", ".pt", ".h5", ".npy", ".npz", ".skops", ".mlmodel", ".rds"}
_OTHER_FORMATS |= {".zip", ".tar", ".bz2", ".xz", ".zst"}
_QUESTIONS = {".cnf", ".dimacs", ".smt2", ".smt"}


def save(
    model: Any,
    path: files.StrPath,
    *,
    on: str = "all",
    missing: bool = True,
    trust_pickle: bool = False,
    dtype: str | None = None,
    domain: Domain | None = None,
    timeout: float | None = 60,
    certificate: files.StrPath | None = None,
    like: files.StrPath | None = None,
) -> None:
    """Write a model: to .onnx, in the notation to .dt, as BDDs to .dddmp, else as a JSON snapshot. A .gz packs it.

    A snapshot loses nothing. The notation is refused if it would lose scores or the routing of NaN, unless
    `on="label"` and `missing=False` give those up. The file is written whole or not at all, and never over `model`.
    An ONNX graph takes float64 unless `dtype` is "float32". It is written only if it is proved, within `timeout`
    seconds, to equal the model on all inputs, or on those of `domain`. The file `certificate` gets that proof.
    With `like`, the graph keeps the inputs and outputs of the one in that file.
    """
    if on not in ("all", "label"):
        raise UsageError(f"on must be 'all' or 'label', not {on!r}")
    written, scope = output_format(path), export_domain(path, dtype, domain, missing, certificate, like)
    files.check_output(path, [own for own in (model, like) if isinstance(own, str | os.PathLike)])
    source, model = model, load(model, trust_pickle)
    if scope is not None:
        from dtbdd.shipping.export import export

        export(model, path, source, on, scope, timeout, certificate, like)
        return
    if model.port is not None and model.port.variants:
        remedy = "; --dialect names the one that counts" if model.port.runnable else ""
        raise UsageError(f"this port is several functions, by engine or by None and NaN, and a file holds one{remedy}")
    with files.naming(path):
        text = part(written.write)(model, on, missing)
    files.write(path, text)


def export_domain(
    path: files.StrPath,
    dtype: str | None,
    domain: Domain | None,
    missing: bool,
    certificate: files.StrPath | None,
    like: files.StrPath | None,
) -> Domain | None:
    """The inputs on which an ONNX graph must be proved, or None if `path` is for another format."""
    if like is not None and output_format(path).name != "ONNX":
        raise UsageError(f"{os.fspath(path)}: --like applies only to .onnx")
    if output_format(path).write:
        if certificate is not None:
            raise UsageError(
                f"{os.fspath(path)}: only .onnx is written with a proof; `compare` certifies any two files"
            )
        if dtype is not None or domain is not None:
            raise UsageError(f"{os.fspath(path)}: a dtype, a domain or --categories applies only to .onnx")
        return None
    if not isinstance(domain, Domain | None):
        raise UsageError(f"domain must be a dtbdd.Domain, not {type(domain).__name__}")
    domain = domain or Domain()
    return replace(domain, dtype=dtype or domain.dtype, missing=missing and domain.missing)


def output_format(path: files.StrPath) -> Format:
    """What `save` writes under this name. The name of another format is refused."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"the output must be a path, not {type(path).__name__}")
    extension = files.extension(path)
    writers = {known.extension: known for known in FORMATS if known.write or known.extension}
    if extension in (_OTHER_FORMATS | _QUESTIONS) - writers.keys():
        hint = "; `dtbdd encode A B` writes a comparison for a solver" if extension in _QUESTIONS else ""
        raise UsageError(
            f"{os.fspath(path)}: dtbdd writes models as .onnx, .dt, .json or .dddmp, not as {extension}{hint}"
        )
    return writers.get(extension, writers[""])
