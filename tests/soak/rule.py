"""The rule itself: after a green result, no ordinary table parts the real models by more than the stated bound.

A raise counts as an answer, and no caveat excuses anything. A fault reads "kind: evidence".
"""

import functools
from typing import NamedTuple

import numpy as np
import pandas as pd

from tests.soak.handing import hand, labels_differ, paired_scores, tied

OVERFLOWS = 2.0**63
LAST_DIGITS = 2.0**-50
MOST_SUSPECTS = 20


class Handed(NamedTuple):
    """A table whose rows are alike in what a library may raise on, since it rejects a whole table."""

    name: str
    table: object
    layout: object = None
    is_data: bool = False  # The user gave these rows.


class Claim(NamedTuple):
    """What a green result says. `bound` is None if it does not speak of the outputs."""

    labels: bool
    bound: float | None
    band: float | None = None

    @classmethod
    def of(cls, result):
        compared = result.scope.compared
        by_position = any("outputs by position" in words for words in result.scope.narrowings)  # The user's --on score.
        bound = result.bound if "score" in compared and not by_position else None
        return cls("label" in compared, bound, result.band)


def in_types(name, table, dtype, **facts):
    """`table` in each type of frame that the user's `dtype` leaves in scope."""
    frame = pd.DataFrame(table)
    numeric = frame.select_dtypes("float").columns
    numbers = frame[numeric].to_numpy()

    def cast(rows, kind):
        if not hasattr(table, "columns"):
            return table[rows].astype(kind)
        return table[rows].astype(dict.fromkeys(numeric, kind)).reset_index(drop=True)

    if dtype != "float32":
        yield Handed(name, table, **facts)
    if dtype != "float64":
        yield Handed(f"{name}, float32", cast(np.full(len(frame), True), np.float32), **facts | {"is_data": False})
    largest = 2**53 if hasattr(table, "columns") else 2**24  # LightGBM casts an array of integers, but no frame.
    whole = ((numbers == np.round(numbers)) & (np.abs(numbers) <= largest)).all(axis=1)
    if dtype is None and whole.any():
        yield Handed(f"{name}, int64", cast(whole, np.int64), **facts | {"is_data": False})


def rows_of(table, at):
    return table.iloc[at].reset_index(drop=True) if hasattr(table, "columns") else table[at]


def shown(table):
    return table.astype(object).to_dict("records")[0] if hasattr(table, "columns") else table[0].tolist()


class Rule:
    """It remembers each library's answers, as a model is in many pairs."""

    def __init__(self):
        self._tables = {}
        self._answer = functools.cache(lambda subject, key: hand(subject, self._tables[key]))

    def answers(self, subject, handed):
        self._tables[id(handed.table)] = handed.table
        return self._answer(subject, id(handed.table))

    def fault(self, claim, pair, tables):
        shared = False
        for handed in tables:
            outputs = [self.answers(subject, handed) for subject in pair]
            if None not in outputs:
                shared = True
                fault = _fault_in_answers(claim, pair, handed, outputs)
            else:
                fault = _fault_in_raising(pair, handed, outputs)
            if fault:
                return fault
        return None if shared else "no table: one library or the other rejects each table"


def _fault_in_raising(pair, handed, outputs):
    if outputs == [None, None]:
        return None
    raising, answering = pair if outputs[0] is None else pair[::-1]
    if answering.is_graph and not raising.is_graph:  # A graph has no way to raise.
        return None
    if _overflows(handed.table) or raising.cannot_be_asked(handed):
        return None
    return f"raise: only {raising.name} raises on tables like {shown(handed.table)} ({handed.name})"


def _overflows(table):
    numbers = pd.DataFrame(table).select_dtypes("number").to_numpy(dtype=float)
    return bool((np.abs(numbers) > OVERFLOWS).any())


def _fault_in_answers(claim, pair, handed, outputs):
    for kind, wrong in contradictions(claim, pair, outputs, handed.is_data).items():
        for at in np.flatnonzero(wrong)[:MOST_SUSPECTS]:
            # Verdicts speak of single rows, and onnxruntime rounds a stock graph differently in batches.
            table = rows_of(handed.table, [at])
            alone = [hand(subject, table) for subject in pair]
            if contradictions(claim, pair, alone, handed.is_data)[kind][0]:
                return f"{kind}: {shown(table)} ({handed.name}) gives {alone[0]} and {alone[1]}; claimed {claim}"
    return None


def contradictions(claim, pair, outputs, is_data):
    """For each part of the claim, the rows that contradict it."""
    wrong = {}
    if claim.labels:
        wrong["label"] = labels_differ(pair, outputs)
        if claim.band is not None and not is_data:
            wrong["label"] &= ~(tied(outputs[0], claim.band) & tied(outputs[1], claim.band))
    if claim.bound is not None:
        paired = paired_scores(pair, outputs)
        if paired is None:
            wrong["outputs"] = np.full(len(outputs[0].values), True)
        elif paired:
            # CatBoost's own loader misreads the last digit of some numbers in its JSON files.
            misread = LAST_DIGITS if any(subject.library == "catboost" for subject in pair) else 0
            wrong["bound"] = ~(paired[0].gap <= claim.bound + misread * (1 + np.abs(paired[0].left))).all(axis=1)
    return wrong
