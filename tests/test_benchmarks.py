"""The benchmarks need peers that CI does not install, so only their imports and their page are tried here."""

import ast
import importlib
import json
from pathlib import Path

import pytest

from benchmarks import page, summary

FILES = sorted((Path(__file__).parent.parent / "benchmarks").glob("*.py"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_what_a_benchmark_imports_from_the_project_exists(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in ("dtbdd", "ensembles"):
            names = [alias.name for alias in node.names]
            module = importlib.__import__(node.module, fromlist=names)
            assert [name for name in names if not hasattr(module, name)] == []


def stored_results():
    return {path.stem: json.loads(path.read_text()) for path in (FILES[0].parent / "results").glob("*.json")}


@pytest.mark.parametrize("race", summary.RACES, ids=lambda race: race.job)
def test_each_line_of_the_summary_finds_its_times(race):
    assert summary.speed_ups(race, summary.find_table(stored_results(), race.benchmark, race.table))


def test_the_page_has_the_summary_of_the_stored_results():
    text = (FILES[0].parent.parent / "docs/benchmarks.md").read_text(encoding="utf-8")
    assert "\n".join(page.summary(stored_results())) in text


def test_the_summary_takes_the_quicker_peer_and_names_losses():
    rows = [["won", 1, "> 20", 8.0], ["lost", 4, 2, "> 20"], ["open", "> 20", "> 20", "> 20"], ["alone", 1, "", ""]]
    table = {"title": "The largest gap", "columns": ["pair", "dtbdd", "Veritas", "CP-SAT"], "rows": rows}
    _, grid = page.summary({"gaps": {"tables": [table]}})
    assert grid.splitlines()[2].endswith("| Veritas or CP-SAT | 2 | 0.5 to 8 | 1 of 2: lost |")


def test_the_page_is_written_without_results(tmp_path):
    page.write({}, tmp_path, tmp_path)
    assert "speed-up" not in (tmp_path / "benchmarks.md").read_text()
