"""How long the command takes when there is next to nothing to compare."""

import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import Table, timed


def run(quick: bool) -> list[Table]:
    # The command starts NumPy without BLAS threads, so the yardstick does too.
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        trees = {"a.dt": "p(q(true, false), false)", "b.dt": "q(p(true, false), false)", "c.dt": "p(true, false)"}
        for name, text in trees.items():
            Path(folder, name).write_text(text)
        compare = [sys.executable, "-c", "from dtbdd.cli.main import main; main()", "compare", "a.dt"]
        commands = {
            'python -c "import numpy"': ([sys.executable, "-c", "import numpy"], 0),
            "dtbdd compare, equivalent": ([*compare, "b.dt"], 0),
            "dtbdd compare, different": ([*compare, "c.dt"], 1),
            "dtbdd compare --json": ([*compare, "b.dt", "--json"], 0),
        }
        best = dict.fromkeys(commands, float("inf"))
        for _ in range(3 if quick else 9):
            for name, (command, code) in commands.items():
                start = partial(subprocess.run, command, cwd=folder, env=environment, capture_output=True)
                seconds, done = timed(start, clock=_children_seconds)
                assert done.returncode == code, done.stderr
                best[name] = min(best[name], seconds)
    numpy = next(iter(best.values()))
    return [
        Table(
            "Start-up",
            "Whole processes on two tiny `.dt` files, taking turns; the least processor time of each.",
            ["command", "seconds", "ratio"],
            [[name, seconds, seconds / numpy] for name, seconds in best.items()],
            [f"`dtbdd compare` takes at most {max(best.values()) / numpy:.1f} times as long as importing NumPy."],
        )
    ]


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
