"""Input fields: what their declarations and a mining schema make of missing, invalid and outlying values."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dtbdd.formats.front import KEEP, NUMBERS, WORDS, Origin, Step, Table
from dtbdd.formats.pmml.elements import Element
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind
from dtbdd.space.values import Value, ValueSet

EVERY_NUMBER = ValueSet(((-math.inf, math.inf),))
_TREATMENTS = {
    "outliers": "asIs",
    "invalidValueTreatment": "returnInvalid",
    "missingValueReplacement": None,
    "invalidValueReplacement": None,
    "lowValue": None,
    "highValue": None,
}


@dataclass(frozen=True, eq=False)
class Field:
    """A function of one raw column."""

    origin: Origin
    data_type: str
    declaration: Element  # The DataField or DerivedField.
    treatment: tuple[str | None, ...] | None = None  # That of the last mining schema.

    @property
    def is_categorical(self) -> bool:
        return self.data_type == "string" or self.declaration.get("optype", "continuous") != "continuous"

    def values(self, kind: str) -> list[Value]:
        """The values that are declared "valid", "invalid" or "missing"."""
        listed = (value for value in self.declaration.all("Value") if value.get("property", "valid") == kind)
        values = (value.as_value(value.get("value"), self.data_type) for value in listed)
        return list(dict.fromkeys(value for value in values if value == value))


def raw_field(column: int, declaration: Element) -> tuple[Feature, Field]:
    data_type = declaration.data_type()
    feature = {
        "string": WORDS,
        "boolean": replace(NUMBERS, kind=Kind.BOOLEAN, infinite=False),
        "integer": replace(NUMBERS, whole=True, infinite=False),
    }.get(data_type, NUMBERS)
    return replace(feature, name=declaration.get("name")), Field(Origin(column), data_type, declaration)


def interval(element: Element) -> tuple[float, float]:
    closure = element.choice("closure", "openOpen openClosed closedOpen closedClosed")
    low, high = element.number("leftMargin", -math.inf), element.number("rightMargin", math.inf)
    return (
        math.nextafter(low, math.inf) if closure.startswith("open") else low,
        math.nextafter(high, -math.inf) if closure.endswith("Open") else high,
    )


def treated(field: Field, mining: Element, nested: bool) -> tuple[Field, Origin | None]:
    """`field` as a MiningField hands it on; and, if some values end the scoring, what is 1 for just those."""
    treatment = tuple(mining.attributes.get(name, default) for name, default in _TREATMENTS.items())
    refuses_missing = mining.get("missingValueTreatment", "") == "returnInvalid"
    if nested and not refuses_missing and treatment in (field.treatment, tuple(_TREATMENTS.values())):
        return field, None
    on_invalid = mining.choice("invalidValueTreatment", "returnInvalid asIs asMissing asValue", "returnInvalid")
    fill: Value = math.nan
    if "missingValueReplacement" in mining.attributes:
        fill = mining.as_value(mining.get("missingValueReplacement"), field.data_type)
    substitute: Value | None = fill if on_invalid == "asMissing" else None
    if on_invalid == "asValue":
        substitute = mining.as_value(mining.get("invalidValueReplacement"), field.data_type)
    ends = on_invalid == "returnInvalid" or (on_invalid == "asMissing" and refuses_missing), refuses_missing
    step, alarm = (_words if field.data_type == "string" else _numbers)(field, mining, fill, substitute, *ends)
    origin = field.origin.then(step) if step else field.origin
    return replace(field, origin=origin, treatment=treatment), field.origin.then(alarm) if alarm else None


def _facts(fill: Value) -> dict[str, Value]:
    return {"fill value": fill} if isinstance(fill, str) or math.isfinite(fill) else {}


def _words(
    field: Field, mining: Element, fill: Value, substitute: Value | None, invalid_ends: bool, missing_ends: bool
) -> tuple[Table, Table | None]:
    mining.choice("outliers", "asIs", "asIs")
    valid, invalid, missing = map(field.values, ("valid", "invalid", "missing"))
    otherwise = KEEP if substitute is None else substitute
    fates = dict.fromkeys(valid, KEEP) | dict.fromkeys(invalid, otherwise) | dict.fromkeys(missing, fill)
    step = Table("MiningField", fates, otherwise if valid else KEEP, fill, _facts(fill))
    if not missing_ends and not (invalid_ends and (valid or invalid)):
        return step, None
    ends = dict.fromkeys(valid, 0.0) | dict.fromkeys(invalid, float(invalid_ends))
    ends |= dict.fromkeys(missing, float(missing_ends))
    return step, Table("MiningField", ends, float(invalid_ends and bool(valid)), float(missing_ends))


def _numbers(
    field: Field, mining: Element, fill: Value, substitute: Value | None, invalid_ends: bool, missing_ends: bool
) -> tuple[Step | None, Step | None]:
    listed, barred, absent = (ValueSet.points(map(float, field.values(k))) for k in ("valid", "invalid", "missing"))
    ranges = [] if field.is_categorical else field.declaration.all("Interval")
    valid = listed or (ValueSet.of(map(interval, ranges)) if ranges else EVERY_NUMBER)
    outliers = mining.choice("outliers", "asIs asMissingValues asExtremeValues", "asIs")
    low, high = (-math.inf, math.inf) if outliers == "asIs" else map(mining.number, ("lowValue", "highValue"))
    if low > high:
        mining.fail("has its lowValue above its highValue")
    missing = ValueSet(absent.intervals, nan=True)
    if outliers == "asMissingValues":
        missing |= (listed or ~barred) & ~ValueSet.of([(low, high)])
    invalid = (~valid | barred) & ~missing

    def apply(values: Array) -> Array:
        kept = np.where(invalid.holds(values), values if substitute is None else substitute, np.clip(values, low, high))
        return np.where(missing.holds(values), fill, kept)

    ending = (invalid if invalid_ends else ValueSet()) | (missing if missing_ends else ValueSet())
    special = [end for part in (invalid, missing) for ends in part.intervals for end in ends]
    changes = absent or fill == fill or outliers != "asIs" or (invalid and substitute is not None)
    return (
        Step("MiningField", apply, special, facts=_facts(fill)) if changes else None,
        Step("MiningField", ending.holds, special) if ending else None,
    )
