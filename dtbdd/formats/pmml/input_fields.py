"""Input fields: what their declarations and a mining schema make of missing, invalid and outlying values."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dtbdd.formats.front import KEEP, NUMBERS, WORDS, Origin, Step, Table
from dtbdd.formats.pmml.elements import Element, is_number
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Range
from dtbdd.space.features import Feature, Kind
from dtbdd.space.floats import MAX64, floor32
from dtbdd.space.values import Value, ValueSet

EVERY_NUMBER = ValueSet(((-math.inf, math.inf),))
INTEGERS = ValueSet(((-(2.0**31), 2.0**31 - 1),))  # JPMML's have 32 bits.
OVERFLOWING = EVERY_NUMBER & ~INTEGERS
NOTHING = ValueSet()


@dataclass(frozen=True, eq=False)
class Field:
    """A function of one raw column."""

    origin: Origin
    data_type: str
    declaration: Element  # The DataField or DerivedField.
    optype: str = "continuous"
    order: tuple[Value, ...] = ()  # Of an ordinal field that lists its values.
    alarms: tuple[Origin, ...] = ()  # Each is NaN for inputs on which reading this field ends the scoring.
    invalid: ValueSet | None = NOTHING  # The numbers that it hands on marked as invalid. None if no set says which.

    def then(self, data_type: str, *steps: Step | Table) -> "Field":
        """A new value that is computed from this one."""
        return Field(self.origin.then(*steps), data_type, self.declaration, alarms=self.alarms)

    def failing_on(self, values: ValueSet) -> "Field":
        if not values:
            return self
        return self.failing_where(Step("alarm", lambda x: np.where(values.holds(x), math.nan, 0.0), ends_of(values)))

    def failing_where(self, nan: Step | Table) -> "Field":
        return replace(self, alarms=(*self.alarms, self.origin.then(nan)))

    def values(self, kind: str) -> list[Value]:
        """The values that are declared "valid", "invalid" or "missing"."""
        listed = [value for value in self.declaration.all("Value") if value.get("property", "valid") == kind]
        if kind != "valid" and self.data_type != "string":  # Such a mark may be a word, which no number equals.
            listed = [value for value in listed if self.data_type == "boolean" or is_number(value.get("value"))]
        values = (value.as_value(value.get("value"), self.data_type) for value in listed)
        return list(dict.fromkeys(value for value in values if value == value))

    def valid_numbers(self) -> ValueSet:
        if listed := self.values("valid"):
            return ValueSet.points(map(float, listed))
        ranges = self.declaration.all("Interval") if self.optype == "continuous" else []
        return ValueSet.of(map(interval, ranges)) if ranges else EVERY_NUMBER


class Treatment(NamedTuple):
    """What a MiningField does to a field's values."""

    optype: str
    on_invalid: str
    refuses_missing: bool
    fill: Value | None  # For what is missing.
    replacement: Value | None  # For what is invalid.
    outliers: str
    low: float
    high: float

    @classmethod
    def of(cls, mining: Element, field: Field) -> "Treatment":
        def value(*names: str) -> Value | None:
            texts = [mining.get(name) for name in names if name in mining.attributes]
            return mining.as_value(texts[0], field.data_type) if texts else None

        known = "asIs" if field.data_type == "string" else "asIs asMissingValues asExtremeValues"
        outliers, low, high = mining.choice("outliers", known, "asIs"), -math.inf, math.inf
        if outliers != "asIs":
            exact = "float" if field.data_type == "float" else "double"
            low = float(mining.as_value(mining.get("lowValue", "-INF"), exact))
            high = float(mining.as_value(mining.get("highValue", "INF"), exact))
        if not low <= high:
            mining.fail("has its lowValue above its highValue")
        return cls(
            mining.get("optype", optype_of(field.declaration)),
            mining.choice("invalidValueTreatment", "returnInvalid asIs asMissing asValue", "returnInvalid"),
            _refuses_missing(mining),
            value("missingValueReplacement"),
            value("invalidValueReplacement", "x-invalidValueReplacement"),
            outliers,
            low,
            high,
        )

    @property
    def filled(self) -> Value:
        return math.nan if self.fill is None else self.fill

    @property
    def substitute(self) -> Value | None:
        """What an invalid value becomes. None if it stays, or ends the scoring."""
        if self.on_invalid == "asMissing":
            return self.filled
        return None if self.on_invalid == "returnInvalid" else self.replacement


def optype_of(declaration: Element) -> str:
    return declaration.get("optype", "categorical" if declaration.get("dataType", "") == "string" else "continuous")


def is_plain(mining: Element, declaration: Element) -> bool:
    """Whether a segment's MiningField takes its parent's value as it is, without checking it again."""
    own_optype = optype_of(declaration) if declaration.tag == "DataField" else ""
    on_invalid = mining.get("invalidValueTreatment", "returnInvalid")
    return (
        mining.get("optype", own_optype) == own_optype
        and (on_invalid == "returnInvalid" or (on_invalid == "asIs" and not _refuses_missing(mining)))
        and mining.get("outliers", "asIs") == "asIs"
        and not any(name.endswith("ValueReplacement") for name in mining.attributes)
    )


def _refuses_missing(mining: Element) -> bool:
    return mining.get("missingValueTreatment", "") in ("returnInvalid", "x-returnInvalid")


def raw_field(column: int, declaration: Element) -> Field:
    return Field(Origin(column), declaration.data_type(), declaration, optype_of(declaration))


