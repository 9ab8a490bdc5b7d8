"""What to do about a verdict that is not "equivalent": the fewest options under which it is, and an exact export."""

import math
import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result, Witness
from dtbdd.comparison.pair_study import PairStudy
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.rejected_inputs import A_TABLE, OTHER_COLUMNS, OTHER_ORDER
from dtbdd.comparison.verdict import verdict_of
from dtbdd.errors import Error, InternalError
from dtbdd.running.budget import OutOfBudget
from dtbdd.space import alike
from dtbdd.space.categories import OWNERS_IN_DOUBT
from dtbdd.space.features import MISSING_WORD, NONE_WORD
from dtbdd.space.floats import round32
from dtbdd.study.loaded import Loaded
from dtbdd.study.python_calls import has_two_calls
from dtbdd.study.readings import has_float32_steps

_ASSUMES = {
    "--dtype float32": "that every number is cast to float32 before either model gets it",
    "--dtype float64": "that every frame holds its numbers as float64",
    "--floats python": "that Python gets float32 numbers as its own floats, as from tolist()",
    "--floats numpy": "that Python gets float32 numbers as NumPy's, as in a row of an array",
    "--no-missing": "that no value is ever NaN or None",
    "--no-infinite": "that no number is ever infinite",
    "--categories code": "that both models get the same code for each category",
    "--match position": "that both models get the same columns in the same order, whatever their names",
    "--match name": "that each model gets its own columns, in its own order",
    "--all-rounds": "that a model is run with its rounds past the best iteration",
    "--model-only": "that nothing saved beside a model changes its answers",
    "--on score": "that only the scores are used, and not the labels",
    "--on label": "that only the labels are used, and not the scores",
}
_LEAST_SECONDS = 1.0  # A verdict that took no time to speak of still gets its trials.


def with_way_to_green(study: PairStudy, result: Result) -> Result:
    if result.verdict is Verdict.EQUIVALENT or result.comparison is None:
        return result
    if result.verdict is Verdict.DIFFERENT or result.caveats:
        result = replace(result, remedy=_export_command(study))
    chosen = _fewest_options(study, result)
    if chosen is None:
        return result
    said = [f"{option} assumes {_ASSUMES[option]}." for option in chosen]
    if result.engine == "data":
        said.append("The rows of your data that differ are then not compared, or not in full.")
    return replace(result, equivalent_with=" ".join(chosen).split(), way_to_green=tuple(said))


def _fewest_options(study: PairStudy, result: Result) -> tuple[str, ...] | None:
    """Each trial that fails shows something more that the options must leave out. This takes as long as the verdict."""
    spent = study.budget.elapsed + sum(own.seconds for own in study.loaded)
    budget = study.budget.part(max(spent, _LEAST_SECONDS))
    needs: list[set[str]] = []
    chosen, trial = tuple[str, ...](), study
    while result.verdict is not Verdict.EQUIVALENT:
        with budget.watching():
            try:
                further = [ways - set(chosen) for ways in _ways_past(trial, result)]
            except OutOfBudget:
                return None
        needs += further
        fewest = _fewest_meeting(needs) if further else None
        if fewest is None or budget.timed_out:
            return None
        chosen = fewest
        # Labels can take any time, so their trial leaves some for one without them.
        share = 0.5 if _could_leave_labels_out(study, result) and "--on score" not in chosen else 1
        try:
            trial = _narrowed(study, chosen, budget.remaining * share)
            result = verdict_of(trial)
        except InternalError:
            raise
        except Error:  # The options do not suit these models.
            return None
    return chosen


def _fewest_meeting(needs: list[set[str]]) -> tuple[str, ...] | None:
    """The fewest options among which is one of each need, and no two values of one flag."""
    offered = [option for option in _ASSUMES if any(option in need for need in needs)]
    for count in range(1, len(offered) + 1):
        for chosen in combinations(offered, count):
            flags = {option.split()[0] for option in chosen}
            if len(flags) == count and not any(need.isdisjoint(chosen) for need in needs):
                return chosen
    return None


def _ways_past(study: PairStudy, result: Result) -> list[set[str]]:
    """Sets of options. A proof needs one from each."""
    if result.witness is not None:
        return [set(_leaving_out(study, result, result.witness))]
    if result.caveats:
        return [{caveat.remedy} & _ASSUMES.keys() for caveat in result.caveats]
    if result.proved_gap is not None and result.proved_gap <= result.tol and _could_leave_labels_out(study, result):
        return [{"--on score"}]
    return []


