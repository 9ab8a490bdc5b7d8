"""A proof as text for people."""

from collections.abc import Iterator

from dtbdd.logic.checker import BadStep, Replay
from dtbdd.logic.proof import AXIOMS, Proof
from dtbdd.space.values import spell

_WIDTH = 100


def narrate(proof: Proof) -> Iterator[str]:
    """The axioms used, the first tree, what each step rewrites, and the last tree. Long subtrees are cut short."""
    for axiom in sorted(AXIOMS.keys() & {step.axiom for step in proof.steps}):
        yield f"axiom {axiom}: {AXIOMS[axiom]}"
    for name, values in proof.attributes:
        yield f"{spell(name)} has a branch for each of: {'; '.join(values)}"
    replay = Replay(proof.start, proof.attributes)
    yield f"from  {_text(replay, replay.focus)}"
    for number, step in enumerate(proof.steps, 1):
        try:
            before = replay.move(step.at)
            replay.apply(step)
        except BadStep as error:
            yield f"{number:>4}  {error}"
            return
        yield f"{number:>4}  {step}: {_text(replay, before)}  =>  {_text(replay, replay.focus)}"
    yield f"to    {_text(replay, replay.move(''))}"


def _text(replay: Replay, root: int) -> str:
    text = ""
    pending: list[int | str] = [root]
    while pending and len(text) < _WIDTH:
        item = pending.pop()
        if isinstance(item, str):
            text += item
            continue
        head, *children = replay.terms[item]
        text += "(no branch)" if head is None else spell(head)
        if children:
            pending += ")", *[item for child in children[::-1] for item in (child, ", ")][:-1], "("
    return text + ("..." if pending else "")
