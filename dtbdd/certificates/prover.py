"""Prove statements about two models, and write them down. The checker replays each proof before it is kept.

Bounds on scores go to the kernel of `search`, without its descents. Labels, directions and multiway splits go to NumPy,
which is far slower than `search` or `sat`. An export is one box of pairs, and a regrouped vote one box of small groups.
A bound on two unrelated models has many boxes, with prices.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache
from itertools import repeat
from typing import TypeVar

from dtbdd.certificates import checker
from dtbdd.certificates.cancelling import Grouping
from dtbdd.certificates.case_forest import Unsuited
from dtbdd.certificates.checker import ONE, SIDES, Inequality, Json, Refused, Replay, Space
from dtbdd.certificates.dividing import Counterexample, Search, Step
from dtbdd.certificates.recording import Recording
from dtbdd.diagrams.proposition import has_large_tree
from dtbdd.formats.native.snapshot import write_json
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.trees.model import Model

T = TypeVar("T")
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode

_MOST_BOXES = 2_000_000  # Of one case. The file would be past its limit.
_FEW_CLASSES = 3  # With more, it is quicker to bound each class's total than to go through all pairs of them.
_MOST_NODES_ON_THE_SIDE = 50_000  # Past this, a statement that is not needed gets no search.

UNPROVED = Counterexample, OutOfBudget, Refused
"""The ways in which a statement can stay without a proof."""


class Certificate:
    """Claims about two models, which may be one and the same."""

    def __init__(self, left: Model, right: Model) -> None:
        if has_large_tree(left, right):
            raise Refused("the checker reads trees, and the tree of this formula or BDD has over a million splits")
        if left.votes is not None or right.votes is not None:
            raise Refused("the checker does not model the weights of a vote")
        first = write_json(left).encode()
        snapshots = [first, first if right is left else write_json(right).encode()]
        self.digests = [checker.digest_of(data) for data in snapshots]
        self.models = cache(lambda frames: [checker.Model(data, frames) for data in snapshots])
        self._open: Claim | None = None
        self._finished: list[tuple[Json, list[str]]] = []

    def claim(self, scope: Json, groupings: Iterable[Grouping], budget: Budget) -> "Claim":
        """A new claim on the inputs of `scope`, as yet without statements. The one before it is finished."""
        budget.check()
        self._finish()
        self._open = Claim(Space(_plain(scope), self.models(scope["frames"])), groupings, budget)
        return self._open

    def _finish(self) -> None:
        self._finished += [] if self._open is None else [self._open.finished()]
        self._open = None

    def text(self, caveats: Iterable[str]) -> str:
        """The file, with a line for each of its words, inputs, statements and proofs."""
        self._finish()
        if not self._finished:
            raise Refused("there is nothing to claim")
        kinds, claims = list(dict.fromkeys(caveats)), [claim for claim, _ in self._finished]
        lines = checker.heading(self.models(claims[0]["frames"]), self.digests, kinds)
        lines += [line for _, words in self._finished for line in words]
        top = {checker.KEY: checker.VERSION, "text": lines, "sha256": self.digests, "caveats": kinds}
        text = f'{{{_entries(top)},\n"claims": [' + ",\n".join(f"{{\n{_entries(own)}}}" for own in claims) + "]}\n"
        if len(text) > checker.MOST_BYTES:
            raise Refused(f"it would be past the limit of {checker.MOST_BYTES:,} bytes")
        return text


class Claim:
    """`groupings` are guesses, the cheapest first. The search takes the last one."""

    def __init__(self, space: Space, groupings: Iterable[Grouping], budget: Budget) -> None:
        self.space, self.budget, self._unseen = space, budget, iter(groupings)
        self.groupings: list[Grouping] = []
        self.replay = Replay(space, self.groupings)
        self.statements: list[tuple[Json, str, list[str]]] = []

    def state(self, statement: Json, ratio: float = 1.0, boxes: int | None = None) -> None:
        """Prove a statement and add it, or raise one of UNPROVED. `boxes` limits the search, for all its cases.

        Of labels, the left model's leads are about `ratio` times the right one's.
        """
        if statement["kind"] == "labels" and len(statement["matches"]) > _FEW_CLASSES and "scales" not in statement:
            scales = _scales(ratio) if statement["from"] == SIDES[0] else _scales(ratio)[::-1]
            if self.holds(statement | {"scales": scales}, boxes=0):
                return
        words, cases = checker.STATEMENTS[statement["kind"]](self.space, statement := _plain(statement))
        budget, known = self.budget if boxes is None else self.budget.steps(boxes), len(self.replay.facts)
        guesses = _guesses(self.space, statement, ratio)
        try:
            proofs = [self._proof(case, next(guesses), budget, boxes) for case in cases]
        except UNPROVED:
            del self.replay.facts[known:]
            raise
        self.statements.append((statement, words, proofs))

    def holds(self, statement: Json, ratio: float = 1.0, boxes: int | None = None) -> bool:
        """Try to `state` it. Only the clock raises, so that the load cannot change what is claimed."""
        try:
            self.state(statement, ratio, boxes)
        except UNPROVED:
            self.budget.check()
            return False
        return True

    def finished(self) -> tuple[Json, list[str]]:
        """The claim as the file has it, and its words."""
        words, proofs = [own[1] for own in self.statements], [proof for own in self.statements for proof in own[2]]
        for text, cases in checker.silence(self.space):
            words.append(text)
            proofs += [self._proof(case, [1, 1], self.budget, None) for case in cases]
        example, statements = self._example(), [own[0] for own in self.statements]
        rest = {"statements": statements, "example": example, "groupings": self.groupings, "proofs": proofs}
        return self.space.claim | rest, checker.claim_text(self.space, words)

    def _proof(self, case: list[Inequality], guess: list[float], budget: Budget, boxes: int | None) -> str:
        """As JSON, once the checker has replayed it."""
        self.budget.check()
        if not case:
            raise Refused("a model's only class is one that the other never gives")
        guess = guess + [0] * (len(case) - len(guess))
        for proof in self._in_one_box(case, guess):
            with suppress(Refused):
                return self._replayed(case, proof)
        if boxes is not None and (not boxes or len(self.space.axis) > _MOST_NODES_ON_THE_SIDE):
            raise OutOfBudget("it needs a search")
        with suppress(Unsuited, Refused):
            recording = Recording(self.replay, case, len(self.groupings) - 1, budget.steps(_MOST_BOXES))
            return self._replayed(case, recording.proof())
        try:
            search = Search(self.replay, case, len(self.groupings) - 1, guess, budget.steps(_MOST_BOXES))
        except Refused:  # A group is too large to walk.
            self.groupings.append([])
            search = Search(self.replay, case, len(self.groupings) - 1, guess, budget.steps(_MOST_BOXES))
        return self._replayed(case, search.proof())

    def _replayed(self, case: list[Inequality], proof: Iterable[Step | int]) -> str:
        steps = [_encode(step) for step in self._in_time(_without_repeats(proof))]
        self.replay.refute(case, map(json.loads, self._in_time(steps)))
        return f"[{','.join(steps)}]"

    def _in_time(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            if self.budget.timed_out:
                raise OutOfBudget(self.budget.reason)
            yield item

    def _in_one_box(self, case: list[Inequality], guess: list[float]) -> Iterator[list[Step | int]]:
        weights = [[at, weight] for at, weight in enumerate(guess) if weight]
        if len(case) > 1 and (facts := self._cancelling(case, weights)):
            yield [{"weights": weights + facts}]
        if self.groupings:
            yield [{"weights": weights, "groups": len(self.groupings) - 1}]
        for grouping in self._unseen:
            if grouping not in self.groupings:
                self.groupings.append(grouping)
                yield [{"weights": weights, "groups": len(self.groupings) - 1}]

    def _cancelling(self, case: list[Inequality], weights: list[list[float]]) -> list[list[float]]:
        """Facts with weights that take every tree out of the weighted case, if there are such."""
        left, found = checker.combined(*((Fraction(weight), case[int(at)][0]) for at, weight in weights)), []
        for at, (form, _) in reversed(list(enumerate(self.replay.facts, len(case)))):
            shares = {-left.get(key, 0) / weight for key, weight in form.items() if key != ONE}
            if len(shares) == 1 and (share := shares.pop()) > 0:
                left = checker.combined((1, left), (share, form))
                found.append([at, float(share)])
        return [] if left.keys() - {ONE} else found

    def _example(self) -> list[int]:
        """Literals whose first input every multiway split has a branch for."""
        space, names = self.space, {test: number for number, test in enumerate(self.space.tests, 1)}
        waiting = [(list[int](), list(space.box))]
        while waiting:
            self.budget.check()
            literals, box = waiting.pop()
            if space.has_input(literals):
                return literals
            if all(any(True for _ in space.walk(list(box), (tree,))) for tree in space.partial):
                nodes = (node for tree in space.partial for node in range(space.roots[tree], space.ends[tree]))
                tests = ((space.axis[node], space.mask[node]) for node in nodes if space.axis[node] >= 0)
                axis, mask = next((axis, mask) for axis, mask in tests if 0 != box[axis] & mask != box[axis])
                for sign, cells in (-1, box[axis] & ~mask), (1, box[axis] & mask):
                    waiting.append(([*literals, sign * names[axis, mask]], [*box[:axis], cells, *box[axis + 1 :]]))
        raise Refused("the scope is empty")


def _scales(ratio: float) -> list[float]:
    """Factors for the left and the right model that make their leads alike."""
    near = Fraction(ratio).limit_denominator(10_000)
    return [near.denominator, near.numerator] if abs(near / ratio - 1) < 1e-14 else [1, ratio]


def _guesses(space: Space, statement: Json, ratio: float) -> Iterator[list[float]]:
    """For each case, weights under which the models cancel: of labels, the same two classes' leads in both."""
    if statement["kind"] != "labels" or "scales" in statement:
        yield from repeat([1])
    side, matches = SIDES.index(statement["from"]), dict(map(tuple, statement["matches"]))
    ours, theirs = (checker.Ballot(space, own, statement.get("rules", [None] * 2)[own]) for own in (side, 1 - side))
    if ours.single and theirs.single and len(matches) == len(ours.classes) and len(statement) == 3:
        yield from repeat([1])
    scales = _scales(ratio)
    partners = {j: i for i, j in matches.items()}
    for i, j in matches.items():
        rivals = [rival for rival in range(len(ours.classes)) if rival != i]
        if j is None:
            yield [1] * len(rivals)
        for rival in () if j is None else (rival for rival in range(len(theirs.classes)) if rival != j):
            yield [scales[1 - side], *(scales[side] * (len(rivals) == 1 or partners.get(rival) == r) for r in rivals)]


def _without_repeats(steps: Iterable[Step | int]) -> Iterator[Step | int]:
    """A step that closes a box need only say where it differs from the one before."""
    last: Step = {"weights": [], "groups": None, "prices": []}
    for step in steps:
        if isinstance(step, int):
            yield step
        else:
            yield {key: own for key, own in step.items() if own != last[key]}
            last = last | step


def _plain(entry: Json) -> Json:
    """As the checker will read it from the file."""
    return json.loads(json.dumps(entry, allow_nan=False, default=lambda number: number.item()))


def _entries(entries: Json) -> str:
    lines = []
    for key, own in entries.items():
        if key == "proofs":  # They are JSON already.
            text = "[\n" + ",\n".join(own) + "\n]"
        elif key in ("text", "inputs", "statements"):
            text = "[\n" + ",\n".join(map(_encode, own)) + "\n]"
        else:
            text = _encode(own)
        lines.append(f'"{key}": {text}')
    return ",\n".join(lines)
