import contextlib
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import dtbdd
from dtbdd.errors import UsageError

A, B = dtbdd.parse("p(1, 0)"), dtbdd.parse("p(p(1, 0), 0)")
RULE = Path(__file__).parents[2] / "examples/rule.dt"


@pytest.mark.parametrize(("other", "verdict"), [(B, "equivalent"), (~B, "different")])
def test_a_wrong_answer_is_a_disagreement_and_no_verdict(other, verdict):
    checked = dtbdd.crosscheck(A, other, checkers={"mine": lambda a, b: verdict == "different"})
    assert checked.verdict == verdict and not checked.agree and str(checked).startswith("DISAGREEMENT: mine says")
    assert checked.to_dict()["engines"][-1]["engine"] == "mine"


def test_a_broken_checker_is_unknown():
    checkers = {"raises": lambda a, b: 1 / 0, "exits": lambda a, b: sys.exit(1), "babbles": lambda a, b: "no"}
    checkers |= {"hangs": lambda a, b: time.sleep(60), "seven": "sh -c 'exit 7'", "absent": "./absent {a}"}
    checked = dtbdd.crosscheck(A, B, timeout=0.3, checkers=checkers)
    assert checked and [checked.results[name].verdict for name in checkers] == ["unknown"] * 6
    with ThreadPoolExecutor(1) as thread:
        late = thread.submit(dtbdd.crosscheck, A, B, timeout=0.2, checkers={"late": lambda a, b: time.sleep(1)})
        assert late.result().results["late"].reason == "the time ran out"
    with pytest.raises(UsageError, match="name of an engine"):
        dtbdd.crosscheck(A, B, checkers={"walk": "true"})


def test_a_command_gets_the_files_without_a_shell(cli, tmp_path):
    odd = tmp_path / "a b;{b}$x.dt"
    odd.write_text(RULE.read_text())
    assert cli("crosscheck", odd, RULE, "--with", "cmp {a} {b}").code == 0
    finished = cli("crosscheck", odd, RULE, "--with", "false", "--json")
    assert (finished.code, finished.json["verdict"], finished.json["agree"]) == (4, "equivalent", False)


def test_a_hanging_command_ends_with_its_children(cli, tmp_path):
    command = f"sh -c 'sleep 60 & echo $! > {tmp_path}/child; wait'"
    finished = cli("crosscheck", RULE, RULE, "--timeout", 0.5, "--with", command, "--json")
    assert finished.code == 0 and finished.json["engines"][-1]["reason"] == "the time ran out"
    assert has_ended((tmp_path / "child").read_text())


def has_ended(pid):
    time.sleep(0.1)
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid.strip()], capture_output=True)
    return state.stdout.strip()[:1] in (b"", b"Z")


def test_a_checker_that_swallows_the_deadline_gave_no_answer():
    def checker(a, b):
        with contextlib.suppress(BaseException):
            time.sleep(60)
        return False

    checked = dtbdd.crosscheck(A, B, timeout=0.2, checkers={"mine": checker})
    assert checked.agree and "no answer from mine" in str(checked)


def test_an_isolated_function_is_killed_with_its_children(tmp_path):
    class Local(Exception):
        pass

    def raises(a, b):
        raise Local("no")

    def stuck(a, b):
        (tmp_path / "child").write_text(str(subprocess.Popen(["sleep", "60"]).pid))
        return sum(range(10**12)) > 0  # No signal handler runs in here.

    checkers = {"right": lambda a, b: True, "raises": raises, "stuck": stuck, "dies": lambda a, b: os._exit(9)}
    results = dtbdd.crosscheck(A, B, timeout=1, checkers=checkers, isolate=True).results
    reasons = [results[name].reason for name in checkers]
    assert reasons == ["", "it raised Local: no", "the time ran out", "it exited with 9"] and results["right"]
    assert has_ended((tmp_path / "child").read_text())


def test_a_command_gets_a_large_bdd_as_a_bdd():
    large = dtbdd.from_formula(" | ".join(f"p{i} & q{i}" for i in range(30)))
    assert dtbdd.crosscheck(large, large, checkers={"mine": "grep -q DDDMP {b}"}).results["mine"]
