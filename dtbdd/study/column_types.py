"""A query is read for doubles, and a pipeline for one type. On columns of other types each can be another function."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from dtbdd.errors import UnsupportedError
from dtbdd.formats.ports.readings import is_same_on_float32
from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from dtbdd.space.domain import Range
from dtbdd.space.matching import shortlist
from dtbdd.space.scope import Scope
from dtbdd.trees.model import Model

if TYPE_CHECKING:
    from dtbdd.study.user_rows import UserRows

_MOST_NAMES = 4


def not_integers(scope: Scope, models: Sequence[Model]) -> list[int]:
    """The columns on which a query decides otherwise if they hold integers."""
    return _columns(scope, models, lambda model: model.port.not_integers if model.port else ())


def numbers_of_query(model: Model) -> list[int]:
    """The features that could be REAL columns. In SQLite those are doubles too."""
    is_sqlite = model.port is not None and model.port.runnable is not None and model.port.runnable.dialect == "sqlite"
    return [] if is_sqlite else _all_numbers_of_query(model)


def _all_numbers_of_query(model: Model) -> list[int]:
    if model.port is None or model.port.runnable is None:
        return []
    return [at for at, feature in enumerate(model.schema.features) if feature.categories is None]


def words_of_query(model: Model) -> list[int]:
    if model.port is None or model.port.runnable is None:
        return []
    return [at for at, feature in enumerate(model.schema.features) if feature.categories]


def _columns(scope: Scope, models: Sequence[Model], features: Callable[[Model], Sequence[int]]) -> list[int]:
    found: set[int] = set()
    for side, model in enumerate(models):
        if own := list(features(model)):
            found.update(scope.columns_of(side)[own].tolist())
    return sorted(found)


def about_stated_integers(scope: Scope, models: Sequence[Model]) -> Iterator[Caveat]:
    """The user's domain shows that a query may get columns of integers."""
    if whole := [at for at in not_integers(scope, models) if scope.ranges.get(at, Range()).integer]:
        yield _on_integers("The domain", [scope.names[at] for at in whole])


def _on_integers(source: str, names: Sequence[str]) -> Caveat:
    detail = (
        f"{source} has only whole numbers in {shortlist(names, _MOST_NAMES)}, and a query computes otherwise on a"
        " column of integers; --dtype float64 states that the columns are DOUBLE."
    )
    return Caveat("integers", detail, "--dtype float64")


def about_column_types(rows: "UserRows", models: Sequence[Model]) -> Iterator[Caveat]:
    """The user's table shows that the ports may get other types than they were read for."""
    scope = rows.scope

    def named(columns: list[int]) -> str:
        return shortlist([scope.names[at] for at in columns], _MOST_NAMES)

    if not rows.is_cast and (whole := [at for at in not_integers(scope, models) if are_whole(rows.columns[at])]):
        yield _on_integers("The data", [scope.names[at] for at in whole])
    real = [at for at in _columns(scope, models, numbers_of_query) if at in rows.in_float32]
    queries = filter(numbers_of_query, models)
    if real and not rows.is_cast and not all(map(is_same_on_float32, queries)):
        detail = (
            f"The data has float32 in {named(real)}, and a query can decide otherwise on a REAL column;"
            " --dtype float32 states that all numbers are REAL, and --dtype float64 that they are DOUBLE."
        )
        yield Caveat("reals", detail, "--dtype")
    if cast := [at for at in _columns(scope, models, words_of_query) if _would_be_cast(scope, at, rows.columns[at])]:
        detail = (
            f"The data has numbers or truth values in {named(cast)}, which a query compares with text. A database"
            " would cast that text; write it without quotes, or store the column as text."
        )
        yield Caveat("quoted", detail)
    if worded := [at for at in _columns(scope, models, _all_numbers_of_query) if at in rows.in_text]:
        detail = (
            f"The data has text in {named(worded)}, which a query compares with numbers. A database would raise, or"
            " cast that text; write the query's values in quotes, or store the column as numbers."
        )
        yield Caveat("quoted", detail)


def about_mixed_types(rows: "UserRows", models: Sequence[Model]) -> Iterator[Caveat]:
    """Rows on which the steps compute one column in both float32 and float64 are run as float64."""
    if not rows.in_float32:
        return
    try:
        for model in models:
            model.float32_columns(rows.table)
    except UnsupportedError as error:
        yield Caveat("frames", f"O{str(error)[1:]}.", "--dtype float64")


def are_whole(values: Array) -> bool:
    numbers = [value for value in set(values.tolist()) if isinstance(value, int | float) and value == value]
    return bool(numbers) and all(float(number).is_integer() for number in numbers)


def _would_be_cast(scope: Scope, column: int, values: Array) -> bool:
    """Whether a database would hold these as no text. Of text that all reads as numbers, only the spelling matters."""
    from dtbdd.tables.fields import meaning

    given = {value for value in set(values.tolist()) if value == value and value is not None}
    if not all(isinstance(value, str) for value in given):
        return True
    meanings = {value: meaning(value) for value in given}
    if any(isinstance(own, str) for own in meanings.values()):
        return False
    for feature in scope.features(scope.columns[column].positions):
        listed = {meaning(str(word)) for word in feature.codes}
        if any(own in listed for value, own in meanings.items() if value not in feature.codes):
            return True
    return False
