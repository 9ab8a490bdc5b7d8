"""The user's say on which inputs count."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any

from dtbdd import files
from dtbdd.errors import Error, ParseError, UsageError
from dtbdd.space.decimals import MOST_DECIMALS, has_decimals
from dtbdd.space.values import Value, as_value, spell

_LINE = 100


@dataclass(frozen=True)
class Range:
    """The values of one feature. A field left at None keeps its default."""

    min: float | None = None
    max: float | None = None
    integer: bool | None = None
    missing: bool | None = None
    infinite: bool | None = None
    values: tuple[Value, ...] | None = None
    decimals: int | None = None

    def admits(self, value: Value) -> bool:
        """Whether these settings leave a category, or a number that is not NaN, in scope."""
        if isinstance(value, str):
            return self.values is None or value in self.values
        return (
            (self.values is None or value in self.values)
            and (self.min is None or value >= self.min)
            and (self.max is None or value <= self.max)
            and not (self.infinite is False and math.isinf(value))
            and not (self.integer and math.isfinite(value) and value != int(value))
            and (self.decimals is None or has_decimals(value, self.decimals))
        )


@dataclass(frozen=True)
class IntegerInput(Range):
    """Not the user's say: it leaves out only what an integer input of a graph cannot hold."""


@dataclass(frozen=True, kw_only=True)
class Domain:
    """Narrows the inputs that a verdict covers.

    `features` maps a name to settings: `min`, `max`, `integer`, `decimals`, `missing`, `infinite`, or a list of
    `values`. `one_hot` maps a group's name to its columns, of which exactly one is 1. With `columns`, the header of a
    table, the settings describe that table: the models find their columns in it, and ignore the others.

    `missing=False` leaves out NaN and None, and `infinite=False` infinities. `dtype`, "float32" or "float64", is the
    type of the numbers. `match` pairs the models' features by "name" or by "position". `categories` states that the
    models get them by "code" or by "value". `Domain.from_data(table)` drafts a domain that admits every row.
    """

    missing: bool = True
    infinite: bool | None = None  # Unless this says otherwise, proofs cover infinities and test vectors hold none.
    dtype: str | None = None  # "float32" or "float64".
    match: str | None = None  # "name" or "position".
    categories: str | None = None  # "code" or "value", where a model takes both.
    features: Mapping[str, Any] = field(default_factory=dict)
    one_hot: Mapping[str, Sequence[str]] = field(default_factory=dict)
    columns: Sequence[str] = ()

    def __post_init__(self) -> None:
        _expect(isinstance(self.missing, bool), "missing", "true or false", self.missing)
        _expect(isinstance(self.infinite, bool | None), "infinite", "true or false", self.infinite)
        object.__setattr__(self, "dtype", getattr(self.dtype, "__name__", self.dtype))
        _expect(self.dtype in (None, "float32", "float64"), "dtype", "float32 or float64", self.dtype)
        _expect(self.match in (None, "name", "position"), "match", "name or position", self.match)
        _expect(self.categories in (None, "code", "value"), "categories", "code or value", self.categories)
        _expect(isinstance(self.features, Mapping), "features", "a table of features", self.features)
        _expect(isinstance(self.one_hot, Mapping), "one_hot", "a table of groups", self.one_hot)
        object.__setattr__(self, "features", {str(k): _range(str(k), given) for k, given in self.features.items()})
        for group, names in self.one_hot.items():
            listed = isinstance(names, list | tuple) and len(names) > 0 and all(isinstance(n, str) for n in names)
            _expect(listed, f"one_hot.{spell(str(group))}", "a list of feature names", names)
        object.__setattr__(self, "one_hot", {str(group): tuple(names) for group, names in self.one_hot.items()})
        listed = isinstance(self.columns, list | tuple) and all(isinstance(name, str) for name in self.columns)
        _expect(listed and len(set(self.columns)) == len(self.columns), "columns", "distinct names", self.columns)
        object.__setattr__(self, "columns", tuple(self.columns))

    @property
    def admits_missing(self) -> bool:
        """In some column."""
        return self.missing or any(own.missing for own in self.features.values())

    @property
    def has_infinities(self) -> bool:
        return self.infinite is not False

    @staticmethod
    def from_data(data: Any) -> "Domain":
        """A first draft that admits every row of a data frame, a CSV file, an array or mappings."""
        from dtbdd.shipping.domains import domain_from_data

        return domain_from_data(data)


