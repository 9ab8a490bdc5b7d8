"""A query's structure: which expression or input each column name stands for."""

import logging
import re
from dataclasses import dataclass, field
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.tokens import TokenType

from dtbdd import limits
from dtbdd.errors import LimitError, ParseError, UnsupportedError, UsageError
from dtbdd.formats.ports.symbols.scalars import NotModelledError
from dtbdd.space.matching import shortlist

_NESTING = {1: "L_PAREN CASE L_BRACKET L_BRACE", -1: "R_PAREN END R_BRACKET R_BRACE", 0: "NOT DASH PLUS TILDE"}
# By id, as the hash of an enum is slow. Those with 0 are prefixes.
_DEPTH_CHANGES = {id(TokenType[name]): change for change, names in _NESTING.items() for name in names.split()}
_CLAUSES = {"joins": "a join", "where": "a filter (WHERE)", "group": "an aggregate (GROUP BY)"}
# The parser takes these for TEXT or an integer. SQLite casts to a number of any kind, and PostgreSQL to one letter.
_ODD_TYPE = re.compile(r"(?i)\b(string|str|n?char|character|bpchar|long|short|signed)\b")
_ASCII_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


def parse(text: str, dialect: str) -> Any:
    if (template := re.search(r"(?m)^[^'\n-]*\{[{%]", text)) is not None:
        raise ParseError.at(text, template.end() - 2, "this is a template; give the SQL that `dbt compile` makes of it")
    grammar = sqlglot.Dialect.get_or_raise(dialect)
    logger = logging.getLogger("sqlglot")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        tokens = grammar.tokenize(text)
        _check_nesting(tokens)
        if _ODD_TYPE.search(text):
            _check_casts(tokens)
        statements = [own for own in grammar.parser().parse(tokens, text) if own and not isinstance(own, exp.Semicolon)]
    except sqlglot.errors.ParseError as error:
        first = error.errors[0] if error.errors else {}
        raise ParseError(f"line {first.get('line', 1)}, column {first.get('col', 1)}: this is not valid SQL") from None
    except sqlglot.errors.SqlglotError:
        raise ParseError("a string, a name or a comment of the SQL does not end, or a number is malformed") from None
    except (AttributeError, LookupError, TypeError, ValueError, AssertionError):  # Its builders trust their arguments.
        raise ParseError("a function or a clause of the SQL has arguments that make no sense") from None
    finally:
        logger.disabled = was_disabled
    if len(statements) != 1:
        raise ParseError(f"a model is one SELECT, and this file has {len(statements)} statements")
    statement = statements[0]
    return statement.expression if isinstance(statement, exp.Create) and statement.expression else statement


def _check_nesting(tokens: list[Any]) -> None:
    """The compiled parser has no guard on its own depth."""
    depth = prefixes = 0
    for token in tokens:
        change = _DEPTH_CHANGES.get(id(token.token_type))
        if change is None:
            prefixes = 0
            continue
        depth = max(depth + change, 0)
        prefixes += change == 0
        if depth + prefixes > limits.PORT_NESTING:
            raise LimitError(f"line {token.line}: the nesting is past the limit of {limits.PORT_NESTING:,}")


def _check_casts(tokens: list[Any]) -> None:
    for before, token, after in zip(tokens, tokens[1:], [*tokens[2:], tokens[-1]], strict=False):
        closes = before.token_type is TokenType.ALIAS and after.token_type is TokenType.R_PAREN
        if (closes or before.token_type is TokenType.DCOLON) and _ODD_TYPE.fullmatch(token.text):
            raise UnsupportedError(f"line {token.line}: a cast to {token.text.upper()} is not modelled")


def calls(statement: Any, function: str) -> bool:
    return any(own.name.lower() == function for own in statement.find_all(exp.Anonymous))


def line_of(node: Any) -> int:
    """That of its first name or literal; 0 if it has none."""
    for part in node.dfs():
        if isinstance(part, exp.Identifier | exp.Literal) and "line" in part.meta:
            return int(part.meta["line"])
    return 0


def key_of(identifier: Any, dialect: str) -> str:
    """Only PostgreSQL tells names apart by their case, and only quoted ones."""
    name = str(identifier.name)
    return name if dialect == "postgres" and identifier.args.get("quoted") else name.translate(_ASCII_LOWER)


@dataclass(eq=False)
class Relation:
    """The table itself if there is no `source`. With `has_star`, the columns of its source show through."""

    source: "Relation | None" = None
    source_name: str = ""
    defined: dict[str, Any] = field(default_factory=dict)
    has_star: bool = False

    def find(self, key: str) -> "tuple[Relation, Any] | None":
        """The relation that defines a column, and its expression there, which is None for one of the table."""
        if self.source is None:
            return self, None
        if key not in self.defined:
            return self.source.find(key) if self.has_star else None
        below = self.source.find(key) if self.has_star else None
        if below is not None and below[1] is not None:
            raise NotModelledError(f"a second column named {shortlist([key])}", line_of(self.defined[key]))
        return self, self.defined[key]

    def names(self) -> list[str]:
        """Those of its columns that the query spells out."""
        return [*(self.source.names() if self.source and self.has_star else ()), *self.defined]


