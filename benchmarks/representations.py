"""Trees against BDDs: their sizes, the time to build the BDD, and the time to check equivalence in each form."""

import random
from collections.abc import Sequence
from typing import Any

import dtbdd
from benchmarks.harness import Table, timed
from benchmarks.shapes import FEATURES, random_pair
from dtbdd.checkers.pair import Pair
from dtbdd.diagrams import full_diagram
from dtbdd.errors import LimitError, UndecidedError
from dtbdd.research.representations import BDD_NODES, axes_in, compilable, one_tree
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.running.isolation import isolated
from ensembles.engines.registry import engine_named
from ensembles.majority import Majority

Cell = float | int | str

_COLUMNS = ["tree nodes", "BDD nodes", "BDD nodes, sifted", "build s", "sift s", "check: walk s", "check: bdd s"]
_ATTRIBUTES = 24


class _Study:
    def __init__(self, limit: float) -> None:
        self.limit = limit

    def bdd(self, model: Any, order: str | Sequence[str]) -> tuple[Cell, Cell]:
        """Nodes and seconds, in a named order or with the features as listed."""
        ready = compilable(model, "label", None)
        axes = order if isinstance(order, str) else axes_in(ready, order)
        isolated(Budget(), full_diagram.prepare)
        try:
            return isolated(Budget(self.limit), full_diagram.measure, ready.subject, axes, BDD_NODES)[:2]
        except LimitError:
            return f"> {BDD_NODES:,} on the way", "-"
        except OutOfBudget:
            return "-", f"> {self.limit:g}"

    def check(self, left: Any, right: Any, name: str) -> Cell:
        question, engine = Pair(left, right).label_votes(), engine_named(name)
        isolated(Budget(), full_diagram.prepare)
        times = []
        while len(times) < 3 and sum(times) < 0.2:
            seconds, outcome = timed(lambda: engine.decide(question, Budget(self.limit)))
            if outcome.verdict == "unknown":
                return f"> {self.limit:g}"
            assert outcome.verdict == "equivalent"
            times.append(seconds)
        return min(times)

    def row(self, left: Any, right: Any) -> list[Cell]:
        """The cells under _COLUMNS."""
        (nodes, built), (sifted, sifting) = self.bdd(left, "met"), self.bdd(left, "sifted")
        checks = [self.check(left, right, name) for name in ("walk", "bdd")]
        return [left.size, nodes, sifted, built, sifting, *checks]

    def tree_size(self, vote: Majority) -> Cell:
        try:
            return one_tree(vote, "label", None, self.limit).tree.size
        except (LimitError, UndecidedError):
            return f"not in {self.limit:g} s"


def run(quick: bool) -> list[Table]:
    study = _Study(1 if quick else 3)
    tables = [
        _pairs(study, [2, 4, 6] if quick else [2, 4, 6, 8, 10, 12, 14]),
        _two_terms(study, [4, 8] if quick else [4, 16, 64, 128]),
        _parity(study, [4, 8] if quick else [4, 8, 12, 16]),
        _random(study, [10, 30] if quick else [10, 30, 100, 300, 1000]),
        _learned(study, [8, 16] if quick else [8, 32, 128, 512]),
        _votes(study, [1, 3] if quick else [1, 3, 5, 7, 11]),
    ]
    return [_summary(tables, study.limit), *tables]


def _formulas(terms: list[str], operator: str) -> list[Any]:
    """The trees of a formula and of its mirror image."""
    return [dtbdd.from_formula(f" {operator} ".join(order)) for order in (terms, terms[::-1])]


def _table(title: str, method: str, first: str, rows: list[list[Cell]], extra: Sequence[str] = ()) -> Table:
    columns = [first, *_COLUMNS[:3], *extra, *_COLUMNS[3:]]
    lines: dict[tuple[Cell, ...], str] = {}
    findings = []
    for name, cells in zip(columns, zip(*rows, strict=True), strict=True):
        if "nodes" in name and lines.setdefault(cells, name) != name:
            findings.append(f'"{name}" equals "{lines[cells]}" at every size, so the plot has one line for both.')
    plot = [first, *lines.values()]
    return Table(f"Trees against BDDs: {title}", method, columns, rows, findings, plot=plot, plot_unit="internal nodes")


def _pairs(study: _Study, sizes: list[int]) -> Table:
    rows = []
    for n in sizes:
        left, right = _formulas([f"(p{k} & q{k})" for k in range(n)], "|")
        row = study.row(left, right)
        assert row[0] == 2 ** (n + 1) - 2
        rows.append([n, *row[:3], study.bdd(left, [f"{c}{k}" for c in "pq" for k in range(n)])[0], *row[3:]])
    method = (
        "(p1 & q1) | ... | (pn & qn), Theorem 16 of Zantema's paper. Its smallest tree has 2^(n+1) - 2 nodes, and its"
        " BDD 2n in the order p1, q1, p2, ... The bad order has every p before every q. The check is against the tree"
        " that takes the terms in reverse."
    )
    return _table("a disjunction of pairs", method, "n", rows, ["BDD nodes, bad order"])


