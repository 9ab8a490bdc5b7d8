"""Follow the columns of a table through transformers that hold other transformers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dtbdd.errors import Error, InputError, UnsupportedError
from dtbdd.formats.sklearn.blocks import Block, name_of
from dtbdd.formats.sklearn.curves import power, quantile
from dtbdd.formats.sklearn.frame_steps import Reader, reader_of
from dtbdd.formats.sklearn.in_place import refuse_writes
from dtbdd.formats.sklearn.records import vectorized
from dtbdd.formats.sklearn.transformers import TRANSFORMERS, gives_frames, weighted
from dtbdd.formats.sklearn.trees import kinds_of
from dtbdd.formats.subclasses import refuse_overrides

_TRANSFORMING = "transform", "_transform", "_hstack", "_iter", "_validate_input", "_call_func_on_transformers"
_MIXING = {
    "_BasePCA",
    "TruncatedSVD",
    "PolynomialFeatures",
    "Normalizer",
    "KNNImputer",
    "IterativeImputer",
    "KernelPCA",
}
_READERS = TRANSFORMERS | {"PowerTransformer": power, "QuantileTransformer": quantile, "DictVectorizer": vectorized}

Named = tuple[str, Any]


def steps_of(pipeline: Any) -> list[Named]:
    """Its steps at prediction. imbalanced-learn's pipeline then skips its samplers."""
    if not any(kind.__module__ == "imblearn.pipeline" for kind in type(pipeline).__mro__):
        return list(pipeline.steps)
    return [(name, "passthrough" if hasattr(step, "fit_resample") else step) for name, step in pipeline.steps]


def working(steps: Sequence[Named]) -> Iterator[Named]:
    """The steps that do something, with nested pipelines opened."""
    for name, step in steps:
        if "Pipeline" in kinds_of(step):
            refuse_overrides(step, "sklearn", *_TRANSFORMING)
            yield from working(steps_of(step))
        elif "FrozenEstimator" in kinds_of(step):
            yield from working([(name, step.estimator)])
        elif step is not None and not (isinstance(step, str) and step == "passthrough"):
            yield name, step


def through(steps: Sequence[Named], block: Block) -> Block:
    for name, step in working(steps):
        block = _joined(step, block) if _joins(step) else _transformed(name, step, block)
        if block.form == "array" and gives_frames(step):
            block = block._replace(form="frame")
    return block


def _joins(step: Any) -> bool:
    return not {"ColumnTransformer", "FeatureUnion"}.isdisjoint(kinds_of(step))


def step_text(name: str, step: Any) -> str:
    return f"the pipeline's step {name!r} ({name_of(step)})"


def refuse_unknown(steps: Sequence[Named]) -> None:
    """An unknown step need not say how many columns it takes, so this comes before any are followed."""
    for name, step in steps:
        if not _joins(step):
            _reader(name, step)


def _reader(name: str, step: Any) -> Reader:
    kinds = kinds_of(step)
    reader = reader_of(step) or next((_READERS[kind] for kind in kinds if kind in _READERS), None)
    if reader is None:
        cause = "is not modelled" if _MIXING.isdisjoint(kinds) else "mixes columns, which is not modelled"
        raise UnsupportedError(f"{step_text(name, step)} {cause}")
    return reader


def _transformed(name: str, step: Any, block: Block) -> Block:
    reader, which = _reader(name, step), step_text(name, step)
    try:
        if reader_of(step) is None:
            refuse_overrides(step, "sklearn", *_TRANSFORMING)
        if reader is vectorized and any(column.origin.steps for column in block.columns):
            raise UnsupportedError("it is modelled only as the first step")
        if getattr(step, "n_features_in_", len(block.columns)) != len(block.columns):
            raise InputError(f"{which} reads {step.n_features_in_} columns, but is given {len(block.columns)}")
        return reader(step, block)
    except UnsupportedError as error:
        raise UnsupportedError(f"{which}: {error}") from None
    except Error:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{which} is not fitted, or is from another version of scikit-learn ({cause})") from error


def _joined(step: Any, block: Block) -> Block:
    refuse_overrides(step, "sklearn", *_TRANSFORMING)
    is_union, weights, parts = "FeatureUnion" in kinds_of(step), step.transformer_weights or {}, []
    chosen = list(branches(step, len(block.columns)))
    readers = Counter(at for _, _, positions in chosen for at in set(positions))
    for name, part, positions in chosen:
        done = through([(name, part)], block._replace(columns=[block.columns[at] for at in positions]))
        if any(readers[at] > 1 for at in positions):
            refuse_writes([part], f"other parts of its {name_of(step)}")
        parts.append(done if weights.get(name) is None else weighted(step, weights[name], done))
    sparse = any(part.form == "sparse" for part in parts) if is_union else step.sparse_output_
    frame = gives_frames(step) and all(part.form == "frame" for part in parts)
    columns = [column for part in parts for column in part.columns]
    if sparse:  # Objects are first made numbers.
        columns = [c._replace(dtype=np.dtype(np.float64)) if c.dtype == object else c for c in columns]
    return block.of(columns, "sparse" if sparse else "frame" if frame else "array")


def branches(step: Any, width: int) -> Iterator[tuple[str, Any, Sequence[int]]]:
    """The parts that give something, each with its name and the columns that it gets."""
    is_union = "FeatureUnion" in kinds_of(step)
    for name, part, *chosen in step.transformer_list if is_union else step.transformers_:
        positions = range(width) if is_union else [range(width)[at] for at in _positions(step, name, chosen[0])]
        if positions and not (isinstance(part, str) and part == "drop"):
            yield name, part, positions


def _positions(step: Any, name: str, chosen: Any) -> Sequence[int]:
    if isinstance(chosen, list) and chosen and all(isinstance(column, str) for column in chosen):
        names = list(step.feature_names_in_)
        return [names.index(column) for column in chosen]
    return list(step._transformer_to_input_indices[name])
