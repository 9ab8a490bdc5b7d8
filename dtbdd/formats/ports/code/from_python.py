"""Python, lowered from its syntax tree. The file is never imported."""

import ast
import re
from functools import reduce
from typing import Any

from dtbdd.errors import LimitError, ParseError
from dtbdd.formats.ports.code import form
from dtbdd.formats.ports.symbols.scalars import FLOAT64, LONG_INTEGER, TEXT
from dtbdd.formats.ports.symbols.values import FALSE, NULL, TRUE, Constant
from dtbdd.formats.quiet import catching_warnings

_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.MatMult: "@",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Is: "is",
    ast.IsNot: "is",
    ast.In: "in",
    ast.NotIn: "in",
    ast.USub: "-",
    ast.UAdd: "+",
    ast.Not: "!",
    ast.Invert: "~",
}


def lower_python(text: str) -> form.Program:
    try:
        with catching_warnings():
            module = ast.parse(text)
    except SyntaxError as error:
        raise ParseError(f"line {error.lineno or 1}, column {error.offset or 1}: {error.msg}") from None
    except ValueError as error:
        raise ParseError(str(error)) from None
    except MemoryError:  # The parser's way to say that its stack is full.
        raise LimitError("the program is nested too deeply") from None
    kept = [node for node in module.body if not _is_main_guard(node)]
    return form.Program("Python", _Lowering(text).block(kept, outermost=True))


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not node.orelse and ast.unparse(node.test) == "__name__ == '__main__'"


def _unread(node: Any) -> form.Unread:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(node).__name__).lower()
    return form.Unread(f"Python's '{words}'", node.lineno)


def _assigned(statements: list[ast.stmt]) -> set[str]:
    names = set()
    for node in statements:
        for target in getattr(node, "targets", [getattr(node, "target", None)]):
            parts = ast.walk(target) if target else ()
            names |= {own.id for own in parts if isinstance(own, ast.Name) and isinstance(own.ctx, ast.Store)}
        if isinstance(node, ast.Import | ast.ImportFrom):
            names |= {own.asname or own.name.partition(".")[0] for own in node.names}
        names |= _assigned(getattr(node, "body", [])) | _assigned(getattr(node, "orelse", []))
    return names


