"""The `signature` of an `MLmodel` file: the inputs that `pyfunc` enforces, and the defaults that it passes on."""

from typing import NamedTuple

from dtbdd import limits
from dtbdd.errors import ParseError, UnsupportedError
from dtbdd.formats.entries import Entry, parse_json
from dtbdd.space.rejected_types import DATES, WORDS

DTYPES = {"double": "float64", "float": "float32", "long": "int64", "integer": "int32", "boolean": "bool"}
"""NumPy's name for each of MLflow's types of numbers."""

FRAME_TYPES = {
    "double": ("float64", "float32", "int32"),
    "float": ("float32",),
    "long": ("int64", "int32"),
    "integer": ("int32",),
    "boolean": ("bool",),
    "string": (WORDS,),
    "binary": (WORDS,),
    "datetime": (DATES, WORDS),
}
"""The types of a frame that each takes. `pyfunc` widens a column, and raises on any other cast."""

_OF_TENSORS = {dtype: name for name, dtype in DTYPES.items()} | {"str": "string", "object": "string"}
_NULL = "null", "~", ""  # As YAML's base loader leaves it.


class Input(NamedTuple):
    """One column."""

    name: str | None
    type: str
    required: bool = True


class Signature(NamedTuple):
    inputs: tuple[Input, ...] = ()  # Empty where nothing is enforced.
    as_arrays: bool = False  # The model gets tensors, and no data frame.
    defaults: tuple[tuple[str, Entry], ...] = ()

    @property
    def names(self) -> list[str] | None:
        """None if the columns go by position."""
        names = [column.name for column in self.inputs if column.name is not None]
        return names or None


def read_signature(index: Entry) -> Signature:
    signature = index.get("signature", "null")
    if signature.content in _NULL:
        return Signature()
    defaults = tuple((spec["name"].text(), spec.get("default", None)) for spec in _specs(signature, "params"))
    specs = _specs(signature, "inputs")
    tensors = [spec["type"].text() == "tensor" for spec in specs]
    inputs = _of_tensors(specs) if any(tensors) else [_of_column(spec) for spec in specs]
    if len({column.name is None for column in inputs}) > 1:
        signature["inputs"].fail("names only some of its columns")
    return Signature(tuple(inputs), any(tensors), defaults)


def _specs(signature: Entry, key: str) -> list[Entry]:
    entry = signature.get(key, "null")
    if entry.text() in _NULL:
        return []
    try:
        return Entry(parse_json(entry.text()), entry.path).each()
    except ParseError:
        entry.fail("is damaged JSON")


def _of_column(spec: Entry) -> Input:
    name = spec.get("name", None)
    if isinstance(name.content, int):  # From a data frame without a header.
        name = Entry(str(name.content))
    # MLflow before 2.10 wrote `optional`.
    required = spec.get("required", not spec.get("optional", False).flag()).flag()
    return Input(None if name.content is None else name.text(), spec["type"].text(), required)


def _of_tensors(specs: list[Entry]) -> list[Input]:
    """The columns of one table, or else one column for each named tensor."""
    columns = []
    for spec in specs:
        dtype, shape = spec["tensor-spec"]["dtype"].text(), spec["tensor-spec"]["shape"].integers().tolist()
        width = shape[1] if len(shape) == 2 else 1
        if len(shape) not in (1, 2) or width < 1 or (width > 1 and len(specs) > 1):
            raise UnsupportedError(
                f"the signature's tensor of shape {shape[:5]} is not modelled; give the model's file"
            )
        limits.check(width, limits.FEATURES, "features")
        name = spec["name"].text() if len(specs) > 1 else None
        columns += [Input(name, _OF_TENSORS.get(dtype, dtype))] * width
    return columns
