"""The look-up tables of an inner model's counters, restated on the raw columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from dtbdd.errors import UnsupportedError
from dtbdd.formats.front.column_steps import Origin
from dtbdd.space.counters import Combination
from dtbdd.space.features import Feature, Schema
from dtbdd.space.splits import Split
from dtbdd.space.values import spell


def moved_tables(
    inner: Schema, origins: Sequence[Origin], raw: Sequence[Feature], tests: Iterator[Split]
) -> tuple[Combination, ...]:
    """`tests` are those of all tables, pulled back. Rows hold codes, so the categories must be the raw ones."""

    def raw_column(at: int) -> int:
        feature, (column, steps, _) = inner.features[at], origins[at]
        if column is not None:
            untouched = not steps and raw[column] == replace(feature, name=raw[column].name)
            if untouched or (feature.categories is None and raw[column].categories is None):
                return column
        name = feature.name if column is None else raw[column].name
        raise UnsupportedError(
            f"steps on the categories of {spell(name)} before counters of several columns are not modelled; "
            "pass that column through, or train with max_ctr_complexity=1"
        )

    place = {at: raw_column(at) for at in sorted({at for table in inner.combinations for at in table.reads})}
    return tuple(
        replace(table, columns=tuple(place[at] for at in table.columns), tests=tuple(islice(tests, len(table.tests))))
        for table in inner.combinations
    )
