"""The tables on which one family's verdicts are tried, and its witnesses. A fault reads "kind: evidence"."""

import functools
from dataclasses import replace

import numpy as np

from tests.soak.data import CODES, ROWS, Layout
from tests.soak.handing import LINK_ERROR, altered, hand, labels_differ, layouts, paired_scores
from tests.soak.rule import OVERFLOWS, Claim, Rule, in_types, shown


class Judge:
    """`rows` start with the training rows. `asked` holds the options that `compare` was given."""

    def __init__(self, table, rows):
        self.table, self.rows, self.rule = table, rows, Rule()
        codes = np.zeros(len(rows)) if table.layout.nominal is None else rows[:, table.layout.nominal]
        marks = {
            "unseen": codes == CODES,
            "no category": np.isnan(codes),
            "infinite": np.isinf(rows).any(axis=1),
            "huge": (np.abs(rows) > OVERFLOWS).any(axis=1),
            "missing": np.isnan(rows).any(axis=1),
            "training": np.arange(len(rows)) < ROWS,
        }
        self.parts = {}
        for number, marked in enumerate(zip(*marks.values(), strict=True)):
            name = " ".join(kind for kind, is_so in zip(marks, marked, strict=True) if is_so)
            self.parts.setdefault(name or "plain", []).append(number)
        self._tables, self._on_codes = functools.cache(self._make_tables), functools.cache(_on_codes)
        self._on_frame_codes = functools.cache(_on_frame_codes)

    def _make_tables(self, layout, dtype, is_data):
        found = []
        for name, numbers in self.parts.items():
            table = layout.shaped(self.rows[numbers])
            found += in_types(name, table, dtype, layout=layout, is_data=is_data and "training" in name)
        if layout.categories and "plain" in self.parts:
            table = layout.shaped(self.rows[self.parts["plain"]], backwards=True)
            found += in_types("backwards", table, dtype, layout=layout)
        if layout.words and "no category" in self.parts:
            table = layout.shaped(self.rows[self.parts["no category"]])
            found += in_types("None", table.assign(**{layout.names[layout.nominal]: None}), dtype, layout=layout)
        return found

    def tables(self, pair, dtype=None, has_data=False):
        for number, layout in enumerate(layouts(pair)):
            if _is_only_for_our_graph(layout, pair):
                continue
            for handed in self._tables(layout, dtype, has_data and number == 0):
                # XGBoost may take an unseen category for another one, which it documents as an error.
                if not (handed.name.startswith("unseen") and any(subject.misreads(None) for subject in pair)):
                    yield handed

    def fault_in_green(self, claim, pair, dtype=None, has_data=False):
        for one, other in pair, pair[::-1]:
            known = () if one.library == "written" else one.layout.categories  # Our graph takes any value.
            if lost := [value for value in known or () if other.misreads(value)]:
                return f"category: {other.name} rejects or misreads {lost}"
        tables = self.tables(pair, dtype, has_data)
        if {subject.library for subject in pair} == {"catboost", "onnx"}:
            # CatBoost exports only a model that never looks at its categories.
            pair = tuple(self._on_codes(subject, layouts(pair)[0]) for subject in pair)
        return self.rule.fault(claim, self._given_codes(pair), tables)

    def _given_codes(self, pair):
        """Beside a library that takes a frame's codes, the first line says that a graph must get those too."""
        if not any(subject.takes_frame_codes for subject in pair):
            return pair
        return tuple(self._on_frame_codes(subject) if subject.is_graph else subject for subject in pair)

    def fault_in_equivalent(self, result, pair, asked):
        if asked.get("strict") and result.band is not None:
            return "strict: equivalent with a tie band"
        if kinds := {caveat.kind for caveat in result.caveats} - {"ties"}:
            return f"caveat: equivalent in spite of {sorted(kinds)}"
        dtype = asked["domain"].dtype
        fault = self.fault_in_green(Claim.of(result), pair, dtype, "data" in asked)
        if fault is None and "score" in result.scope.compared:
            return self._fault_in_tolerance(pair, dtype)
        return fault

    def _fault_in_tolerance(self, pair, dtype):
        """A true bound is not enough: by default it may only allow for rounding."""
        for handed in self.tables(pair, dtype):
            outputs = [self.rule.answers(subject, handed) for subject in self._given_codes(pair)]
            if None in outputs:
                continue
            for scores in paired_scores(pair, outputs) or ():
                size, allowed = np.fmax(np.abs(scores.left), np.abs(scores.right)), self._explicable(pair, scores)
                allowed = (allowed + LINK_ERROR) * (1 + size) if scores.linked else allowed + size * 2.0**-50
                if not ((scores.gap <= allowed) | (scores.gap == 0)).all():
                    return f"tolerance: a gap of {scores.gap.max()} on a table like {shown(handed.table)}"
        return None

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
        for how in None, "as it is", "in order", "renamed":
            for layout, table in _witness_tables(witness, pair, by_code):
                tables = [table if how is None else altered(subject, table, layout, how) for subject in pair]
                outputs = list(map(hand, pair, tables))
                if any("rejects" in claim for claim in claims):
                    if _shows_rejection(pair, outputs, claims, witness.row):
                        return None
                elif None not in outputs:
                    as_claimed = functools.partial(_as_claimed, is_run=result.engine == "running")
                    if all(map(as_claimed, pair, claims, outputs)) and _shows_difference(pair, outputs, claims, asked):
                        return None
                    seen.append(f"{shown(table)} gives {outputs[0]} and {outputs[1]}")
            if seen and how is None:
                break
        return f"witness: {witness.input} claims {claims}, but {seen[0] if seen else 'no table shows that'}"


