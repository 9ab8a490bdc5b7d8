"""Small PMML documents: written out, or random with all that the reader models."""

import math
from pathlib import Path

import numpy as np

SAMPLES = sorted((Path(__file__).parent / "samples").glob("*.pmml"))


def tag(tag_name, /, *children, **attributes):
    written = "".join(f' {key}="{value}"' for key, value in attributes.items() if value is not None)
    return f"<{tag_name}{written}>{''.join(children)}</{tag_name}>"


def document(fields, model, derived=""):
    parts = tag("Header"), tag("DataDictionary", *fields), tag("TransformationDictionary", derived), model
    return tag("PMML", *parts, version="4.4", xmlns="http://www.dmg.org/PMML-4_4").encode()


def field(name, data_type="double", values=(), extra="", ordinal=False):
    optype = "categorical" if values or data_type in ("string", "boolean") else "continuous"
    optype = "ordinal" if ordinal else optype
    listed = (tag("Value", value=value) for value in values)
    return tag("DataField", *listed, extra, name=name, optype=optype, dataType=data_type)


def schema(names, target="y", **treatments):
    inputs = (tag("MiningField", name=name, **treatments.get(name, {})) for name in names)
    return tag("MiningSchema", *inputs, tag("MiningField", name=target, usageType="target") if target else "")


def simple(name, operator, value=None):
    return tag("SimplePredicate", field=name, operator=operator, value=value)


def stump(name="a", cut=1, extra="", derived="", declared="", **attributes):
    """A regression tree over a and b that gives 1 up to the cut, and 2 above it."""
    low, high = (tag("Node", simple(name, op, cut), score=s) for op, s in (("lessOrEqual", 1), ("greaterThan", 2)))
    root = tag("Node", "<True/>", low, high, score=0)
    model = tag("TreeModel", schema("ab"), extra, root, functionName="regression", **attributes)
    return document([field("a", extra=declared), field("b"), field("y")], model, derived)


def apply(function, *parts, **attributes):
    """Numbers among `parts` are constants, whose type goes by their spelling."""
    parts = (part if isinstance(part, str) else tag("Constant", str(part)) for part in parts)
    return tag("Apply", *parts, function=function, **attributes)


def segmentation(models, method, **attributes):
    segments = (tag("Segment", "<True/>", model) for model in models)
    return tag("Segmentation", *segments, multipleModelMethod=method, **attributes)


def vote(classes, trees, order=None, silence="returnMissing"):
    """Each tree votes for the class whose position its own input gives."""
    names, members = [f"v{at}" for at in range(trees)], []
    for name in names:
        cases = [tag("Node", simple(name, "lessOrEqual", at), score=label) for at, label in enumerate(classes[:-1])]
        root = tag("Node", "<True/>", *cases, tag("Node", simple(name, "isNotMissing"), score=classes[-1]))
        members.append(tag("TreeModel", schema([name], ""), root, functionName="classification"))
    ordered = [members[at] for at in order or range(trees)]
    group = segmentation(ordered, "majorityVote", missingPredictionTreatment=silence)
    model = tag("MiningModel", schema(names), group, functionName="classification")
    return document([*map(field, names), field("y", "string", classes)], model)


def counted_tree(reached=0, probabilities=False, **attributes):
    """As KNIME and SPSS write a tree. So many training rows `reached` its second leaf."""
    leaves = []
    for operator, label, counts in ("lessOrEqual", "no", (5, 3)), ("greaterThan", "yes", (0, reached)):
        shares = (tag("ScoreDistribution", value=c, recordCount=n) for c, n in zip(("no", "yes"), counts, strict=True))
        leaves.append(tag("Node", simple("a", operator, 5), *shares, score=label))
    output = tag("Output", tag("OutputField", name="p", feature="probability", value="no", dataType="double"))
    head = schema("a") + (output if probabilities else "")
    model = tag("TreeModel", head, tag("Node", "<True/>", *leaves), functionName="classification", **attributes)
    return document([field("a"), field("y", "string", ("no", "yes"))], model)


def ladder(scores, target="y", extra="", function="regression", **attributes):
    """A tree whose leaf at the position a has that one of the `scores`."""
    leaves = (tag("Node", simple("a", "lessOrEqual", at), score=score) for at, score in enumerate(scores))
    root = tag("Node", "<True/>", *leaves)
    return tag("TreeModel", schema("a", target), extra, root, functionName=function, **attributes)


