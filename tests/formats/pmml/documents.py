"""Small PMML documents: written out, or random with all that the reader models."""

import math


def tag(tag_name, /, *children, **attributes):
    written = "".join(f' {key}="{value}"' for key, value in attributes.items() if value is not None)
    return f"<{tag_name}{written}>{''.join(children)}</{tag_name}>"


def document(fields, model, derived=""):
    parts = tag("Header"), tag("DataDictionary", *fields), tag("TransformationDictionary", derived), model
    return tag("PMML", *parts, version="4.4", xmlns="http://www.dmg.org/PMML-4_4").encode()


def field(name, data_type="double", values=(), extra=""):
    optype = "categorical" if values or data_type in ("string", "boolean") else "continuous"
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


NUMBERS = [-1.0, 0.0, 0.1, 1.0, 2.0]
WORDS = ["u", "v w", "x"]
ORDERS = ["lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual"]


def random_rows(random, count):
    def number():
        value = random.choice([*NUMBERS, 0.7, 3.0, -2.0, 0.25])
        return random.choice([value, value, math.nextafter(value, 9), math.nextafter(value, -9)])

    columns = number, number, lambda: random.choice([*WORDS, "z"]), lambda: random.randrange(4)
    columns += (lambda: random.random() < 0.5,)
    return [[math.nan if random.random() < 0.15 else column() for column in columns] for _ in range(count)]


def random_document(random):
    pick = random.choice
    interval = tag("Interval", closure=pick(["closedOpen", "openClosed"]), leftMargin=-1, rightMargin=2)
    fields = [
        field(
            "a", pick(["double", "float"]), extra=pick(["", "", interval, tag("Value", value=1, property="missing")])
        ),
        field("b"),
        field("c", "string", pick([(), WORDS]), pick(["", tag("Value", value="z", property="missing")])),
        field("d", "integer", pick([(), (2, 0, 1)])),
        field("e", "boolean"),
    ]
    treatments = {}
    for name, fill in ("a", 0.1), ("c", "x"), ("d", 1):
        invalid = pick([None, "asIs", "asMissing", "asValue"])
        treatments[name] = {"invalidValueTreatment": invalid, "missingValueReplacement": pick([None, fill])}
        treatments[name]["invalidValueReplacement"] = fill if invalid == "asValue" else None
    if outliers := pick([None, "asMissingValues", "asExtremeValues"]):
        treatments["b"] = {"outliers": outliers, "lowValue": 0, "highValue": 1}
    classes = pick([(), ("n", "p"), ("r", "p", "q")])
    function = "classification" if classes else "regression"
    chances = (tag("OutputField", name=f"p{c}", feature="probability", value=c, dataType="double") for c in classes)
    predicted = tag("OutputField", name="out", feature="predictedValue", dataType="string" if classes else "double")
    head = schema("abcde", **treatments) + tag("Output", predicted, *chances)
    head += "" if classes else tag("Targets", tag("Target", field="y", rescaleFactor=0.3, rescaleConstant=pick([0, 7])))
    votes = ["majorityVote", "weightedMajorityVote"] if classes else ["sum", "weightedSum"]
    if method := pick([None, "average", "weightedAverage", *votes]):
        trees = (_tree(random, schema("abcde", ""), classes, function) for _ in range(3))
        segments = (tag("Segment", "<True/>", tree, weight=pick([1, 2, 0.5])) for tree in trees)
        silence = pick([None, "returnMissing"])
        group = tag("Segmentation", *segments, multipleModelMethod=method, missingPredictionTreatment=silence)
        model = tag("MiningModel", head, group, functionName=function)
    else:
        model = _tree(random, head, classes, function)
    return document([*fields, field("y", "string" if classes else "double", classes)], model, _derived(random))


def _derived(random):
    a, constant = tag("FieldRef", field="a"), tag("Constant", "0.7", dataType="double")
    bins = (
        tag("DiscretizeBin", tag("Interval", closure=closure, leftMargin=low, rightMargin=high), binValue=low or -1)
        for closure, low, high in (("openClosed", None, 0), ("closedOpen", 0.1, None), ("openClosed", 0, 1))
    )
    rows = tag("InlineTable", *(tag("row", tag("k", word), tag("v", str(at))) for at, word in enumerate(WORDS[:2])))
    others = {"mapMissingTo": random.choice([None, 1]), "defaultValue": random.choice([None, 2])}
    expression = random.choice(
        [
            tag("FieldRef", field="a", mapMissingTo=others["mapMissingTo"]),
            tag("Apply", *random.sample([a, constant], 2), function=random.choice([*"+-*", "threshold"])),
            tag("Apply", tag("Apply", a, constant, function="-"), constant, function="/"),
            tag("Apply", a, function=random.choice(["abs", "sqrt", "floor", "ceil"])),
            tag("Apply", tag("Apply", a, function="isMissing"), constant, a, function="if"),
            tag("NormDiscrete", field="c", value="u", mapMissingTo=others["mapMissingTo"]),
            tag("Discretize", *bins, field="a", dataType="double", **others),
            tag(
                "MapValues",
                tag("FieldColumnPair", field="c", column="k"),
                rows,
                outputColumn="v",
                dataType="double",
                **others,
            ),
        ]
    )
    return tag("DerivedField", expression, name="f", optype="continuous", dataType=random.choice(["double", "float"]))


