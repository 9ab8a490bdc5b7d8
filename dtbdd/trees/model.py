"""What trees, votes and sums have in common."""

import copy
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, SupportsIndex

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError, UnsupportedError, UsageError
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.domain import Domain
from dtbdd.space.features import Naming, Schema
from dtbdd.space.frame_types import in_float32, in_int64
from dtbdd.space.frames import as_frame, settled
from dtbdd.space.rows import encode, placed
from dtbdd.space.splits import Splits
from dtbdd.space.stages import Stage
from dtbdd.space.values import Value, spell
from dtbdd.trees.calls import as_called_on
from dtbdd.trees.frame_columns import check_columns, has_odd_columns
from dtbdd.trees.nodes import LEAF, NO_ROUTE, Nodes
from dtbdd.trees.nones import none_words
from dtbdd.trees.port import Port

NO_PREDICTION = "no prediction"
UNMODELLED = "a tree gives no prediction and the model answers without it, which is not modelled"
NO_SCORES = "this model has labels only, and no scores"
# The notes of a model from an MLflow folder. It keeps all its outputs, of which `pyfunc` hands back these.
SERVED_AS_LABELS = "is served by MLflow, which hands back its labels"
SERVED_AS_SCORES = "is served by MLflow, which hands back its scores"
CLASSES_NAMED = "stores only class indices, which --classes names"
IN_MIXED_TYPES = "is run in the types of the data's columns, of which some are float32"
_PORTS = "SQL query", "C code", "Java code", "Python code"
_LEAVES_PER_BATCH = 2**21


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """An immutable model made of trees. Subclasses say how the leaves that a row reaches become its output."""

    has_snapshot: ClassVar[bool] = True  # A formula need not fit into one, so it is pickled as it is.

    schema: Schema
    nodes: Nodes
    classes: tuple[Value, ...] | None = None  # None for a regressor.
    indexed: bool = False  # The classes are just positions: the real labels were not stored.
    # Where the scores come back as a map, its keys in their order. Of two keys, a lone score is the second's.
    keys: tuple[Value, ...] | None = None
    source: str = ""  # The library and kind of model that this was read from.
    notes: tuple[str, ...] = ()  # What the reader decided; printed with every result's scope.
    silent: Array | None = None  # Per node, whether it is a leaf at which the whole model gives no prediction.
    unmodelled: Array | None = None  # Those silent leaves at which the library may answer after all, we know not what.
    declared: Domain | None = None  # The ranges and categories that its file calls valid. Others can meet silence.
    stages: tuple[Stage, ...] = ()  # The steps before the trees, which the splits already account for.
    stock_export: bool = False  # It is an ONNX graph that another tool wrote.
    handed_on: frozenset[int] | None = None  # A pipeline's or a wrapper's `unlisted_columns`, which no snapshot keeps.
    named_scores: tuple[tuple[str, Value | None], ...] = ()  # Each output's name and class, which no snapshot keeps.
    float64_only: bool = False  # It was written for float64 frames, and its runtime takes no others.
    # The other entries of the dict or list that it was saved in: each one's place, and a digest of its value.
    beside: tuple[tuple[str, str], ...] = ()
    port: Port | None = None  # It was read from SQL or code.
    # The same model as it runs on float32 frames, where its steps then round differently. `replace` drops it.
    on_float32: "Model | None" = field(default=None, init=False)
    # Likewise on int64 frames. It holds only where the peers that its stages list are whole numbers, and not NaN.
    on_int64: "Model | None" = field(default=None, init=False)

    def __post_init__(self) -> None:
        tested, width = self.nodes.splits.feature, len(self.schema.tested)
        if len(tested) and tested.max() >= width:
            raise InputError(f"a split tests feature {tested.max()}, but the model has {width} features")
        if self.silent is not None:
            if np.shape(self.silent) != self.nodes.split.shape:
                raise InputError("the marks of leaves without a prediction need one entry per node")
            object.__setattr__(self, "silent", frozen(self.silent & (self.nodes.split == LEAF), np.bool_))
        if self.unmodelled is not None:
            if self.silent is None or np.shape(self.unmodelled) != self.silent.shape:
                raise InputError("the marks of leaves that are not modelled need those of the silent leaves")
            object.__setattr__(self, "unmodelled", frozen(self.unmodelled & self.silent, np.bool_))
        if self.classes is not None and len(set(self.classes)) != max(len(self.classes), 1):
            raise InputError("the list of classes is empty or names one twice")
        if self.keys is not None and len(set(self.keys)) != max(len(self.keys), 1):
            raise InputError("the list of the scores' keys is empty or names one twice")

    @property
    def size(self) -> int:
        """The number of internal nodes."""
        return self.nodes.size

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The columns that `predict` expects of an array."""
        return self.schema.names

    @property
    def outputs(self) -> int:
        """The number of scores per row; 0 for a model that has labels only."""
        return 0

    @property
    def votes(self) -> Array | None:
        """For a vote whose members count unequally, the weight of each as a whole number."""
        return None

    @property
    def library(self) -> str:
        """Whose code runs it."""
        return self.source.partition(" ")[0]

    @property
    def is_graph(self) -> bool:
        """Whether it checks nothing, and so answers where the model that it was made from raises."""
        return self.library == "ONNX"

    @property
    def has_own_columns(self) -> bool:
        """Whether it is a library's model with named columns. A graph or a port is handed what it declares."""
        return not self.is_graph and self.port is None and self.schema.naming is Naming.NAMES

    @property
    def is_port(self) -> bool:
        """Whether it was read from SQL or code, or is a snapshot of such a model."""
        return self.source in _PORTS

    @property
    def is_python(self) -> bool:
        return self.source == "Python code"

    @property
    def has_class_order(self) -> bool:
        """A library lists its classes. A text only mentions them, so their order here is ours."""
        if self.port is not None:
            return self.port.lists_classes
        return not self.is_port and self.source != "notation"

    def place_of(self, node: int) -> str:
        """For a port, the node's line as it follows a description of the node."""
        lines = () if self.port is None else self.port.lines
        return f" (line {lines[node]})" if len(lines) == len(self.nodes) and lines[node] else ""

    def amended(self, **facts: Any) -> Self:
        """A copy with other facts about it, such as `notes`, in each of its readings."""
        model = copy.copy(self)
        vars(model).update(facts)
        for name in "on_float32", "on_int64":
            if (reading := getattr(model, name)) is not None:
                vars(model)[name] = reading.amended(**facts)
        return model

    def on_frames(self, dtype: str | None) -> "Model":
        """The model as it runs on frames of this type."""
        if dtype == "float32" and self.port is not None and self.port.on_float32 is not None:
            return self.port.on_float32()
        return {"float32": self.on_float32, "int64": self.on_int64}.get(dtype or "") or self

    def in_types(self, narrow: list[int], whole: list[int]) -> "Model":
        """The model as it runs on frames in which its steps keep just these columns in float32, and these in int64."""
        schema, nodes = self.schema, self.nodes
        for reading, columns in (self.on_float32, narrow), (self.on_int64, whole):
            if reading is not None:
                schema, nodes = _with_columns_of(reading, columns, schema, nodes)
        return self if nodes is self.nodes else replace(self, schema=schema, nodes=nodes)

    def float32_columns(self, rows: Any) -> list[int]:
        """Those that its steps compute in float32 on `rows`."""
        if self.on_float32 is None:
            return []
        return [at for at, is_narrow in in_float32(self.schema, self.on_float32.stages, rows).items() if is_narrow]

    def int64_columns(self, rows: Any) -> list[int]:
        return [] if self.on_int64 is None else in_int64(self.schema, self.on_int64.stages, rows)

    @property
    def for_rows(self) -> "Model":
        """The form of this model that rows are put through."""
        return self

    def predict(self, X: Any) -> Array:
        """Each row's label, or a regressor's value. `X` is an array, a data frame, or mappings from names to values."""
        model = as_called_on(self, X := settled(X)).for_rows
        return model.predictions(model._on_rows(model.prediction_at, X))  # noqa: SLF001

    def prediction_at(self, leaves: Array) -> Array:
        return self.values_at(leaves) if self.classes is None else self.labels_at(leaves)

    def predictions(self, found: Array) -> Array:
        """From what `prediction_at` gives, to what `predict` does."""
        if self.classes is None:
            return found[:, 0] if found.shape[1] == 1 else found
        uniform = len({type(label) for label in self.classes}) == 1
        return np.array(self.classes, dtype=None if uniform else object)[found]

    def scores(self, X: Any) -> Array:
        """Each row's raw scores, before any link function, with shape (rows, outputs)."""
        if not self.outputs:
            raise UsageError(NO_SCORES)
        model = as_called_on(self, X := settled(X))
        return model._on_rows(model.scores_at, X)  # noqa: SLF001

    def linked(self, X: Any) -> Array:
        """Each row's scores after the link function."""
        model = as_called_on(self, X := settled(X))
        return model._on_rows(model.values_at, X)  # noqa: SLF001

    def silent_at(self, leaves: Array) -> Array:
        """Which rows get no prediction, for `leaves` of shape (trees, rows)."""
        if self.silent is None:
            return np.zeros(leaves.shape[1], dtype=np.bool_)
        return np.asarray(self.silent[leaves].any(axis=0))

    def refuse_variants(self, what: str, domain: Domain | None = None) -> None:
        """For all that takes a model as one function. In a `domain` without missing values, Python is one."""
        if self.port is None or not self.port.variants:
            return
        if self.port.runnable:
            by, remedy = "by engine", "; --dialect names the one that counts"
        elif domain is None or domain.admits_missing:
            by, remedy = "by how a missing value is passed", "" if domain is None else "; --no-missing leaves those out"
        else:
            return
        raise UsageError(f"this port is several functions, {by}, and {what} holds one{remedy}")

    def refuse_silence(self, what: str) -> None:
        """For all that takes every leaf as a prediction."""
        if self.silent is not None:
            raise UnsupportedError(f"the model gives no prediction for some inputs, which {what} cannot say")

    def labels_at(self, leaves: Array) -> Array:
        """Positions in `classes`, for `leaves` of shape (trees, rows)."""
        raise NotImplementedError

    def scores_at(self, leaves: Array) -> Array:
        """Raw scores in the library's own arithmetic, for `leaves` of shape (trees, rows)."""
        raise NotImplementedError

    def values_at(self, leaves: Array) -> Array:
        """The scores after the link function."""
        return self.scores_at(leaves)

    def outputs_at(self, leaves: Array, linked: str) -> dict[str, Any]:
        """The first row's `label`, `scores` and, under the key `linked`, values after the link: those that exist."""
        if self.silent_at(leaves)[0]:
            return {"rejects": NO_PREDICTION}
        found: dict[str, Any] = {} if self.classes is None else {"label": self.classes[self.labels_at(leaves)[0]]}
        if self.outputs:
            found |= {"scores": self.scores_at(leaves)[0].tolist(), linked: self.values_at(leaves)[0].tolist()}
        return found

    def leaves_for(self, rows: Any) -> Array:
        """The leaves that a user's `rows` reach, with shape (trees, rows)."""
        schema, nodes = self.reading_for(rows)
        return nodes.descend(encode(schema, rows, none_words(self)))

    def _on_rows(self, output: Callable[[Array], Array], rows: Any) -> Array:
        self.check_columns(rows)
        schema, nodes = self.reading_for(rows)
        encoded = encode(schema, rows, none_words(self))
        return np.concatenate([output(leaves) for leaves in self.leaves_of([encoded], nodes)])

    def check_columns(self, rows: Any) -> None:
        """Refuse a frame whose types the library would read otherwise than we do."""
        frame = as_frame(rows)
        if frame is not None and has_odd_columns(self, frame):
            check_columns(self, placed(self.schema, frame))

    def leaves_of(self, encoded: Iterable[Array], nodes: Nodes) -> Iterator[Array]:
        """The leaves that the rows of these matrices reach, in batches. A row without a prediction is an error."""
        batch = max(1, _LEAVES_PER_BATCH // max(1, len(self.nodes.roots), self.outputs, len(self.classes or ())))
        before = 0
        for rows in (part[start : start + batch] for part in encoded for start in range(0, len(part) or 1, batch)):
            leaves = nodes.descend(rows)
            if nodes.stuck_at(leaves).any():
                row, tree = np.argwhere(self.nodes.split[leaves.T] == NO_ROUTE)[0]
                if leaves[tree, row] == self.nodes.roots[tree]:
                    raise InputError(f"tree {tree} has no leaf")
                parent = self.nodes.path(leaves[tree, row])[-1][0]
                name = spell(self.schema.names[self.nodes.splits.feature[self.nodes.split[parent]]])
                raise InputError(f"row {before + row + 1}: a multiway split on {name} has no branch for its value")
            if (silent := self.silent_at(leaves)).any():
                first = silent.argmax()
                if self.unmodelled is not None and self.unmodelled[leaves[:, first]].any():
                    raise UnsupportedError(f"row {before + first + 1}: {UNMODELLED}")
                raise InputError(f"row {before + first + 1}: the model gives no prediction")
            yield leaves
            before += len(rows)

    def reading_for(self, rows: Any) -> tuple[Schema, Nodes]:
        """Each column's feature and tests, from the reading for the type in which its steps compute on `rows`."""
        typed = self.in_types(self.float32_columns(rows), self.int64_columns(rows))
        return typed.schema, typed.nodes

    def _checked_labels(self, label: Any) -> Array:
        """`label` with a position in `classes` at every leaf and 0 elsewhere."""
        if self.classes is None or np.shape(label) != (len(self.nodes),):
            raise InputError("labels need a list of classes and one entry per node")
        label = np.where(self.nodes.split == LEAF, label, 0)
        if not 0 <= label.min() <= label.max() < len(self.classes):
            raise InputError("a leaf refers to a class that does not exist")
        return frozen(label, np.int32)

    def _checked_values(self, values: Any) -> Array:
        """`values` with a finite row at every leaf and zeros elsewhere."""
        if np.ndim(values) != 2 or len(values) != len(self.nodes) or np.shape(values)[1] == 0:
            raise InputError("leaf values need one row per node")
        limits.check(np.size(values), limits.LEAF_VALUES, "leaf values")
        inner = (self.nodes.split != LEAF)[:, None]
        # With many classes the values are most of a model, so those that nobody can change any more are not copied.
        if not isinstance(values, np.ndarray) or values.flags.writeable or np.any(values, where=inner):
            values = np.where(inner, 0.0, values)
        if not np.isfinite(values).all():
            node = np.argwhere(~np.isfinite(values))[0, 0]
            tree = np.searchsorted(self.nodes.roots, node, side="right") - 1
            raise InputError(f"tree {tree}: a leaf value is not finite")
        return frozen(values, np.float64)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """A pickle holds the snapshot, so it names none of our classes, and every later release opens it."""
        if not self.has_snapshot:
            return object.__reduce_ex__(self, protocol)
        from dtbdd.formats.native.snapshot import write_json

        self.refuse_variants("a pickle")
        return from_snapshot, (write_json(self),)

    def _repr_html_(self) -> str | None:
        from dtbdd.report.notebook import model_html

        return model_html(self)

    def __repr__(self) -> str:
        trees = f"{len(self.nodes.roots):,} trees, " if len(self.nodes.roots) != 1 else ""
        return f"<{type(self).__name__}: {trees}{self.size:,} splits on {len(self.schema.features):,} features>"


def from_snapshot(text: str) -> Model:
    """Pickles name this function, so it never moves."""
    from dtbdd.formats.native.snapshot import read_json

    return read_json(json.loads(text))


def _with_columns_of(reading: Model, columns: list[int], schema: Schema, nodes: Nodes) -> tuple[Schema, Nodes]:
    """`schema` and `nodes`, with the features and the tests that another `reading` has for these columns."""
    if not columns:
        return schema, nodes
    features = list(schema.features)
    for at in columns:
        features[at] = reading.schema.features[at]
    split, splits = nodes.split, nodes.splits
    taken = (split >= 0) & np.isin(np.take(splits.feature, split, mode="clip"), columns)
    both = Splits.join([splits, reading.nodes.splits])
    tables = []
    for table, other in zip(schema.combinations, reading.schema.combinations, strict=True):
        pairs = zip(table.tests, other.tests, strict=True)
        tables.append(replace(table, tests=tuple(pair[pair[0].feature in columns] for pair in pairs)))
    schema = replace(schema, features=tuple(features), combinations=tuple(tables))
    return schema, Nodes(both, np.where(taken, reading.nodes.split + len(splits), split))