class _Lowering:
    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")

    def block(self, nodes: list[ast.stmt], outermost: bool = False) -> list[form.Statement]:
        return [statement for node in nodes for statement in self._statement(node, outermost)]

    def _statement(self, node: Any, outermost: bool) -> list[form.Statement]:
        line, lower = node.lineno, self._expression
        match node:
            case ast.If():
                return [form.If(lower(node.test), self.block(node.body), self.block(node.orelse), line)]
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target) if node.value is not None:
                return [form.Assign(lower(target), "", lower(node.value), line)]
            case ast.AugAssign():
                return [form.Assign(lower(node.target), _OPERATORS[type(node.op)], lower(node.value), line)]
            case ast.Return():
                return [form.Return(node.value and lower(node.value), line)]
            case ast.Pass() | ast.AnnAssign() | ast.Expr(value=ast.Constant()):
                return []
            case ast.Expr():
                return [form.Evaluate(lower(node.value), line)]
            case ast.For(orelse=[]):
                return [form.ForEach(lower(node.target), lower(node.iter), self.block(node.body), line)]
            case ast.While(orelse=[]):
                return [form.Loop(lower(node.test), self.block(node.body), [], line)]
            case ast.Break() | ast.Continue() | ast.Raise():
                return [form.Jump(type(node).__name__.lower(), line)]
            case ast.Assert():
                return [form.If(lower(node.test), [], [form.Jump("raise", line)], line)]
            case ast.Import() | ast.ImportFrom(level=0) if all(own.name != "*" for own in node.names):
                return [self._import(node, own) for own in node.names]
            case ast.FunctionDef() if outermost:
                return [self._function(node)]
            case ast.ClassDef(decorator_list=[], keywords=[]) if outermost:
                if all(ast.unparse(base) == "object" for base in node.bases):
                    return [form.Class(node.name, self.block(node.body), line)]
        return [_unread(node)]

    def _import(self, node: Any, alias: ast.alias) -> form.Statement:
        name = alias.asname or alias.name.partition(".")[0]
        full = alias.name if alias.asname else name
        full = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else full
        return form.Assign(form.Name(name), "", form.Imported(full), node.lineno)

    def _function(self, node: ast.FunctionDef) -> form.Statement:
        given = node.args
        if node.decorator_list:
            return form.Unread("a decorator", node.decorator_list[0].lineno)
        positional = [*given.posonlyargs, *given.args]
        defaults = [*[None] * (len(positional) - len(given.defaults)), *given.defaults, *given.kw_defaults]
        parameters = [
            form.Parameter(own.arg, None, default and self._expression(default))
            for own, default in zip([*positional, *given.kwonlyargs], defaults, strict=True)
        ]
        text = "\n".join(self._lines[node.body[0].lineno - 1 : node.end_lineno])
        is_odd = given.vararg or given.kwarg or (re.search(r"\byield\b", text) and _yields(node))
        odd = [form.Unread("a generator, *args or **kwargs", node.lineno)]
        return form.Function(
            node.name,
            parameters,
            None,
            lambda: odd if is_odd else self.block(node.body),
            node.lineno,
            node.name.startswith("_"),
            lambda name: name in text and _calls(node, name),
            frozenset(_assigned(node.body)),
        )

    def _expression(self, node: Any) -> form.Expression:
        lower = self._expression
        match node:
            case ast.Constant():
                return self._literal(node)
            case ast.Name():
                return form.Name(node.id)
            case ast.Subscript():
                return form.Index(lower(node.value), lower(node.slice))
            case ast.Compare():
                operands = [lower(own) for own in (node.left, *node.comparators)]
                return reduce(_and, map(_comparison, node.ops, operands, operands[1:]))
            case ast.UnaryOp():
                return form.Unary(_OPERATORS[type(node.op)], lower(node.operand))
            case ast.BinOp():
                return form.Binary(_OPERATORS[type(node.op)], lower(node.left), lower(node.right))
            case ast.BoolOp():
                is_and = isinstance(node.op, ast.And)
                return reduce(lambda left, right: form.Logical(is_and, left, right), map(lower, node.values))
            case ast.IfExp():
                return form.Conditional(lower(node.test), lower(node.body), lower(node.orelse))
            case ast.Attribute():
                return form.Member(lower(node.value), node.attr)
            case ast.Call() if all(own.arg for own in node.keywords):
                keywords = tuple((str(own.arg), lower(own.value)) for own in node.keywords)
                return form.Call(lower(node.func), tuple(map(self._argument, node.args)), keywords)
            case ast.List() | ast.Tuple():
                return form.Items(tuple(map(lower, node.elts)))
            case ast.Set():
                return form.Pairs(tuple((lower(own), form.Literal(NULL)) for own in node.elts))
            case ast.Dict() if all(node.keys):
                return form.Pairs(tuple(zip(map(lower, node.keys), map(lower, node.values), strict=True)))
            case ast.ListComp(generators=[ast.comprehension(ifs=[], is_async=0) as loop]):
                return form.Comprehension(lower(node.elt), lower(loop.target), lower(loop.iter))
        return _unread(node)

    def _argument(self, node: Any) -> form.Expression:
        if not isinstance(node, ast.GeneratorExp):
            return self._expression(node)
        listed = self._expression(ast.copy_location(ast.ListComp(node.elt, node.generators), node))
        return listed._replace(is_generator=True) if isinstance(listed, form.Comprehension) else listed

    def _literal(self, node: ast.Constant) -> form.Expression:
        value = node.value
        if value is None or isinstance(value, bool):
            return form.Literal({None: NULL, True: TRUE, False: FALSE}[value])
        kind = {float: FLOAT64, int: LONG_INTEGER, str: TEXT}.get(type(value))
        if kind is None or (isinstance(value, int) and value > kind.high):
            return form.Unread("this constant", node.lineno)
        return form.Literal(Constant(value, kind))


def _calls(node: ast.FunctionDef, name: str) -> bool:
    return any(isinstance(part, ast.Call) and getattr(part.func, "id", None) == name for part in ast.walk(node))


def _yields(node: ast.FunctionDef) -> bool:
    return any(isinstance(part, ast.Yield | ast.YieldFrom) for part in ast.walk(node))


def _and(left: form.Expression, right: form.Expression) -> form.Expression:
    return form.Logical(True, left, right)


def _comparison(operator: ast.cmpop, left: form.Expression, right: form.Expression) -> form.Expression:
    test = form.Binary(_OPERATORS[type(operator)], left, right)
    return form.Unary("!", test) if isinstance(operator, ast.IsNot | ast.NotIn) else test
