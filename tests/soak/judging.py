"""Hold a verdict to what the real libraries give on the same table. A fault reads "kind: evidence"."""

import functools
import itertools
from dataclasses import replace

import numpy as np

from tests.soak.data import CODES, ROWS, Layout
from tests.soak.handing import LINK_ERROR, hand, labels_differ, layouts, paired_scores, tied

ALTERATIONS = frozenset({"codes", "order", "position"})


class Judge:
    """`rows` start with the training rows. `asked` holds the options that `compare` was given."""

    def __init__(self, table, rows):
        self.table, self.rows = table, rows
        self.float32 = ((rows.astype(np.float32) == rows) | np.isnan(rows)).all(axis=1)
        # A library rejects a whole table, so the rows that it may reject go apart.
        codes = np.zeros(len(rows)) if table.layout.nominal is None else rows[:, table.layout.nominal]
        kinds = np.select([codes == CODES, np.isnan(codes), np.isnan(rows).any(axis=1)], [3, 2, 1])
        parts = {"plain": 0, "missing": 1, "no category": 2, "unseen": 3, "backwards": 0}
        self.parts = {name: np.flatnonzero(kinds == kind) for name, kind in parts.items() if (kinds == kind).any()}
        self._outputs = functools.cache(self._run)

    def _run(self, subject, layout, part, excuses):
        return hand(subject, layout.shaped(self.rows[self.parts[part]], part == "backwards"), layout, excuses)

    def fault_in_equivalent(self, result, pair, asked):
        caveats = frozenset(caveat.kind for caveat in result.caveats)
        if asked.get("strict") and caveats:
            return f"strict: equivalent in spite of {sorted(caveats)}"
        for one, other in pair, pair[::-1]:
            known = () if one.library == "written" else one.layout.categories  # Our graph takes any value.
            if lost := [value for value in known or () if other.misreads(value)]:
                return f"category: {other.name} rejects or misreads {lost}"
        if {subject.library for subject in pair} == {"catboost", "onnx"}:
            caveats |= {"codes"}  # CatBoost exports only a model that never looks at its categories.
        shared = False
        for layout, part in itertools.product(layouts(pair), self.parts):
            if part == "backwards" and not layout.categories:
                continue
            if part == "unseen" and any(subject.misreads(None) for subject in pair):
                continue
            outputs = [self._outputs(subject, layout, part, caveats & ALTERATIONS) for subject in pair]
            if None not in outputs:
                shared |= part == "plain"
                if fault := self._fault_in_part(result, pair, asked, caveats, layout, part, outputs):
                    return fault
        return None if shared else "no table: one library or the other rejects each table"

    def _fault_in_part(self, result, pair, asked, caveats, layout, part, outputs):
        numbers = self.parts[part]
        given = (numbers < ROWS) & ("data" in asked and layout == layouts(pair)[0] and part != "backwards")
        in_scope = self.float32[numbers] | (asked["domain"].dtype != "float32" and ("float32" not in caveats) | given)
        if layout.categories:  # The scope leaves out what XGBoost does not list.
            unlisted = [code for code, value in enumerate(layout.categories) if any(s.misreads(value) for s in pair)]
            in_scope &= ~np.isin(self.rows[numbers, layout.nominal], unlisted)
        for kind, wrong in self._contradictions(result, pair, asked, caveats, outputs, given).items():
            suspects = np.flatnonzero(wrong & in_scope)
            for at in sorted(suspects, key=lambda at: not self.float32[numbers[at]])[:20]:
                # Verdicts speak of single rows, and onnxruntime rounds differently in batches.
                table = layout.shaped(self.rows[numbers[[at]]], part == "backwards")
                alone = [hand(subject, table, layout, caveats) for subject in pair]
                if self._contradictions(result, pair, asked, caveats, alone, given[[at]])[kind][0]:
                    kind += "" if self.float32[numbers[at]] else " on float64"
                    return f"{kind}: {_shown(table)} ({part}) gives {alone[0]} and {alone[1]}; tol {result.tol}"
        return None

    def _contradictions(self, result, pair, asked, caveats, outputs, given):
        wrong = {}
        if asked["on"] != "score":
            excused = (tied(outputs[0]) | tied(outputs[1])) & ~given & ("ties" in caveats)
            wrong["label"] = labels_differ(pair, outputs) & ~excused
        if asked["on"] != "label":
            paired = paired_scores(pair, outputs, "classes" in caveats)
            if paired is None:
                return wrong | {"outputs": np.ones(len(given), dtype=bool)}
            claimed = (result.tol + (result.rounding or 0)) * (1 + 1e-9)
            wrong["score"] = wrong["tolerance"] = np.zeros(len(given), dtype=bool)
            for scores in paired:
                for kind, allowed in ("score", claimed), ("tolerance", self._explicable(pair, scores)):
                    size = np.fmax(np.abs(scores.left), np.abs(scores.right))
                    allowed = (allowed + LINK_ERROR) * (1 + size) if scores.linked else allowed + size * 2.0**-50
                    wrong[kind] = wrong[kind] | ~((scores.gap <= allowed) | (scores.gap == 0)).all(axis=1)
        return wrong

    def _explicable(self, pair, scores):
        """A generous bound on what float32 explains in each row, whatever `tol` claims.

        Ordinary leaves are no larger than the targets' spread or a few dozen logits, and a huge one counts only in the
        rows that reach it. A shared base counts only if a model stores float32.
        """
        size = np.fmax(np.abs(scores.left), np.abs(scores.right))
        if any(subject.stores_float32 for subject in pair):
            size = size + abs(self.table.base)
        else:
            size = np.minimum(size, np.abs(size - self.table.base))
        size = size.max(axis=1, keepdims=True)
        return 2.0**-19 * (np.ptp(self.table.signal) + 30 + (0 if scores.linked else size))

    def fault_in_different(self, result, pair, asked):
        witness, seen = result.witness, []
        by_code = any(words in str(result.scope) for words in ("by code", "take codes"))
        claims = witness.left, witness.right
        numbers = [x for at, x in enumerate(witness.row) if at in self.table.numeric and x == x]
        if asked["domain"].dtype == "float32" and any(float(np.float32(x)) != x for x in numbers):
            return f"witness: {witness.input} is not float32"
        # Only where the libraries share no table may it be altered for one of them.
        for excuses in (), *(("codes", how) for how in ("", "order", "position")):
            for layout, table in _witness_tables(witness, pair, by_code):
                outputs = [hand(subject, table, layout, excuses) for subject in pair]
                if any("rejects" in claim for claim in claims):
                    if _shows_rejection(pair, outputs, claims, witness.row):
                        return None
                elif None not in outputs:
                    if all(map(_as_claimed, pair, claims, outputs)) and _shows_difference(pair, outputs, claims, asked):
                        return None
                    seen.append(f"{_shown(table)} gives {outputs[0]} and {outputs[1]}")
            if seen and not excuses:
                break
        return f"witness: {witness.input} claims {claims}, but {seen[0] if seen else 'no table shows that'}"


