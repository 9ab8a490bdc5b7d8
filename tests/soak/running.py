"""One seed's pairs, compared and judged."""

import itertools
import re
import tempfile
import traceback
import warnings
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import dtbdd
from dtbdd.errors import InternalError, UnsupportedError, UsageError
from tests.soak import certifying, written
from tests.soak.data import pick, probe_rows
from tests.soak.families import family_of, make_relatives
from tests.soak.handing import layouts
from tests.soak.judging import Judge
from tests.soak.other_greens import fault_in_gates, fault_in_properties
from tests.soak.pipelines import soak_pipelines

PAIRS_PER_SEED = 14


@dataclass
class Tally:
    """`counts` has the verdicts; `notes` counts refusals, unknowns and skipped steps by (topic, reason)."""

    family: str
    recipe: str = ""
    counts: Counter = field(default_factory=Counter)
    notes: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)

    def wrong(self, place, fault):
        self.counts["wrong"] += 1
        self.faults.append(f"{place} WRONG {fault}")


def soak_seed(seed, only=None, say=None):
    """The tally of the pairs that `seed` makes, or `only` of the pair with that number. `say` is told each result."""
    tally = Tally(family_of(seed))
    with warnings.catch_warnings(), np.errstate(all="ignore"), threadpool_limits(1):
        warnings.simplefilter("ignore")
        try:
            _soak(seed, only, say, tally)
        except Exception:
            tally.counts["crashes"] += 1
            tally.faults.append(f"--seed {seed} --count 1 [{tally.family}] CRASH: {traceback.format_exc()}")
    return tally


def _soak(seed, only, say, tally):
    random = np.random.default_rng(seed)
    if tally.family == "pipelines":
        soak_pipelines(random, only, say, tally, f"--seed {seed}", PAIRS_PER_SEED)
        return
    with tempfile.TemporaryDirectory() as folder:
        kin = make_relatives(seed, random, Path(folder))
    tally.recipe = str(kin.recipe) if kin.members else ""
    tally.counts["skipped"] = len(kin.skipped)
    tally.notes.update(("skipped", reason) for reason in kin.skipped)
    if kin.members and only is None:
        _judge_written(seed, kin, tally)
    if kin.members and (graph := written.as_relative(kin.members[0])):
        kin.members.insert(1, graph)
    judge = Judge(kin.table, probe_rows(random, kin.table, [x for member in kin.members for x in member.thresholds]))
    if kin.members and only is None:
        _judge_properties(seed, kin, judge, tally)
    for number, pair in enumerate(_pairs(random, kin)):
        asked = _options(random, pair, kin.table)
        if only not in (None, number):
            continue
        shown = {key: value for key, value in asked.items() if key != "data"} | {"domain": asked["domain"].dtype}
        place = f"--seed {seed} --pair {number} [{tally.family}; {kin.recipe}] {pair[0].name} / {pair[1].name}"
        place += f" {shown}" + " with data" * ("data" in asked)
        tally.counts["pairs"] += 1
        try:
            result = _compare(pair, asked)
        except Exception as error:
            refused = isinstance(error, dtbdd.Error) and not isinstance(error, InternalError)
            tally.counts["refused" if refused else "crashes"] += 1
            if refused:
                tally.notes["refused", _gist(error)] += 1
            else:
                tally.faults.append(f"{place} CRASH: {traceback.format_exc()}")
            result = f"{type(error).__name__}: {error}"
        else:
            if fault := _judged(judge, result, pair, asked, tally):
                tally.wrong(place, f"{result.verdict}, {fault}")
            data, own = layouts(pair)[0].shaped(kin.table.rows), np.random.default_rng([seed, number])
            if fault := fault_in_gates(own, pair, data, judge.fault_in_green, tally):
                tally.wrong(place, f"gate {fault}")
        if say:
            say(f"{place}\n{pair[0].layout}\n{pair[1].layout}\n{result}")


