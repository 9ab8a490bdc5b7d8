"""What a library's `runtime` module is given, and gives back.

It names the `MODULE` to import and the `PACKAGE` to install, and has `start(library, source, model) -> Run`, which
leaves the source unchanged. A run gives the `label`, raw `scores` and `values` after the link that the library has,
and says under `through` if it ran anything but the source itself.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from dtbdd.space.arrays import Array
from dtbdd.space.values import Value
from dtbdd.trees.model import Model

LINK_ERROR = 2e-6  # Runtimes approximate exp in float32, each in its own way.
PARSING_ERROR = 1e-13  # CatBoost's JSON loader misreads the last digits of a leaf.


class Row(NamedTuple):
    values: list[Value]
    encoded: Array  # One row of numbers, with codes for categories.
    by_value: bool  # `values` holds no codes.

    def frame(self, model: Model, dtype: str) -> Any:
        """The row as a data frame, whose columns of categories have `dtype`; None without pandas."""
        try:
            import pandas
        except ImportError:
            return None
        columns = {
            feature.name: [float(value)] if feature.categories is None else pandas.Series([value], dtype=dtype)
            for feature, value in zip(model.schema.features, self.values, strict=True)
        }
        return pandas.DataFrame(columns)


Run = Callable[[Row], dict[str, Any]]
