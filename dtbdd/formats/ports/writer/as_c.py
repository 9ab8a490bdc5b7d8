"""One file of C99, with a function for each tree."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from dtbdd.formats.ports.writer import ending
from dtbdd.formats.ports.writer.branches import Branches, Part
from dtbdd.formats.ports.writer.conditions import comparisons, tests_of
from dtbdd.formats.ports.writer.sums import Sums
from dtbdd.space.values import Value, ValueSet
from dtbdd.trees.model import Model
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive

_DEEPEST = 40  # C99 promises 127 blocks within each other, and each `if` makes two.
_START = """\
#include <float.h>
#include <math.h>

#if defined __FAST_MATH__ || defined __ASSOCIATIVE_MATH__ || defined __RECIPROCAL_MATH__ || __FINITE_MATH_ONLY__
#error "fast-math, and each part of it, changes the sums or the tests for NaN"
#elif FLT_EVAL_METHOD == 2
#error "the x87 unit rounds otherwise; compile with -msse2 -mfpmath=sse"
#endif
"""


def gives_positions(classes: tuple[Value, ...]) -> bool:
    """Whether a label is given by its position, as a double cannot hold it."""
    return any(isinstance(label, str) or float(label) != label for label in classes)


def write_c(model: Tree | Additive, by_code: bool) -> tuple[str, int]:
    """The code, and the number of its outputs. No feature of `model` may take words."""
    code = _Code(model, by_code)
    count = code.of_tree(model) if isinstance(model, Tree) else code.of_sum(model)
    body = "".join(f"  {line}\n" for line in code.statements)
    return "\n".join([_START, *code.functions, f"void predict(const double *x, double *out) {{\n{body}}}\n"]), count


class _Code:
    exp_raises = False

    def __init__(self, model: Model, by_code: bool) -> None:
        self._tests, self._roots = tests_of(model.schema, model.nodes.splits, by_code), model.nodes.roots.tolist()
        self._branches = Branches(model.nodes.split.tolist(), model.nodes.no.tolist(), self._tests, _DEEPEST)
        self._condition = cache(self._condition_of)
        self._has_inputs = len(model.schema.features) > 0
        self.functions: list[str] = []
        self.statements: list[str] = []

    def number(self, number: float, float32: bool = False) -> str:
        return f"{np.float32(number)!s}f" if float32 else _literal(number)

    def cast(self, value: str, float32: bool) -> str:
        return f"({_type(float32)})({value})"

    def named(self, stem: str, values: Sequence[str], float32: bool) -> list[str]:
        """A product is volatile, so that it is rounded before anything is added to it."""
        kind = f"{'volatile' if stem in ('scaled', 'mean') else 'const'} {_type(float32)}"
        names = [f"{stem}{len(self.statements)}_{at}" for at in range(len(values))]
        self.statements += [f"{kind} {name} = {value};" for name, value in zip(names, values, strict=True)]
        return names

    def largest(self, values: Sequence[str], float32: bool) -> str:
        return ending.chained_largest(self, values, float32)

    def first(self, cases: Sequence[tuple[str, str]], otherwise: str) -> str:
        return "".join(f"{holds} ? {value} : " for holds, value in cases) + otherwise

    def label(self, classes: tuple[Value, ...], at: int) -> str:
        label = at if gives_positions(classes) else classes[at]
        return str(int(label)) if label == int(label) and abs(int(label)) < 2**31 else _literal(float(label))

    def of_tree(self, tree: Tree) -> int:
        rows = [[] for _ in range(len(tree.nodes))] if tree.values is None else tree.values.tolist()

        def leaf(node: int) -> str:
            values = [*map(_literal, rows[node])]
            if tree.classes is not None and tree.label is not None:
                values.append(self.label(tree.classes, tree.label[node]))
            return " ".join(f"out[{at}] = {value};" for at, value in enumerate(values))

        self.statements += self._lines(0, leaf)
        return tree.outputs + (tree.classes is not None)

    def of_sum(self, model: Additive) -> int:
        sums, kind = Sums(model), _type(model.arithmetic.float32)
        starts = ", ".join(self.number(start, sums.float32) for start in sums.starts)
        self.statements.append(f"{kind} sum[{len(sums.starts)}] = {{{starts}}};")
        for tree in range(len(self._roots)):
            if sums.values.shape[1] > 1 and not any(sums.starts) and model.nodes.split[self._roots[tree]] >= 0:
                self._add_rows(sums, tree)
            else:
                self._add_numbers(sums, tree)
        scores, label = ending.outputs(self, model, sums.by_score([f"sum[{at}]" for at in range(len(sums.starts))]))
        results = [*scores, *filter(None, [label])]
        self.statements += [f"out[{at}] = {value};" for at, value in enumerate(results)]
        return len(results)

    def _add_rows(self, sums: Sums, tree: int) -> None:
        """One walk of the tree adds to all its sums."""

        def leaf(node: int) -> str:
            added = enumerate(sums.values[node].tolist(), sums.first[tree])
            return " ".join(f"sum[{at}] += {self.number(value, sums.float32)};" for at, value in added if value)

        self._define(f"void tree{tree}(const double *x, {_type(sums.float32)} *sum)", tree, leaf)
        self.statements.append(f"tree{tree}(x, sum);")

    def _add_numbers(self, sums: Sums, tree: int) -> None:
        def leaf(column: int, node: int) -> str:
            number = self.number(sums.values[node, column], sums.float32)
            if node == self._roots[tree] and self._has_inputs:  # So it is read back as a tree, and not added up.
                return f"return isnan(x[0]) ? {number} + 0 : {number};"
            return f"return {number};"

        for column in range(sums.values.shape[1]):
            name = f"tree{tree}_{column}" if sums.values.shape[1] > 1 else f"tree{tree}"
            self._define(f"{_type(sums.float32)} {name}(const double *x)", tree, partial(leaf, column))
            self.statements.append(f"sum[{sums.first[tree] + column}] += {name}(x);")

    def _define(self, head: str, tree: int, leaf: Callable[[int], str]) -> None:
        body = "".join(f"  {line}\n" for line in self._lines(self._roots[tree], leaf))
        self.functions.append(f"static {head} {{\n{body}}}\n")

    def _lines(self, root: int, leaf: Callable[[int], str]) -> list[str]:
        lines = []
        for part, depth, what in self._branches.parts(root, self._condition):
            indent = "  " * depth
            if isinstance(what, str):
                lines.append(f"{indent}{'if' if part is Part.FIRST else '} else if'} ({what}) {{")
            elif part is Part.LEAF:
                lines.append(indent + leaf(what))
            else:
                lines += f"{indent}}} else {{", f"{indent}  {leaf(what)}", f"{indent}}}"
        return lines

    def _condition_of(self, row: int, holds: bool) -> str:
        """No comparison holds of NaN, so a set with it is written as the opposite of one without."""
        test = self._tests[row] if holds else ~self._tests[row]
        if test.passing.nan:
            return f"!({self._condition(row, not holds)})"
        assert isinstance(test.passing, ValueSet)
        name, ways = f"x[{test.feature}]", []
        for low, high in test.passing.intervals:
            is_point = low == high and math.isfinite(low)
            parts = [f"{name} == {_literal(low)}"] if is_point else comparisons(name, low, high, _literal)
            way = " && ".join(parts) or f"!isnan({name})"
            ways.append(f"({way})" if len(parts) > 1 and len(test.passing.intervals) > 1 else way)
        return " || ".join(ways) or "0"


def _type(float32: bool) -> str:
    return "float" if float32 else "double"


def _literal(number: float) -> str:
    return repr(float(number))
