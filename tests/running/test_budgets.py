"""Every engine stops when told to, and no worker outlives its work. A failure here shows as a wait that times out."""

import operator
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import dtbdd
from dtbdd import limits
from dtbdd.checkers import bdd
from dtbdd.checkers.protocol import Engine
from dtbdd.diagrams.managers import DdManager, TooLargeError
from dtbdd.running import isolation
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.running.isolation import WorkerError, isolated
from ensembles.engines import auto
from tests.ensembles.engines.common import conjunction, pigeonhole, question

VOTE_ENGINES = ["auto", "walk", "sat", "bdd", "bdd-python", "pyeda"]
PATIENCE = 30
needs_proc = pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="reads /proc")


def hard_pair(engine):
    if engine == "pyeda":
        pytest.importorskip("pyeda")
    if engine in ("zantema", "cockett"):
        return conjunction(range(10_000)), conjunction(range(10_000)[::-1])
    return pigeonhole(24)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


@pytest.mark.parametrize("engine", [*VOTE_ENGINES, "zantema", "cockett"])
def test_a_timeout_gives_unknown_and_leaves_no_busy_worker(engine):
    left, right = map(dtbdd.parse, hard_pair(engine))
    for timeout in 0, 0.5:
        assert dtbdd.compare(left, right, engine=engine, timeout=timeout).verdict == "unknown"
    assert isolation._alive == set(isolation._idle)


# Says when the engine is at work, and which workers it has by then.
ANNOUNCING = """
import signal, sys, threading, time
from dtbdd.cli.main import main
from dtbdd.running import isolation
from dtbdd.checkers import protocol

def announce():
    time.sleep(0.3)
    while sys.argv[-1] not in ("walk", "zantema", "cockett") and not isolation._alive:
        time.sleep(0.02)
    time.sleep(0.5 if isolation._alive else 0)
    print(*(worker.process.pid for worker in isolation._alive), flush=True)

def decide(*arguments, decide=protocol.Engine.decide):
    protocol.Engine.decide = decide
    threading.Thread(target=announce, daemon=True).start()
    return decide(*arguments)

protocol.Engine.decide = decide
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


@needs_proc
@pytest.mark.parametrize(
    ("engine", "ending"),
    [*((name, signal.SIGINT) for name in ("auto", "walk", "sat", "bdd", "pyeda", "zantema")), ("sat", signal.SIGKILL)],
)
def test_a_signal_ends_the_command_and_its_worker(tmp_path, engine, ending):
    files = [tmp_path / "left.dt", tmp_path / "right.dt"]
    for path, text in zip(files, hard_pair(engine), strict=True):
        path.write_text(text)
    command = [sys.executable, "-c", ANNOUNCING, "compare", *files, "--timeout", "600", "--engine", engine]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            workers = process.stdout.readline().split()
            process.send_signal(ending)
            _, complaint = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    if ending == signal.SIGINT:
        assert (process.returncode, complaint) == (130, "dtbdd: interrupted\n")
    wait_until(lambda: all(map(is_gone, workers)))


def test_a_worker_is_reused_and_replaced_when_it_is_gone():
    isolation.dismiss_workers()
    first = isolated(Budget(PATIENCE), os.getpid)
    assert first == isolated(Budget(), os.getpid) != os.getpid()
    isolation._idle[0].process.kill()
    isolation._idle[0].process.wait()
    assert isolated(Budget(PATIENCE), os.getpid) != first


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(2) as pool:
        answers = pool.map(lambda k: isolated(Budget(PATIENCE), operator.neg, k), range(40))
        assert list(answers) == [-k for k in range(40)]


def test_what_a_worker_prints_or_raises_does_no_harm():
    assert isolated(Budget(PATIENCE), os.write, 1, b"noise") == 5
    with pytest.raises(ZeroDivisionError):
        isolated(Budget(PATIENCE), operator.truediv, 1, 0)
    with pytest.raises(OutOfBudget, match="time"):
        isolated(Budget(0.2), time.sleep, 600)


def test_a_worker_that_dies_gives_unknown():
    engine = Engine("dying", lambda _: None, lambda _, budget: isolated(budget, os.abort))
    outcome = engine.decide(question("true", "true"), Budget(PATIENCE))
    assert outcome.verdict == "unknown"
    assert "died" in outcome.reason


def test_auto_walks_on_when_no_worker_can_start(monkeypatch):
    isolation.dismiss_workers()
    monkeypatch.setattr(sys, "executable", "no-such-python")
    with pytest.raises(WorkerError, match="could start"):
        isolated(Budget(PATIENCE), os.getpid)
    assert auto.run(question(*pigeonhole(24)), Budget(1)).reason == "the time ran out"


@needs_proc
def test_a_worker_has_a_memory_cap(monkeypatch):
    monkeypatch.setattr(limits, "ENGINE_BYTES", 2**28)
    with pytest.raises(WorkerError, match="out of memory .*256 MB"):
        isolated(Budget(PATIENCE), bytearray, 2**30)


@pytest.mark.parametrize("cudd", [True, False])
def test_a_diagram_stops_at_its_node_budget(cudd):
    manager = DdManager(400, 2000, cudd)
    pairs = [manager.all([manager.variables[k], manager.variables[k + 200]]) for k in range(200)]
    with pytest.raises(TooLargeError):
        manager.any(pairs)


def test_bdd_falls_back_on_the_python_back_end(monkeypatch):
    monkeypatch.setitem(sys.modules, "dd.cudd", None)
    assert type(DdManager(1, 100).bdd).__module__ == "dd.autoref"
    assert bdd.decide(question("p(q(1,0),0)", "q(p(1,0),0)"), DdManager, 100).verdict == "equivalent"
