"""Files of Boolean functions: CUDD's DDDMP, and DIMACS CNF."""

import re

from dtbdd.errors import InputError
from dtbdd.formats.source import Source

_DDDMP = r"(?:\s|#[^\n]*+)*+\.ver\s+DDDMP"
_CNF = r"(?:\s|c[^\n]*+)*+p[ \t]+[a-z]?cnf\s"


def is_dddmp(source: Source) -> bool:
    return bool(re.match(_DDDMP.encode(), source.data) or re.match(_DDDMP, source.text))


def is_cnf(source: Source) -> bool:
    return bool(re.match(_CNF.encode(), source.data) or re.match(_CNF, source.text))


def integer(word: str, line: int) -> int:
    if not re.fullmatch(r"-?[0-9]{1,18}", word):
        raise InputError(f"line {line}: expected a whole number, found {word[:40]!r}")
    return int(word)
