"""What a proof about the models would assume, although it is not proved and the user has not stated it."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from dtbdd.space import alike, class_lists
from dtbdd.space.caveats import Caveat
from dtbdd.space.features import Lookup
from dtbdd.space.frame_types import WIDENS, columns_with, peers_of
from dtbdd.space.matching import shortlist
from dtbdd.space.scope import Scope
from dtbdd.space.stages import COUNTS_COLUMNS, NEEDS_UNUSED, columns_needed
from dtbdd.trees.model import Model


def about_columns(scope: Scope) -> Iterator[Caveat]:
    """That both models get the same column, and the same code for a category."""
    yield from (caveat for caveat in scope.caveats if not (scope.doubt and caveat.kind == "codes"))
    if scope.doubt:
        yield Caveat("codes", f"{scope.doubt[0].upper()}{scope.doubt[1:]}.", "--categories code")


def about_dropped_columns(scope: Scope, models: Sequence[Model]) -> Iterator[Caveat]:
    """A pipeline or a signature may need a column only to drop it, and then raises on the other model's table."""
    if len(models) != 2 or scope.domain.match is not None:
        return
    names = [column.name for column in alike.kinds(scope.columns) if None in column.positions]
    if names and all(map(_wants_just_its_columns, models)):
        yield other_columns(names)
    elif names := [name for _, name in needed_by_one(scope, models)]:
        yield Caveat("columns", f"One model needs {shortlist(names)}, and the other does not.", "--match name")


def needed_by_one(scope: Scope, models: Sequence[Model]) -> Iterator[tuple[int, str]]:
    """A side, and a column that it raises without and that the other's table may lack.

    A model without a signature is given the columns that it was fitted on.
    """
    yield from _respelt(scope, models)
    needs = [columns_needed(model.stages) for model in models]
    if not any(needs) and not any(None in column.positions for column in alike.kinds(scope.columns)):
        return
    for side, other in (0, 1), (1, 0):
        if not needs[other] and not models[other].has_own_columns:
            continue
        needs_all, dropped = _wants_just_its_columns(models[side]), columns_with(models[side].stages, NEEDS_UNUSED)
        for column in scope.columns:
            ours, theirs = column.positions[side], column.positions[other]
            may_lack = theirs is None or not needs[other].get(theirs, True)
            if ours is not None and may_lack and needs[side].get(ours, needs_all or ours in dropped):
                yield side, column.name


def _respelt(scope: Scope, models: Sequence[Model]) -> Iterator[tuple[int, str]]:
    """Columns pair although one has `_` for a space. Only LightGBM, which ignores names, takes both spellings."""
    left, right = (model.schema for model in models)
    if not all(model.has_own_columns for model in models):
        return
    if Lookup.POSITION in (left.lookup, right.lookup) or left.names == right.names:
        return
    for ours, theirs in (column.positions for column in scope.columns):
        if ours is None or theirs is None or left.names[ours] == right.names[theirs]:
            continue
        if not right.features[theirs].unused:
            yield 1, right.names[theirs]


def other_columns(names: Sequence[str]) -> Caveat:
    return Caveat(
        "columns", f"One model needs {shortlist(names)}, and the other takes no further column.", "--match name"
    )


def _wants_just_its_columns(model: Model) -> bool:
    counts = model.schema.lookup is not Lookup.NAME or bool(columns_with(model.stages, COUNTS_COLUMNS))
    return model.has_own_columns and counts and not columns_needed(model.stages)


def about_saved_entries(models: Sequence[Model]) -> Iterator[Caveat]:
    """A saved dict can hold a cut-off or a list of columns that the service applies. Equal entries do no harm."""
    entries = [set(model.beside) for model in models]
    unmatched = entries[0] ^ entries[1] if len(models) == 2 else entries[0]
    if unmatched:
        places = ", ".join(sorted({place for place, _ in unmatched})[:6])
        detail = f"Saved beside a model, and perhaps applied with it, is {places}."
        yield Caveat("entries", detail, "--model-only")


def about_named_scores(models: Sequence[Model]) -> Iterator[Caveat]:
    """Scores are compared class by class, but whoever uses them reads them by name."""
    left, right = dict(models[0].named_scores), dict(models[-1].named_scores)
    if names := [name for name in left if right.get(name, left[name]) != left[name]]:
        yield Caveat("outputs", f"The models give other classes' probabilities under the name {shortlist(names)}.")


def about_labels(models: Sequence[Model]) -> Iterator[Caveat]:
    """Class indices stand for places in a list of labels, and a port or the notation has no such list."""
    for bare, text in permutations(models, 2):
        if not bare.indexed or bare.classes is None or text.has_class_order or text.classes is None:
            continue
        if class_lists.is_a_guess(bare.classes, text.classes):
            detail = (
                f"One model stores only class indices, and the other gives {shortlist(text.classes)} in no order;"
                " --classes A,B says that class 0 is A and class 1 is B."
            )
            yield Caveat("labels", detail, "--classes")


def about_mixed_frames(scope: Scope, models: Sequence[Model]) -> Iterator[Caveat]:
    """Steps that take other columns together compute in other types, once only some columns are float32."""
    if len(models) != 2:
        return
    left, right = (_peers(scope, model, side) for side, model in enumerate(models))
    names = [scope.columns[at].name for at in sorted(left.keys() & right.keys()) if left[at] != right[at]]
    if names:
        detail = (
            f"The pipelines' steps take {shortlist(names, 4)} together with other columns, so on frames that mix "
            "float32 with other types they can round differently."
        )
        yield Caveat("frames", detail, "--dtype float64")


def about_batches(models: Sequence[Model]) -> Iterator[Caveat]:
    """On float32 frames, a row's answer can turn on whether feature-engine fills or caps a value in another row."""
    for model in models:
        if step := next((stage.name for stage in model.stages if WIDENS in dict(stage.facts)), None):
            detail = f"On float32 frames, {step} gives float32 or float64, depending on the batch; give float64."
            yield Caveat("batches", detail, "--dtype float64")
            return


def _peers(scope: Scope, model: Model, side: int) -> dict[int, set[frozenset[int]]]:
    """`peers_of`, in the scope's columns."""
    places = scope.columns_of(side).tolist()
    found = peers_of(model.stages, len(places))
    moved = {peers: frozenset(places[at] for at in peers) for peers in set().union(*found.values())}
    return {places[column]: {moved[peers] for peers in groups} for column, groups in found.items()}
