"""The manual's examples run and print what it shows, its commands exist, and its links lead somewhere.

Each page runs from top to bottom in a folder of its own, which holds `examples/`. A page that links to the tutorial
also starts with the files that the tutorial's Python writes. How to write a block:

- `python` runs, and shares its names with the page's later blocks. A `text` block right after it is what it prints.
- `console` runs each `$ command`, and the lines below it are what it prints. `...` stands for any lines if it is alone
  on its line, and else for any part of one. A command that is shown without output must not fail (exit code 2 for
  dtbdd). `$ echo $?` shows the last exit code.
- A block whose first line is a comment with just a file's name, such as `# domain.toml`, is saved as that file.
- No other block runs. A `dtbdd` command there must parse, and one in a sentence or a table must name real options.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from functools import cache
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from dtbdd.cli.main import COMMANDS, command_named
from dtbdd.cli.output import EXIT_ERROR

ROOT = Path(__file__).parent.parent
README, TUTORIAL = ROOT / "README.md", ROOT / "docs/tutorial.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
SHELL_SIGNS = {"|", "||", "&&", ";", ">", ">>", "<"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def spans(page, *kinds):
    return [span for token in tokens(page) for span in token.children or [] if span.type in kinds]


def links(page):
    """Each link within the project, as its file and its anchor."""
    for span in spans(page, "link_open", "image"):
        address = span.attrs.get("href") or span.attrs["src"]
        if "://" not in address:
            path, _, anchor = address.partition("#")
            yield (page.parent / path).resolve() if path else page.resolve(), anchor


def anchors(page):
    """The anchors that GitHub gives to the page's headings."""
    found = set()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            title = "".join(span.content for span in heading.children)
            anchor = stem = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{stem}-{repeats}"
            found.add(anchor)
    return found


def file_name(block):
    named = re.match(r"(?:#|--|//) ([\w-]+\.\w+)\n", block.content)
    return named and named[1]


def shows(shown, printed):
    """Whether the page's lines are the printed ones, but for what `...` leaves out."""
    pattern = ""
    for line in shown.strip("\n").splitlines():
        if line.strip() == "...":
            pattern += r"(?:.*\n)*?"
        else:
            pattern += ".*".join(map(re.escape, line.rstrip().split("..."))) + r"\n"
    lines = "".join(line.rstrip() + "\n" for line in printed.strip("\n").splitlines())
    return re.fullmatch(pattern, lines) is not None


def run_console(transcript, cli):
    code = None
    for step in re.split(r"^\$ ", transcript.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, _, shown = step.partition("\n")
        words = shlex.split(command, comments=True)
        if words == ["echo", "$?"]:
            printed, failed = str(code), False
        elif words[0] == "dtbdd" and SHELL_SIGNS.isdisjoint(words):
            code, out, err = cli(*words[1:])
            printed, failed = out + err, code == EXIT_ERROR
        else:
            done = subprocess.run(command, shell=True, capture_output=True, encoding="utf-8", timeout=120)
            code, printed, failed = done.returncode, done.stdout + done.stderr, done.returncode != 0
        if shown.strip(". \n"):
            assert shows(shown, printed), f"$ {command}\n{printed}"
        else:
            assert not failed, f"$ {command}\n{printed}"


@pytest.fixture(scope="module")
def tutorial_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    names = {"__name__": "example"}
    with chdir(folder):
        for block in tokens(TUTORIAL):
            if block.info == "python":
                exec(compile(block.content, TUTORIAL.name, "exec"), names)
    return folder


@each_page
def test_examples_run_and_print_what_is_shown(page, cli, capsys, request, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if any(path == TUTORIAL.resolve() for path, _ in links(page)):
        shutil.copytree(request.getfixturevalue("tutorial_files"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {"__name__": "example"}
    printed = None  # By the Python block just above.
    for block in tokens(page):
        above, printed = printed, None
        if block.type != "fence":
            continue
        if name := file_name(block):
            Path(name).write_text(block.content, encoding="utf-8")
        elif block.info == "python":
            capsys.readouterr()
            exec(compile(block.content, f"{page.name}, block at line {block.map[0] + 1}", "exec"), names)
            printed = capsys.readouterr().out
        elif block.info == "text" and above is not None:
            assert shows(block.content, above), above
        elif block.info == "console":
            run_console(block.content, cli)
    names.clear()  # dd complains if the garbage collector frees a manager before its functions.


@each_page
def test_commands_that_are_not_run_parse(page):
    for block in tokens(page):
        if block.type != "fence" or block.info not in ("", "sh", "yaml"):
            continue
        text = re.sub(r"\\\n|\n +(?=--)", " ", block.content)
        for name, rest in re.findall(r"(?:^ *|run: |&& )dtbdd ([a-z]+)\b([^\n|&>]*)", text, re.MULTILINE):
            assert name in COMMANDS
            command = command_named(name)
            command.make_parser(click.Context(command)).parse_args(shlex.split(rest, comments=True))


@each_page
def test_commands_in_the_text_name_real_options(page):
    for span in spans(page, "code_inline"):
        if re.match(r"dtbdd [a-z]+( |$)", span.content):
            assert span.content.split()[1] in COMMANDS
        name, _, rest = span.content.removeprefix("dtbdd ").partition(" ")
        if name in COMMANDS:
            known = {flag for option in command_named(name).params for flag in option.opts + option.secondary_opts}
            assert set(re.findall(r"(?<![\w-])--[a-z][\w-]*", rest)) <= known | {"--help"}, span.content


@each_page
def test_links_and_named_files_exist(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    for span in spans(page, "code_inline"):
        named = re.fullmatch(r"(dtbdd|ensembles|tests|benchmarks|examples|docs)/[\w./-]+", span.content)
        if named and not (ROOT / span.content).exists():
            broken.append(span.content)
    assert broken == []


def test_the_way_through_the_tutorial_to_any_guide_is_under_400_lines():
    def lines(page):
        return len(page.read_text(encoding="utf-8").splitlines())

    guides = {page.resolve() for page in (ROOT / "docs/guides").glob("*.md")}
    assert {TUTORIAL.resolve(), *guides} <= {path for path, _ in links(README)}
    assert lines(README) + lines(TUTORIAL) + max(map(lines, guides)) < 400


def test_every_page_can_be_reached_from_the_readme():
    reached, waiting = set(), [README.resolve()]
    while waiting:
        page = waiting.pop()
        if page.suffix == ".md" and page.exists() and page not in reached:
            reached.add(page)
            waiting += [path for path, _ in links(page)]
    assert {page.resolve() for page in PAGES} - reached == set()


@pytest.mark.parametrize(
    ("shown", "same"),
    [("a 1\nb\nc", True), ("a ...\n...\nc", True), ("...\nb\n...", True), ("a 1\nb", False), ("a ...\nc", False)],
)
def test_only_dots_leave_output_out(shown, same):
    assert shows(shown, "a 1\nb\nc\n") == same
