"""What C and Java have in common, lowered from tree-sitter's nodes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

from dtbdd.errors import ParseError, require
from dtbdd.formats.ports.code import form
from dtbdd.formats.ports.symbols.scalars import BOOLEAN, FLOAT32, FLOAT64, TEXT, to_float32
from dtbdd.formats.ports.symbols.values import FALSE, TRUE, Constant

_COMMENTS = {"comment", "line_comment", "block_comment"}
_DECIMAL_FLOAT = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)([fd]?)")
_HEX_FLOAT = re.compile(r"0x([0-9a-f]*)\.?([0-9a-f]*)p([-+]?\d{1,4})([fd]?)")
_ESCAPES = {'\\"': '"', "\\\\": "\\", "\\'": "'", "\\n": "\n", "\\t": "\t"}
_LEAF = re.compile(
    rb"([A-Za-z_]\w*) (\+?)= (-?\d+\.\d+(?:e[-+]?\d+)?);"
)  # Half of a generated file, and quick to read so.
_WRITE_AFTER = re.compile(r"[\s)]*(?:[-+*/%|&^]|<<|>>>?)?=(?!=)|\s*(?:\+\+|--)|[\s)]*(?:\+\+|--)\s*[;)]")
_WRITE_BEFORE = re.compile(r"(?:\+\+|--|(?<!&)&)[\s(]*(?:\w+(?:\.|::))*\Z")
_FOR_EACH = re.compile(r"\bfor\s*\([\w\s]*:\s*\Z")
_OPENING, _BRACKET = re.compile(r"\s*\["), re.compile(r"[][]")
_SHORT = 200  # Longer expressions seldom come twice.
_SUBJECT = "the subject of a switch"
_AGAIN = "the condition of a do loop"


def parsed(text: str, grammar: str) -> Any:
    library = require("tree_sitter", "reading C and Java", "dtbdd[code]")
    language = require(f"tree_sitter_{grammar}", "reading C and Java", "dtbdd[code]").language()
    return library.Parser(library.Language(language)).parse(text.encode()).root_node


def check_syntax(root: Any, language: str, line_of: Callable[[Any], int]) -> None:
    node = root
    while node.has_error and not (node.is_error or node.is_missing):
        broken = [child for child in node.children if child.has_error or child.is_missing]
        if not broken:
            break
        node = broken[0]
    if root.has_error:
        raise ParseError(f"line {line_of(node)}: this is not valid {language}")


def text_of(node: Any) -> str:
    return str(node.text.decode())


def parts(node: Any) -> list[Any]:
    return [child for child in node.named_children if child.type not in _COMMENTS]


def mentions(node: Any) -> Callable[[str], bool]:
    """Whether a body calls a function. Its comments and strings do not count."""

    def is_called(name: str) -> bool:
        found = re.finditer(rb"%b(?=\s*\()" % re.escape(name.encode()), node.text)
        starts = (node.start_byte + own.start() for own in found)
        named = (node.descendant_for_byte_range(start, start + 1) for start in starts)
        return any(own.type.endswith("identifier") and text_of(own) == name for own in named)

    return is_called


def float_literal(text: str) -> Constant | None:
    """One with the suffix f is rounded once, from its digits."""
    if len(text) > 400:
        return None
    if (match := _DECIMAL_FLOAT.fullmatch(text)) is not None:
        if match[2] != "f":
            return Constant(float(match[1]), FLOAT64)
        exact, suffix = Fraction(match[1]), match[2]
    elif (match := _HEX_FLOAT.fullmatch(text)) is not None and (match[1] or match[2]):
        exact, suffix = int(match[1] + match[2], 16) * Fraction(2) ** (int(match[3]) - 4 * len(match[2])), match[4]
    else:
        return None
    try:
        return Constant(to_float32(exact), FLOAT32) if suffix == "f" else Constant(float(exact), FLOAT64)
    except OverflowError:
        return None


def changes_elsewhere(text: str, name: str, depth: int) -> bool:
    """Whether anything but its declaration may write to a variable. Whoever is handed an array, or a row, may."""
    writes = 0
    for found in re.finditer(rf"\b{re.escape(name)}\b", text):
        before = text[max(found.start() - _SHORT, 0) : found.start()]
        end, indices = _past_indices(text, found.end())
        is_looped_over = indices + 1 == depth and _FOR_EACH.search(before)
        if _WRITE_AFTER.match(text, end) or _WRITE_BEFORE.search(before):
            writes += 1
        elif indices < depth and not is_looped_over and not text.startswith(".length", end):
            return True
    return writes != 1


def _past_indices(text: str, at: int) -> tuple[int, int]:
    """Where the brackets end that follow a name, and how many pairs they are."""
    count = 0
    while _OPENING.match(text, at):
        count, depth = count + 1, 0
        for bracket in _BRACKET.finditer(text, at):
            at, depth = bracket.end(), depth + (1 if bracket[0] == "[" else -1)
            if not depth:
                break
    return at, count


def _shares_variables(cases: list[list[Any]]) -> bool:
    declared: set[bytes] = set()
    for statements in cases:
        if declared and any(declared.intersection(re.findall(rb"\w+", own.text)) for own in statements):
            return True
        for declaration in (own for own in statements if own.type.endswith("declaration")):
            for declarator in declaration.children_by_field_name("declarator"):
                declared.update(re.findall(rb"\w+", declarator.text)[:1])
    return False


class Lowering(ABC):
    def __init__(self, text: str, one: Constant, lines: list[int] | None = None) -> None:
        self.text, self._one, self._lines = text, form.Literal(one), lines
        self._known: dict[bytes, form.Expression] = {}
        self._placed = 0  # Counts the parts that know their line, and so cannot be shared.

    @abstractmethod
    def other_expression(self, node: Any) -> form.Expression: ...

    @abstractmethod
    def other_statement(self, node: Any) -> list[form.Statement]: ...

    def line(self, node: Any) -> int:
        row = int(node.start_point[0])
        return row + 1 if self._lines is None else self._lines[min(row, len(self._lines) - 1)]

    def unread(self, node: Any, what: str = "") -> form.Unread:
        self._placed += 1
        return form.Unread(what or f"the {node.type.replace('_', ' ')}", self.line(node))

    def expression(self, node: Any) -> form.Expression:
        if node.end_byte - node.start_byte > _SHORT:
            return self._expression(node)
        text = node.text
        found = self._known.get(text)
        if found is None:
            placed, found = self._placed, self._expression(node)
            if placed == self._placed:
                self._known[text] = found
        return found

    def _expression(self, node: Any) -> form.Expression:
        kind, field, lower = node.type, node.child_by_field_name, self.expression
        if kind == "binary_expression":
            operator, left, right = field("operator").type, lower(field("left")), lower(field("right"))
            if operator in ("&&", "||"):
                return form.Logical(operator == "&&", left, right)
            return form.Binary(operator, left, right)
        if kind in ("parenthesized_expression", "condition_clause") and len(inner := parts(node)) == 1:
            return lower(inner[0])
        if kind == "identifier":
            return form.Name(text_of(node))
        if kind == "unary_expression" and field("operator").type in "!-+~":
            return form.Unary(field("operator").type, lower(field("argument") or field("operand")))
        if kind in ("conditional_expression", "ternary_expression") and field("consequence"):
            return form.Conditional(*(lower(field(name)) for name in ("condition", "consequence", "alternative")))
        if kind in ("true", "false"):
            return form.Literal(TRUE if kind == "true" else FALSE)
        if kind == "string_literal":
            return self._string(node)
        return self.other_expression(node)

    def _string(self, node: Any) -> form.Expression:
        text = text_of(node)
        if not text.startswith('"') or text.startswith('"""') or set(re.findall(r"\\.", text)) - _ESCAPES.keys():
            return self.unread(node, "this kind of string or escape")
        return form.Literal(Constant(re.sub(r"\\.", lambda escape: _ESCAPES[escape[0]], text[1:-1]), TEXT))

    def block(self, nodes: list[Any]) -> list[form.Statement]:
        if len(nodes) == 1 and not nodes[0].type.endswith("declaration"):
            return self.statement(nodes[0])
        found = [statement for node in nodes for statement in self.statement(node)]
        declares = any(type(statement) is form.Declare for statement in found)
        return [form.Scoped(found, found[0].line)] if declares else found

    def statement(self, node: Any) -> list[form.Statement]:
        kind, field = node.type, node.child_by_field_name
        if kind == "expression_statement":
            if (leaf := _LEAF.fullmatch(node.text)) is not None:
                value = form.Literal(Constant(float(leaf[3]), FLOAT64))
                return [form.Assign(form.Name(leaf[1].decode()), leaf[2].decode(), value, self.line(node))]
            return [statement for own in node.named_children for statement in self.effect(own)]
        if kind in ("compound_statement", "block", "else_clause"):
            return self.block(node.named_children)
        if kind == "if_statement":
            otherwise = field("alternative")
            yes, no = self.statement(field("consequence")), [] if otherwise is None else self.statement(otherwise)
            return [form.If(self.expression(field("condition")), yes, no, self.line(node))]
        if kind in _COMMENTS or kind == ";":
            return []
        line = self.line(node)
        if kind == "return_statement":
            return [form.Return(next(map(self.expression, parts(node)), None), line)]
        if kind in ("break_statement", "continue_statement") and not parts(node):
            return [form.Jump(kind.partition("_")[0], line)]
        if kind in ("for_statement", "while_statement"):
            return self._loop(node, line)
        if kind == "do_statement":
            return self._do_loop(node, line)
        return self.other_statement(node)

    def effect(self, node: Any) -> list[form.Statement]:
        """An expression that stands as a statement."""
        kind, field = node.type, node.child_by_field_name
        if kind == "assignment_expression":
            operator = field("operator").type[:-1]
            return [
                form.Assign(self.expression(field("left")), operator, self.expression(field("right")), self.line(node))
            ]
        if kind == "update_expression":
            operator = "+" if any(child.type == "++" for child in node.children) else "-"
            return [form.Assign(self.expression(parts(node)[0]), operator, self._one, self.line(node))]
        if kind in ("comma_expression", "parenthesized_expression"):
            return [statement for own in parts(node) for statement in self.effect(own)]
        if kind.endswith("declaration") or kind in _COMMENTS:
            return self.statement(node)
        if kind == "cast_expression" and text_of(field("type")) == "void":
            return [] if field("value").type == "identifier" else self.effect(field("value"))
        return [form.Evaluate(self.expression(node), self.line(node))]

    def _loop(self, node: Any, line: int) -> list[form.Statement]:
        fields = node.children_by_field_name
        start = [statement for own in fields("initializer") + fields("init") for statement in self.effect(own)]
        step = [statement for own in fields("update") for statement in self.effect(own)]
        condition = next(map(self.expression, fields("condition")), form.Literal(TRUE))
        loop = form.Loop(condition, self.statement(node.child_by_field_name("body")), step, line)
        return [form.Scoped([*start, loop], line)]

    def _do_loop(self, node: Any, line: int) -> list[form.Statement]:
        """The condition is the loop's step, so that a `continue` leads to it."""
        field, again = node.child_by_field_name, form.Name(_AGAIN)
        step = form.Assign(again, "", self.expression(field("condition")), self.line(field("condition")))
        start = form.Declare(_AGAIN, form.Declared(BOOLEAN), form.Literal(TRUE), line)
        return [form.Scoped([start, form.Loop(again, self.statement(field("body")), [step], line)], line)]

    def switch(self, node: Any, cases: list[tuple[list[Any], list[Any]]]) -> list[form.Statement]:
        """Each case has its labels, of which a default has none, and its statements. They fall through."""
        line, subject = self.line(node), form.Name(_SUBJECT)
        if not all(labels for labels, _ in cases[:-1]):
            return [self.unread(node, "a default that is not the last case")]
        if _shares_variables([statements for _, statements in cases]):
            return [self.unread(node, "a variable that is declared in one case and used in another")]
        body: list[form.Statement] = [
            form.Declare(_SUBJECT, None, self.expression(node.child_by_field_name("condition")), line)
        ]
        tests: list[form.Expression] = []
        for labels, statements in cases:
            tests += [form.Binary("==", subject, self.expression(label)) for label in labels]
            reached = reduce(lambda a, b: form.Logical(False, a, b), tests) if labels else form.Literal(TRUE)
            body.append(form.If(reached, self.block(statements), [], self.line(labels[0]) if labels else line))
            if statements and statements[-1].type in ("break_statement", "return_statement"):
                tests = []
        return [form.Scoped(body, line, takes_break=True)]
