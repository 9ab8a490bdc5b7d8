"""Every command's help is sorted, whole, and has examples that run."""

import shlex
import shutil
from pathlib import Path

import click
import pytest

import dtbdd
import ensembles
from dtbdd.cli.help import UNSORTED, Command
from dtbdd.cli.main import COMMANDS, command_named

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_explained_under_a_heading(name, cli):
    command, shown = command_named(name), cli(name, "--help").out
    groups = command.option_groups(click.Context(command))
    assert UNSORTED not in groups
    assert all(f"\n{heading}:\n" in shown for heading in groups)
    options = [own for own in command.params if isinstance(own, click.Option)]
    assert [own.name for own in options if not own.help or own.opts[-1] not in shown] == []


def test_an_option_without_a_heading_is_still_shown():
    command = Command("new", params=[click.Option(["--novel"])], examples=[])
    assert f"{UNSORTED}:\n  --novel" in command.get_help(click.Context(command))


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_run_as_printed(name, cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    examples = [shlex.split(line) for line in cli(name, "--help").out.rpartition(":\n")[2].splitlines()]
    assert ["dtbdd", name] in [words[:2] for words in examples]
    for _, *arguments in examples:
        done = cli(*arguments)
        assert done.code in (0, 1) and done.out, done.err


def test_the_version_is_the_changelog_s_latest(cli):
    assert cli("--version").out == f"dtbdd, version {dtbdd.__version__}\n"
    assert (ROOT / "CHANGELOG.md").read_text().split("\n## ")[1].startswith(f"{dtbdd.__version__}\n")


@pytest.mark.parametrize("package", [dtbdd, ensembles], ids=lambda package: package.__name__)
def test_every_public_name_has_a_docstring(package):
    assert [name for name in package.__all__ if not getattr(package, name).__doc__] == []
