"""`diff --git`, with the arguments that real git gives it."""

import os
import shutil
import subprocess
import sys

import pytest

OLD = "[income <= 30](refuse,\n" + "# the same in both\n" * 9 + "[age < 25](refuse, approve))\n"
ANY = "0" * 40, "100644"


@pytest.mark.skipif(shutil.which("git") is None, reason="git is not installed")
def test_git_diff_on_changed_added_deleted_and_renamed_files(tmp_path):
    def git(*arguments):
        settings = {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | settings
        return subprocess.run(
            ["git", *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        ).stdout

    def stage(files):
        for name, text in files.items():
            (tmp_path / name).write_text(text) if text else (tmp_path / name).unlink()
        git("add", "--all")

    git("init")
    git("config", "diff.dtbdd.command", f"'{sys.executable}' -c 'from dtbdd.cli.main import main; main()' diff --git")
    stage({".gitattributes": "*.dt diff=dtbdd\n", "-a b.dt": "[x < 1](a, b)", "gone.dt": "p(u, v)", "old.dt": OLD})
    before = git("write-tree").strip()
    stage(
        {
            "-a b.dt": "[x < 2](a, b)",
            "gone.dt": "",
            "old.dt": "",
            "new.dt": OLD.replace("25", "21"),
            "x.dt": "q(1, r(2, 3))",
        }
    )
    changed, deleted, renamed, added = git("diff", "--find-renames", before).split("dtbdd diff ")[1:]
    assert changed.startswith("a/-a b.dt b/-a b.dt\nDIFFERENT") and "1 <= x < 2" in changed
    assert "renamed from old.dt to new.dt" in renamed and "21 <= age < 25" in renamed
    assert "\ndeleted: " in deleted and "\nadded: " in added and "2 splits" in added


def test_a_file_that_is_no_model_does_not_stop_git_unless_there_is_a_gate(cli, tmp_path):
    (old := tmp_path / "old").write_text("p(1, 2)")
    (new := tmp_path / "temporary").write_text("p(1,")
    done = cli("diff", "--git", "m.dt", old, *ANY, new, *ANY)
    assert (done.code, "not compared: b/m.dt: " in done.out, "temporary" in done.out) == (0, True, False)
    assert cli("diff", "--git", "--max-gap", 1, "m.dt", old, *ANY, new, *ANY).code == 2
    assert cli("diff", "--git", "--json", "m.dt").json["git"]["status"] == "unmerged"
    assert cli("diff", "--git", "--json", "m.dt", old, *ANY, old, *ANY).json["provenance"]["left"]["path"] == "a/m.dt"
    assert [cli("diff", "--git", *rest).code for rest in ((), (old, new))] == [2, 2]
