"""An ONNX export that is proved to be the same function before it is written."""

import gzip
import hashlib
import os
from dataclasses import replace
from typing import Any, NamedTuple

from dtbdd import files
from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result, Witness
from dtbdd.comparison.pair_study import PairStudy
from dtbdd.comparison.verdict import verdict_of
from dtbdd.errors import InternalError, UndecidedError, UnsupportedError, UsageError
from dtbdd.formats.onnx.writer.categories import goes_by_code, with_words_settled
from dtbdd.formats.onnx.writer.columns import Port
from dtbdd.formats.onnx.writer.graph import Written, write
from dtbdd.formats.onnx.writer.like import Signature
from dtbdd.formats.source import Source
from dtbdd.report.as_text import section_lines
from dtbdd.report.wording.verdicts import scope_section
from dtbdd.report.wording.witnesses import difference_text
from dtbdd.running.budget import Budget
from dtbdd.shipping.like import domain_like, model_like
from dtbdd.space.categories import OWNERS_IN_DOUBT
from dtbdd.space.domain import Domain
from dtbdd.space.features import MISSING_WORD, NONE_WORD, Naming
from dtbdd.space.matching import shortlist
from dtbdd.space.scope import Scope
from dtbdd.space.values import spell
from dtbdd.study.options import Options
from dtbdd.study.python_calls import refuse_two_calls
from dtbdd.study.study import check_certificate_path
from dtbdd.text import counted
from dtbdd.trees.declared import within_declared
from dtbdd.trees.model import Model
from dtbdd.trees.nones import none_codes

_MOST_NAMES = 40
_SAME = {"label": "the same label", "score": "the same raw scores, bit for bit,"}


class Export(NamedTuple):
    """A graph that was written, with its proof."""

    model: Model
    graph: Written
    proof: Result
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        ports = {key: [port._asdict() for port in getattr(self.graph, key)] for key in ("inputs", "outputs")}
        taken = {"columns": self.graph.columns, "categories": "code" if self.graph.by_code else "value"}
        return ports | taken | {"classes": self.model.classes, "proof": self.proof.to_dict()}

    def lines(self) -> list[str]:
        """How to call the graph, and what was proved."""
        graph, schema, classes = self.graph, self.model.schema, self.model.classes
        words = any(port.dtype == "string" for port in graph.inputs)
        lines = [f"  input   {_port_text(port)}" for port in graph.inputs[:_MOST_NAMES]]
        if len(graph.inputs) > _MOST_NAMES:
            lines.append(f"  and {counted(len(graph.inputs) - _MOST_NAMES, 'more input')}; --json lists all")
        is_table = not words and len(graph.inputs) == 1
        if is_table and schema.naming is Naming.POSITIONS:
            lines[0] += ": the model's columns in its own order"
        elif is_table:
            lines[0] += f": the columns {shortlist(graph.columns, _MOST_NAMES)}"
        lines += [f"  output  {_port_text(port)}" for port in graph.outputs]
        if classes is not None and graph.outputs[-1].width == len(classes):
            lines[-1] += f": for the classes {shortlist(classes, _MOST_NAMES)}"
        listed = [f for f in schema.features if f.categories]
        if graph.by_code:
            lines.append("Give categories as their codes in the training data, and not as values.")
        elif coded := [f.name for f in listed if f.coded and not isinstance(next(iter(f.codes)), str)]:
            lines.append(f"Give {shortlist(coded)} as values, as in a data frame, and not as codes.")
        if takes_nan := {feature.name for feature in schema.features if feature.missing}:
            spelled = any(port.dtype == "string" and port.name in takes_nan for port in graph.inputs)
            in_words = f', and in a string input "{MISSING_WORD}"' if spelled else ""
            lines.append(f"A missing value is NaN{in_words}.")
        if any(f.unseen is None or f.rejects or not f.missing for f in schema.features):
            lines.append("The graph checks nothing: it also answers for inputs that the model rejects.")
        return [*lines, *self.notes, "", *exact_proof_lines(self.proof)]


def exact_proof_lines(proof: Result) -> list[str]:
    same = " and ".join(_SAME[part] for part in proof.scope.compared)
    return [f"EQUIVALENT: {same} {proof.scope.everywhere}", *section_lines([scope_section(proof.scope)])]


def _port_text(port: Port) -> str:
    width = "" if port.width is None else f", {port.width or 'any'}"
    return f"{spell(port.name)}, {port.dtype} [N{width}]"


