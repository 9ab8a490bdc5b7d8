"""Every error that dtbdd raises on purpose. `kind` is the word that `--json` prints."""

import importlib
from types import ModuleType
from typing import Any


class Error(Exception):
    """The root of dtbdd's errors. The message is one line.

    `kind` is the word that `--json` prints for it, such as "input", "syntax", "unsupported", "scope", "usage" or
    "limit".
    """

    kind = "error"


class InputError(Error, ValueError):
    """A file, model or row is missing, damaged or inconsistent."""

    kind = "input"


class ParseError(InputError):
    """A text breaks its grammar. The message names the line and the column."""

    kind = "syntax"

    @classmethod
    def at(cls, text: str, offset: int, cause: str) -> "ParseError":
        line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
        return cls(f"line {line}, column {column}: {cause}")


class UnsupportedError(Error):
    """The input is valid but uses something that dtbdd does not model. The message names it."""

    kind = "unsupported"


class UnreadError(UnsupportedError):
    """An object that is not modelled, but has a `predict` to run. `source` holds it."""

    def __init__(self, message: str, source: Any = None) -> None:
        super().__init__(message)
        self.source, self.obstacle = source, message  # The message may yet get a file's name.


class ScopeError(Error, ValueError):
    """The models share no inputs or no outputs that could be compared."""

    kind = "scope"


class UsageError(Error, ValueError):
    """An argument or option has a value that makes no sense."""

    kind = "usage"


class LimitError(Error):
    """An input is past one of the limits in `dtbdd.limits`."""

    kind = "limit"


class DependencyError(Error, ImportError):
    """An optional package is missing. The message says what to install."""

    kind = "dependency"


class InternalError(Error):
    """dtbdd caught itself in a contradiction, and gives no answer rather than a wrong one."""

    kind = "internal"


class UndecidedError(Error):
    """An unknown verdict was used as a yes or a no."""

    kind = "undecided"


class NoCertificateError(Error):
    """Something was proved, but no certificate could be made for it. `result` is what the call would have returned."""

    kind = "no-certificate"

    def __init__(self, message: str, result: object = None) -> None:
        super().__init__(message)
        self.result = result


class NotEquivalentError(Error, AssertionError):
    """`assert_equivalent` has no proof: the models differ, or the budget ran out."""

    kind = "not-equivalent"


def require(module: str, purpose: str, install: str) -> ModuleType:
    """Import an optional module, or say what to install for `purpose`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise DependencyError(f"{purpose} needs {module.partition('.')[0]}: install {install}") from error
