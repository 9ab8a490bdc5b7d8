"""SQL or C that is proved to be the same function before it is written."""

import json
import os
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dtbdd import files, limits
from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result
from dtbdd.comparison.pair_study import PairStudy
from dtbdd.comparison.verdict import verdict_of
from dtbdd.errors import InternalError, UndecidedError, UnsupportedError, UsageError, require
from dtbdd.formats.onnx.writer.categories import goes_by_code, with_words_settled
from dtbdd.formats.ports.guards import with_deep_stack
from dtbdd.formats.ports.stated_labels import statement
from dtbdd.formats.ports.writer import ending
from dtbdd.formats.ports.writer.as_c import gives_positions, write_c
from dtbdd.formats.ports.writer.as_sql import PREDICTION, Target, write_sql
from dtbdd.formats.ports.writer.conditions import takes_words
from dtbdd.report.wording.witnesses import difference_text
from dtbdd.shipping.export import check_exportable, exact_proof_lines, not_integers, provenance_of, refuse_silence
from dtbdd.space.categories import OWNERS_IN_DOUBT, has_unplaced_lists, recodes_numbers
from dtbdd.space.domain import Domain
from dtbdd.space.features import Feature, Kind, Naming, Schema
from dtbdd.space.matching import shortlist
from dtbdd.space.splits import Op
from dtbdd.study.options import Options
from dtbdd.study.scope_text import probability_classes
from dtbdd.text import counted
from dtbdd.trees.declared import within_declared
from dtbdd.trees.model import Model
from dtbdd.trees.nones import none_codes
from dtbdd.trees.port import in_every_reading
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.formats.catboost_hash import HashedFeature
from ensembles.links import Link
from ensembles.majority import Majority
from ensembles.sums.side import as_sum

_DIALECTS = "duckdb", "sqlite", "postgres"


class WrittenPort(NamedTuple):
    """A text that was written. `usage` says how to feed it, and `outputs` names what it gives, in order."""

    usage: list[str]
    outputs: list[str]
    classes: tuple[Any, ...] | None
    proof: Result
    is_exact: bool

    def to_dict(self) -> dict[str, Any]:
        return {"outputs": self.outputs, "classes": self.classes, "exact": self.is_exact, "proof": self.proof.to_dict()}

    def lines(self) -> list[str]:
        usage = [textwrap.shorten(line, 300) for line in self.usage]
        usage = usage if len(usage) <= 50 else [*usage[:40], "...", *usage[-9:]]
        claim = exact_proof_lines(self.proof) if self.is_exact else [str(self.proof)]
        return [*usage, "", *claim]


class _Text(NamedTuple):
    """The `code` must equal `model` on `domain`. Where it is not `exact`, it may differ by rounding."""

    code: str
    comment_mark: str
    usage: list[str]
    outputs: list[str]
    model: Model
    domain: Domain
    read: Callable[[str], Model]
    exact: bool = True


def write_port(
    model: Model,
    path: files.StrPath,
    source: Any,
    on: str,
    domain: Domain,
    timeout: float | None,
    target: Target | None,
) -> WrittenPort:
    """Write `model`, which was read from `source`, as SQL for a `target`, or else as C."""
    if target is not None and target.dialect not in (None, *_DIALECTS):
        raise UsageError(f"the dialect is duckdb, sqlite or postgres, not {target.dialect!r}")
    if os.fspath(path).lower().endswith(".gz"):
        raise UsageError(f"{os.fspath(path)}: SQL and C are not written packed")
    check_exportable(model, on, domain)
    narrowed = _narrowings(domain)
    if names := not_integers(model):
        narrowed.append(f"It is proved only for fractional types in {_plain(names)}: its source differs on integers.")
    domain = replace(within_declared(model, domain) or Domain(), dtype=domain.dtype or "float64")
    with files.naming(path):
        by_code = goes_by_code(model.schema, domain.categories)
        if target is None and domain.categories is None:
            by_code = by_code or _codes_only_words(model.schema)
        if target is not None and target.dialect in (None, "sqlite") and domain.categories is None:
            _refuse_guessed_words(model.schema)
        domain = replace(domain, categories="code" if by_code else domain.categories)
        named = with_words_settled(model.on_frames(domain.dtype), domain)
        shown, notes = _to_show(named, on)
        shown = _as_tree_if_lone(shown)
        noun = _noun_of_scores(named, shown, on)
        if target is None:
            made = _as_c(shown, noun, by_code, domain)
        else:
            made = _as_sql(target, shown, _stem(named, shown, on), noun, by_code, domain)
        origin, usage = provenance_of(model, source), [*made.usage, *notes, *narrowed]
        heading = [f"Written by dtbdd from {_plain(origin['source'])}, and proved against it."]
        heading.append(f"SHA-256 of its {origin['source_sha256_of']}: {origin['source_sha256']}")
        comment = "".join(f"{made.comment_mark} {line}".rstrip() + "\n" for line in [*heading, "", *usage])
        text = f"{comment}\n{made.code}"
        proof = _proof(made, text, timeout)
    files.write(path, text)
    return WrittenPort(usage, made.outputs, shown.classes, proof, made.exact)


