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
    time.sleep(0.1)
    state = subprocess.run(["ps", "-o", "stat=", "-p", (tmp_path / "child").read_text().strip()], capture_output=True)
    assert state.stdout.strip()[:1] in (b"", b"Z")
