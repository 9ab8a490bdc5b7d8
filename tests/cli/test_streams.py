import os
import subprocess
import sys

import pytest

PROGRAM = [sys.executable, "-c", "from dtbdd.cli.main import main; main()"]
FULL = pytest.param("full", marks=pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full"))
FAULTS = ["closed", "no reader", FULL]


@pytest.fixture
def run(tmp_path):
    (tmp_path / "a.dt").write_text('p("größer", "小")', encoding="utf-8")
    (tmp_path / "b.dt").write_text("q(1, 0)")
    (tmp_path / "rows.csv").write_text("Title\np,q\n1,0\n0,1\n")
    (tmp_path / "long.csv").write_text("p\n" + "1\n" * 20_000)

    def command(line, descriptor=None, fault=None, **environment):
        unread, target = os.pipe()
        os.close(unread)
        redirect = {"closed": f"{descriptor}>&-", "full": f"{descriptor}>/dev/full"}.get(fault, "")
        streams = [target if fault == "no reader" and descriptor == at else subprocess.PIPE for at in (1, 2)]
        shell = ["sh", "-c", f'exec "$@" {redirect}', "sh", *PROGRAM, *line.split()]
        done = subprocess.run(shell, cwd=tmp_path, stdout=streams[0], stderr=streams[1], env=os.environ | environment)
        os.close(target)
        return done

    return command


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("line", ["compare a.dt a.dt", "predict a.dt long.csv", "info absent --json", "--help"])
def test_output_that_is_lost_is_an_error(run, line, fault):
    done = run(line, 1, fault)
    assert done.returncode == 2
    assert b"Traceback" not in done.stderr and b"Exception" not in done.stderr


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    ("line", "code"),
    [("compare a.dt a.dt", 0), ("compare a.dt b.dt --engine sat", 1), ("predict a.dt rows.csv", 0), ("", 2)],
)
def test_a_closed_standard_error_changes_nothing(run, line, code, fault):
    done = run(line, 2, fault)
    assert (done.returncode, bool(done.stdout)) == (code, code != 2)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_output_is_utf8_whatever_the_locale(run, encoding):
    done = run("predict a.dt rows.csv", PYTHONIOENCODING=encoding, LC_ALL="C", PYTHONUTF8="0")
    assert done.stdout.decode() == "prediction\ngrößer\n小\n"
