"""The comment for a review, as a CommonMark parser reads it."""

import json

import pytest
from markdown_it import MarkdownIt

import dtbdd
from dtbdd.space.values import spell
from tests.changes.retraining import X, Y, model
from tests.report.models import LOAN, ODD_NAMES, STRICTER

NAMES = [*ODD_NAMES, "a|b", "*a* _b_ ~~c~~ `d", "[a](b) ![c](d)", "@team #12 :tada: www.example.org", "&amp; $x$ \\"]


def inline_tokens(markdown):
    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown)
    assert "html_block" not in {token.type for token in blocks}
    return [token for block in blocks for token in block.children or ()]


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text(name):
    word = json.dumps(name)
    old, new = dtbdd.parse(f"[{word} < 30](a, a)"), dtbdd.parse(f"[{word} < 40](a, {word})")
    rows = {name: list(range(60)), "c": [name, "b"] * 30}
    results = dtbdd.diff(old, new, rows, by="c", max_flips=0), dtbdd.compare(old, new), dtbdd.check(new, ignores=[name])
    for found in results:
        tokens = inline_tokens(dtbdd.to_markdown(found, (name, name)))
        assert {token.type for token in tokens} <= {"text", "code_inline", "strong_open", "strong_close"}
        assert "".join(token.content for token in tokens).count(spell(name)) >= 2
        assert not any(mark in own.content for own in tokens if own.type == "text" for mark in ("@team", "#12", "www."))


def test_the_comment_fits_a_screen_and_leads_with_the_gate():
    found = dtbdd.diff(model(), model("two"), X, target=Y, by=["years old", "region"], max_flips=0.05)
    lines = [line for line in dtbdd.to_markdown(found).splitlines() if line]
    titles = ["Gate: EXCEEDED", "Labels", "Segments", "Groups", "Better or worse", "Outputs", "The worst case"]
    assert [line.removeprefix("#### ") for line in lines if line.startswith("####")] == titles
    assert len(lines) <= 50 and found.segments[0].rule in lines[1]


def test_each_command_writes_one_with_its_record(cli, tmp_path):
    old, new, comment = tmp_path / "old.dt", tmp_path / "new.dt", tmp_path / "comment.md"
    old.write_text(LOAN), new.write_text(STRICTER)
    digest = dtbdd.diff(old, new).provenance["left"]["sha256"]
    for line, code in (["compare", old, new], 1), (["diff", old, new], 0), (["check", old, "--ignores", "age"], 1):
        assert cli(*line, "--markdown", comment, "--html", tmp_path / "page.html").code == code
        assert all(part in comment.read_text() for part in (f"`{old}`", digest[:12], dtbdd.__version__))
        assert all(part in (tmp_path / "page.html").read_text() for part in (digest, "timeout = 60", dtbdd.__version__))
        assert cli(*line, "--markdown", old).code == cli(*line, "--markdown", comment, "--html", comment).code == 2
    assert old.read_text() == LOAN
