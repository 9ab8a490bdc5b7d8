"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

import dtbdd
from dtbdd.cli.main import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_files_exist(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    links = [page.parent / link for link in re.findall(r"\]\(([\w./-]+\.\w+)[)#]", re.sub(r"`.*?`", "", text))]
    named = [ROOT / name for name in re.findall(r"`((?:dtbdd|ensembles|tests|benchmarks)/[\w./]+)`", text)]
    assert [str(path) for path in links + named if not path.exists()] == []


def test_the_readme_transcript_is_real(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    (transcript,) = (block for block in blocks(ROOT / "README.md", "console") if "examples/" in block)
    command, *lines = transcript.splitlines()
    assert cli(*command.split()[2:]).out.splitlines()[: len(lines)] == lines


def test_the_reference_names_every_command_option_and_export(cli):
    manual = "".join(page.read_text() for page in PAGES)
    options = {
        option
        for command in COMMANDS
        for option in re.findall(r"^  (?:-\w, )?(--[\w-]+)", cli(command, "-h").out, re.M)
    }
    assert [option for option in sorted(options - {"--help"}) if option not in manual] == []
    reference = (ROOT / "docs/reference.md").read_text()
    assert [name for name in [*COMMANDS, *dtbdd.__all__] if f"`{name}" not in reference] == []
