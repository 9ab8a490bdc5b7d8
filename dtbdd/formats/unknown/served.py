"""Rows as MLflow's `pyfunc` hands them to a model that is only run."""

from typing import Any

import numpy as np

from dtbdd.errors import InputError
from dtbdd.formats.mlflow.signature import DTYPES, Input, Signature
from dtbdd.formats.unknown.frames import has_names, picked
from dtbdd.space.values import spell


def through_signature(signature: Signature, frame: Any, prefix: str) -> Any:
    """A fresh table, in the signature's order and types. `prefix` starts the errors."""
    inputs = list(signature.inputs)
    if signature.names is not None and has_names(frame):
        inputs = [column for column in inputs if column.required or column.name in frame.columns]
        frame = picked(frame, [str(column.name) for column in inputs], prefix)
    elif len(inputs) != frame.shape[1]:
        raise InputError(f"{prefix}the signature has {len(inputs):,} columns, and the rows have {frame.shape[1]:,}")
    else:
        frame = frame.set_axis(signature.names or frame.columns, axis=1).copy()
    for at, column in enumerate(inputs):
        frame.isetitem(at, _cast(frame.iloc[:, at], column, prefix))
    return frame.to_numpy() if signature.as_arrays else frame


def _cast(values: Any, column: Input, prefix: str) -> Any:
    """A table is taken as cast to the signature's types. `pyfunc` raises on a value that those cannot hold."""
    if column.type not in DTYPES or values.dtype.kind not in "iufb":
        return values
    dtype = DTYPES[column.type]
    if dtype.startswith("float"):
        return values.astype(dtype)
    present = values.dropna()
    has_gaps = len(present) < len(values)
    if (has_gaps and column.required) or not (np.isfinite(present).all() and (present.astype(dtype) == present).all()):
        name = spell(str(values.name))
        raise InputError(f"{prefix}the signature takes {name} as {column.type}, which cannot hold all of its values")
    return values if has_gaps else values.astype(dtype)
