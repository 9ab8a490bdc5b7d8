"""Random programs in each language, on the inputs a, b and w, and the rows to run them on."""

import math

import numpy as np

import dtbdd
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.space.rows import encode

WORDS = ["red", "Red", "it's", "", "unseen"]
_PLAIN = [0.0, -0.0, 0.1, 0.5, 1, 2.5, 3, 3.5, -7, -2.5, 16777216, 16777217, 1e10, math.nan]


def read(folder, name, text, **options):
    """None if it is refused."""
    (folder / name).write_text(text)
    try:
        return dtbdd.load(folder / name, **options)
    except UnsupportedError:
        return None


def rows_for(model, random, float32=False, count=40):
    """Pairs of numbers: plain ones, and both sides of the model's own thresholds."""
    splits = model.for_rows.nodes.splits
    ends = [*splits.threshold, *(end for members in splits.sets for interval in members.intervals for end in interval)]
    kind = np.float32 if float32 else np.float64
    numbers = np.array([end for end in [*ends, *_PLAIN] if end == 0 or not (abs(end) > 1e15 or abs(end) < 1e-30)], kind)
    near = [np.nextafter(numbers[numbers != 0], kind(side)) for side in (-math.inf, math.inf)]
    pool = [*np.concatenate([numbers, *near]).tolist(), *[math.nan] * (len(numbers) // 4)]
    return [
        {"a": random.choice(pool), "b": random.choice(pool), "w": random.choice([*WORDS, None])} for _ in range(count)
    ]


def answer(model, row):
    """The label or the number, None for no prediction, or ... where the model says nothing."""
    model = model.for_rows
    given = {name: row[{"x0": "a", "x1": "b"}.get(name, name)] for name in model.schema.names}
    try:
        leaves = model.nodes.descend(encode(model.schema, [given]) if given else np.zeros((1, 0)))
    except InputError:
        return ...
    if model.unmodelled is not None and model.unmodelled[leaves].any():
        return ...
    found = model.outputs_at(leaves, "values")
    return None if "rejects" in found else found["label"] if "label" in found else found["values"][0]


def agrees(model, ours, theirs):
    if ours is ...:
        return True
    if theirs is None or theirs != theirs or ours is None:
        return ours is None and (theirs is None or theirs != theirs)
    if isinstance(theirs, str):
        return ours == theirs
    if not hasattr(model, "arithmetic") or model.classes:
        return float(ours) == float(theirs)
    unit = 2e-6 if model.arithmetic.gives_float32 else 1e-14
    return abs(ours - float(theirs)) <= unit * (abs(ours) + np.abs(model.values).sum() * abs(model.scale))


class Grammar:
    """Each rule is a list of templates. Those before a None do not recurse."""

    def __init__(self, random, **rules):
        self._random, self._rules = random, rules

    def make(self, name, depth):
        options = self._rules[name]
        if None in options:
            end = options.index(None)
            options = options[:end] if depth <= 0 or self._random.random() < 0.25 else options[end + 1 :]
        head, *rest = self._random.choice(options).split("«")
        parts = (own.partition("»") for own in rest)
        return head + "".join(self.make(rule, depth - 1) + after for rule, _, after in parts)


def _list(text):
    return [None if own == "..." else own for own in map(str.strip, text.strip().split(" ¦ "))]


def sql(random):
    grammar = Grammar(
        random,
        number=_list("0.1 ¦ 0.1e0 ¦ 2.5 ¦ 3 ¦ 2 ¦ (-7) ¦ 0.3 ¦ 1.5e0 ¦ 3.0000000000000001 ¦ 16777217 ¦ 0.416999996"),
        relation=_list("< ¦ <= ¦ > ¦ >= ¦ = ¦ <>"),
        operator=_list("+ ¦ - ¦ * ¦ /"),
        type=_list("REAL ¦ FLOAT ¦ DOUBLE PRECISION ¦ INTEGER ¦ BIGINT"),
        input=_list(
            "a ¦ b ¦ c ¦ ... ¦ («input» «operator» «number») ¦ («number» - «input») ¦ CAST(«input» AS «type») ¦ "
            "COALESCE(«input», «number») ¦ ABS(«input») ¦ (-«input») ¦ NULLIF(«input», «number») ¦ "
            "CASE WHEN «test» THEN «input» ELSE «leaf» END"
        ),
        test=_list(
            "«input» «relation» «number» ¦ «number» «relation» «input» ¦ «input» IS NULL ¦ w = 'red' ¦ w <> 'it''s' ¦ "
            "... ¦ «input» «relation» «number» ¦ («test» AND «test») ¦ («test» OR «test») ¦ (NOT «test») ¦ "
            "«input» BETWEEN «number» AND «number» ¦ «input» NOT BETWEEN 0.1 AND «number» ¦ «input» IS NOT NULL ¦ "
            "«input» IN («number», «number») ¦ «input» NOT IN («leaf», «leaf») ¦ COALESCE(w, '') IN ('Red', '') ¦ "
            "(«test») IS NOT TRUE ¦ («test») IS NULL ¦ «value» «relation» «number» ¦ "
            "«input» IS DISTINCT FROM «leaf» ¦ COALESCE(«test», FALSE)"
        ),
        leaf=_list("«number» ¦ «number» ¦ «number» ¦ «number» ¦ «number» ¦ NULL"),
        value=_list(
            "«number» ¦ CASE WHEN «test» THEN «leaf» ELSE «number» END ¦ ... ¦ "
            "CASE WHEN «test» THEN «value» WHEN «test» THEN «value» ELSE «value» END ¦ "
            "CASE WHEN «test» THEN «value» ELSE «value» END ¦ CASE WHEN «test» THEN «value» END ¦ "
            "CASE «input» WHEN «number» THEN «value» ELSE «value» END ¦ («value» + «value») ¦ "
            "(«value» «operator» «number») ¦ COALESCE(«value», «number») ¦ CAST(«value» AS «type»)"
        ),
        result=_list("«value» ¦ «value» ¦ «value» + «value» + «value» ¦ CASE WHEN «test» THEN 'yes' ELSE 'no' END"),
    )
    inner = grammar.make("input", 1).replace("c", "a")
    return f"WITH s AS (SELECT *, {inner} AS c FROM t) SELECT k, {grammar.make('result', 3)} AS y FROM s"


def _braces(random, types, numbers, tests):
    grammar = Grammar(
        random,
        number=_list(f"0.1 ¦ 0.1f ¦ 2.5 ¦ 3 ¦ 2 ¦ (-7) ¦ 16777217 ¦ 16777216.0f ¦ 0.50000002980232239f ¦ {numbers}"),
        count=_list("1 ¦ 2 ¦ 3 ¦ (-7) ¦ 100 ¦ 200 ¦ 40000 ¦ 2147483647"),
        relation=_list("< ¦ <= ¦ > ¦ >= ¦ == ¦ !="),
        operator=_list("+ ¦ - ¦ * ¦ /"),
        bits=_list("+ ¦ - ¦ * ¦ / ¦ % ¦ & ¦ ^ ¦ |"),
        type=_list(types),
        input=_list("x[0] ¦ x[1] ¦ v ¦ ... ¦ («input» «operator» «number») ¦ ((float) «input») ¦ («number» - «input»)"),
        test=_list(
            f"«input» «relation» «number» ¦ «number» «relation» «input» ¦ x[0] != x[0] ¦ ... ¦ {tests} ¦ "
            "(«test» && «test») ¦ («test» || «test») ¦ !(«test») ¦ «whole» «relation» «count» ¦ s «relation» «number»"
        ),
        whole=_list(
            "n ¦ «count» ¦ («test» ? «count» : «count») ¦ ... ¦ («whole» «bits» «count») ¦ ((«type») «whole») ¦ "
            "(«whole» >> 1) ¦ (-«whole») ¦ («test» ? «whole» : «whole»)"
        ),
        value=_list("«number» ¦ «whole» ¦ («test» ? «number» : «number») ¦ («number» «operator» «number»)"),
        step=_list(
            "s += «value»; ¦ s += «number»; ¦ n += «count»; ¦ n++; ¦ m[«test» ? 1 : 0] += 1; ¦ s = (float) «value»; ¦ "
            "v = «input»; ¦ ... ¦ if («test») { «step» } else { «step» } ¦ if («test») { «step» «step» } ¦ "
            "if («test») return «value»; ¦ for (int i«loop» ¦ "
            "switch (n) { case 1: s += 1; case 2: s += «number»; break; default: s -= 2; }"
        ),
        loop=_list(" = 0; i < 3; i++) { if («test») «jump»; s += i / 2; }"),
        jump=_list("break ¦ continue ¦ return i"),
        result=_list("s ¦ s ¦ s + n ¦ s / 3 ¦ n ¦ m[1] > m[0] ? 1 : 0 ¦ s > «number» ? 1 : 0 ¦ «whole»"),
        real=_list("double ¦ float"),
    )
    body = "«real» s = 0; «type» n = 1; double v = x[1]; «step» «step» «step» return «result»;"
    return Grammar(random, **grammar._rules, body=[body]).make("body", 4)


def c_body(random):
    types = "int ¦ unsigned ¦ uint8_t ¦ int8_t ¦ short ¦ long ¦ unsigned long"
    tests = "isnan(«input») ¦ fabs(«input») < «number» ¦ fmax(«input», 1) > «number» ¦ «whole» < 1u ¦ "
    tests += "(x[0] >= 0 && x[0] < 9 && (300 >> (int) x[0]) & 1)"
    return "int m[2] = {0}; " + _braces(random, types, "0x1.8p1 ¦ 3u ¦ 010", tests)


def java_body(random):
    tests = "Double.isNaN(«input») ¦ Math.abs(«input») < «number» ¦ Math.max(«input», 1) > «number» ¦ (int) «input» < 3"
    return "int[] m = new int[2]; " + _braces(random, "int ¦ byte ¦ short", "0x1.8p1 ¦ 3L ¦ 010", tests)


def python(random):
    grammar = Grammar(
        random,
        number=_list("0.1 ¦ 2.5 ¦ 3 ¦ 2 ¦ (-7) ¦ 16777217 ¦ True ¦ 9007199254740991"),
        count=_list("1 ¦ 2 ¦ 3 ¦ (-7) ¦ 2147483647"),
        relation=_list("< ¦ <= ¦ > ¦ >= ¦ == ¦ !="),
        operator=_list("+ ¦ - ¦ * ¦ /"),
        bits=_list("+ ¦ * ¦ // ¦ % ¦ & ¦ ^"),
        input=_list(
            "a ¦ b ¦ v ¦ ... ¦ («input» «operator» «number») ¦ abs(«input») ¦ max(«input», «number») ¦ "
            "min(«number», «input») ¦ («input» or «number») ¦ («number» if «test» else «input»)"
        ),
        test=_list(
            "«input» «relation» «number» ¦ a != a ¦ w == 'red' ¦ w is None ¦ ... ¦ math.isnan(«input») ¦ "
            "(«test» and «test») ¦ («test» or «test») ¦ (not «test») ¦ «number» < «input» <= «number» ¦ "
            "«input» in («number», «number») ¦ w not in ['Red', ''] ¦ «whole» «relation» «count» ¦ s > «number»"
        ),
        whole=_list(
            "«count» ¦ («test») ¦ ... ¦ («whole» «bits» «count») ¦ {'red': 1, '': 5}.get(w, «count») ¦ "
            "[4, 5, 6][«whole» % 3 - 1] ¦ {'red': 1, 'Red': 5, 'unseen': 2}[w] ¦ sum([«whole» * i for i in range(3)])"
        ),
        value=_list("«number» ¦ «whole» ¦ («number» if «test» else «number») ¦ «whole» / «count»"),
        plain=_list("s += «value» ¦ s += «number» ¦ s = «value» ¦ v = «input» ¦ m[int(«test»)] += 1"),
        leave=_list("return «value» ¦ return «value» ¦ return ¦ raise ValueError('no')"),
        jump=_list("break ¦ continue ¦ return i"),
        step=_list(
            "«plain» ¦ if «test»: «plain»\n    elif «test»: «plain»\n    else: «plain» ¦ if «test»: «leave» ¦ "
            "if «test»:\n        if «test»: «leave»\n        «plain» ¦ "
            "for i in range(3):\n        if «test»: «jump»\n        s += i // 2"
        ),
        result=_list("s ¦ s / 3 ¦ s + m[0] ¦ m.index(max(m)) ¦ 1 if s >= «number» else 0"),
        body=["s, v, m = 0, b, [0, 0]\n    «step»\n    «step»\n    «step»\n    return «result»"],
    )
    return f"import math\ndef f(a, b, w):\n    {grammar.make('body', 5)}\n"