def _shown(table):
    return table.astype(object).to_dict("records")[0] if hasattr(table, "columns") else table[0].tolist()


def _witness_tables(witness, pair, by_code):
    """The witness as a table of one row, in each form that a user might give it."""
    for layout in layouts(pair):
        rows = [list(witness.row)]
        if layout.names and set(layout.names) == set(witness.input) and layout.names != tuple(witness.input):
            rows.append([witness.input[name] for name in layout.names])
        for row in rows:
            for form, coded in _coded(layout, row, by_code):
                if not any(isinstance(x, str) for x in coded):
                    for backwards in (False, True)[: 1 + bool(form.categories)]:
                        yield form, form.shaped(np.array([coded], dtype=float), backwards)


def _coded(layout, row, by_code):
    """The row with its category as a code, beside a layout that lists the category."""
    at = layout.nominal
    if not layout.categories or row[at] != row[at]:
        yield layout, row
        return
    value = row[at]
    if by_code and not isinstance(value, str):
        yield from [(layout, row)] * (value in range(CODES)) + [(Layout(None, at), row)]
        return
    if layout.words and not isinstance(value, str):  # An unseen value, or to CatBoost a word of digits.
        yield replace(layout, categories=(value,)), [*row[:at], 0, *row[at + 1 :]]
        value = str(value)
    listed = tuple(dict.fromkeys([*layout.categories, value])) if isinstance(value, str) == layout.words else (value,)
    yield replace(layout, categories=listed), [*row[:at], listed.index(value), *row[at + 1 :]]


def _shows_rejection(pair, outputs, claims, row):
    """One model lists the category and takes the row. The other raises, misreads it, or has no list."""
    side = int("rejects" in claims[1])
    refuser, other = pair[side], pair[1 - side]
    value = None if other.layout.nominal is None else row[other.layout.nominal]
    if outputs[1 - side] is None or value not in (other.layout.categories or ()):
        return False
    return outputs[side] is None or refuser.misreads(value) or not refuser.layout.categories


def _as_claimed(subject, claim, real):
    if "label" in claim and real.label is not None and claim["label"] != real.label[0]:
        return False
    if "output" not in claim or real.values is None:
        return True
    if len(claim["output"]) == 1 and real.values.shape[1] > 2:  # Beside a model that gives only a class index.
        return claim["output"][0] == real.values[0].argmax()
    width = min(len(claim["output"]), real.values.shape[1])
    claimed, slack = claim["output"][-width:], LINK_ERROR * (subject.link != "identity" or bool(subject.classes))
    orders = [claimed, claimed[::-1]] if subject.library == "onnx" else [claimed]  # A map has no order.
    return any(np.allclose(x, real.values[0, -width:], rtol=1e-5, atol=slack, equal_nan=True) for x in orders)


def _shows_difference(pair, outputs, claims, asked):
    if asked["on"] != "score" and labels_differ(pair, outputs)[0]:
        return True
    if asked["on"] == "label" and all(found.label is not None for found in outputs):
        return False
    paired = paired_scores(pair, outputs, by_position=False)
    if paired is None:
        return True
    if len(paired) == 2 and pair[0].link == "softmax":  # Removing the offset rounds.
        moved = outputs[0].raw != outputs[1].raw  # If one score stays, no offset explains the others.
        return bool(paired[1].gap.max() > 2.0**-48 * np.abs(paired[1].left).max() or moved.any() > moved.all())
    if any(scores.gap.max() > 0 for scores in paired):
        return True
    # A saturated link hides raw scores that differ, and some runtimes do not show those.
    hidden = len(paired) == 1 and paired[0].linked and all(subject.link != "step" for subject in pair)
    return hidden and claims[0].get("scores") != claims[1].get("scores")