def with_target(model, data_type, classes=()):
    return document([field("a"), field("y", data_type, classes)], model)


def gbm(distribution, start=0.5):
    """As R's pmml package writes a gbm: a branch for missing values, and the first estimate in an output."""

    def output(name, expression):
        return tag("OutputField", expression, name=name, feature="transformedValue", dataType="double")

    tests = simple("a", "lessThan", 5), simple("a", "greaterOrEqual", 5), simple("a", "isMissing")
    root = tag("Node", "<True/>", *(tag("Node", test, score=score) for score, test in enumerate(tests, 1)))
    tree = tag("TreeModel", schema("a"), root, functionName="regression")
    outputs = tag("OutputField", name="Predicted_y", feature="predictedValue", dataType="double")
    outputs += output("link", apply("+", tag("FieldRef", field="Predicted_y"), start))
    if distribution == "bernoulli":
        odds = apply("exp", apply("*", -1, tag("FieldRef", field="link")))
        outputs += output("response", apply("/", 1, apply("+", 1, odds)))
    parts = schema("a"), tag("Output", outputs), segmentation([tree, tree], "sum")
    return document(map(field, "ay"), tag("MiningModel", *parts, functionName="regression"))


NUMBERS = [-1.0, 0.0, 0.1, 1.0, 2.0]
WORDS = ["u", "v w", "x"]
ORDERS = ["lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual"]


def random_rows(random, count):
    def number():
        value = random.choice([*NUMBERS, 0.7, 3.0, -2.0, 0.25])
        narrow = np.nextafter(np.float32(value), np.float32(random.choice([-9, 9])))
        return random.choice([value, value, math.nextafter(value, 9), math.nextafter(value, -9), float(narrow)])

    columns = number, number, lambda: random.choice([*WORDS, "z"]), lambda: random.randrange(-3, 5)
    columns += (lambda: random.random() < 0.5,)
    return [[math.nan if random.random() < 0.15 else column() for column in columns] for _ in range(count)]


def _treatments(random):
    pick, treatments = random.choice, {}
    for name, fill in ("a", 0.1), ("c", "x"), ("d", 1):
        invalid = pick([None, "asIs", "asIs", "asMissing", "asValue"])
        treatments[name] = {"invalidValueTreatment": invalid, "missingValueReplacement": pick([None, fill])}
        treatments[name]["invalidValueReplacement"] = fill if invalid == "asValue" else None
        treatments[name]["missingValueTreatment"] = pick([None] * 7 + ["returnInvalid"])
    if outliers := pick([None, "asMissingValues", "asExtremeValues"]):
        limits = {"outliers": outliers, "lowValue": pick([0.1, None]), "highValue": 1}
        treatments.setdefault(pick("ab"), {}).update(limits)
    return treatments


def random_document(random):
    pick = random.choice
    interval = tag("Interval", closure=pick(["closedOpen", "openClosed"]), leftMargin=pick([-1, -0.1]), rightMargin=2)
    marks = [tag("Value", value=value, property=kind) for value in (1, "NA") for kind in ("missing", "invalid")]
    listed, codes = pick([(), WORDS]), pick([(), (), (2, 0, 1)])
    ordinal = bool(listed and codes) and random.random() < 0.5
    fields = [
        field("a", pick(["double", "float"]), extra=pick(["", "", interval, interval, pick(marks)])),
        field("b", pick(["double", "float"])),
        field("c", "string", listed, pick(["", tag("Value", value="z", property="missing")]), ordinal),
        field("d", "integer", codes, ordinal=ordinal),
        field("e", "boolean"),
    ]
    ordered = "abf" + ("cd" if ordinal else "" if codes else "d")
    classes = pick([(), (), ("n", "p"), ("r", "p", "q")])
    number, context = pick(["double", "float"]), {"x-mathContext": pick([None, None, "float"])}
    function = "classification" if classes else "regression"
    chances = (tag("OutputField", name=f"p{c}", feature="probability", value=c, dataType=number) for c in classes)
    predicted = tag("OutputField", name="out", feature="predictedValue", dataType="string" if classes else "double")
    head = schema("abcde", **_treatments(random)) + pick(["", *[tag("Output", predicted, *chances)] * 3])
    head += "" if classes else tag("Targets", tag("Target", field="y", rescaleFactor=0.3, rescaleConstant=pick([0, 7])))
    votes = ["majorityVote", "weightedMajorityVote"] if classes else ["sum", "weightedSum"]
    if method := pick([None, "average", "weightedAverage", *votes]):
        trees, treating = [], pick([0, 0, 1])
        for at in range(pick([2, 3, 4])):
            own = schema("abcde", pick(["", "y"]), **(_treatments(random) if at < treating else {}))
            trees.append(_tree(random, own, classes, ordered, method in votes, **context))
        segments = (tag("Segment", "<True/>", tree, weight=pick([1, 2, 0.5])) for tree in trees)
        silence = "returnMissing" if method.endswith("Vote") else pick([None, "returnMissing"])
        group = tag("Segmentation", *segments, multipleModelMethod=method, missingPredictionTreatment=silence)
        model = tag("MiningModel", head, group, functionName=function, **context)
    else:
        model = _tree(random, head, classes, ordered, True, **context)
    return document([*fields, field("y", "string" if classes else number, classes)], model, _derived(random))