def _refuse_guessed_words(schema: Schema) -> None:
    """The other engines raise on words in a column of numbers, and so show a wrong guess."""
    names = [feature.name for feature in schema.features if takes_words(feature, by_code=False)]
    if schema.unowned and names:
        raise UnsupportedError(
            "the file does not say which columns own its lists of words, and SQLite would not notice a wrong guess; "
            f"if the words are in {shortlist(names)}, say --categories value, or name another --dialect"
        )


def _codes_only_words(schema: Schema) -> bool:
    """C takes words as positions anyway. Going by the library's codes must not make positions of numbers too."""
    coded = [feature for feature in schema.features if feature.coded]
    has_words = any(takes_words(feature, False) for feature in coded)
    return has_words and not recodes_numbers(feature.categories or () for feature in coded)


def _to_show(model: Model, on: str) -> tuple[Model, list[str]]:
    """The model with just the outputs that the text is to have, and what to say of that."""
    model = model.amended(keys=None) if model.keys == model.classes else model
    if model.keys is not None:
        raise UnsupportedError("a map of scores whose keys are not the model's labels is not written")
    if on == "score" and not model.outputs:
        raise UsageError("this model has labels only, and no scores")
    if isinstance(model, Tree):
        if on == "score":
            return model.amended(classes=None, label=None), []
        return model.amended(values=None) if on == "label" else model, []
    if not isinstance(model, Additive):
        return model, []
    if model.arithmetic.in_float64:
        raise UnsupportedError("a mean of models that add in different types is written only as ONNX")
    model = replace(model, opposite=False)  # Of two classes' margins, only the second's is written.
    model = _with_base_in_lone_trees(model)
    if on == "score":
        return replace(model, classes=None, rule=None, link=Link()), []
    if model.classes is None and model.link.folds == Link("exp").as_folds(1, model.arithmetic.gives_float32):
        model = replace(model, link=Link("exp"))  # A target that was fitted as its logarithm.
    if not ending.is_written(model.link):
        if model.rule is None or model.rule.after_link:
            raise UnsupportedError(f"the link {model.link} is written only as ONNX; --on score gives the raw scores")
        notes = [f"The link {_plain(str(model.link))} is not written."] if on == "all" else []
        return replace(model, link=Link(), labels_only=model.labels_only or on == "label"), notes
    return replace(model, labels_only=True) if on == "label" else model, []


def _with_base_in_lone_trees(model: Additive) -> Additive:
    """After one round of boosting a score is a single addition, which would be read back as no sum."""
    is_one_round = model.values.shape[1] == 1 and model.first_output.tolist() == [*range(len(model.base))]
    if not is_one_round or (model.scale, model.divisor) != (1, 1) or model.arithmetic.addends is not None:
        return model
    dtype = np.float32 if model.arithmetic.float32 else np.float64
    bases = np.repeat(model.base, np.diff(model.nodes.roots, append=len(model.values)))
    values = np.add(model.values, bases[:, None], dtype=dtype)
    return replace(model, values=values.astype(np.float64), base=np.zeros_like(model.base))


def _as_tree_if_lone(model: Model) -> Model:
    """A sum of one tree, with no link or label, is read back as a tree, whose leaves then have the sum's rounding."""
    if not isinstance(model, Additive) or len(model.nodes.roots) != 1 or model.link != Link() or model.classes:
        return model
    facts = {own.name: getattr(model, own.name) for own in fields(Model) if own.init}
    return Tree(**facts, values=model.values_at(np.arange(len(model.nodes))[None]).astype(np.float64))


def _noun_of_scores(model: Model, shown: Model, on: str) -> str:
    """Only what the library's `predict` gives is a prediction. Of several labels at once, that is not the sigmoid."""
    if isinstance(model, Additive) and (on == "score" or _lacks_link(model, shown)):
        return "raw score"
    if probability_classes(model) or _gives_several_labels(shown):
        return "probability"
    if shown.classes is None:
        return PREDICTION
    return "raw score" if isinstance(shown, Additive) and shown.link == Link() else "output"


