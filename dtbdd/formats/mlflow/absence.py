"""Which columns a model can do without. `pyfunc` hands it a table that lacks an optional one as it is."""

from collections.abc import Sequence

from dtbdd.formats.mlflow.signature import Input
from dtbdd.formats.source import Source
from dtbdd.space.features import Kind, Lookup
from dtbdd.trees.model import Model


def spare_columns(model: Model, source: Source, inputs: Sequence[Input]) -> set[int]:
    """The places of those `inputs` that are not required, and without which `model` still answers."""
    features = model.schema.features
    optional = {at for at, column in enumerate(inputs) if not column.required and column.name is not None}
    if not optional:
        return optional
    if model.library == "CatBoost":
        return optional & _spare_to_catboost(model, len(inputs))
    further = {at for at in optional if at >= len(features)}
    dropped = [at for at in optional - further if features[at].unused]
    if not dropped or model.is_graph or model.schema.lookup is not Lookup.NAME:
        return further
    from dtbdd.formats.referee.tables import trials
    from dtbdd.formats.unknown.runner import Runner

    # A first step may ask for a column that only a later one drops, so the pipeline itself has to tell.
    runner, row = Runner(source.outermost), next(trials(source, model)).table()[:1]
    return further | {at for at in dropped if runner.takes_as_it_is(row.drop(columns=features[at].name))}


def _spare_to_catboost(model: Model, width: int) -> set[int]:
    """It asks only for what it tests, and for its categorical columns in their places."""
    schema = model.schema
    tested = {at for at in model.nodes.splits.feature.tolist() if at < len(schema.features)}
    tested |= {test.feature for table in schema.combinations for test in table.tests}
    last_nominal = max((at for at, feature in enumerate(schema.features) if feature.kind is Kind.NOMINAL), default=-1)
    movable = set(range(last_nominal + 1, width))
    if schema.lookup is Lookup.NAME:
        return movable - tested
    return set() if width - 1 in tested else movable  # By position, the later columns move up.
