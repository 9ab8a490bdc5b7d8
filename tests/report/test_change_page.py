"""The page of a diff shows what the text does, in the order that a reviewer needs."""

import html
import json
import re
from dataclasses import replace

import dtbdd
from dtbdd.report import witness_pictures
from dtbdd.report.wording.changes import answer
from tests.changes.retraining import X, Y, model
from tests.report.models import LOAN, ODD_NAMES, STRICTER


def test_the_page_has_the_parts_of_the_text_in_order(tmp_path):
    old, new = (tmp_path / name for name in ("old.txt", "new.txt"))
    model().booster_.save_model(old), model("two").booster_.save_model(new)
    domain = dtbdd.Domain(features={"years_old": {"max": 70}})
    found = dtbdd.diff(old, new, X, target=Y, by="region", domain=domain, radius=0, max_flips=0.01, replay=True)
    page = dtbdd.to_html(found)
    parts = ["gate", "decisions", "segments", "groups", "target", "outputs", "gap", "details", "record"]
    assert re.findall(r'<section class="(\w+)', page) == parts
    shown = " ".join(html.unescape(re.sub("<.*?>", "", page)).split())
    assert answer(found).startswith(f"{len(found.flipped_rows)} of 1,500 rows") and answer(found) in shown
    text = str(found)
    blocks = [block for block in text.split("\n\n") if re.match("Gate|Data|Segments|Replay|Scope", block)]
    lines = [" ".join(line.split()).removeprefix("1. ") for block in blocks for line in block.splitlines()[1:]]
    assert len(blocks) == 5 and "outside your domain" in text
    assert [line for line in lines if line not in shown] == []
    assert all(part in shown for part in (found.gap.summary, found.gap.output.summary, dtbdd.__version__))
    assert all(found.provenance[side]["sha256"] in shown for side in ("left", "right"))


def test_names_in_segments_and_plots_stay_text():
    for name in ODD_NAMES[0], ODD_NAMES[-1]:
        word = json.dumps(name)
        rows = {name: list(range(60)), "c": [name, "b"] * 30}
        for new, options in (
            (f"[{word} < 30](0, [c in {{{word}}}](1, 0))", {"cutoff": 0.5}),
            (f"[{word} < 40](0, {word})", {}),
        ):
            found = dtbdd.diff(dtbdd.parse(f"[{word} < 30](0, 0)"), dtbdd.parse(new), rows, **options)
            page = dtbdd.to_html(found)
            assert name in found.segments[0].rule and name not in page


def test_past_the_time_out_the_page_has_no_map_and_says_so(monkeypatch):
    monkeypatch.setattr(witness_pictures, "SMALL", 0)
    found = dtbdd.diff(dtbdd.parse(LOAN), dtbdd.parse(STRICTER))
    late = replace(found, result=replace(found.result, seconds=61))
    pages = [dtbdd.to_html(own) for own in (found, late)]
    assert [('class="maps"' in page, "time ran out" in page) for page in pages] == [(True, False), (False, True)]
