"""The model that is checked: its cells, the user's rows, and inputs on which it was evaluated."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dtbdd.checkers.result import Coverage
from dtbdd.errors import ScopeError, UsageError
from dtbdd.properties.findings import Example
from dtbdd.properties.labels import Labels
from dtbdd.properties.scores import Scores
from dtbdd.space.arrays import Array
from dtbdd.space.features import Kind, Naming
from dtbdd.space.matching import shortlist
from dtbdd.space.names import are_placeholders, match_features_named, match_names
from dtbdd.space.values import Value, spell
from dtbdd.study.narrowings import near_rows
from dtbdd.study.near_rows import Neighbourhoods
from dtbdd.study.readings import Reading
from dtbdd.study.scope_text import input_lines, probability_classes, shown_notes
from dtbdd.study.study import Study
from dtbdd.trees.nodes import NO_ROUTE
from dtbdd.trees.routing import cut
from ensembles.optimise.boxes import Boxes
from ensembles.optimise.objective import OnPoints
from ensembles.sums.cutoffs import Cutoffs
from ensembles.sums.side import Side, as_sum, numeric_leaves

_ROWS_TO_TRY = 1_000


class ModelUnderCheck:
    """`scores` and `labels` are what the model has. If the options say so, only inputs that `near` holds count."""

    def __init__(self, study: Study, reading: Reading) -> None:
        options, rows = study.options, study.rows
        self.reading, self.strict = reading, options.strict
        model = self.model = reading.models[0]
        self.header = [] if rows is None else list(rows.names)
        self.data = rows if rows is not None and reading is study.on_data else None
        if self.data is not None and (model.silent is not None or (model.nodes.split == NO_ROUTE).any()):
            for _ in self.data.batches([model]):  # It notes the rows that get no answer.
                pass
        cutoffs = None
        if options.cutoff is not None or options.margin is not None:
            cutoffs = Cutoffs.of((model, model), options.cutoff, options.margin)
        domain = reading.domain if self.data is None else self.data.domain_with_all()
        self.cells, self.trees = cut([model], domain, derived=True)
        if (self.trees.test == NO_ROUTE).any():
            raise ScopeError("a multiway split has no branch for some values; add a default (*:) or use --domain")
        self.scope, self.cutoffs = self.cells.scope, cutoffs
        self.scores: Scores | None = None
        if model.outputs or numeric_leaves(model) is not None:
            self.scores = Scores(Side(model, as_sum(model, labels=False), self.trees, self.trees.origin))
        self.has_labels = model.classes is not None or cutoffs is not None
        self.near = None if options.near is None else self.around(options.near)

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.model, self.trees, self.cutoffs)

    def leaves(self, points: Array) -> Array:
        """The model's own leaves at `points`."""
        return self.trees.origin[self.trees.leaves(points)]

    def columns_named(self, name: str) -> list[int]:
        """A feature's column, or those of a one-hot group. A model in the notation has none for what it ignores."""
        if not isinstance(name, str):
            raise UsageError(f"a feature is named by a string, not by {name!r}")
        if name in self.model.schema.index:
            return [self.model.schema.index[name]]
        if name in self.scope.groups:
            return self.scope.groups[name]
        names = list(self.model.feature_names)
        if (found := match_features_named([name], names)[0]) is not None:
            return [found]
        if self.model.schema.naming is Naming.FREE:
            return []
        if are_placeholders(names):  # Then the data's header names the columns, and so does each library in its way.
            for others in self.header, *([f"{stem}{at}" for at in range(len(names))] for stem in ("f", "Column_")):
                if (found := match_names([name], others)[0]) is not None:
                    return [found]
        raise UsageError(f"the model has no feature {spell(name)}; it has {shortlist(names, 12)}")

    def axes_of(self, columns: Sequence[int]) -> list[int]:
        for name, group in self.scope.groups.items():
            if 0 < len(set(group) & set(columns)) < len(group):
                raise UsageError(f"a column of the one-hot group {spell(name)} cannot change alone; name the group")
        return sorted(set(self.cells.column_axis[list(columns)].tolist()))

    def order(self, columns: Sequence[int]) -> Array | None:
        """A feature's cells by rising value, without NaN. None for categories, which have no order."""
        if not columns:
            return np.empty(0, np.intp)
        column, axis = self.scope.columns[columns[0]], self.cells.column_axis[columns[0]]
        if any(columns[0] in group for group in self.scope.groups.values()):
            return None
        if self.model.schema.features[column.positions[0] or 0].unused:
            return np.empty(0, np.intp)
        values: Any = self.cells.low[self.cells.start[axis] : self.cells.start[axis + 1]]
        if columns[0] in self.cells.listed:
            values = self.cells.listed[columns[0]]
            if column.by_code or any(isinstance(value, str) or value == column.unseen for value in values):
                return None
        elif column.kind is Kind.NOMINAL:
            return None
        numbers = np.array(values, dtype=np.float64)
        return np.argsort(numbers)[: np.count_nonzero(numbers == numbers)]

    @property
    def settle(self) -> OnPoints | None:
        """What makes inputs of points, unless all are."""
        return self.cells.settled if self.cells.derived else None

    def around(self, radius: float) -> Neighbourhoods:
        """The inputs near the data's rows, with one box for each row."""
        assert self.data is not None
        return Neighbourhoods(self.data, self.cells, radius, in_pieces=False)

    @cached_property
    def boxes(self) -> Boxes:
        """The inputs that count."""
        return Boxes.whole(self.cells.grid, self.cells.plain_point) if self.near is None else self.near.boxes

    @cached_property
    def rows(self) -> tuple[Array, Array]:
        """Some of the data's rows that are in scope, and their points. Without data, one plain point."""
        rows = np.empty(0, np.intp) if self.data is None else np.flatnonzero(~self.data.excluded & ~self.data.skipped)
        if self.data is None or not len(rows):
            return rows, self.cells.settled(self.cells.plain_point[None])
        rows = rows[:: 1 + (len(rows) - 1) // _ROWS_TO_TRY]
        return rows, self.cells.nearest_points([values[rows] for values in self.data.columns], keep_nan=True)

    def evaluate(self, row: list[Value], near: int | None = None) -> tuple[Example, Array]:
        """The model on `row`, without any cells; and the leaves that it reaches."""
        leaves = self.model.nodes.descend(self.cells.encode_row(row, 0))
        found = (self.labels.model if self.cutoffs else self.model).outputs_at(leaves, "output")
        named = self.reading.as_given(dict(zip(self.scope.names, row, strict=True)))
        outputs = found.get("label"), found.get("scores"), found.get("output")
        return Example(named, list(named.values()), *outputs, near, self.reading.frame), leaves

    def coverage(self, parts: tuple[str, ...]) -> Coverage:
        whole, brief = input_lines(self.cells)
        rest = shown_notes(self.model)
        if self.data is not None:
            rest.append(self.data.summary("the model"))
        if self.near is not None:
            rest.append(near_rows(self.near.radius))
        has = {"label": self.has_labels, "score": self.scores is not None}
        classes = probability_classes(self.model)
        return Coverage(
            parts,
            "float32" if self.scope.float32 else "float64",
            any(column.missing for column in self.scope.columns),
            self.scope.matched,
            lines=(*whole, *rest),
            labels_note=str(self.cutoffs or ""),
            narrowings=tuple(f"{part}s not checked" for part, there in has.items() if there and part not in parts),
            brief=() if brief == whole else (*brief, *rest),
            outputs_note="probabilities" if classes else "outputs",
            probabilities_of=(classes,),
        )
