"""What it means that a call or a command line of a release keeps working."""

VARIADIC = "VAR_POSITIONAL", "VAR_KEYWORD"
NEW_DEFAULTS = {"infinite": "None"}  # Each has its step in CHANGELOG.md.


def assert_takes_the_same_calls(old, new):
    if old is None:
        return
    old = [[name, kind, NEW_DEFAULTS.get(name, default)] for name, kind, default in old]
    assert [parameter for parameter in old if parameter not in new] == []
    positional = [parameter for parameter in old if "POSITIONAL" in parameter[1]]
    assert new[: len(positional)] == positional
    assert [p for p in new if p not in old and p[2] is None and p[1] not in VARIADIC] == []


def assert_takes_the_same_flags(old, new):
    for flag, facts in old.items():
        assert new[flag] | {"choices": [c for c in facts["choices"] if c in new[flag]["choices"]]} == facts, flag
    assert [flag for flag in new if flag not in old and new[flag]["required"]] == []