def raw_feature(field: Field, mining: Element) -> Feature:
    """The column that the document's own MiningField takes."""
    feature = NUMBERS
    if field.data_type == "string":
        feature = WORDS
    elif field.data_type == "boolean":
        feature = replace(NUMBERS, kind=Kind.BOOLEAN, infinite=False)
    elif field.data_type == "float":
        feature = replace(NUMBERS, float32=True)
    elif field.data_type == "integer":
        rejects = OVERFLOWING if Treatment.of(mining, field).substitute is None else None
        feature = replace(NUMBERS, whole=True, infinite=False, rejects=rejects)
    return replace(feature, name=field.declaration.get("name"))


def unread(feature: Feature) -> Feature:
    """JPMML checks a value only when a test reads it, so the type of this column rules out no number."""
    return NUMBERS.named(feature.name) if feature.whole or feature.kind is Kind.BOOLEAN else feature


def declared_range(field: Field) -> Range | None:
    """The listed values of an input, or else the smallest range that holds its intervals."""
    if field.data_type == "boolean":
        return None
    if listed := [value for value in field.values("valid") if isinstance(value, str) or math.isfinite(value)]:
        return Range(values=tuple(listed))
    valid = EVERY_NUMBER if field.data_type == "string" else field.valid_numbers()
    if valid in (EVERY_NUMBER, NOTHING):
        return None
    low, high = valid.intervals[0][0], valid.intervals[-1][1]
    if field.data_type == "float":  # The value is cast first, and the margins are not.
        low, high = -float(floor32(-low)) + 0.0, float(floor32(high))
    return Range(min=low if low > -MAX64 else None, max=high if high < MAX64 else None)


def interval(element: Element) -> tuple[float, float]:
    closure = element.choice("closure", "openOpen openClosed closedOpen closedClosed")
    low, high = element.number("leftMargin", -math.inf), element.number("rightMargin", math.inf)
    if closure.startswith("open") and "leftMargin" in element.attributes:
        low = math.nextafter(low, math.inf)
    if closure.endswith("Open") and "rightMargin" in element.attributes:
        high = math.nextafter(high, -math.inf)
    return low, high


def ends_of(*sets: ValueSet) -> list[float]:
    return [end for members in sets for ends in members.intervals for end in ends]


def fill_facts(fill: Value) -> dict[str, Value]:
    return {"fill value": fill} if isinstance(fill, str) or math.isfinite(fill) else {}


def treated(field: Field, treatment: Treatment) -> Field:
    """`field` as a MiningField hands it on."""
    order = tuple(field.values("valid")) if treatment.optype == "ordinal" else ()
    field = replace(field, optype=treatment.optype, order=order)
    return _words(field, treatment) if field.data_type == "string" else _numbers(field, treatment)


def _words(field: Field, treatment: Treatment) -> Field:
    valid, invalid, missing = map(field.values, ("valid", "invalid", "missing"))
    invalid_ends = treatment.on_invalid == "returnInvalid" and bool(valid or invalid)
    if invalid_ends or treatment.refuses_missing:
        on_invalid = math.nan if invalid_ends else 0.0
        on_missing = math.nan if treatment.refuses_missing else 0.0
        ends = dict.fromkeys(valid, 0.0) | dict.fromkeys(invalid, on_invalid) | dict.fromkeys(missing, on_missing)
        field = field.failing_where(Table("alarm", ends, on_invalid if valid else 0.0, on_missing))
    otherwise = KEEP if treatment.substitute is None else treatment.substitute
    fates = dict.fromkeys(valid, KEEP) | dict.fromkeys(invalid, otherwise) | dict.fromkeys(missing, treatment.filled)
    step = Table("MiningField", fates, otherwise if valid else KEEP, treatment.filled, fill_facts(treatment.filled))
    marks = bool(valid or invalid) and otherwise is KEEP and not invalid_ends
    return replace(field, origin=field.origin.then(step), invalid=None if marks else NOTHING)


def _numbers(field: Field, treatment: Treatment) -> Field:
    fill, substitute = treatment.filled, treatment.substitute
    absent = ValueSet.points(map(float, field.values("missing")), nan=True)
    valid = field.valid_numbers() & ~ValueSet.points(map(float, field.values("invalid")))
    if field.data_type == "integer" and substitute is not None:
        valid &= INTEGERS
    invalid = ~valid & ~absent
    missing = absent
    if treatment.outliers == "asMissingValues":
        missing |= valid & ~ValueSet.of([(treatment.low, treatment.high)])

    def apply(values: Array) -> Array:
        clipped = np.clip(values, treatment.low, treatment.high)
        kept = np.where(invalid.holds(values), values if substitute is None else substitute, clipped)
        return np.where(missing.holds(values), fill, kept)

    ending = absent if treatment.refuses_missing else NOTHING
    marked: ValueSet | None = NOTHING
    if treatment.on_invalid == "returnInvalid":
        ending |= invalid
    elif substitute is None:
        made = (fill, treatment.low, treatment.high)  # These are valid, even if an equal input is not.
        marked = None if any(math.isfinite(float(value)) and float(value) in invalid for value in made) else invalid
    field = replace(field.failing_on(ending), invalid=marked)
    if not (missing.intervals or fill == fill or treatment.outliers != "asIs" or (invalid and substitute is not None)):
        return field
    step = Step("MiningField", apply, ends_of(invalid, missing), facts=fill_facts(fill))
    return replace(field, origin=field.origin.then(step))