def _derived(random):
    pick = random.choice
    a, c, d = (tag("FieldRef", field=name) for name in "acd")
    constant = pick([tag("Constant", "0.7", dataType=pick(["double", "float"])), 2, 0.1])
    bins = (
        tag("DiscretizeBin", tag("Interval", closure=closure, leftMargin=low, rightMargin=high), binValue=low or -1)
        for closure, low, high in (("openClosed", None, 0), ("closedOpen", 1, None), ("openClosed", 0.1, 1))
    )
    rows = tag("InlineTable", *(tag("row", tag("k", word), tag("v", str(at))) for at, word in enumerate(WORDS[:2])))
    others = {"mapMissingTo": pick([None, 0.1]), "defaultValue": pick([None, 2])}
    number, typed = pick([a, a, d]), {"dataType": pick([None, "double", "float"]), **others}
    on_invalid = {"invalidValueTreatment": pick([None, "asMissing"])}
    expression = pick(
        [
            tag("FieldRef", field=pick("ade"), mapMissingTo=others["mapMissingTo"]),
            apply(pick([*"+-*", "threshold"]), *random.sample([number, constant], 2)),
            apply("/", apply("-", number, constant), constant),
            apply("/", d, 2),
            apply(pick(["abs", "sqrt", "floor", "ceil"]), number, **on_invalid),
            apply("if", apply("isMissing", number), constant, number, **on_invalid),
            apply("if", apply("and", apply("isNotMissing", a), apply("notEqual", a, 0.1)), a),
            apply("if", apply("isMissing", a), 0, apply("if", apply(pick(ORDERS), a, constant), a, 1)),
            apply("if", apply("or", apply("isIn", c, tag("Constant", "u")), apply("isMissing", c)), 1, 0.1),
            apply("not", apply("isMissing", number)),
            tag("NormDiscrete", field="c", value="u", mapMissingTo=others["mapMissingTo"]),
            tag("Discretize", *bins, field="a", **typed),
            tag("MapValues", tag("FieldColumnPair", field="c", column="k"), rows, outputColumn="v", **typed),
        ]
    )
    return tag("DerivedField", expression, name="f", optype="continuous", dataType=pick(["double", "float"]))


def _predicate(random, ordered, depth=0):
    pick = random.choice
    if depth < 2 and random.random() < 0.25:
        parts = (_predicate(random, ordered, depth + 1) for _ in range(2))
        return tag("CompoundPredicate", *parts, booleanOperator=pick(["and", "or", "xor", "surrogate", "surrogate"]))
    name = pick("abcdeff")
    if random.random() < 0.15:
        return pick(["<True/>", "<False/>", simple(name, "isMissing"), simple(name, "isNotMissing")])
    value = pick({"c": WORDS, "d": [0, 1], "e": ["true", "false"]}.get(name, NUMBERS))
    if name in ordered and random.random() < 0.7:
        return simple(name, pick(ORDERS), value)
    if name == "e" or random.random() < 0.5:
        return simple(name, pick(["equal", "notEqual"]), value)
    text, kind = {"c": ('u "v w"', "string"), "d": ("0 2", "int")}.get(name, ("0.1 1", "real"))
    values = tag("Array", text, type=kind)
    return tag("SimpleSetPredicate", values, field=name, booleanOperator=pick(["isIn", "isNotIn"]))


