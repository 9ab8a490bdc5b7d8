"""`--replay` for a query: SQLite or DuckDB runs it on a table of one row, in memory and with no access to files."""

import importlib
import math
from collections.abc import Callable
from typing import Any

from sqlglot import exp
from sqlglot.tokens import Tokenizer, TokenType

from dtbdd.formats.ports.guards import with_deep_stack
from dtbdd.formats.ports.sql.queries import parse
from dtbdd.formats.runtime import Row, Run
from dtbdd.space.features import Feature
from dtbdd.trees.model import NO_PREDICTION, Model
from dtbdd.trees.port import Runnable


def engine_for(query: Runnable, model: Model) -> tuple[str, Callable[[], Run]] | str:
    """The engine's name and what starts it, or why there is none."""
    if query.dialect == "postgres":
        return "PostgreSQL is not started; --dialect duckdb or sqlite runs the query"
    try:
        library = importlib.import_module("sqlite3" if query.dialect == "sqlite" else "duckdb")
    except ImportError:
        return "duckdb is not installed; --dialect sqlite needs nothing"
    if query.dialect == "sqlite":
        return f"SQLite {library.sqlite_version}", lambda: _Table(library.connect(":memory:"), query, model).run
    settings = {"enable_external_access": False, "autoload_known_extensions": False, "threads": 1}
    return f"DuckDB {library.__version__}", lambda: _Table(library.connect(config=settings), query, model).run


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class _Table:
    def __init__(self, connection: Any, query: Runnable, model: Model) -> None:
        self._connection, self._query, self._model = connection, query, model
        self._name = _quoted(query.table[-1])
        columns = [f"{_quoted(feature.name)} {self._type(feature)}" for feature in model.schema.features]
        self._others = with_deep_stack(self._other_columns)
        columns += [f"{_quoted(name)} DOUBLE" for name in self._others]
        connection.execute(f"CREATE TABLE {self._name} ({', '.join(columns or ['unread DOUBLE'])})")
        self._select = _own_select(query)

    def _type(self, feature: Feature) -> str:
        if feature.categories is not None:
            return "TEXT"
        return "REAL" if self._query.real_columns else "DOUBLE"

    def _other_columns(self) -> list[str]:
        """Such as a key, which the query only hands on."""
        statement = parse(self._query.text, self._query.dialect)
        known = {name.lower() for name in self._model.schema.names}
        known |= {alias.alias.lower() for alias in statement.find_all(exp.Alias) if not _hands_on(alias)}
        named = {column.name.lower() for column in statement.find_all(exp.Column) if not column.is_star}
        return sorted(named - known)

    def run(self, row: Row) -> dict[str, Any]:
        values = [None if value != value else value for value in row.values] + [None] * len(self._others) or [None]
        self._connection.execute(f"DELETE FROM {self._name}")
        self._connection.execute(f"INSERT INTO {self._name} VALUES ({', '.join('?' * len(values))})", values)
        cursor = self._connection.execute(self._select)
        given, names = cursor.fetchone(), [own[0].lower() for own in cursor.description]
        outputs = [given[names.index(name) if name in names else _position(name)] for name in self._query.outputs]
        return self._answer([float(own) if hasattr(own, "as_tuple") else own for own in outputs])

    def _answer(self, outputs: list[Any]) -> dict[str, Any]:
        if any(own is None or (isinstance(own, float) and math.isnan(own)) for own in outputs):
            return {"rejects": NO_PREDICTION}
        answer = {} if self._model.classes is None else {"label": outputs.pop()}
        return answer | {"values": outputs} if outputs else answer


def _hands_on(alias: Any) -> bool:
    return any(column.name.lower() == alias.alias.lower() for column in alias.this.find_all(exp.Column))


def _position(name: str) -> int:
    """That of a column without a name, counted from the end."""
    return -int(name.split()[1])


def _own_select(query: Runnable) -> str:
    """The text from its SELECT on, with the table's schema left out."""
    tokens = Tokenizer().tokenize(query.text)
    start = next(token.start for token in tokens if token.token_type in (TokenType.WITH, TokenType.SELECT))
    if tokens[0].token_type is TokenType.L_PAREN or query.text[:start].rstrip().endswith("("):
        start = query.text.rindex("(", 0, start)
    text, span = query.text, 2 * len(query.table) - 1
    for at in reversed(range(len(tokens) - span + 1) if span > 1 else ()):
        if tuple(token.text for token in tokens[at : at + span : 2]) == query.table and tokens[at].start > start:
            text = text[: tokens[at].start] + text[tokens[at + span - 1].start :]
    return text[start:]
