"""The generated pages of the reference are current and complete, and the JSON has the keys that it lists."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import dtbdd
import dtbdd.testing
import ensembles
from dtbdd.cli.main import COMMANDS

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "docs/reference"


def read(name):
    return (REFERENCE / name).read_text(encoding="utf-8")


def section(page, heading):
    """The text from a heading to the next one of any level."""
    return re.split(r"^#+ ", page.split(f"\n{heading}\n")[1], flags=re.MULTILINE)[0]


def quoted(text):
    return re.findall(r"`(\w+)`", text)


@pytest.mark.parametrize("name", ["commands.md", "python.md"])
def test_a_generated_page_is_current(name):
    pages = runpy.run_path(str(REFERENCE / "generate.py"))["PAGES"]
    assert read(name) == pages[name](), "run `make reference`"


def flags_in(text):
    """Those that start an item of a list, or are a link."""
    usages = re.findall(r"(?:^- |\[)`(-[^`]+)`", text, re.MULTILINE)
    return {flag for usage in usages for flag in re.findall(r"--[\w-]+", usage)}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_is_listed_with_the_options_of_its_help(command, cli):
    page = read("commands.md")
    own = section(page, f"## {command}")
    listed = flags_in(own)
    for heading in re.findall(r"all of \[(.+?)\]", own):
        listed |= flags_in(section(page, f"### {heading}"))
    usages = re.findall(r"^  (-\S+(?: \S+)*)", cli(command, "--help").out, re.MULTILINE)
    assert listed | {"--help"} == {flag for usage in usages for flag in re.findall(r"--[\w-]+", usage)}


@pytest.mark.parametrize("module", [dtbdd, ensembles, dtbdd.testing], ids=lambda module: module.__name__)
def test_every_public_name_is_listed(module):
    part = read("python.md").split(f"\n## {module.__name__}\n")[1].split("\n## ")[0]
    assert set(re.findall(r"^### (\w+)", part, re.MULTILINE)) == set(module.__all__)


def listed_keys(entry):
    """The top-level keys that json.md gives under a heading, or in the row of its table that starts with `entry`."""
    page = read("json.md")
    if entry.startswith("## "):
        text = section(page, entry)
        keys = {key for start in re.findall(r"^- (`.*?`):", text, re.MULTILINE) for key in quoted(start)}
    else:
        (text,) = re.findall(rf"^\| {re.escape(entry)} \|(.*)", page, re.MULTILINE)
        keys = set(quoted(text))
    if re.search(r"(The keys|those) of \[?compare", text):
        keys |= listed_keys("## compare")
    if "those of convert" in text:
        keys |= listed_keys("`convert`")
    return keys


# Per entry of json.md, commands of which the last prints those keys.
RUNS = {
    "## compare": "compare rule.dt rule-edited.dt",
    "## diff": "diff rule.dt rule-edited.dt",
    "## check": "check rule.dt --ignores age",
    "`crosscheck`": "crosscheck rule.dt rule-edited.dt",
    "`verify`, certificate": "compare rule.dt rule-reshaped.dt --certificate c; verify c rule.dt rule-reshaped.dt",
    "`verify`, proof": "prove rule.dt rule-reshaped.dt -o p; verify p rule.dt rule-reshaped.dt",
    "`convert`": "convert rule.dt -o rule.json",
    "`convert` to ONNX": "convert rule.dt -o rule.onnx",
    "`convert` to SQL or C": "convert rule.dt -o rule.c",
    "`domain`": "domain applicants.csv",
    "`vectors`": "vectors rule.dt -o rows.csv",
    "`vectors --check`": "vectors rule.dt -o v.csv; predict rule.dt v.csv -o a.csv; vectors rule.dt --check a.csv",
    "`info`": "info rule.dt",
    "`draw`": "draw rule.dt",
    "`rules`": "rules rule.dt",
    "`predict`": "predict rule.dt applicants.csv",
    "`learn`": "learn applicants.csv --target repaid",
    "`learn --compare-criteria`": "learn applicants.csv --target repaid --compare-criteria",
    "`learn --audit`": "learn applicants.csv --target repaid --audit rule.dt",
    "`simplify`": "simplify rule.dt",
    "`dedupe`": "dedupe rule.dt rule-edited.dt",
    "`prove`": "prove rule.dt rule-reshaped.dt",
    "`encode`": "encode rule.dt rule-edited.dt -o differ.cnf",
}


@pytest.fixture
def among_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples", tmp_path / "examples"))


@pytest.mark.parametrize("entry", RUNS)
def test_the_json_has_the_listed_keys(entry, cli, among_examples):
    for line in RUNS[entry].split(";"):
        printed = cli(*shlex.split(line), "--json").json
    assert set(printed) == listed_keys(entry)


def test_the_json_of_every_command_is_tried():
    assert {lines.split(";")[-1].split()[0] for lines in RUNS.values()} == set(COMMANDS)


def test_the_json_page_names_the_keys_of_the_parts_of_a_diff(cli, among_examples):
    Path("old.dt").write_text("[age < 30](1.5, 2.5)")
    Path("new.dt").write_text("[age < 45](1.5, 2.5)")
    options = "--data applicants.csv --by owner --max-gap 0.5 --probability --json"
    printed = cli("diff", "old.dt", "new.dt", *options.split()).json
    named = set(quoted(read("json.md")))
    parts = [printed[key] for key in ("witness", "scope", "data", "gap", "gate", "probability", "changes")]
    parts += [printed["regions"][0], printed["groups"][0], printed["gate"]["checks"][0], printed["provenance"]]
    assert {key for part in parts for key in part} - named == set()