def read_domain(path: files.StrPath) -> Domain:
    """The domain in a TOML file, whose keys are the arguments of `Domain`."""
    import tomllib

    with files.naming(path):
        text = files.read_text(path)
        try:
            settings = tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise ParseError(f"not valid TOML: {error}") from error
        _check_keys(settings, Domain, "")
        return Domain(**settings)


def domain_settings(domain: Domain) -> dict[str, Any]:
    """The arguments of `Domain` that differ from its defaults, as plain data."""
    default = Domain()
    settings = {key: value for key, value in vars(domain).items() if value != getattr(default, key)}
    if domain.features:
        own = ((name, vars(given).items()) for name, given in domain.features.items())
        settings["features"] = {name: {key: value for key, value in given if value is not None} for name, given in own}
    return settings


def domain_text(domain: Domain) -> str:
    """The TOML that `read_domain` turns back into `domain`."""
    settings = domain_settings(domain)
    tables = {f"features.{_key(name)}": given for name, given in settings.pop("features", {}).items()}
    tables |= {"one_hot": settings.pop("one_hot")} if domain.one_hot else {}
    parts = [_entries(settings), *([f"[{name}]", *_entries(table)] for name, table in tables.items())]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _entries(table: Mapping[str, Any]) -> list[str]:
    return [f"{_key(key)} = {_toml(value)}" for key, value in table.items()]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: Any) -> str:
    if isinstance(value, tuple):
        items = [repr(item) if isinstance(item, float) else _toml(item) for item in value]
        line = f"[{', '.join(items)}]"
        return line if len(line) <= _LINE else "[\n" + "".join(f"    {item},\n" for item in items) + "]"
    if isinstance(value, str):
        escaped = value.replace("\\", "\\\\").replace('"', '\\"')
        return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in escaped) + '"'
    return spell(value)


def _expect(holds: bool, name: str, wanted: str, given: Any) -> None:
    if not holds:
        raise UsageError(f"{name} must be {wanted}, not {given!r:.60}")


def _check_keys(settings: Mapping[str, Any], kind: type, place: str) -> None:
    known = [entry.name for entry in fields(kind)]
    for key in settings:
        if key not in known:
            raise UsageError(f"{place}unknown setting {spell(str(key))}; known are {', '.join(known)}")


def _range(name: str, given: Any) -> Range:
    if isinstance(given, Range):
        return given
    place = f"features.{spell(name)}"
    _expect(isinstance(given, Mapping), place, "a table of settings such as min and max", given)
    _check_keys(given, Range, f"{place}: ")
    settings = {key: value for key, value in given.items() if value is not None}
    for key, value in settings.items():
        if key == "values":
            listed = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
            _expect(listed and getattr(value, "ndim", 1) == 1, f"{place}.values", "a list", value)
            try:
                settings[key] = tuple(dict.fromkeys(map(as_value, value)))
            except Error as error:
                raise UsageError(f"{place}.values: {error}") from error
            for number in (item for item in settings[key] if isinstance(item, int) and not isinstance(item, bool)):
                _end(f"each of {place}.values", number)
        elif key in ("min", "max"):
            settings[key] = _end(f"{place}.{key}", value)
        elif key == "decimals":
            whole = isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) <= MOST_DECIMALS
            _expect(whole, f"{place}.decimals", f"a whole number from 0 to {MOST_DECIMALS}", value)
            settings[key] = int(value)
        else:
            _expect(isinstance(value, bool), f"{place}.{key}", "true or false", value)
    return Range(**settings)


def _end(place: str, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, str | bool) else float(value)
    except (TypeError, OverflowError):
        number = math.nan
    _expect(not math.isnan(number), place, "a number", value)
    return number