def _two_terms(study: _Study, sizes: list[int]) -> Table:
    terms = {n: ["(" + " & ".join(f"{c}{k}" for k in range(n)) + ")" for c in "pq"] for n in sizes}
    method = (
        "(p1 & ... & pn) | (q1 & ... & qn), Theorem 15, whose smallest tree has n^2 + n nodes. The check is against"
        " the tree that tests the q first."
    )
    return _table("two long terms", method, "n", [[n, *study.row(*_formulas(terms[n], "|"))] for n in sizes])


def _parity(study: _Study, sizes: list[int]) -> Table:
    rows = [[n, *study.row(*_formulas([f"p{k}" for k in range(n)], "^"))] for n in sizes]
    method = "p1 ^ ... ^ pn: 2^n - 1 nodes as a tree, 2n - 1 as a BDD. The check is against the tree in another order."
    return _table("parity", method, "n", rows)


def _random(study: _Study, sizes: list[int]) -> Table:
    method = (
        f"Random trees on {FEATURES} Boolean attributes. The check is against a copy with tests lifted at all levels."
    )
    return _table("random trees", method, "splits", [[size, *study.row(*random_pair(size))] for size in sizes])


def _learned(study: _Study, sizes: list[int]) -> Table:
    from sklearn.datasets import make_classification
    from sklearn.tree import DecisionTreeClassifier

    X, y = make_classification(20_000, 20, n_informative=10, random_state=0)
    trees = [dtbdd.load(DecisionTreeClassifier(max_leaf_nodes=size, random_state=0).fit(X, y)) for size in sizes]
    rows = [[tree.size + 1, *study.row(tree, dtbdd.simplify(tree, on="label"))] for tree in trees]
    method = (
        "scikit-learn trees grown on 20,000 synthetic rows with 20 numeric features and two classes. The check is"
        " against the simplified tree."
    )
    return _table("learned trees", method, "leaves", rows)


def _member(generator: random.Random, attributes: list[int], depth: int) -> str:
    if not depth:
        return generator.choice(["true", "false"])
    first, *rest = generator.sample(attributes, len(attributes))
    return f"a{first}({_member(generator, rest, depth - 1)}, {_member(generator, rest, depth - 1)})"


def _votes(study: _Study, sizes: list[int]) -> Table:
    generator = random.Random(0)
    members = [_member(generator, list(range(_ATTRIBUTES)), 3) for _ in range(max(sizes))]
    reshaped = [f"a{generator.randrange(_ATTRIBUTES)}({member}, {member})" for member in members]
    rows = []
    for size in sizes:
        left, right = (Majority(map(dtbdd.parse, own)) for own in (members[:size], reshaped[:size][::-1]))
        row = study.row(left, right)
        rows.append([size, *row[:3], study.tree_size(left), *row[3:]])
    method = (
        f"Majorities of random trees of depth 3 on {_ATTRIBUTES} Boolean attributes. Tree nodes are the members'"
        " together, and the one tree is as far as `simplify` gets in the time."
        " The check is against the same members, reshaped and in reverse; neither engine cancels them, as"
        " `auto` would."
    )
    return _table("votes", method, "trees", rows, ["nodes as one tree"])


def _summary(tables: list[Table], limit: float) -> Table:
    """Each family at the largest size at which a BDD was built."""
    rows: list[list[Cell]] = []
    smaller: dict[bool, list[str]] = {True: [], False: []}
    faster: dict[bool, list[str]] = {True: [], False: []}
    for table in tables:
        family = table.title.partition(": ")[2]
        for row in reversed(table.rows):
            cells = dict(zip(table.columns, row, strict=True))
            if sizes := [cells[name] for name in _COLUMNS[1:3] if isinstance(cells[name], int)]:
                tree, bdd, walk, by_bdd = cells["tree nodes"], min(sizes), *row[-2:]
                rows.append([family, f"{table.columns[0]} = {row[0]:,}", tree, bdd, walk, by_bdd])
                smaller[bdd < tree].append(f"{family} ({max(bdd / tree, tree / bdd):,.1f} times)")
                if not (isinstance(walk, str) and isinstance(by_bdd, str)):
                    seconds = [limit if isinstance(own, str) else own for own in (walk, by_bdd)]
                    over = "over " * (isinstance(walk, str) or isinstance(by_bdd, str))
                    faster[seconds[1] < seconds[0]].append(f"{family} ({over}{max(seconds) / min(seconds):,.1f} times)")
                break
    findings = [
        f"{lead} {', '.join(families)}.{advice}"
        for lead, families, advice in [
            ("The BDD is smaller for", smaller[True], " Keep a function as a BDD if one order suits all its branches."),
            ("Trees are smaller for", smaller[False], " Keep trees if each branch picks its own next test."),
            ("Walking the trees checks faster for", faster[False], " Check single trees as trees."),
            ("The walk loses to `--engine bdd` for", faster[True], " Its work multiplies with each member."),
        ]
        if families
    ]
    method = (
        "Each family below, at the largest size whose BDD was built, in the better of two orders: as met in the trees,"
        " and sifted. Sizes count internal nodes, without complemented edges. BDDs are built from the trees by CUDD."
        " `walk` checks the trees as they are; `bdd` builds both BDDs, region by region where they grow large."
        f" Times leave out reading and starting the worker, and each step gets {limit:g} s."
    )
    columns = ["family", "size", "tree nodes", "BDD nodes", *_COLUMNS[-2:]]
    return Table("Trees against BDDs: which to use when", method, columns, rows, findings)
