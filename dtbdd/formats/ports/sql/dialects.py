"""Where DuckDB, SQLite and PostgreSQL part: the types of literals, of mixed operands, and of casts."""

import math
import re
from fractions import Fraction

from dtbdd.formats.ports.symbols.scalars import (
    BOOLEAN,
    DECIMAL,
    FLOAT32,
    FLOAT64,
    MIXED,
    NOTHING,
    SIGNED,
    TEXT,
    NotModelledError,
    Type,
)
from dtbdd.formats.ports.symbols.values import Constant

ENGINES = {"duckdb": "DuckDB", "sqlite": "SQLite", "postgres": "PostgreSQL"}
NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
_DECIMAL_DIGITS = 38
_CASTS = {"DOUBLE": FLOAT64, "FLOAT": FLOAT32, "SMALLINT": SIGNED[16], "INT": SIGNED[32], "BIGINT": SIGNED[64]}


def literal(text: str, dialect: str) -> Constant:
    if not NUMERAL.fullmatch(text) or len(text) > 400 or math.isinf(float(text)):
        if dialect == "sqlite" and NUMERAL.fullmatch(text) and len(text) <= 400:
            return Constant(math.inf, FLOAT64)
        raise NotModelledError(f"the number {text[:40]}")
    if text.isdigit() and int(text) < 2**63:
        narrow = int(text) < 2**31 and dialect != "sqlite"
        return Constant(int(text), SIGNED[32 if narrow else 64])
    is_long = len(text.replace(".", "")) > _DECIMAL_DIGITS
    if dialect == "sqlite" or (dialect == "duckdb" and (is_long or "e" in text.lower())):
        return Constant(float(text), FLOAT64)
    return Constant(Fraction(text), DECIMAL)


def cast_type(name: str, dialect: str) -> Type:
    if name in ("TEXT", "VARCHAR"):
        return TEXT
    if name == "DECIMAL":
        raise NotModelledError("a cast to NUMERIC or DECIMAL")
    if name not in _CASTS:
        raise NotModelledError(f"a cast to {name}")
    if dialect == "sqlite":
        return SIGNED[64] if _CASTS[name].whole else FLOAT64
    return _CASTS[name]


def common_type(kinds: set[Type], dialect: str, operator: bool) -> Type:
    """The type in which an `operator` takes its operands, or else that of the arms of a CASE."""
    kinds = kinds - {NOTHING}
    if len(kinds) <= 1:
        return next(iter(kinds), NOTHING)
    if TEXT in kinds or (BOOLEAN in kinds and dialect == "postgres"):
        raise NotModelledError(f"a mix of {' and '.join(sorted(kind.name for kind in kinds))}")
    if all(kind.whole for kind in kinds):
        return max(kinds, key=lambda kind: kind.bits)
    if dialect == "sqlite":
        return FLOAT64 if operator and FLOAT64 in kinds else MIXED
    if FLOAT64 in kinds or (FLOAT32 in kinds and operator and dialect == "postgres"):
        return FLOAT64
    return FLOAT32 if FLOAT32 in kinds else DECIMAL
