"""C as gcc compiles it for a 64-bit machine, and the C++ wrapping that some generators put round it."""

import re
from typing import Any

from dtbdd.formats.ports.code import form
from dtbdd.formats.ports.code.array_sizes import sized_elements, without_sizeofs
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
from dtbdd.formats.ports.code.library import bytes_of
from dtbdd.formats.ports.code.machine import Machine
from dtbdd.formats.ports.code.preprocessor import Preprocessor
from dtbdd.formats.ports.symbols.scalars import BOOLEAN, FLOAT32, FLOAT64, SIGNED, TEXT, UNSIGNED, NotModelledError
from dtbdd.formats.ports.symbols.values import Constant

_TYPES = {"double": FLOAT64, "float": FLOAT32, "bool": BOOLEAN, "_Bool": BOOLEAN, "size_t": UNSIGNED[64]}
_TYPES |= {f"int{bits}_t": kind for bits, kind in SIGNED.items()}
_TYPES |= {f"uint{bits}_t": kind for bits, kind in UNSIGNED.items()}
_WIDTHS = {"": 32, "short": 16, "long": 64, "long long": 64}
_INTEGER = re.compile(r"(0x[0-9a-f]{1,16}|0b[01]{1,64}|0[0-7]{0,22}|[1-9]\d{0,19})(u?l{0,2}|l{1,2}u)")
_ENTRY = re.compile(r"union Entry \{ int missing; (float|double) fvalue; int qvalue; \}")
_ACTIVE_ATTRIBUTE = re.compile(r"__attribute__[^;{]{0,200}?\b_*(optimize|target|mode|vector_size|cleanup)_*\s*\(")
_PLAIN_ENUM = re.compile(r"enum ?\w* ?\{(?: ?\w+(?: ?= ?\d{1,9})? ?(?:,|(?=\})))*+ ?\}")
_HOLDERS = {"namespace_definition", "class_specifier", "linkage_specification"}
_ONE = Constant(1, SIGNED[32])


def lower_c(text: str, folder: str) -> form.Program:
    source = Preprocessor(folder, _holds)
    source.read(text)
    source.check_assumptions()
    text = "\n".join(source.lines)
    if "__attribute__" in text and (attribute := _ACTIVE_ATTRIBUTE.search(text)) is not None:
        raise NotModelledError(f"the attribute {attribute[1]}", source.origins[text.count("\n", 0, attribute.start())])
    is_cpp = any(re.search(rf"{word}\s+\w+\s*[{{:]", text) for word in ("namespace", "class"))
    root, lowering = parsed(text, "cpp" if is_cpp else "c"), _C(text, source.origins or [1], is_cpp)
    check_syntax(root, "C", lowering.line)
    return form.Program("C", lowering.outermost(root), source.notes)


def _holds(condition: str) -> bool:
    root = parsed(f"int holds = ({condition});", "c")
    declarator = None if root.has_error else root.children[0].child_by_field_name("declarator")
    if declarator is None or len(root.children) != 1:
        raise NotModelledError("this condition of an #if")
    return Machine("C").holds(_C("", [0], False).expression(declarator.child_by_field_name("value"))) is True