def _could_leave_labels_out(study: PairStudy, result: Result) -> bool:
    return study.options.on == "all" and len(result.scope.compared) == 2


def _leaving_out(study: PairStudy, result: Result, witness: Witness) -> Iterator[str]:
    """The options under which this witness may be none."""
    comparison: Comparison = result.comparison
    rejects = (witness.left | witness.right).get("rejects")
    if rejects in (OTHER_ORDER, OTHER_COLUMNS) or str(rejects).startswith(A_TABLE):
        yield "--match name"
        return
    if isinstance(rejects, str) and rejects.endswith(" as float64"):
        yield "--dtype float32"
        return
    numbers = [value for value in witness.row if isinstance(value, int | float)]
    if None in witness.row or any(map(math.isnan, numbers)):
        yield "--no-missing"
    if any(map(math.isinf, numbers)):
        yield "--no-infinite"
    if rejects is None and not _trees_align(comparison):
        return
    if witness.frame is not None:
        yield "--dtype float64"
    elif study.options.domain.dtype is None and rejects is None:
        goes_by_type = any(has_float32_steps(model) or has_two_calls(model) for model in study.models)
        if goes_by_type or any(round32(value) != value for value in numbers if value == value):
            yield "--dtype float32"
    if comparison.reading.domain.dtype == "float32" and any(map(has_two_calls, study.models)):
        yield "--floats numpy" if comparison.reading.as_python_floats else "--floats python"
    remedies = {cause.remedy for cause in result.causes}
    if "--all-rounds" in remedies:
        yield "--all-rounds"
    if _could_leave_labels_out(study, result) and witness.left["differs"] == ["label"]:
        yield "--on score"
    if _could_leave_labels_out(study, result) and "--on label" in remedies and witness.left["differs"] == ["score"]:
        yield "--on label"


def _trees_align(comparison: Comparison) -> bool:
    if comparison.exact_leaves:
        return True
    from dtbdd.comparison.causes.of_trees import trees_align

    return trees_align([*comparison.sums.values()][-1])


def _narrowed(study: PairStudy, chosen: tuple[str, ...], seconds: float) -> PairStudy:
    """The study that the command line makes of these further options."""
    loaded, options, domain = study.loaded, study.options, study.options.domain
    for option in chosen:
        flag, _, value = option.partition(" ")
        if flag == "--all-rounds":
            loaded = tuple(own.with_all_rounds() for own in loaded)
        elif flag == "--model-only":
            loaded = tuple(own.alone() for own in loaded)
        elif flag == "--floats":
            loaded = tuple(own.with_floats(value) for own in loaded)
        elif flag == "--on":
            options = replace(options, on=value)
        elif flag == "--no-missing":
            domain = replace(domain, missing=False)
        elif flag == "--no-infinite":
            domain = replace(domain, infinite=False)
        else:
            domain = replace(domain, **{flag.removeprefix("--"): value})  # type: ignore[arg-type]
    return study.narrowed(loaded, replace(options, domain=domain), seconds)


def _export_command(study: PairStudy) -> str:
    """The way out, if just one of the models is a graph that another tool exported, and we can write the other."""
    exports = [own.model.stock_export for own in study.loaded]
    if exports[0] == exports[1]:
        return ""
    source = study.loaded[exports.index(False)]
    if not _can_be_written(source):
        return ""
    taken = {os.path.basename(own.path) for own in study.loaded if own.path is not None}
    output = next(name for name in ("exact.onnx", "exact-2.onnx", "exact-3.onnx") if name not in taken)
    if source.path is None:
        return f'dtbdd.save(model, "{output}")  # or dtbdd convert on its file'
    path = os.path.join(os.curdir, source.path) if source.path.startswith("-") else source.path
    return shlex.join(["dtbdd", "convert", path, *source.flags, "-o", output])


def _can_be_written(source: Loaded) -> bool:
    """Without further options, which would state something in the user's name."""
    from dtbdd.formats.onnx.writer.categories import goes_by_code

    model = source.model
    if model.silent is not None or model.beside or model.on_int64 is not None or OWNERS_IN_DOUBT in model.notes:
        return False
    if model.port is not None and (model.port.not_integers or model.port.variants):
        return False
    for feature in alike.kinds(model.schema.features):
        # A graph's string input needs the name of each category, and has two of them for missing values.
        if any(map(feature.makes_up, feature.codes)) or NONE_WORD in feature.codes or MISSING_WORD in feature.codes:
            return False
    try:
        goes_by_code(model.schema)
    except Error:
        return False
    return True
