"""Random changes to sketches: those that keep the function, and those that change it a little."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from dtbdd.testing.sketches import Branch, Condition, Inputs, Live, Sketch, grow, leaf_at, parts, with_part

_OPPOSITE = {"<=": ">", ">": "<=", "<": ">=", ">=": "<"}


def combined(choose: Callable[[Any, Any], Any], first: Sketch, second: Sketch) -> Sketch:
    """One sketch for `choose` of two sketches' leaves, taken in either order."""
    if isinstance(first, Branch):
        return Branch(first.condition, combined(choose, first.yes, second), combined(choose, first.no, second))
    return combined(choose, second, first) if isinstance(second, Branch) else choose(first, second)


@dataclass(frozen=True)
class Rewriter:
    random: Random
    inputs: Inputs
    leaves: Sequence[Any]

    def fresh(self, depth: int) -> Sketch:
        return grow(self.random, self.inputs.groups, lambda: self.random.choice(self.leaves), depth)

    def _condition(self) -> Condition:
        return self.random.choice(self.random.choice(self.inputs.groups))

    def other_leaf(self, leaf: Any) -> Any:
        return self.random.choice([other for other in self.leaves if other != leaf])

    def by_axioms(self, sketch: Sketch) -> Sketch:
        """After some steps by Zantema's four axioms, in either direction."""
        for _ in range(self.random.randrange(7)):
            path, part = self.random.choice(list(parts(sketch)))
            sketch = with_part(sketch, path, self.random.choice(self._steps(part))())
        return sketch

    def _steps(self, part: Sketch) -> list[Callable[[], Sketch]]:
        steps: list[Callable[[], Sketch]] = [lambda: Branch(self._condition(), part, part)]
        if not isinstance(part, Branch):
            return steps
        p, yes, no = part
        steps.append(lambda: Branch(p, Branch(p, yes, self.fresh(1)), no))
        steps.append(lambda: Branch(p, yes, Branch(p, self.fresh(1), no)))
        if yes == no:
            steps.append(lambda: yes)
        if isinstance(yes, Branch):  # Axiom 2, after axiom 1 if the other child has another root.
            q = yes.condition
            z, w = no[1:] if isinstance(no, Branch) and no.condition == q else (no, no)
            steps += [lambda: Branch(q, Branch(p, yes.yes, z), Branch(p, yes.no, w))] * 2
            if q == p:
                steps.append(lambda: Branch(p, yes.yes, no))
        if isinstance(no, Branch) and no.condition == p:
            steps.append(lambda: Branch(p, yes, no.no))
        return steps

    def padded(self, sketch: Sketch, live: Live | None = None) -> Sketch:
        """With tests that the path above them decides, and anything in their dead branches."""
        live = live or {}
        if isinstance(sketch, Branch):
            sides = zip(sketch[1:], self.inputs.sides(live, sketch.condition), strict=True)
            sketch = Branch(sketch.condition, *(own if left is None else self.padded(own, left) for own, left in sides))
        if live and self.random.randrange(3) == 2:
            name = self.random.choice(list(live))
            decided = [c for c in self.inputs.conditions if c.name == name and None in self.inputs.sides(live, c)]
            if decided:
                condition, dead = self.random.choice(decided), self.fresh(1)
                fails = self.inputs.sides(live, condition)[0] is None
                return Branch(condition, dead, sketch) if fails else Branch(condition, sketch, dead)
        return sketch

    def reordered(self, sketch: Sketch, live: Live | None = None) -> Sketch:
        """Grown anew from its own tests in another order, and with some comparisons turned round."""
        live = live or {}
        sketch = self.inputs.within(sketch, live)
        if not isinstance(sketch, Branch):
            return sketch
        near = [part.condition for path, part in parts(sketch) if isinstance(part, Branch) and len(path) < 3]
        condition = self.random.choice(near)
        yes, no = (self.reordered(sketch, left) for left in self.inputs.sides(live, condition))
        if condition.op in _OPPOSITE and self.random.randrange(3) == 2:
            return Branch(condition._replace(op=_OPPOSITE[condition.op], missing=not condition.missing), no, yes)
        return yes if yes == no else Branch(condition, yes, no)

    def reshaped(self, sketch: Sketch) -> Sketch:
        """The same function, by any of the three ways."""
        for change in self.reordered, self.by_axioms, self.padded:
            sketch = change(sketch) if self.random.randrange(2) else sketch
        return sketch

    def regrouped_vote(self, members: Sequence[Sketch]) -> list[Sketch]:
        """The same vote from other members, and perhaps from more or fewer."""
        members, choice = self.random.sample(members, len(members)), self.random.randrange(6)
        if choice == 0:
            return members * 2
        if choice == 1:
            return [*members, *self.leaves]
        # These two rest on a tie going to the lowest label.
        if choice <= 3 and len(members) == 2:
            return [combined(min, *members)]
        if choice <= 3 and len(self.leaves) == 2:
            return [*members, self.leaves[len(members) % 2]]
        if len(members) > 1:
            members[:2] = combined(min, *members[:2]), combined(max, *members[:2])
        return members

    def regrouped_sum(self, members: Sequence[Sketch]) -> list[Sketch]:
        """The same sum in another order, with two trees joined, or sorted leaf by leaf."""
        members, choice = self.random.sample(members, len(members)), self.random.randrange(3)
        if choice and len(members) > 1:
            ways: list[Any] = [lambda a, b: a + b] if choice == 1 else [min, max]
            members[:2] = [combined(way, *members[:2]) for way in ways]
        return members

    def edited(self, sketch: Sketch) -> Sketch:
        """With one leaf, one comparison or one route of NaN changed, which may or may not show."""
        if not isinstance(sketch, Branch):
            return self.other_leaf(sketch)
        condition, choice = sketch.condition, self.random.randrange(8)
        op = condition.op
        if choice == 0 and op in _OPPOSITE:
            return sketch._replace(condition=condition._replace(op=op[0] if "=" in op else op + "="))
        if choice == 1 and self.inputs.nan and op != "holds":
            return sketch._replace(condition=condition._replace(missing=not condition.missing))
        return with_part(sketch, [1 + choice % 2], self.edited(sketch[1 + choice % 2]))

    def with_needle(self, sketch: Sketch, row: Mapping[str, Any], chain: Sequence[Condition], leaf: Any) -> Sketch:
        """Giving `leaf` to the inputs that no test of the sketch or of `chain` tells from `row`."""
        path: list[int] = []
        live: Any = {}
        part = sketch
        while isinstance(part, Branch):
            path.append(2 - part.condition.passes(row[part.condition.name]))
            live, part = self.inputs.sides(live, part.condition)[path[-1] - 1], part[path[-1]]
        narrowing = []
        for condition in chain:
            sides, passes = self.inputs.sides(live, condition), condition.passes(row[condition.name])
            if None not in sides:
                narrowing.append((condition, passes))
                live = sides[not passes]
        usual = leaf_at(sketch, row)
        for condition, passes in reversed(narrowing):
            leaf = Branch(condition, leaf, usual) if passes else Branch(condition, usual, leaf)
        return with_part(sketch, path, leaf)