class _C(Lowering):
    def __init__(self, text: str, lines: list[int], is_cpp: bool) -> None:
        super().__init__(without_sizeofs(text), _ONE, lines)
        self._is_cpp = is_cpp
        self._types = {name: form.Declared(kind) for name, kind in _TYPES.items()}

    def outermost(self, node: Any) -> list[form.Statement]:
        found: list[form.Statement] = []
        for child in parts(node):
            field = child.child_by_field_name
            if child.type == "function_definition":
                found += self._function(child)
            elif child.type in _HOLDERS and field("body") is not None:
                found += self.outermost(field("body"))
            elif child.type == "declaration":
                found += [self._global(own, child) for own in self._declarations(child)]
            elif child.type == "type_definition":
                found += self._enumerated(field("type"))
                for own in child.children_by_field_name("declarator"):
                    name, declared, _ = self._declarator(own, self._type(field("type")))
                    self._types[name] = declared if own.type != "array_declarator" else form.Declared(None, other=name)
            elif entry := _ENTRY.fullmatch(" ".join(text_of(child).split()) if child.type == "union_specifier" else ""):
                self._types["union Entry"] = form.Declared(_TYPES[entry[1]], is_entry=True)
            else:
                found += self._enumerated(child)
        return found

    def _enumerated(self, node: Any) -> list[form.Statement]:
        body = node.child_by_field_name("body") if node.type == "enum_specifier" else None
        found, following = [], form.Literal(Constant(0, SIGNED[32]))
        value: form.Expression = following
        if body is not None and (tag := node.child_by_field_name("name")) is not None:
            self._types[f"enum {text_of(tag)}"] = self._type(node)
        for own in parts(body) if body else ():
            name, given = text_of(own.child_by_field_name("name")), own.child_by_field_name("value")
            value = value if given is None else self.expression(given)
            found.append(form.Declare(name, form.Declared(SIGNED[32]), value, self.line(own)))
            value = form.Binary("+", form.Name(name), form.Literal(_ONE))
        return found

    def _global(self, own: form.Declare, node: Any) -> form.Declare:
        if self._may_change(own):
            return own._replace(value=self.unread(node, f"the global {own.name}, which is set elsewhere,"))
        return own

    def _may_change(self, own: form.Declare) -> bool:
        assert own.declared is not None
        if own.value is None:
            return True
        return not own.declared.is_const and changes_elsewhere(self.text, own.name, own.declared.depth)

    def _type(self, node: Any) -> form.Declared:
        words = text_of(node).split()
        name = " ".join(words)
        if name in self._types:
            return self._types[name]
        if node.type == "enum_specifier" and not self._is_cpp and _PLAIN_ENUM.fullmatch(name):
            return form.Declared(UNSIGNED[32])  # As in gcc, where no member is negative.
        size = " ".join(word for word in words if word not in ("signed", "unsigned", "int"))
        bits = 8 if size == "char" and len(words) > 1 else _WIDTHS.get(size)
        if bits is not None:
            return form.Declared((UNSIGNED if "unsigned" in words else SIGNED)[bits])
        return form.Declared(None, other="" if name == "void" else name.partition("{")[0][:40])

    def _specified(self, node: Any) -> form.Declared:
        declared = self._type(node.child_by_field_name("type"))
        is_const = any(own.type == "type_qualifier" and text_of(own) in ("const", "constexpr") for own in node.children)
        return declared._replace(is_const=is_const or declared.is_const)

    def _declarator(self, node: Any, declared: form.Declared) -> tuple[str, form.Declared, list[Any]]:
        """The name, its type, and the sizes of its array, outermost first."""
        sizes: list[Any] = []
        while node is not None and node.type in ("pointer_declarator", "array_declarator"):
            if node.type == "array_declarator":
                sizes.insert(0, node.child_by_field_name("size"))
            if declared.other == "char" and node.type == "pointer_declarator":
                declared = declared._replace(type=TEXT, other="")
            else:
                declared = declared._replace(depth=declared.depth + 1)
            node = node.child_by_field_name("declarator")
        if node is None or not node.type.endswith(("identifier", "primitive_type", "function_declarator")):
            return "", form.Declared(None, other="of this declarator"), []
        return text_of(node.child_by_field_name("declarator") or node), declared, sizes

    def _function(self, node: Any) -> list[form.Statement]:
        field = node.child_by_field_name
        declarator, body = field("declarator"), field("body")
        while declarator is not None and declarator.type != "function_declarator":
            declarator = declarator.child_by_field_name("declarator")
        if declarator is None or field("type") is None or body is None:
            return []
        name, returns, _ = self._declarator(field("declarator"), self._specified(node))
        parameters = []
        for at, own in enumerate(parts(declarator.child_by_field_name("parameters"))):
            if own.type != "parameter_declaration":
                parameters.append(form.Parameter(f"number {at + 1}", form.Declared(None, other="of this parameter")))
            elif text_of(own) != "void":
                given, declared, _ = self._declarator(own.child_by_field_name("declarator"), self._specified(own))
                parameters.append(form.Parameter(given or f"number {at + 1}", declared))
        is_private, line = "static" in _storage(node), self.line(node)
        return [
            form.Function(name, parameters, returns, lambda: self.statement(body), line, is_private, mentions(body))
        ]

    def _declarations(self, node: Any) -> list[form.Declare]:
        found = []
        for own in node.children_by_field_name("declarator"):
            value = own.child_by_field_name("value") if own.type == "init_declarator" else None
            declarator = own if value is None else own.child_by_field_name("declarator")
            if value is None and (b"(" in declarator.text.partition(b"[")[0] or "extern" in _storage(node)):
                continue
            name, declared, sizes = self._declarator(declarator, self._specified(node))
            if declared.is_const and _is_movable_pointer(declarator):
                declared = declared._replace(is_const=False)
            if sizes:
                initial = self._array(value, declared, sizes, own)
            else:
                initial = None if value is None else self.expression(value)
            found.append(form.Declare(name, declared, initial, self.line(own)))
        return found

    def _array(self, value: Any, declared: form.Declared, sizes: list[Any], place: Any) -> form.Expression:
        if declared.type is None or declared.depth != len(sizes) or (value and value.type != "initializer_list"):
            return self.unread(place, "this kind of array")
        size = None if sizes[0] is None else self.expression(sizes[0])
        if len(sizes) == 1:
            return form.Items(value and tuple(map(self.expression, parts(value))), declared.type, size)
        inner = declared._replace(depth=declared.depth - 1)
        return form.Items(value and tuple(self._array(own, inner, sizes[1:], own) for own in parts(value)), None, size)

    def other_statement(self, node: Any) -> list[form.Statement]:
        if node.type == "declaration":
            declarations = self._declarations(node)
            if "static" in _storage(node) and any(map(self._may_change, declarations)):
                return [self.unread(node, "a static variable, which outlives the call,")]
            if "extern" in _storage(node):
                return [self.unread(node, "an extern declaration inside a function")]
            return [*declarations]
        if node.type == "switch_statement":
            cases = parts(node.child_by_field_name("body"))
            if all(case.type == "case_statement" for case in cases):
                labels = [case.children_by_field_name("value") for case in cases]
                return self.switch(
                    node, [(own, parts(case)[len(own) :]) for own, case in zip(labels, cases, strict=True)]
                )
        return [self.unread(node)]

    def other_expression(self, node: Any) -> form.Expression:
        kind, field, lower = node.type, node.child_by_field_name, self.expression
        if kind == "number_literal":
            return self._number(node)
        if (
            kind == "subscript_expression"
            and len(indices := parts(field("indices")) if self._is_cpp else [field("index")]) == 1
        ):
            return form.Index(lower(field("argument")), lower(indices[0]))
        if kind == "field_expression" and field("operator").type == ".":
            return form.Member(lower(field("argument")), text_of(field("field")))
        if kind == "pointer_expression" and field("operator").type == "*":
            return form.Index(lower(field("argument")), form.Literal(Constant(0, SIGNED[32])))
        if kind == "pointer_expression" and isinstance(element := lower(field("argument")), form.Index):
            return form.Address(element)
        if kind == "comma_expression":
            self._placed += 1
            return form.Comma(tuple(self.effect(field("left"))), lower(field("right")))
        if kind == "call_expression":
            arguments = tuple(map(lower, parts(field("arguments"))))
            cast = self._types.get(text_of(field("function")).strip("() "))
            if cast is not None and cast.type is not None and not cast.depth and len(arguments) == 1:
                return form.Cast(cast.type, arguments[0])
            return form.Call(lower(field("function")), arguments)
        if kind == "sizeof_expression" and not self._is_cpp and (sized := sized_elements(node)) is not None:
            element = self._type(sized[0])
            if element.type is not None and element.type is not TEXT and not element.depth:
                return form.Literal(Constant(sized[1] * bytes_of(element.type), UNSIGNED[64]))
        if kind in ("cast_expression", "sizeof_expression", "compound_literal_expression") and field("type"):
            return self._typed(node)
        return self.unread(node)

    def _typed(self, node: Any) -> form.Expression:
        descriptor, value = node.child_by_field_name("type"), node.child_by_field_name("value")
        declared = self._type(descriptor.child_by_field_name("type") or descriptor)
        shape = descriptor.child_by_field_name("declarator")
        if declared.type is None or declared.depth:
            return self.unread(node, f"the type {declared.other or 'void'}")
        if shape is None and node.type == "cast_expression":
            return form.Cast(declared.type, self.expression(value))
        if shape is None and node.type == "sizeof_expression":
            return form.Literal(Constant(bytes_of(declared.type), UNSIGNED[64]))
        if node.type == "compound_literal_expression" and shape is not None and re.fullmatch(rb"\[\w*\]", shape.text):
            return self._array(value, declared._replace(depth=1), [shape.child_by_field_name("size")], node)
        return self.unread(node, "a cast to a pointer")

    def _number(self, node: Any) -> form.Expression:
        text = text_of(node).lower()
        digits = text.lstrip("+-")
        is_float = "." in digits or ("p" if digits.startswith("0x") else "e") in digits
        constant = float_literal(digits) if is_float else _integer(digits)
        if constant is None:
            return self.unread(node, f"the number {text[:40]}")
        if not text.startswith("-"):
            return form.Literal(constant)
        if is_float:
            return form.Literal(Constant(-constant.value, constant.type))
        return form.Unary("-", form.Literal(constant))


def _storage(node: Any) -> set[str]:
    return {text_of(child) for child in node.children if child.type == "storage_class_specifier"}


def _is_movable_pointer(declarator: Any) -> bool:
    """In `const char *name`, only the letters are constant."""
    return re.search(rb"\*(?!\s*const\b)", declarator.text.partition(b"[")[0]) is not None


def _integer(text: str) -> Constant | None:
    """In the first type that holds it, of those that its base and suffix allow."""
    found = _INTEGER.fullmatch(text)
    if found is None:
        return None
    digits, suffix = found.groups()
    number = int(digits, 8 if digits.isdigit() and digits.startswith("0") else 0)
    families = [UNSIGNED] if "u" in suffix else [SIGNED, UNSIGNED][: 2 if digits.startswith("0") else 1]
    kinds = (family[bits] for bits in ((64,) if "l" in suffix else (32, 64)) for family in families)
    return next((Constant(number, kind) for kind in kinds if number <= kind.high), None)