def _tree(random, head, classes=(), ordered="abdf", any_order=False, **attributes):
    stated = random.random() < 0.3

    def node(name, test):
        count = random.choice([2, 3]) if len(name) < 2 + random.randrange(2) else 0
        children = [node(name + str(at), _predicate(random, ordered)) for at in range(count)]
        shares = [
            tag("ScoreDistribution", value=label, recordCount=part, probability=part / 4 if stated else None)
            for label in (random.sample(classes, len(classes)) if any_order else classes)
            for part in [random.randint(1, 3)]
        ]
        score = random.choice(classes) if classes else random.randint(-99, 99) / 10
        default = f"{name}1" if count and random.random() < 0.9 else None
        return tag("Node", test, *shares, *children, id=name, score=score, defaultChild=default)

    strategies = [None, "lastPrediction", "nullPrediction", "defaultChild"]
    return tag(
        "TreeModel",
        head,
        node("n", "<True/>"),
        functionName="classification" if classes else "regression",
        missingValueStrategy=random.choice([*strategies * 3, "weightedConfidence"]),
        noTrueChildStrategy=random.choice([None, *["returnLastPrediction"] * 4]),
        **attributes,
    )


def random_chain(random):
    """Sums of trees whose outputs pass through a last regression, in the ways that exporters spell a link."""
    number = random.choice(["double", "double", "float"])
    context = {"x-mathContext": random.choice([None, number])}
    classes, method, link = random.choice(
        [
            *(((), method, "linear") for method in ("none", "exp", "logit")),
            ((), "none", "sigmoid"),
            (("n", "p"), "logit", "linear"),
            (("n", "p"), "none", "sigmoid"),
            (("r", "p", "q"), "softmax", "linear"),
            (("r", "p", "q"), "simplemax", "exp"),
        ]
    )
    segments, tables, owners = [], [], random.sample(classes, len(classes)) or [None]
    names = [f"t{at}" for at in range(3 if len(classes) == 3 else 1)]
    for name, owner in zip(names, owners, strict=False):
        value = apply("/", apply("-", random.choice([0, 0.5]), tag("FieldRef", field=f"raw{name}")), 4)
        value = apply("exp", value) if link != "linear" else value
        value = apply("/", 1, apply("+", 1, value)) if link == "sigmoid" else value
        typed = {"dataType": number, "optype": "continuous", "isFinalResult": "false"}
        outputs = tag("OutputField", name=f"raw{name}", feature="predictedValue", **typed)
        outputs += tag("OutputField", value, name=name, feature="transformedValue", **typed)
        own = schema("abcde", "", b={"missingValueReplacement": random.choice([None, 1])})
        trees = (tag("Segment", "<True/>", _tree(random, schema("abcde", ""), **context)) for _ in range(2))
        group = tag("Segmentation", *trees, multipleModelMethod=random.choice(["sum", "average"]))
        segments.append(tag("MiningModel", own, tag("Output", outputs), group, functionName="regression", **context))
        coefficient, intercept = random.choice([(1, 0), (2, 0), (-1, 0.25)]) if link == "linear" else (1, 0)
        term = tag("NumericPredictor", name=name, coefficient=coefficient)
        tables.append(tag("RegressionTable", term, intercept=intercept, targetCategory=owner))
    tables += [tag("RegressionTable", intercept=0, targetCategory=owner) for owner in owners[len(names) :]]
    function = "classification" if classes else "regression"
    chances = (tag("OutputField", name=f"p{c}", feature="probability", value=c, dataType=number) for c in classes)
    head = schema(names) + (tag("Output", *chances) if classes else "")
    segments.append(tag("RegressionModel", head, *tables, functionName=function, normalizationMethod=method, **context))
    chain = tag("Segmentation", *(tag("Segment", "<True/>", one) for one in segments), multipleModelMethod="modelChain")
    fields = [*map(field, "ab"), field("c", "string"), field("d", "integer"), field("e", "boolean")]
    model = tag("MiningModel", schema("abcde"), chain, functionName=function)
    return document([*fields, field("y", "string" if classes else "double", classes)], model, _derived(random))
