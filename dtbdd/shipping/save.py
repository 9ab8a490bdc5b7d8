"""Models to files: ONNX with a proof, the `.dt` notation where it can say them, and the JSON snapshot for all."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dtbdd import files
from dtbdd.errors import UsageError
from dtbdd.formats.load import load
from dtbdd.formats.table import FORMATS, Format, part
from dtbdd.space.domain import Domain
from dtbdd.trees.model import Model

if TYPE_CHECKING:
    from dtbdd.shipping.ports import WrittenPort

_OTHER_FORMATS = {".txt", ".ubj", ".cbm", ".bst", ".pkl", ".pickle", ".joblib", ".pmml", ".xml", ".csv"}
_OTHER_FORMATS |= {".formula", ".jsonl", ".ndjson", ".toml", ".yaml", ".yml", ".tsv", ".parquet", ".arff", ".xlsx"}
_OTHER_FORMATS |= {".dot", ".gv", ".svg", ".png", ".pdf", ".html", ".htm", ".md", ".tex", ".py", ".cpp", ".h", ".java"}
_OTHER_FORMATS |= {".pla", ".blif", ".aig", ".aag", ".bdd", ".wcnf", ".qdimacs", ".opb", ".lp", ".mps", ".proof"}
_OTHER_FORMATS |= {".ubjson", ".ort", ".pb", ".pt", ".h5", ".npy", ".npz", ".skops", ".mlmodel", ".rds"}
_OTHER_FORMATS |= {".zip", ".tar", ".bz2", ".xz", ".zst"}
_PORTS = {".sql": "SQL", ".c": "C"}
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
    dialect: str | None = None,
    table: str | None = None,
    keep: Sequence[str] = (),
) -> None:
    """Write a model: to .onnx, .sql or .c, in the notation to .dt, as BDDs to .dddmp, else as a JSON snapshot.

    A snapshot loses nothing. The notation is refused if it would lose scores or the routing of NaN, unless
    `on="label"` and `missing=False` give those up. The file is written whole or not at all, and never over `model`.
    An ONNX graph takes float64 unless `dtype` is "float32". It is written only if it is proved, within `timeout`
    seconds, to equal the model on all inputs, or on those of `domain`. The file `certificate` gets that proof.
    With `like`, the graph keeps the inputs and outputs of the one in that file. SQL and C are proved in the same
    way. With `on="score"`, they and a graph with `like` give raw scores. A query reads `table` in `dialect`, and
    hands on the columns `keep`.
    """
    written, scope = output_format(path), export_domain(path, dtype, domain, missing, certificate, like)
    check_port_options(path, on, table, keep, like)
    files.check_output(path, [own for own in (model, like) if isinstance(own, str | os.PathLike)])
    source, model = model, load(model, trust_pickle)
    if scope is not None and is_port(path):
        save_port(model, path, source, on, scope, timeout, dialect, table, keep)
        return
    if scope is not None:
        from dtbdd.shipping.export import export

        export(model, path, source, on, scope, timeout, certificate, like)
        return
    model.refuse_variants("a file", None if written.name == "snapshot" else Domain(missing=missing))
    with files.naming(path):
        text = part(written.write)(model, on, missing)
    files.write(path, text)


def is_port(path: files.StrPath) -> bool:
    return files.extension(path) in _PORTS


def check_port_options(
    path: files.StrPath, on: str, table: str | None, keep: Sequence[str], like: files.StrPath | None
) -> None:
    if on not in ("all", "label", "score"):
        raise UsageError(f"on must be 'all', 'label' or 'score', not {on!r}")
    if on == "score" and not is_port(path) and like is None:
        raise UsageError(f"{os.fspath(path)}: --on score applies only to .sql and .c, and to .onnx with --like")
    if (table is not None or keep) and files.extension(path) != ".sql":
        raise UsageError(f"{os.fspath(path)}: --table and --keep apply only to .sql")


def save_port(
    model: Model,
    path: files.StrPath,
    source: Any,
    on: str,
    domain: Domain,
    timeout: float | None,
    dialect: str | None,
    table: str | None,
    keep: Sequence[str],
) -> "WrittenPort":
    from dtbdd.formats.ports.writer.as_sql import Target
    from dtbdd.shipping.ports import write_port

    kept = (keep,) if isinstance(keep, str) else tuple(dict.fromkeys(keep))
    target = Target(dialect, "data" if table is None else table, kept)
    return write_port(model, path, source, on, domain, timeout, target if files.extension(path) == ".sql" else None)


def export_domain(
    path: files.StrPath,
    dtype: str | None,
    domain: Domain | None,
    missing: bool,
    certificate: files.StrPath | None,
    like: files.StrPath | None,
) -> Domain | None:
    """The inputs on which a graph or a port must be proved, or None if `path` is for another format."""
    if like is not None and output_format(path).name != "ONNX":
        raise UsageError(f"{os.fspath(path)}: --like applies only to .onnx")
    if certificate is not None and output_format(path).name != "ONNX":
        raise UsageError(
            f"{os.fspath(path)}: only .onnx is written with a certificate; `compare` certifies any two files"
        )
    if output_format(path).write:
        if dtype is not None or domain is not None:
            raise UsageError(f"{os.fspath(path)}: a dtype, a domain or --categories applies only to .onnx, .sql and .c")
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
    if extension in _PORTS:
        return Format(_PORTS[extension], "ports:recognise", extension=extension)
    writers = {known.extension: known for known in FORMATS if known.write or known.extension}
    if extension in (_OTHER_FORMATS | _QUESTIONS) - writers.keys():
        hint = "; `dtbdd encode A B` writes a comparison for a solver" if extension in _QUESTIONS else ""
        raise UsageError(
            f"{os.fspath(path)}: dtbdd writes models as .onnx, .sql, .c, .dt, .json or .dddmp, not as {extension}{hint}"
        )
    return writers.get(extension, writers[""])