def _judge_written(seed, kin, tally):
    """The graph of the model, and of one of its relatives in turn, in float32 for every third."""
    other = kin.members[seed % len(kin.members)]
    for subject, dtype in (kin.members[0], "float64"), (other, "float64" if seed // 12 % 3 else "float32"):
        # CatBoost's JSON loader misreads last digits, and stock graphs add their members in ways of their own.
        reloaded = subject.name.startswith("edited") or (isinstance(subject.source, bytes) and subject.name != "file")
        exact = not (subject.library == "catboost" and reloaded) and subject.library != "onnx"
        tables = [subject.layout.shaped(kin.table.rows)]
        if fault := written.judge(subject.source, subject.run, tables, tally, dtype, exact):
            place = f"--seed {seed} --count 1 [{tally.family}; {kin.recipe}]"
            tally.wrong(place, f"{dtype} graph of {subject.name}, {fault}")


def _judge_properties(seed, kin, judge, tally):
    subject = kin.members[seed % len(kin.members)]
    try:
        known = dtbdd.load(subject.source).feature_names
    except (UnsupportedError, dtbdd.errors.InputError):  # A training can diverge.
        return
    names = {at: known[at] for at in kin.table.numeric if at < len(known)}
    tables = list(judge.tables((subject, subject)))
    if fault := fault_in_properties(np.random.default_rng(seed), subject, names, tables, judge.rule, tally):
        tally.wrong(f"--seed {seed} --count 1 [{tally.family}; {kin.recipe}]", f"property of {subject.name}, {fault}")


def _pairs(random, kin):
    """Twins, then the model against each relative, then relatives against each other."""
    others = list(itertools.combinations(kin.members[1:], 2))
    pairs = [*kin.twins, *((kin.members[0], member) for member in kin.members[1:])]
    pairs += [others[at] for at in random.permutation(len(others))]
    pairs = list(dict.fromkeys(pairs))[:PAIRS_PER_SEED]
    return [(left.beside(right), right.beside(left))[:: pick(random, 1, -1)] for left, right in pairs]


def _options(random, pair, table):
    """Every other pair has the default options."""
    if random.random() < 0.5:
        return {"on": "all", "domain": dtbdd.Domain()}
    labelled = all(subject.classes for subject in pair)
    asked = {
        "on": pick(random, "all", "all", "label", "score") if labelled else "all",
        "domain": dtbdd.Domain(dtype=pick(random, None, None, "float32", "float64")),
        "engine": pick(random, *["auto"] * 7, "search", "align", "walk"),
    }
    extra = pick(random, *[""] * 5, "strict", "data", "data")
    return asked | {"": {}, "strict": {"strict": True}, "data": {"data": layouts(pair)[0].shaped(table.rows)}}[extra]


def _compare(pair, asked):
    sources, options = [subject.source for subject in pair], asked | {"timeout": 10, "jobs": 1}
    try:
        return dtbdd.compare(*sources, **options)
    except UsageError as error:
        if "does not apply" not in str(error):
            raise
        return dtbdd.compare(*sources, **options | {"engine": "auto"})


def _judged(judge, result, pair, asked, tally):
    tally.counts[str(result.verdict)] += 1
    if result.verdict == "unknown":
        tally.notes["unknown", _gist(result.reason)] += 1
        return None
    if result.verdict == "different":
        return judge.fault_in_different(result, pair, asked)
    tally.counts["banded"] += result.band is not None
    return judge.fault_in_equivalent(result, pair, asked) or _certified(result, pair, asked, tally)


def _certified(result, pair, asked, tally):
    """A certificate is about the files alone, but rows give CatBoost's categories their names."""
    if "data" in asked:
        result = _compare(pair, {key: given for key, given in asked.items() if key != "data"})
    if result.verdict != "equivalent":
        return None
    return certifying.judge(result, [subject.source for subject in pair], asked, tally)


def _gist(message):
    """A message without its numbers, so that like ones count together."""
    return re.sub(r"(?<![a-z\d])-?\d[\d.]*(e[+-]?\d+)?", "N", str(message))[:100]
