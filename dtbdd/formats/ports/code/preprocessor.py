"""C's preprocessor, as far as ports use it: headers of the file's own folder, macros and conditions."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from dtbdd import files, limits
from dtbdd.errors import InputError, ParseError
from dtbdd.formats.ports.symbols.scalars import NotModelledError
from dtbdd.space.matching import shortlist

_QUOTED = r"""\"(?:[^"\\\n]|\\.)*+\"|'(?:[^'\\\n]|\\.){1,8}'"""
_COMMENT = re.compile(rf"{_QUOTED}|(//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z))")
_TOKEN = re.compile(rf"{_QUOTED}|\.?\d(?:[eEpP][-+]|[\w.])*+|([A-Za-z_]\w*+)")
_BRACKET = re.compile(rf"{_QUOTED}|[(),]")
_DIRECTIVE = re.compile(r"\s*#\s*(\w*)\s*(.*?)\s*")
_DEFINITION = re.compile(r"([A-Za-z_]\w*)(?:\(([^)]*)\))?\s*(.*)")
_HARMLESS_PRAGMA = re.compile(
    r"once|STDC FP_CONTRACT OFF|(GCC|clang) diagnostic.*|GCC optimize ?\(\"fp-contract=off\"\)"
)
_OF_HEADERS = re.compile(
    r"NAN|INFINITY|NULL|true|false|bool|linux|unix|assert|is(nan|inf|finite)|HUGE_VAL\w*"
    r"|(FLT|L?DBL|[US]?CHAR|U?SHRT|U?INT(\d*|PTR|MAX)|U?L?LONG|SIZE|M|FP)_\w+"
)
# Of the names that are reserved for the compiler, those that gcc does not define on a 64-bit machine with Linux.
_RESERVED = re.compile(r"_[A-Z_]\w*")
_NOT_OF_GCC = re.compile(
    r"__cplusplus|__clang\w*|_MSC_VER|_?_WIN\w+|_OPENMP|__(APPLE|CYGWIN|MINGW|AVR|CUDA|INTEL)\w*"
    r"|__(FAST|ASSOCIATIVE|RECIPROCAL)_MATH__"
)
_ODDITIES = {r"\?\?[=/'()!<>-]": "a trigraph", r"\\[ \t]+\n": "a space between a \\ and the line's end"}
_INCLUDES = 50


class Macro(NamedTuple):
    parameters: list[str] | None
    body: str


