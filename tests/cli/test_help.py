from pathlib import Path

import dtbdd.cli
from dtbdd.cli.main import COMMANDS


def test_help_lists_every_command_once_under_what_it_is_for(cli):
    modules = [path for path in Path(dtbdd.cli.__file__).parent.glob("*.py") if "\ndef command(" in path.read_text()]
    assert sorted(COMMANDS) == sorted(path.stem for path in modules)
    sections = dict(section.split(":\n", 1) for section in cli("--help").out.split("\n\n")[2:])
    assert sections["Compare two models"].split()[:4] == ["compare", "Prove", "two", "models"]
    assert "  convert " in sections["Ship a model"] and "  check " in sections["Understand one model"]
