"""Java: static methods on numbers, arrays of them and strings."""

import re
from typing import Any

from dtbdd.formats.ports.code import form
from dtbdd.formats.ports.code.braces import (
    Lowering,
    changes_elsewhere,
    check_syntax,
    float_literal,
    mentions,
    parsed,
    parts,
    text_of,
)
from dtbdd.formats.ports.symbols.scalars import BOOLEAN, FLOAT32, FLOAT64, TEXT, WRAPPING, NotModelledError, fold
from dtbdd.formats.ports.symbols.values import NULL, Constant

_TYPES = {"double": FLOAT64, "float": FLOAT32, "boolean": BOOLEAN, "String": TEXT}
_TYPES |= {"byte": WRAPPING[8], "short": WRAPPING[16], "int": WRAPPING[32], "long": WRAPPING[64]}
_BASES = {"decimal": 10, "hex": 16, "octal": 8, "binary": 2}


def lower_java(text: str) -> form.Program:
    if (escape := re.search(r"\\u", text)) is not None:  # The compiler replaces it first, even in a comment.
        raise NotModelledError("a Unicode escape", text.count("\n", 0, escape.start()) + 1)
    root, lowering = parsed(text, "java"), _Java(text, Constant(1, WRAPPING[32]))
    check_syntax(root, "Java", lowering.line)
    members = lowering.members(root)
    return form.Program("Java", sorted(members, key=lambda member: not isinstance(member, form.Function)))


def _modifiers(node: Any) -> set[str]:
    return {word.type for child in node.children if child.type == "modifiers" for word in child.children}


def _declared(kind: Any, dimensions: Any = None) -> form.Declared:
    text = text_of(kind) + ("" if dimensions is None else text_of(dimensions))
    name = text.partition("[")[0].strip()
    return form.Declared(_TYPES.get(name), text.count("["), other="" if name == "void" else name)


class _Java(Lowering):
    classes: frozenset[str] = frozenset()

    def members(self, node: Any) -> list[form.Statement]:
        found: list[form.Statement] = []
        for child in parts(node):
            if child.type == "class_declaration":
                self.classes |= {text_of(child.child_by_field_name("name"))}
                found += self.members(child.child_by_field_name("body"))
            elif child.type == "method_declaration" and child.child_by_field_name("body"):
                found.append(self._method(child))
            elif child.type == "field_declaration":
                found += [self._field(own, child) for own in self.other_statement(child)]
            elif child.type in ("static_initializer", "block"):
                found.append(self.unread(child, "an initialiser block"))
            elif child.type == "constructor_declaration" and parts(child.child_by_field_name("body")):
                found.append(self.unread(child, "a constructor that does something"))
        return found

    def _field(self, field: form.Declare, node: Any) -> form.Declare:
        depth = 0 if field.declared is None else field.declared.depth
        is_fixed = "final" in _modifiers(node) and not depth
        if field.value is None or (not is_fixed and changes_elsewhere(self.text, field.name, depth)):
            return field._replace(value=self.unread(node, f"the field {field.name}, which is set elsewhere,"))
        return field

    def _method(self, node: Any) -> form.Function:
        field, parameters = node.child_by_field_name, []
        for own in parts(field("parameters")):
            inner = own.child_by_field_name
            if own.type == "formal_parameter":
                parameters.append(form.Parameter(text_of(inner("name")), _declared(inner("type"), inner("dimensions"))))
            else:
                parameters.append(form.Parameter("...", form.Declared(None, other="varargs")))
        returns, body = _declared(field("type"), field("dimensions")), field("body")
        is_private = "private" in _modifiers(node)
        name, line = text_of(field("name")), self.line(node)
        return form.Function(name, parameters, returns, lambda: self.statement(body), line, is_private, mentions(body))

    def other_statement(self, node: Any) -> list[form.Statement]:
        field, line = node.child_by_field_name, self.line(node)
        if node.type in ("local_variable_declaration", "field_declaration"):
            return [self._declare(field("type"), own) for own in node.children_by_field_name("declarator")]
        if node.type == "enhanced_for_statement":
            name = text_of(field("name"))
            loop = form.ForEach(form.Name(name), self.expression(field("value")), self.statement(field("body")), line)
            return [form.Scoped([form.Declare(name, _declared(field("type")), None, line), loop], line)]
        if node.type == "throw_statement":
            return [form.Jump("raise", line)]
        if node.type == "switch_expression":
            groups = [parts(own) for own in parts(field("body")) if own.type == "switch_block_statement_group"]
            if len(groups) == len(parts(field("body"))) and all(_has_one_label(group) for group in groups):
                return self.switch(node, [(parts(group[0]), group[1:]) for group in groups])
        return [self.unread(node)]

    def _declare(self, kind: Any, declarator: Any) -> form.Declare:
        field = declarator.child_by_field_name
        declared = _declared(kind, field("dimensions"))
        value = None if field("value") is None else self._initial(field("value"), declared)
        return form.Declare(text_of(field("name")), declared, value, self.line(declarator))

    def _initial(self, node: Any, declared: form.Declared) -> form.Expression:
        if node.type != "array_initializer":
            return self.expression(node)
        if declared.type is None:
            return self.unread(node, f"the type {declared.other}")
        inner = declared._replace(depth=declared.depth - 1)
        items = tuple(self._initial(own, inner) for own in parts(node))
        return form.Items(items, None if inner.depth else declared.type)

    def other_expression(self, node: Any) -> form.Expression:
        kind, field, lower = node.type, node.child_by_field_name, self.expression
        if kind.endswith("floating_point_literal"):
            constant = float_literal(text_of(node).lower().replace("_", ""))
            return self.unread(node, "this number") if constant is None else form.Literal(constant)
        if kind.endswith("integer_literal"):
            return self._integer(node)
        if kind == "array_access":
            return form.Index(lower(field("array")), lower(field("index")))
        if kind == "field_access":
            return self._member(field("object"), field("field"))
        if kind == "method_invocation":
            callee = self._member(field("object"), field("name"))
            return form.Call(callee, tuple(map(lower, parts(field("arguments")))))
        if kind == "cast_expression" and text_of(field("type")) in _TYPES:
            return form.Cast(_TYPES[text_of(field("type"))], lower(field("value")))
        if kind == "array_creation_expression":
            sizes = node.children_by_field_name("dimensions")
            if field("value") is not None:
                return self._initial(field("value"), _declared(field("type"), sizes[0]))
            if len(sizes) == 1 and text_of(field("type")) in _TYPES.keys() - {"String"}:
                return form.Items((), _TYPES[text_of(field("type"))], lower(parts(sizes[0])[0]))
        return form.Literal(NULL) if kind == "null_literal" else self.unread(node)

    def _member(self, owner: Any, name: Any) -> form.Expression:
        if owner is None or owner.type == "this" or text_of(owner) in self.classes:
            return form.Global(text_of(name))
        return form.Member(self.expression(owner), text_of(name))

    def _integer(self, node: Any) -> form.Expression:
        text = text_of(node).lower().replace("_", "")
        kind = WRAPPING[64 if text.endswith("l") else 32]
        if len(text) > 70:
            return self.unread(node, "this number")
        number = int(text.removesuffix("l"), _BASES[node.type.partition("_")[0]])
        return form.Literal(Constant(fold("cast", kind, number), kind))


def _has_one_label(group: list[Any]) -> bool:
    return [own.type for own in group].count("switch_label") == 1