class Preprocessor:
    """`lines` gets the result, and `origins` each one's line in the file: for a header's, that of its #include."""

    def __init__(self, folder: str, evaluate: Callable[[str], bool]) -> None:
        self._folder, self._evaluate = folder, evaluate
        predefined = {"__GNUC__": "12", "__STDC__": "1", "__STDC_VERSION__": "201710L"}
        predefined |= {"FLT_EVAL_METHOD": "0", "FLT_MANT_DIG": "24", "__FINITE_MATH_ONLY__": "0"}
        self._macros = {name: Macro(None, body) for name, body in predefined.items()}
        self._any_macro: re.Pattern[str] | None = None
        self._once: set[str] = set()
        self._includes = self._bytes = self._line = 0
        self.lines: list[str] = []
        self.origins: list[int] = []
        self._assumed: dict[str, int] = {}  # The macros that were taken as undefined, each with its line.

    @property
    def notes(self) -> tuple[str, ...]:
        flags = [name for name in self._assumed if name not in self._macros]
        return (f"is read as gcc compiles it without {shortlist(flags)} defined",) if flags else ()

    def check_assumptions(self) -> None:
        """Once all is read. A name that the file itself defines later is the guard of a header."""
        for name, line in self._assumed.items():
            if name not in self._macros and _RESERVED.fullmatch(name) and not _NOT_OF_GCC.fullmatch(name):
                raise NotModelledError(f"a condition on {name}, which the compiler may define,", line)

    def read(self, text: str, name: str = "", origin: int = 0) -> None:
        for pattern, what in _ODDITIES.items():
            if (odd := re.search(pattern, text)) is not None:
                raise NotModelledError(what, origin or text.count("\n", 0, odd.start()) + 1)
        text = re.sub(r"(?m)^(?:[^\n]*\\\n)+[^\n]*", _spliced, text) if "\\\n" in text else text
        text = "\n".join(map(str.lstrip, text.split("\n")))  # Deep trees are mostly indentation.
        if "//" in text or "/*" in text:
            text = _COMMENT.sub(_blanked, text)
        nest: list[tuple[bool, bool]] = []  # Per open #if: whether this arm counts, and whether one has counted.
        for number, line in enumerate(text.split("\n"), 1):
            self._line = origin or number
            directive = _DIRECTIVE.fullmatch(line) if "#" in line else None
            try:
                if directive is not None:
                    self._directive(directive[1], directive[2], nest, name)
                elif not nest or nest[-1][0]:
                    self.lines.append(self._expanded(line) if self._may_expand(line) else line)
                    self.origins.append(self._line)
            except NotModelledError as error:
                raise NotModelledError(str(error), self._line) from None
        if nest:
            raise ParseError(f"line {self._line}: an #if lacks its #endif")

    def _directive(self, word: str, rest: str, nest: list[tuple[bool, bool]], name: str) -> None:
        if word in ("if", "ifdef", "ifndef"):
            is_live = not nest or nest[-1][0]
            holds = is_live and self._holds({"if": "", "ifdef": "defined ", "ifndef": "!defined "}[word] + rest)
            nest.append((holds, holds or not is_live))
        elif word in ("elif", "else", "endif", "elifdef", "elifndef"):
            if not nest or word.endswith("def"):
                raise ParseError(f"line {self._line}: an #{word} that belongs to no #if of C99")
            is_done = nest.pop()[1]
            if word != "endif":
                holds = not is_done and (word == "else" or self._holds(rest))
                nest.append((holds, is_done or holds))
        elif not nest or nest[-1][0]:
            self._obey(word, rest, name)

    def _obey(self, word: str, rest: str, name: str) -> None:
        if word == "define" and (found := _DEFINITION.fullmatch(rest)) is not None:
            parameters = None if found[2] is None else re.findall(r"[^\s,]+", found[2])
            self._macros[found[1]], self._any_macro = Macro(parameters, found[3]), None
        elif word == "undef":
            self._macros.pop(rest, None)
        elif word == "include" and re.fullmatch(r'"[^"]+"', rest):
            self._include(rest[1:-1])
        elif word == "pragma" and _HARMLESS_PRAGMA.fullmatch(rest):
            self._once |= {name} if rest == "once" else set()
        elif not (word == "include" and rest.startswith("<")) and word != "warning" and (word or rest):
            raise NotModelledError(f"the directive {shortlist([f'#{word} {rest}'[:60]])}")

    def _include(self, name: str) -> None:
        path = os.path.join(self._folder, name)
        if os.path.dirname(os.path.realpath(path)) != os.path.realpath(self._folder) or "\0" in name:
            raise NotModelledError(f"the header {shortlist([name])}, which is not in the file's own folder,")
        if not os.path.isfile(path):
            raise InputError(f"line {self._line}: the header {shortlist([name])} is not in the file's folder")
        if name not in self._once:
            self._includes += 1
            limits.check(self._includes, _INCLUDES, "includes")
            self._spend(os.path.getsize(path))
            self.read(files.read_text(path), name, self._line)

    def _spend(self, size: int) -> None:
        self._bytes += size
        limits.check(self._bytes, limits.PORT_BYTES, "bytes of headers and macros")

    def _holds(self, condition: str) -> bool:
        def defined(found: re.Match[str]) -> str:
            return " 1 " if self._is_defined(found[1] or found[2]) else " 0 "

        def undefined(found: re.Match[str]) -> str:
            if found[1] is None:
                return found[0] + ("L" if found[0].isdigit() else "")
            self._is_defined(found[1])
            return "0L"

        condition = re.sub(r"\bdefined\b\s*(?:\(\s*(\w+)\s*\)|(\w+))", defined, condition)
        return self._evaluate(_TOKEN.sub(undefined, self._expanded(condition)))

    def _is_defined(self, name: str) -> bool:
        if name not in self._macros:
            if _OF_HEADERS.fullmatch(name):
                raise NotModelledError(f"a condition on {name}, which the system's headers may define,")
            self._assumed.setdefault(name, self._line)
        return name in self._macros

    def _may_expand(self, line: str) -> bool:
        if self._any_macro is None:
            self._any_macro = re.compile("|".join(self._macros))
        return self._any_macro.search(line) is not None

    def _expanded(self, text: str, active: frozenset[str] = frozenset()) -> str:
        pieces, start, at = list[str](), 0, 0
        while (token := _TOKEN.search(text, at)) is not None:
            at, macro = token.end(), self._macros.get(token[1])
            if macro is None:
                continue
            if token[1] in active or "#" in macro.body or "..." in (macro.parameters or ()):
                raise NotModelledError(f"the macro {token[1]}, which uses itself, # or ...,")
            body = macro.body
            if macro.parameters is not None:
                arguments, at = _arguments(text, at, token[1], len(macro.parameters))
                given = dict(zip(macro.parameters, (self._expanded(own, active) for own in arguments), strict=True))
                self._spend(len(body) * max(map(len, given.values()), default=0) // 8)
                body = _TOKEN.sub(lambda found: f" {given[found[1]]} " if found[1] in given else found[0], body)  # noqa: B023
            self._spend(len(body) + 64)
            pieces += text[start : token.start()], self._expanded(body, active | {token[1]})
            start = at
        return " ".join([*pieces, text[start:]])


def _blanked(found: re.Match[str]) -> str:
    """Line breaks stay, unless they would cut a directive in two."""
    if found[1] is None:
        return found[0]
    breaks = found[0].count("\n")
    line_start = found.string.rfind("\n", 0, found.start()) + 1
    if breaks and found.string[line_start] == "#" and not re.match(r"[ \t]*(\n|$)", found.string[found.end() :][:80]):
        raise NotModelledError(
            "a comment of several lines inside a directive", found.string.count("\n", 0, line_start) + 1
        )
    return " " + "\n" * breaks


def _spliced(found: re.Match[str]) -> str:
    return found[0].replace("\\\n", "") + "\n" * found[0].count("\n")


def _arguments(text: str, start: int, name: str, count: int) -> tuple[list[str], int]:
    """A macro's arguments, and where they end."""
    arguments, depth = [], 0
    for found in _BRACKET.finditer(text, start) if text[start:].lstrip().startswith("(") else ():
        depth += {"(": 1, ")": -1}.get(found[0], 0)
        if (found[0], depth) in ((",", 1), (")", 0)):
            arguments.append(text[start : found.start()])
        if (found[0], depth) in ((",", 1), ("(", 1)):
            start = found.end()
        if depth == 0:
            arguments = [] if count == 0 and not arguments[0].strip() else arguments
            if len(arguments) == count:
                return arguments, found.end()
            break
    raise NotModelledError(f"the macro {name} without its arguments on the same line")