def export(
    model: Model,
    path: files.StrPath,
    source: Any,
    on: str = "all",
    domain: Domain | None = None,
    timeout: float | None = 60,
    certificate: files.StrPath | None = None,
    like: files.StrPath | None = None,
) -> Export:
    """Write `model`, which was read from `source`, as ONNX. The domain's `dtype` is that of the graph's inputs.

    With `like`, the graph has the inputs and outputs of the one in that file.
    """
    signature, notes, provenance = None, list[str](), provenance_of(model, source)
    if like is not None:
        if certificate is not None:
            raise UsageError("--like gives no certificate; `compare --certificate` certifies the two files")
        with files.naming(like):
            signature = Signature(Source.of(like).data)
            domain = domain_like(signature, model, within_declared(model, domain) or Domain())
            check_exportable(model, on, domain)
            model, notes = model_like(signature, model.on_frames(domain.dtype), on)
            if on == "label" and signature.values_output(model):
                raise UsageError("this graph has scores, which --on label would leave out")
            on = on if signature.values_output(model) else "label"
        notes.insert(0, f"The names, types and shapes are those of {os.fspath(like)}.")
    check_certificate_path(certificate, source)
    if certificate is not None and os.path.realpath(certificate) == os.path.realpath(path):
        raise UsageError(f"{os.fspath(path)}: the certificate would replace the graph; choose another name")
    check_exportable(model, on, domain)
    domain = within_declared(model, domain)
    domain = replace(domain or Domain(), dtype=(domain and domain.dtype) or "float64")
    with files.naming(path):
        by_code = goes_by_code(model.schema, domain.categories)
        domain = replace(domain, categories="code" if by_code else domain.categories)
        settled = with_words_settled(model.on_frames(domain.dtype), domain)
        none_is_missing = _taking_none_as_missing(settled, domain)
        graph = write(settled, str(domain.dtype), on == "label", by_code, none_is_missing, provenance, signature)
        proof = prove_export(model, graph.data, domain, timeout)
        _accept(proof, model, domain)
    packed = os.fspath(path).lower().endswith(".gz")
    files.write(path, gzip.compress(graph.data, mtime=0) if packed else graph.data)
    made = Export(model, graph, proof, tuple(notes))
    if certificate is not None:
        from dtbdd.certificates.of_verdicts import of_verdict

        files.write(certificate, of_verdict(proof, Budget(timeout), made))
    return made


def check_exportable(model: Model, on: str, domain: Domain | None) -> None:
    if on == "label" and model.classes is None:
        raise UsageError("this model has no labels")
    if model.on_int64 is not None and not (domain and domain.dtype):
        raise UnsupportedError(
            "this pipeline computes otherwise on a frame of int64, which a graph or a port cannot tell; "
            "--dtype float64 writes it as it runs on floats"
        )
    if (names := not_integers(model)) and not (domain and domain.dtype):
        raise UnsupportedError(
            f"this query computes otherwise on integers in {shortlist(names)}, which a graph or a port cannot tell; "
            "--dtype float64 writes it as it runs on DOUBLE columns"
        )
    if OWNERS_IN_DOUBT in model.notes and not (domain and domain.categories):
        raise UnsupportedError(
            "the file does not say which columns own its lists of categories, and a numeric one fits too; if just "
            "its categorical columns had the dtype category, say --categories value"
        )
    refuse_two_calls(model, None if domain is None else domain.dtype)


def not_integers(model: Model) -> list[str]:
    """The columns on which a query decides otherwise if they hold integers."""
    return [model.schema.names[at] for at in model.port.not_integers] if model.port else []


def _taking_none_as_missing(model: Model, domain: Domain) -> set[int]:
    """The features of words in which None is in scope, and acts as NaN."""
    features = model.schema.features
    candidates = {at for at, feature in enumerate(features) if feature.missing and feature.categories}
    candidates -= none_codes(model).keys()
    if not candidates:
        return candidates
    scope = Scope([model.schema], domain)
    return {at for at in candidates if scope.may_be_missing(at)}


def prove_export(model: Model, data: bytes, domain: Domain, timeout: float | None) -> Result:
    """The strict verdict on `model` against the graph that the bytes `data` hold: no tolerance and no band."""
    options = Options(tol=0.0, domain=domain, strict=True, timeout=timeout, jobs=1)
    return verdict_of(PairStudy.of((model, data), options))


def _accept(proof: Result, model: Model, domain: Domain) -> None:
    if proof.caveats:
        model.refuse_variants("a graph", domain)
    if proof.verdict is Verdict.UNKNOWN:
        raise UndecidedError(f"not written, as the graph is not proved to equal the model: {proof.reason}")
    if (witness := proof.witness) is None:
        return
    refuse_silence(witness, "ONNX")
    for name, value in zip(witness.input, witness.row, strict=True):
        if value is None:
            raise UnsupportedError(
                f"{spell(name)} tells the word {NONE_WORD} from a value that is None, and a string input of ONNX "
                "cannot; if it is never missing, say so with --no-missing or --domain"
            )
    model.refuse_variants("a graph", domain)
    raise InternalError(f"not written, as the graph differs from the model: {difference_text(witness)}")


def refuse_silence(witness: Witness, language: str) -> None:
    if "rejects" in witness.left:
        row = ", ".join(f"{spell(name)} = {value}" for name, value in [*witness.input.items()][:_MOST_NAMES])
        raise UnsupportedError(
            f"the model gives no prediction for some inputs, which {language} cannot say, such as {row}; "
            "leave them out with --no-missing or --domain"
        )


def provenance_of(model: Model, source: Any) -> dict[str, str]:
    """The SHA-256 of the source's bytes. An object or a folder has none, so there it is that of the snapshot."""
    of = "file"
    if isinstance(source, str | os.PathLike) and os.path.isfile(source):
        with files.naming(source), open(source, "rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    elif isinstance(source, bytes):
        digest = hashlib.sha256(source)
    else:
        from dtbdd.formats.native.snapshot import write_json

        of, digest = "snapshot", hashlib.sha256(write_json(model).encode())
    return {"source": model.source, "source_sha256": digest.hexdigest(), "source_sha256_of": of}