def _is_only_for_our_graph(layout, pair):
    """It lists a category that is unseen to XGBoost, which documents that as an error."""
    is_misread = any(subject.misreads(value) for subject in pair for value in layout.categories or ())
    return is_misread and any(subject.library == "written" for subject in pair)


def _on_codes(subject, layout):
    return replace(subject, run=lambda table: subject.run(altered(subject, table, layout, "as it is")))


def _on_frame_codes(subject):
    def run(table):
        if hasattr(table, "columns"):
            for name in table.select_dtypes("category"):
                if not subject.layout.words:
                    table = table.assign(**{name: table[name].cat.codes.replace(-1, np.nan)})
        return subject.run(table)

    return replace(subject, run=run)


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
    """One model takes the row. The other raises, or misreads a category that the first lists, or has no list."""
    side = int("rejects" in claims[1])
    refuser, other = pair[side], pair[1 - side]
    if outputs[1 - side] is None:
        return False
    if outputs[side] is None:
        return True
    value = None if other.layout.nominal is None else row[other.layout.nominal]
    return value in (other.layout.categories or ()) and (refuser.misreads(value) or not refuser.layout.categories)


def _as_claimed(subject, claim, real, is_run):
    if "label" in claim and real.label is not None and claim["label"] != real.label[0]:
        return False
    if "output" not in claim or real.values is None:
        return True
    if len(claim["output"]) == 1 and real.values.shape[1] > 2:  # Beside a model that gives only a class index.
        return claim["output"][0] == real.values[0].argmax()
    width = min(len(claim["output"]), real.values.shape[1])
    claimed, slack = claim["output"][-width:], LINK_ERROR * (subject.link != "identity" or bool(subject.classes))
    # A map has no order, and models that are only run are shown in the first one's order of classes.
    orders = [claimed, claimed[::-1]] if subject.library == "onnx" or is_run else [claimed]
    return any(np.allclose(x, real.values[0, -width:], rtol=1e-5, atol=slack, equal_nan=True) for x in orders)


def _shows_difference(pair, outputs, claims, asked):
    if asked["on"] != "score" and labels_differ(pair, outputs)[0]:
        return True
    if asked["on"] == "label" and all(found.label is not None for found in outputs):
        return False
    paired = paired_scores(pair, outputs)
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