class Query:
    def __init__(self, statement: Any, dialect: str) -> None:
        self._dialect = dialect
        self.table: Any = None
        self._inputs = Relation()
        self.starred: dict[str, Any] = {}  # Defined beside a star, so the table must have no such column.
        self.result = self._relation(statement, {})

    def _relation(self, node: Any, named: dict[str, Relation]) -> Relation:
        if isinstance(node, exp.Subquery):
            self._only(node, "this", "alias")
            return self._relation(node.this, named)
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            self._only(node, "this", "alias", "db", "catalog")
            if not node.args.get("db") and (key := key_of(node.this, self._dialect)) in named:
                return named[key]
            if self.table is not None and self.table.parts != node.parts:
                raise NotModelledError("a second table", line_of(node))
            self.table = node
            return self._inputs
        if not isinstance(node, exp.Select):
            raise NotModelledError(f"{node.key.upper()} in place of one SELECT over one table", line_of(node))
        self._only(node, "expressions", "from_", "with_", "order")
        if (common := node.args.get("with_")) is not None:
            self._only(common, "expressions")
            later = {key_of(own.args["alias"].this, self._dialect) for own in common.expressions}
            for own in common.expressions:
                self._only(own, "this", "alias", "materialized")
                named = named | {key_of(own.args["alias"].this, self._dialect): self._relation(own.this, named)}
            if self._dialect == "sqlite" and self.table and key_of(self.table.this, "sqlite") in later:
                raise NotModelledError("a CTE with the name of the table", line_of(self.table))
        if node.args.get("from_") is None:
            raise NotModelledError("a SELECT without a table", line_of(node))
        return self._selected(node, node.args["from_"].this, named)

    def _selected(self, select: Any, source: Any, named: dict[str, Relation]) -> Relation:
        relation = Relation(self._relation(source, named), source.alias_or_name.translate(_ASCII_LOWER))
        for at, item in enumerate(select.expressions):
            if isinstance(item, exp.Star) or (isinstance(item, exp.Column) and isinstance(item.this, exp.Star)):
                self._only(item if isinstance(item, exp.Star) else item.this)
                relation.has_star = True
                continue
            key = f"column {len(select.expressions) - at} from the end"
            if isinstance(item, exp.Alias | exp.Column):
                key = key_of(item.args.get("alias") or item.this, self._dialect)
            if key in relation.defined:
                raise NotModelledError(f"a second column named {shortlist([key])}", line_of(item))
            # These change the rows even where the output does not use them.
            for part in () if isinstance(item, exp.Column) else _outer_parts(item):
                if _changes_rows(part, self._dialect):
                    raise NotModelledError(f"the aggregate or row function {part.key.upper()}", line_of(item))
            relation.defined[key] = item.this if isinstance(item, exp.Alias) else item
        if relation.has_star:
            self.starred |= relation.defined
        for ordered in select.args["order"].expressions if select.args.get("order") else ():
            if not self._is_column(ordered.this, relation):  # An expression could aggregate, or raise.
                raise NotModelledError("ORDER BY anything but a column that is there", line_of(ordered))
        return relation

    def _is_column(self, node: Any, relation: Relation) -> bool:
        """By its place in the result, or by its name there or in the source."""
        if isinstance(node, exp.Literal):
            return node.is_int and 0 < int(node.this) <= len(relation.names()) + relation.has_star
        if not isinstance(node, exp.Column) or node.is_star or relation.source is None:
            return False
        key, table = key_of(node.this, self._dialect), node.table.translate(_ASCII_LOWER)
        is_in_source = table in ("", relation.source_name) and relation.source.find(key) is not None
        return is_in_source or (not table and key in relation.defined)

    def _only(self, node: Any, *allowed: str) -> None:
        for name, given in node.args.items():
            if given and name not in allowed:
                part = given[0] if isinstance(given, list) else given
                line = line_of(part if isinstance(part, exp.Expr) else node) or line_of(node)
                raise NotModelledError(_CLAUSES.get(name, name.strip("_").upper()), line)
        if (alias := node.args.get("alias")) is not None and alias.args.get("columns"):
            raise NotModelledError("a list of column names after an alias", line_of(alias))

    def outputs(self, wanted: str | None) -> list[str]:
        """The columns that are asked for, or else all that are computed."""
        names = self.result.names()
        computed = [name for name in names if self._is_computed(self.result, name)]
        if wanted is None:
            if not computed:
                raise NotModelledError("a SELECT that computes no column")
            return computed
        chosen = []
        for part in [wanted] if {wanted, wanted.lower()} & set(names) else wanted.split(","):
            found = next((name for name in (part.strip(), part.strip().lower()) if name in names), None)
            if found is None:
                raise UsageError(f"--column {shortlist([part])} is none of the query's: {shortlist(computed)}")
            chosen.append(found)
        return chosen

    def _is_computed(self, relation: Relation, key: str) -> bool:
        place, node = relation.find(key) or (relation, None)
        if isinstance(node, exp.Column) and place.source is not None:
            return self._is_computed(place.source, key_of(node.this, self._dialect))
        return node is not None


def _outer_parts(item: Any) -> Any:
    """All but the insides of a CASE, which are most of a large model, and are refused where they are read."""
    return item.dfs(prune=lambda part: isinstance(part, exp.Case | exp.Window))


def _changes_rows(part: Any, dialect: str) -> bool:
    if isinstance(part, exp.Max | exp.Min) and part.expressions and dialect == "sqlite":
        return False
    return isinstance(part, exp.AggFunc | exp.Explode | exp.Unnest | exp.GenerateSeries)
