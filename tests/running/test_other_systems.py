"""Every command runs without what only POSIX systems have, and cleans up when it is terminated."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from dtbdd.cli.main import COMMANDS

# As sitecustomize, it also reaches the workers.
WITHOUT_POSIX = """
import os, select, signal, sys

sys.modules["fcntl"] = sys.modules["resource"] = None
for module, names in (
    (os, "fork register_at_fork killpg setpgid setsid O_ASYNC sched_getaffinity"),
    (signal, "SIGALRM SIGIO SIGHUP SIGPIPE setitimer getitimer alarm pthread_sigmask"),
    (select, "poll"),
):
    for name in names.split():
        vars(module).pop(name, None)
"""
RUNNING = """
import shlex, sys, time
import dtbdd
from dtbdd.cli.main import run
from dtbdd.running.budget import Budget
from dtbdd.running.isolation import isolated

asked = "hasattr(__import__('os'), 'fork')"
assert not eval(asked) and not isolated(Budget(), eval, asked), "the names were not removed"
codes = [run(shlex.split(line)) for line in sys.argv[1:]]
late = dtbdd.crosscheck("a.dt", "b.dt", checkers={"late": lambda a, b: time.sleep(9)}, timeout=1)
print("codes", *codes, late.results["late"].verdict)
"""
AGREEING = f"'{sys.executable}' -c pass {{a}} {{b}}"
LINES = [
    "compare a.dt b.dt --engine bdd",
    "diff a.dt b.dt --data rows.csv --html page.html",
    "prove a.dt b.dt -o a.proof",
    "verify a.proof a.dt b.dt",
    "convert a.dt -o a.dddmp",
    "domain rows.csv -o domain.toml",
    "vectors a.dt -o vectors.csv",
    "check a.dt",
    "info a.dt",
    "draw a.dt -o a.svg",
    "rules a.dt",
    "predict a.dt rows.csv",
    "learn rows.csv --target y -o learnt.json",
    "simplify a.dt",
    "dedupe a.dt b.dt",
    f'crosscheck a.dt b.dt --with "{AGREEING}"',
    "encode a.dt b.dt -o a.cnf",
]


def write_models(folder):
    (folder / "a.dt").write_text("p(q(1,0),0)")
    (folder / "b.dt").write_text("q(p(1,0),0)")


def test_every_command_runs_without_fork_fcntl_resource_and_sigalrm(tmp_path):
    assert {line.split()[0] for line in LINES} == set(COMMANDS)
    write_models(tmp_path)
    (tmp_path / "rows.csv").write_text("p,q,y\n1,1,1\n1,0,0\n0,1,0\n0,0,0\n")
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_POSIX)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    command = [sys.executable, "-c", RUNNING, *LINES]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1].split() == ["codes", *"0" * len(LINES), "unknown"], done.stderr
    assert "worker process" not in done.stdout


def test_sigterm_leaves_no_temporary_file(tmp_path):
    write_models(tmp_path)
    (folder := tmp_path / "temporary").mkdir()
    sleeping = f"'{sys.executable}' -c 'import time; time.sleep(60)' {{a}}"
    program = [sys.executable, "-c", "from dtbdd.cli.main import main; main()"]
    command = [*program, "crosscheck", "a.dt", "b.dt", "--with", sleeping]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(folder)}) as process:
        while not any(Path(folder).glob("dtbdd-*")) and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
    assert process.returncode == -signal.SIGTERM and not any(folder.iterdir())
