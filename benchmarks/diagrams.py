"""BDDs as models: Theorem 16's function, whose tree has 2^(n+1) - 2 nodes."""

import random
import time
from functools import partial
from typing import Any

import dtbdd
from benchmarks.harness import Table, timed
from dtbdd.diagrams.conversion import new_manager


def _bdd(terms: list[int]) -> Any:
    """In a manager of its own, with the variables in the order of the terms."""
    manager = new_manager(reordering=False)
    manager.declare(*(f"{letter}{i}" for i in terms for letter in "pq"))
    return manager.add_expr(" | ".join(f"(p{i} & q{i})" for i in terms))


def _by_hand(a: Any, b: Any) -> bool:
    return bool(a == (b if b.bdd is a.bdd else b.bdd.copy(b, a.bdd)))


def run(quick: bool) -> list[Table]:
    terms, rows = list(range(30)), []
    whole, shuffled = _bdd(terms), _bdd(random.Random(0).sample(terms, len(terms)))
    others = {"itself": whole, "its terms reordered": shuffled, "one term less": _bdd(terms[:17] + terms[18:])}
    for name, other in others.items():
        first, result = timed(partial(dtbdd.compare, whole, other), clock=time.process_time)
        again, _ = timed(partial(dtbdd.compare, whole, other), 1 if quick else 5, time.process_time)
        peer, same = timed(partial(_by_hand, whole, other), 1 if quick else 5, time.process_time)
        assert bool(result) == same
        rows.append([name, result.verdict.value, first, again, peer])
    return [
        Table(
            "A BDD against a BDD",
            "Theorem 16's function at n = 30 as a BDD of 61 nodes, against BDDs in managers of their own; processor"
            " seconds. The first call of all includes dtbdd's imports. dd alone copies one BDD into the other's manager"
            " and tests for identity, with no scope and no witness.",
            ["against", "verdict", "dtbdd, first call", "dtbdd, again", "dd alone"],
            rows,
            [f"The slowest comparison takes {max(row[2] for row in rows):.2f} s."],
        )
    ]