def _stem(model: Model, shown: Model, on: str) -> str:
    """What the query's columns of numbers are called."""
    if on == "all" and _lacks_link(model, shown):
        return "raw_score"
    if _gives_several_labels(shown):
        return "probability"
    return PREDICTION if shown.classes is None else "score"


def _lacks_link(model: Model, shown: Model) -> bool:
    if not isinstance(model, Additive) or not isinstance(shown, Additive):
        return False
    return shown.classes is not None and shown.link == Link() != model.link


def _gives_several_labels(shown: Model) -> bool:
    return isinstance(shown, Additive) and shown.classes is None and shown.link.name == "sigmoid" and shown.outputs > 1


def _narrowings(domain: Domain) -> list[str]:
    """For the comment, as whoever is handed the file does not see the proof's scope."""
    lines = ["It is proved only for numbers that a float32 holds."] if domain.dtype == "float32" else []
    if not domain.missing:
        lines.append("It is proved only for rows without a missing value.")
    if replace(domain, dtype=None, missing=True, categories=None) != Domain():
        lines.append("It is proved only on the domain that it was written with.")
    return lines


def _to_write(model: Model) -> Tree | Additive:
    if isinstance(model, Majority):  # Counts are exact, and the first class wins a tie.
        total = as_sum(model, labels=True)
        return replace(total, base=np.zeros_like(total.base), labels_only=True)
    assert isinstance(model, Tree | Additive)
    return model


def _as_sql(target: Target, model: Model, stem: str, noun: str, by_code: bool, domain: Domain) -> _Text:
    require("sqlglot", "proving SQL", "dtbdd[sql]")
    from dtbdd.formats.ports.sql.reader import read_sql

    text, read, outputs = write_sql(_to_write(model), by_code, target, stem)
    has_type = target.dialect not in (None, "sqlite") or not (
        isinstance(model, Additive) and model.arithmetic.gives_float32
    )
    kind = "REAL" if domain.dtype == "float32" else "DOUBLE PRECISION"
    usage = [f"Reads these columns of {_plain(target.table)}. A missing value is NULL, or for a number NaN."]
    for at in map(model.schema.index.__getitem__, read):
        feature = model.schema.features[at]
        holds = "TEXT" if takes_words(feature, by_code) else kind + _codes(model, at, by_code, "NULL")
        usage.append(f"  {_plain(feature.name)}: {holds}")
    usage += [*_unplaced_codes(model, by_code, "NULL"), *_about_the_table(model, read, target.dialect)]
    usage += [
        "Gives",
        *(f"  {name}: {what}" for name, what in zip(outputs, _meanings(model, noun, len(outputs)), strict=True)),
    ]
    if model.classes is not None:
        usage.append(statement(_plain(model.classes), by_position=False))
    if none_codes(model):
        usage.append("NULL acts as NaN does in the pipeline, which takes None for an unseen word.")
    if not has_type:
        usage.append("SQLite has no float32, so it adds in float64, and its numbers differ by rounding.")
    return _Text(
        text, "--", usage, outputs, model, domain, partial(read_sql, dialect=target.dialect, column=None), has_type
    )


def _about_the_table(model: Model, read: list[str], dialect: str | None) -> Iterator[str]:
    """What the model does not store of its training table, on which the query may therefore raise."""
    if model.source.startswith("LightGBM") and any("_" in name for name in read):
        yield "LightGBM stores a space in a name as _. Where the table has the space, rename the column in a view."
    features = [model.schema.features[model.schema.index[name]] for name in read]
    numbers = [feature for feature in features if not takes_words(feature, by_code=False)]
    if hashed := [feature.name for feature in numbers if isinstance(feature, HashedFeature)]:
        yield f"CatBoost does not store whether {_plain(hashed)} held numbers or digits as text. Give numbers."
    if numbers and dialect == "postgres":
        yield "PostgreSQL casts no BOOLEAN to a double. Cast such a column to INTEGER in a view."


