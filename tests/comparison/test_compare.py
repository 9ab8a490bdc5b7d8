"""`compare` as users meet it: the answer's form, the exit codes, and bad input."""

import os
import pickle
import subprocess
import sys
import threading

import pytest

import dtbdd
from dtbdd.checkers.protocol import Engine, Outcome, Verdict
from dtbdd.running import progress


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = {
        "a": "p(q(true, false), false)",
        "b": "q(p(true, false), false)",
        "c": "p(true, false)",
        "bad": "p(1,\n 2 3)",
    }
    for name, text in (texts | {"empty": "", "vote": "majority(p(1, 0), q(1, 0))"}).items():
        (tmp_path / f"{name}.dt").write_text(text)


pytestmark = pytest.mark.usefixtures("models")


@pytest.mark.parametrize(
    ("arguments", "code", "verdict"),
    [(["b.dt"], 0, "equivalent"), (["c.dt"], 1, "different"), (["b.dt", "--timeout", "0"], 3, "unknown")],
)
def test_exit_codes_and_keys(cli, arguments, code, verdict):
    done = cli("compare", "a.dt", *arguments, "--json")
    assert (done.code, done.json["verdict"]) == (code, verdict)
    assert done.json.keys() >= {"verdict", "exact", "tol", "engine", "seconds", "scope", "witness"}
    assert cli("compare", "a.dt", *arguments).out.startswith(verdict.upper())


def test_the_text_has_the_witness_with_both_paths_and_then_the_scope(cli):
    text = cli("compare", "a.dt", "c.dt").out
    places = [
        text.index(part)
        for part in ("DIFFERENT", "p = 1, q = 0", "class false", "path: p, not q", "class true", "Scope")
    ]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bad.dt"], "bad.dt: line 2, column 4"),
        (["none.dt"], "none.dt: no such file"),
        (["empty.dt"], "empty.dt: the file is empty"),
        (["."], "directory"),
        (["b.dt", "--engine", "fast"], "no engine 'fast'"),
        (["vote.dt", "--engine", "zantema"], "does not apply"),
        (["b.dt", "--tol", "nan"], "tol must be"),
        (["b.dt", "--timeout", "-1"], "timeout must be"),
        (["b.dt", "--on", "score"], "no score to compare"),
        ([], "Missing argument"),
    ],
)
def test_bad_input_gets_one_line(cli, arguments, message):
    done = cli("compare", "a.dt", *arguments, "--json")
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert message in done.json["error"]["message"]


def test_unknown_is_neither_true_nor_false():
    with pytest.raises(dtbdd.Error, match="unknown"):
        bool(dtbdd.compare("a.dt", "b.dt", timeout=0))
    assert pickle.loads(pickle.dumps(dtbdd.assert_equivalent("a.dt", "b.dt")))
    for other, timeout in ("c.dt", 60), ("b.dt", 0):
        with pytest.raises(AssertionError):
            dtbdd.assert_equivalent("a.dt", other, timeout=timeout)


def test_a_wrong_engine_shows_in_crosscheck_and_its_witness_is_not_believed(cli, monkeypatch):
    def answering(verdict):
        return Engine("cockett", lambda question: None, lambda q, budget: Outcome(verdict, q.grid.sizes * 0))

    monkeypatch.setattr("dtbdd.checkers.cockett.ENGINE", answering(Verdict.EQUIVALENT))
    assert cli("crosscheck", "a.dt", "c.dt").code == 4
    monkeypatch.setattr("dtbdd.checkers.cockett.ENGINE", answering(Verdict.DIFFERENT))
    assert dtbdd.compare("a.dt", "b.dt", engine="cockett").verdict == "unknown"


@pytest.mark.parametrize(
    ("failure", "code"), [(RuntimeError("oops"), 2), (MemoryError(), 2), (KeyboardInterrupt(), 130)]
)
def test_a_failure_never_exits_as_different(cli, monkeypatch, failure, code):
    def fail(*arguments, **options):
        raise failure

    monkeypatch.setattr("dtbdd.comparison.compare.compare", fail)
    assert cli("compare", "a.dt", "b.dt").code == code


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_or_a_closed_pipe_gives_no_traceback():
    command = [sys.executable, "-c", "from dtbdd.cli.main import main; main()", "compare", "a.dt", "c.dt"]
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(writer, "w") as closed:
        for output in full, closed:
            done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
            assert (done.returncode, "Traceback" in done.stderr, "Exception" in done.stderr) == (2, False, False)


def test_progress_shows_on_a_terminal_only(capsys, monkeypatch):
    with progress.progress_display() as listener:
        assert listener is None
    shown = threading.Event()
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr("rich.status.Status.update", lambda self, text: "between 1 and 2" in text and shown.set())
    with progress.progress_display() as listener:
        listener("search", 1.0, 2.0)
        assert shown.wait(30)
