"""What `sizeof` counts of an array of C. The evaluator holds arrays and pointers alike, so the syntax must tell."""

import re
from typing import Any

from dtbdd.formats.ports.code.braces import parts, text_of

_SIZEOF = re.compile(r"sizeof(\*?)([A-Za-z_]\w*)(\[0\])?")  # Without its spaces and parentheses.
_COUNT = re.compile(r"\(*([1-9]\d{0,8})[uU]?\)*")


def without_sizeofs(text: str) -> str:
    """For a search of what may change an array, which `sizeof` does not."""
    return re.sub(r"\bsizeof\b([\s(*]*+)[A-Za-z_]\w*(?=\s*[)/;])", r"sizeof\1 0", text)


def sized_elements(sizeof: Any) -> tuple[Any, int] | None:
    """The node of an array's element type, and how many elements the expression `sizeof` measures.

    None unless its operand is `T`, `T[0]` or `*T`, and the file declares that name just once, as a plain array.
    """
    if re.search(r"\w[\s()]+\w", text_of(sizeof).removeprefix("sizeof")):  # Two words, as in a cast.
        return None
    if (found := _SIZEOF.fullmatch(re.sub(r"[\s()]", "", text_of(sizeof)))) is None:
        return None
    star, name, index = found.groups()
    declared = _declarations(sizeof, name)
    if len(declared) != 1 or (array := declared[0].parent).type != "array_declarator" or (star and index):
        return None
    whole = array.parent if array.parent.type == "init_declarator" else array
    if whole.parent.type != "declaration" or whole.parent.parent.type == "function_definition":
        return None  # A parameter is a pointer, whatever its brackets say.
    count = 1 if star or index else _length(array, whole.child_by_field_name("value"))
    return None if count is None else (whole.parent.child_by_field_name("type"), count)


def _declarations(root: Any, name: str) -> list[Any]:
    """Each place in the file that declares `name`, in any scope."""
    while root.parent is not None:
        root = root.parent
    starts = (root.start_byte + own.start() for own in re.finditer(rb"\b%b\b" % name.encode(), root.text))
    places = (root.descendant_for_byte_range(start, start + 1) for start in starts)
    return [own for own in places if own.type in ("identifier", "type_identifier") and _is_declared(own)]


def _is_declared(name: Any) -> bool:
    parent = name.parent
    if parent.type in ("enumerator", "parenthesized_declarator"):
        return True
    return name in parent.children_by_field_name("declarator")


def _length(array: Any, value: Any) -> int | None:
    if (size := array.child_by_field_name("size")) is not None:
        return int(found[1]) if (found := _COUNT.fullmatch(text_of(size))) else None
    if value is None or value.type != "initializer_list":
        return None
    items = parts(value)
    return None if any(own.type in ("initializer_pair", "string_literal") for own in items) else len(items)
