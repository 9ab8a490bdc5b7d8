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
    replay = Replay(proof.start)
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
        text += spell(head)
        if children:
            pending += ")", children[1], ", ", children[0], "("
    return text + "..." * bool(pending)
