"""What another graph's signature means for a model and its proof."""

from dataclasses import fields, replace

import numpy as np

from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.formats.onnx.writer.categories import unlisted_categories
from dtbdd.formats.onnx.writer.like import Signature
from dtbdd.formats.onnx.writer.stock_scores import last_links, scoring_model
from dtbdd.shipping.meanings import Meaning, link_of, meaning_of
from dtbdd.space.domain import Domain, IntegerInput
from dtbdd.space.floats import round32
from dtbdd.space.values import spell
from dtbdd.trees.model import Model
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.links import LabelRule, Link


def domain_like(signature: Signature, model: Model, domain: Domain) -> Domain:
    """`domain`, narrowed to what the signature's inputs can hold."""
    if domain.dtype not in (None, signature.dtype):
        raise UsageError(f"the graph of --like takes {signature.dtype}, so the dtype cannot be {domain.dtype}")
    features = dict(domain.features)
    for name, slot in signature.slots(model).items():
        if slot.port.dtype.startswith("int"):
            if model.on_int64 is not None:
                raise UnsupportedError("this pipeline computes otherwise on int64 columns, which is not written")
            if model.port is not None and model.schema.index[name] in model.port.not_integers:
                raise UnsupportedError(
                    f"this query computes otherwise on integers in {spell(name)}, which is not written"
                )
            own = features.get(name, IntegerInput())
            is_listed = model.schema.features[model.schema.index[name]].categories is not None
            features[name] = replace(own, missing=False, integer=own.integer if is_listed else True)
    schema = model.schema
    is_listed = any(feature.coded and feature.categories for feature in schema.features)
    is_unlisted = schema.unowned or unlisted_categories(schema) or any(own.garbled for own in schema.features)
    takes_codes = not signature.takes_words and (is_listed or is_unlisted)
    return replace(
        domain,
        dtype=signature.dtype,
        features=features,
        categories=domain.categories or ("code" if takes_codes else None),
        match=None if signature.goes_by_name(model) else "position",
    )


def model_like(signature: Signature, model: Model, on: str) -> tuple[Model, list[str]]:
    """`model` with the signature's labels if it stores none, its link and its precision; and what to say of that."""
    notes = []
    theirs = signature.classes
    if model.indexed and theirs and len(theirs) == len(model.classes or ()) and theirs != model.classes:
        model = model.amended(classes=theirs, indexed=False)
        notes.append("The model's file does not store its labels, so they are the other graph's.")
    values = signature.values_output(model)
    if values is None and on == "score":
        raise UsageError("this graph has no scores, which --on score is for")
    if values is not None and model.outputs:
        model, said = _with_same_meaning(signature, values.name, model, on)
        notes += said
    if values is not None and values.dtype != "float64" and model.outputs:
        model = _rounded(model)
        notes.append("The outputs are computed as the model computes them, and rounded to float32 on their way out.")
    return model, notes


def _with_same_meaning(signature: Signature, output: str, model: Model, on: str) -> tuple[Model, list[str]]:
    """The service would take raw scores for probabilities, or the other way round, without an error."""
    (theirs, stock_has_link), ours, link = _stock_meaning(signature, output), meaning_of(model), link_of(model)
    is_regressor = theirs is Meaning.VALUES and not signature.is_classifier
    if on == "score" and link is not None:
        assert isinstance(model, Additive)
        if theirs is not Meaning.MARGINS and (stock_has_link or not is_regressor):
            raise UsageError(
                f"this graph gives {theirs}, so --on score would change what its output {spell(output)} means"
            )
        return _without_link(model), [f"{spell(output)} has the raw scores, before the link {link}."]
    if ours is not theirs and not is_regressor:
        has_margins = theirs is Meaning.MARGINS and link is not None and not _needs_link(model)
        advice = "--on score keeps them raw, and " if has_margins else ""
        raise UnsupportedError(
            f"this graph gives {theirs}, and the model {ours}; {advice}without --like you get the model's outputs"
        )
    if is_regressor and link is not None and not stock_has_link:
        return model, [
            f"The other graph lacks the model's link, {link}. In an export of this model that is a fault, now "
            f"repaired: {spell(output)} has the model's predictions, so the service must not apply the link itself."
        ]
    return model, []


def _stock_meaning(signature: Signature, output: str) -> tuple[Meaning, bool]:
    """What the other graph gives as `output`, and whether that comes after a link."""
    if (stock := scoring_model(signature.stock, output)) is not None:
        return meaning_of(stock, signature.is_classifier), link_of(stock) is not None
    links = last_links(signature.stock, output)
    if links and links <= {"Sigmoid", "Softmax"}:
        return Meaning.PROBABILITIES, True
    if not signature.is_classifier:
        return Meaning.VALUES, bool(links)
    if links and links.isdisjoint(["Log", "Pow", "Softplus"]):
        return Meaning.PROBABILITIES, True
    raise UnsupportedError(
        f"this graph's {spell(output)} is not read as a sum of trees, so it may be probabilities or raw scores; "
        "without --like you get the model's outputs"
    )


def _needs_link(model: Model) -> bool:
    return isinstance(model, Additive) and bool(model.link.folds or (model.rule and model.rule.after_link))


def _without_link(model: Additive) -> Additive:
    """Two classes with one score get it and its opposite, as in a stock graph."""
    if _needs_link(model):
        raise UnsupportedError(f"the model's answer needs the link {model.link}, so its raw scores are not written")
    return replace(model, link=Link(), opposite=len(model.classes or ()) == 2 and len(model.base) == 1)


def _rounded(model: Model) -> Model:
    """Raw scores that are an output end as float32. A link's outputs are not held to their last digits anyway."""
    if isinstance(model, Tree) and model.values is not None:
        if model.label is not None and (model.label != model.values.argmax(axis=1)).any():
            return replace(model, values=round32(model.values))
        # As a sum it keeps its leaves, and `compare` allows for their rounding as it does for the stock export.
        facts = {own.name: getattr(model, own.name) for own in fields(Model) if own.init}
        rule = None if model.classes is None else LabelRule()
        model = Additive(
            **facts, values=model.values, first_output=np.zeros(1), base=np.zeros(model.outputs), rule=rule
        )
    if not isinstance(model, Additive) or model.link != Link() or model.arithmetic.gives_float32:
        return model
    rule = model.rule and replace(model.rule, after_link=False)
    return replace(model, arithmetic=replace(model.arithmetic, output32=True), rule=rule)