def _predicate(random, depth=0):
    pick = random.choice
    if depth < 2 and random.random() < 0.3:
        operator = pick(["and", "or", *["surrogate"] * 2 * (depth == 0)])
        return tag("CompoundPredicate", *(_predicate(random, depth + 1) for _ in range(2)), booleanOperator=operator)
    name = pick("abcdeff")
    if random.random() < 0.15:
        return pick(["<True/>", "<False/>", simple(name, "isMissing"), simple(name, "isNotMissing")])
    if name in "abf":
        return simple(name, pick([*ORDERS, "equal", "notEqual"]), pick(NUMBERS))
    if name == "e" or random.random() < 0.5:
        return simple(name, pick(["equal", "notEqual"]), pick({"c": WORDS, "d": [0, 1], "e": ["true", "false"]}[name]))
    values = tag("Array", 'u "v w"', type="string") if name == "c" else tag("Array", "0 2", type="int")
    return tag("SimpleSetPredicate", values, field=name, booleanOperator=pick(["isIn", "isNotIn"]))


def _tree(random, head, classes, function):
    def node(name, test):
        count = random.choice([2, 3]) if len(name) < 2 + random.randrange(2) else 0
        children = [node(name + str(at), _predicate(random)) for at in range(count)]
        counts = [random.randint(1, 5) for _ in classes]
        shares = [
            tag("ScoreDistribution", value=label, recordCount=part, probability=part / sum(counts))
            for label, part in zip(classes, counts, strict=True)
        ]
        score = random.choice(classes) if classes else random.randint(-99, 99) / 10
        return tag("Node", test, *shares, *children, id=name, score=score, defaultChild=f"{name}1" if count else None)

    return tag(
        "TreeModel",
        head,
        node("n", "<True/>"),
        functionName=function,
        missingValueStrategy=random.choice([None, "lastPrediction", "nullPrediction", "defaultChild"]),
        noTrueChildStrategy=random.choice([None, "returnLastPrediction", "returnLastPrediction"]),
    )


def random_chain(random):
    """Sums of trees whose outputs pass through a last regression, in the ways that exporters spell a link."""

    def apply(function, *parts):
        parts = (part if isinstance(part, str) else tag("Constant", str(part), dataType="double") for part in parts)
        return tag("Apply", *parts, function=function)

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
        typed = {"dataType": "double", "optype": "continuous", "isFinalResult": "false"}
        outputs = tag("OutputField", name=f"raw{name}", feature="predictedValue", **typed)
        outputs += tag("OutputField", value, name=name, feature="transformedValue", **typed)
        own = schema("abcde", "", b={"missingValueReplacement": random.choice([None, 1])})
        trees = (tag("Segment", "<True/>", _tree(random, schema("abcde", ""), (), "regression")) for _ in range(2))
        group = tag("Segmentation", *trees, multipleModelMethod=random.choice(["sum", "average"]))
        segments.append(tag("MiningModel", own, tag("Output", outputs), group, functionName="regression"))
        coefficient, intercept = random.choice([(1, 0), (2, 0), (-1, 0.25)]) if link == "linear" else (1, 0)
        term = tag("NumericPredictor", name=name, coefficient=coefficient)
        tables.append(tag("RegressionTable", term, intercept=intercept, targetCategory=owner))
    tables += [tag("RegressionTable", intercept=0, targetCategory=owner) for owner in owners[len(names) :]]
    function = "classification" if classes else "regression"
    segments.append(tag("RegressionModel", schema(names), *tables, functionName=function, normalizationMethod=method))
    chain = tag("Segmentation", *(tag("Segment", "<True/>", one) for one in segments), multipleModelMethod="modelChain")
    fields = [*map(field, "ab"), field("c", "string"), field("d", "integer"), field("e", "boolean")]
    model = tag("MiningModel", schema("abcde"), chain, functionName=function)
    return document([*fields, field("y", "string" if classes else "double", classes)], model, _derived(random))