def _as_c(model: Model, noun: str, by_code: bool, domain: Domain) -> _Text:
    from dtbdd.formats.ports.code.reader import read_code

    features = list(model.schema.features)
    worded = {at for at, feature in enumerate(features) if takes_words(feature, by_code)}
    usage = ["void predict(const double *x, double *out)", "Compile it as C99 or later, without fast-math.", ""]
    usage.append(f"x has {counted(len(features), 'number')}. A missing value is NAN.")
    for at, feature in enumerate(features):
        usage.append(f"  x[{at}]: {_plain(feature.name)}{_codes(model, at, by_code, 'NAN')}")
    usage += _unplaced_codes(model, by_code, "NAN")
    for at in worded:
        features[at] = _with_numbered_words(features[at])
    features = features or [Feature("unused")]  # An array is read back with at least one element.
    numbered = model.amended(schema=replace(model.schema, features=tuple(features)))
    text, count = write_c(_to_write(numbered), by_code)
    outputs, meanings = [f"out[{at}]" for at in range(count)], _meanings(model, noun, count)
    usage += [
        f"out gets {counted(count, 'number')}.",
        *(f"  {name}: {what}" for name, what in zip(outputs, meanings, strict=True)),
    ]
    if model.classes is not None:
        usage.append(statement(_plain(model.classes), gives_positions(model.classes)))
    settings = {name: own for name, own in domain.features.items() if model.schema.index.get(name) not in worded}
    domain = replace(domain, features=settings, match="position")
    if numbered.schema.naming is Naming.FREE:
        numbered = in_every_reading(numbered, lambda own: own.amended(schema=replace(own.schema, naming=Naming.NAMES)))
    return _Text(text, "//", usage, outputs, numbered, domain, partial(read_code, language="C", folder="", entry=None))


def _with_numbered_words(feature: Feature) -> Feature:
    if any(map(feature.makes_up, feature.codes)):
        raise UnsupportedError(
            f"the model holds only hashes of the categories of {shortlist([feature.name])}; name all that it was "
            "trained on with --domain, which `dtbdd domain TRAINING.csv` drafts"
        )
    positions = tuple(range(len(feature.codes)))
    return Feature(feature.name, feature.kind, missing=feature.missing, categories=positions, unseen=feature.unseen)


def _codes(model: Model, at: int, by_code: bool, missing: str) -> str:
    """What the number for a feature's category is, unless it is the category itself."""
    feature, splits = model.schema.features[at], model.nodes.splits
    if feature.kind is Kind.NOMINAL and feature.categories is None:
        return ", as the code that its category had in training"
    is_coded = by_code and feature.coded
    if is_coded and OWNERS_IN_DOUBT in model.notes:
        return ""
    if not feature.categories or not (is_coded or takes_words(feature, by_code)):
        return ""
    # LightGBM makes an unseen category NaN. A threshold on ordered ones would take -1 for less than the least.
    is_ordered = is_coded and (splits.op[splits.feature == at] != Op.IN).any()
    return f", as its position from 0 in {_plain(feature.categories)}, or {missing if is_ordered else -1} for any other"


def _unplaced_codes(model: Model, by_code: bool, missing: str) -> list[str]:
    if not has_unplaced_lists(model.schema) and not (by_code and OWNERS_IN_DOUBT in model.notes):
        return []
    return [
        f"Each column that had the dtype category takes its value's position from 0, or {missing} for any other.",
        "The model does not store which columns those are. In their order, their categories are",
        *(f"  {_plain(values)}" for values in model.schema.unowned),
    ]


def _meanings(model: Model, noun: str, count: int) -> list[str]:
    if model.classes is None:
        return [f"the {noun}"] if count == 1 else [f"the {noun} of output {at}" for at in range(count)]
    owners = model.classes[len(model.classes) - (count - 1) :] if count - 1 <= len(model.classes) else range(count - 1)
    return [*(f"the {noun} of class {_plain(label)}" for label in owners), "the label"]


def _plain(thing: Any) -> str:
    """As JSON in printable characters on one line, which can end no comment, not even by a trigraph."""
    letters = (own if own.isprintable() else json.dumps(own)[1:-1] for own in json.dumps(thing, ensure_ascii=False))
    return "".join(letters).replace("??", "?\\u003f").replace("{", "\\u007b")


def _proof(made: _Text, text: str, timeout: float | None) -> Result:
    """The verdict on the model against what the text is read as."""
    limits.check(len(text), limits.PORT_BYTES, "bytes of text to read back")
    model = made.model.amended(stages=())  # A port has one missing value, which stands for NaN and not for None.
    options = Options(tol=0.0 if made.exact else None, domain=made.domain, strict=made.exact, timeout=timeout, jobs=1)
    proof = verdict_of(PairStudy.of((model, with_deep_stack(partial(made.read, text))), options))
    if proof.caveats:
        model.refuse_variants("the new text", made.domain)
    if proof.verdict is Verdict.UNKNOWN:
        raise UndecidedError(f"not written, as the text is not proved to equal the model: {proof.reason}")
    if (witness := proof.witness) is not None:
        refuse_silence(witness, "a port")
        model.refuse_variants("the new text", made.domain)
        if not made.exact:
            raise UnsupportedError(f"SQLite has no float32, and so differs from the model: {difference_text(witness)}")
        raise InternalError(f"not written, as the text differs from the model: {difference_text(witness)}")
    return proof
