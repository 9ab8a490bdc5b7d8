"""Put pairs with known answers to a checker, and shrink one that it gets wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

from dtbdd.comparison.outside_checkers import TIMED_OUT, Answer, Checker, Command, as_checker, ask
from dtbdd.errors import UsageError
from dtbdd.running.budget import Budget
from dtbdd.testing.building import as_text
from dtbdd.testing.families import Setting, Sketches
from dtbdd.testing.sketches import Branch, parts
from dtbdd.testing.smaller_pairs import size, smaller
from dtbdd.text import counted, printable

_SMALL = 12  # Splits in a pair. Past this, the failures of other families are shrunk as well.
_CALLS_PER_EXAMPLE = 15  # How long shrinking may go on.
_WORDS = {True: "equivalent", False: "different"}


@dataclass(frozen=True)
class Failure:
    """A pair, which unpacks as `a, b`. `expected` is the right answer, and `answer` or `error` the checker's."""

    a: Any
    b: Any
    expected: bool
    answer: bool | None
    error: BaseException | None
    family: str  # Where the pair came from, before it was shrunk.
    text: str

    def __iter__(self) -> Iterator[Any]:
        return iter((self.a, self.b))

    def __getitem__(self, index: int) -> Any:
        return (self.a, self.b)[index]

    def __len__(self) -> int:
        return 2

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Challenge:
    """By family, the pairs that were asked and those that got no answer, and the pair on which the time ran out.

    True if some were answered, none badly, and no call outlasted the timeout.
    """

    counts: dict[str, int]
    unanswered: dict[str, int]
    failure: Failure | None
    timed_out: dict[str, tuple[Any, Any]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.failure is None and not self.timed_out and self.counts != self.unanswered

    def __str__(self) -> str:
        answered = counted(sum(self.counts.values()) - sum(self.unanswered.values()), "answer")
        gap = "the time ran out on the pairs in `timed_out`" if self.timed_out else "no pair got an answer"
        lines = [f"PASSED: {answered}, all right" if self else str(self.failure or f"UNKNOWN: {gap}"), ""]
        for family, count in self.counts.items():
            silent = f", {self.unanswered[family]:,} without an answer" if self.unanswered[family] else ""
            late = family in self.timed_out
            lines.append(
                f"  {family:<17}{counted(count, 'pair')}{silent}" + (", until the time ran out" if late else "")
            )
        return "\n".join(lines)


class _Trial(NamedTuple):
    family: str
    pair: Sketches
    expected: bool
    answer: Answer

    @property
    def failed(self) -> bool:
        return self.answer.error is not None or self.answer.said is (not self.expected)


@dataclass(frozen=True)
class _Examiner:
    checker: Checker
    setting: Setting
    timeout: float | None

    def put(self, family: str, pair: Sketches) -> _Trial:
        models = [self.setting.build(side) for side in pair]
        return _Trial(family, pair, self.setting.equivalent(pair), ask(self.checker, models, Budget(self.timeout)))

    def shrink(self, trial: _Trial, calls: int) -> _Trial:
        """A smaller pair that fails in the same way, until there is none or the calls are spent."""
        pending, tried = smaller(self.setting, trial.pair)[::-1], set()
        while pending and calls:
            pair = pending.pop()
            key = tuple(pair[0]), tuple(pair[1])
            if key in tried or (trial.answer.error is None and self.setting.equivalent(pair) != trial.expected):
                continue
            tried.add(key)
            other, calls = self.put(trial.family, pair), calls - 1
            if other.answer is TIMED_OUT:
                break
            if other.failed and type(other.answer.error) is type(trial.answer.error):
                trial, pending = other, smaller(self.setting, pair)[::-1]
        return trial


def challenge(
    checker: Any,
    seed: int = 0,
    *,
    features: str = "boolean",
    models: str = "trees",
    classes: int = 2,
    examples: int | None = None,
    timeout: float | None = 5,
    isolate: bool = False,
) -> Challenge:
    """Look for a pair on which `checker` is wrong or raises, and shrink it.

    `checker(a, b)` returns True for equivalent, False for different, or None for no answer. It can also be a command
    line with {a} and {b}. Each family has `examples` pairs: 200 for a function, and 25 for a command. A family ends
    at its first failure, and at the first call that outlasts `timeout` seconds. With `isolate`, each call of a function
    runs in a forked process, which is killed with its children at the deadline.
    """
    checker, setting = as_checker(checker, isolate=isolate), Setting(models, features, classes)
    if isinstance(checker, Command) and not checker.exists:
        raise UsageError(f"there is no program {checker.words[0]!r} to run")
    if examples is None:
        examples = 25 if isinstance(checker, Command) else 200
    if not (isinstance(examples, int) and examples > 0):
        raise UsageError(f"examples must be a whole number, 1 or more, not {examples!r}")
    examiner, failed, timed_out = _Examiner(checker, setting, timeout), [], {}
    counts, unanswered = dict.fromkeys(setting.families, 0), dict.fromkeys(setting.families, 0)
    for family, draw in setting.families.items():
        random = Random(f"{seed} {family}")
        for _ in range(examples):
            trial = examiner.put(family, draw(setting, random))
            counts[family] += 1
            unanswered[family] += trial.answer.said is None
            if trial.failed:
                failed.append(trial)
            if trial.answer is TIMED_OUT:
                timed_out[family] = setting.build(trial.pair[0]), setting.build(trial.pair[1])
            if trial.failed or trial.answer is TIMED_OUT:
                break
    shrunk: list[_Trial] = []
    for trial in sorted(failed, key=lambda trial: size(trial.pair)):
        if all(size(other.pair)[0] > _SMALL for other in shrunk):
            shrunk.append(examiner.shrink(trial, max(examples, 25) * _CALLS_PER_EXAMPLE))
    best = min(shrunk, key=lambda trial: size(trial.pair), default=None)
    return Challenge(counts, unanswered, best and _failure(setting, best), timed_out)


def _failure(setting: Setting, trial: _Trial) -> Failure:
    said, reason, error = trial.answer
    did = reason if said is None else f"the checker says {_WORDS[said]}" + (f" ({reason})" if reason else "")
    lines = [f"FAILED: these are {_WORDS[trial.expected]}, but {did}"]
    for name, side in zip("ab", trial.pair, strict=True):
        lines.append(f"  {name} = {_shown(setting, side)}")
    a, b = map(setting.build, trial.pair)
    return Failure(a, b, trial.expected, said, error, trial.family, printable("\n".join(lines)))


def _shown(setting: Setting, members: list[Any]) -> str:
    """The notation, and what it cannot say: a plus between the trees of a sum, and where NaN goes."""
    texts = ", ".join(map(as_text, members))
    text = {"trees": texts, "votes": f"majority({texts})", "sums": " + ".join(map(as_text, members))}[setting.models]
    tests = [part.condition for member in members for _, part in parts(member) if isinstance(part, Branch)]
    routes = ", ".join("yes" if test.missing else "no" for test in tests if test.op != "holds")
    return text + (f"  # NaN takes, test by test: {routes}" if setting.inputs.nan and bool(routes) else "")
