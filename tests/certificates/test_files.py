"""The commands, the file, and the checker on its own."""

import ast
import gzip
import hashlib
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dtbdd
from dtbdd.certificates import checker
from tests.certificates.forging import certified, reworded

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.dt").write_text("majority([age <= 17](no, yes), p(yes, no), p(yes, no))")
    Path("b.dt").write_text("majority([age < 18](no, yes), p(yes, no), q(yes, p(yes, no)))")
    Path("c.dt").write_text("p(yes, no)")
    Path("whole.toml").write_text("[features.age]\nmin = 0\nmax = 120\ninteger = true\n[features.q]\nmax = 0")


def alone(*arguments):
    done = subprocess.run([sys.executable, "-I", "-S", checker.__file__, *arguments], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_the_checker_imports_only_the_standard_library():
    source = Path(checker.__file__).read_text()
    nodes = list(ast.walk(ast.parse(source)))
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {name.partition(".")[0] for name in modules} <= sys.stdlib_module_names


@pytest.mark.parametrize("name", ["cert.json", "cert.gz"])
def test_compare_writes_what_verify_and_the_checker_confirm(name, cli):
    assert cli("compare", "a.dt", "c.dt", "--certificate", name, "--json").json["certificate"] == name
    for model in "abc":
        assert cli("convert", f"{model}.dt", "-o", f"{model}.json").code == 0
    confirmed = cli("verify", name, "a.dt", "c.dt")
    assert confirmed.code == 0 and hashlib.sha256(Path("c.json").read_bytes()).hexdigest() in confirmed.out
    claim = cli("verify", name, "a.json", "c.json", "--json").json["claim"]
    assert alone(name, "a.json", "c.json") == (0, "\n".join(["CONFIRMED", *claim, ""]))
    assert alone(name, "b.json", "c.json") == (1, "NOT CONFIRMED: it is for another left model\n")
    assert [cli("verify", name, *pair).code for pair in (("b.dt", "c.dt"), ("c.dt", "a.dt"))] == [1, 1]


def test_without_an_equivalent_there_is_no_file(cli):
    done = cli("compare", "a.dt", "b.dt", "--certificate", "cert", "--json")
    assert (done.code, done.json["certificate"]) == (1, None) and "as the verdict is different" in done.err
    assert cli("compare", "a.dt", "c.dt", "--certificate", "cert", "--timeout", 0).code == 3
    assert not Path("cert").exists()


def test_a_certificate_replaces_no_input(cli):
    assert "would replace an input" in cli("compare", "a.dt", "c.dt", "--certificate", "c.dt").err
    with pytest.raises(dtbdd.Error, match="would replace an input"):
        dtbdd.compare("a.dt", "c.dt", certificate="a.dt")


@pytest.mark.parametrize("command", [("compare", "a.dt", "c.dt"), ("diff", "a.dt", "c.dt"), ("check", "a.dt")])
def test_the_page_does_not_replace_the_certificate(command, cli):
    done = cli(*command, "--certificate", "out", "--html", "./out")
    assert done.code == 2 and "the page would replace the certificate" in done.err and not Path("out").exists()


def test_models_in_the_wrong_order_or_form_are_named(cli):
    assert cli("compare", "a.dt", "c.dt", "--certificate", "cert").code == 0
    swapped = cli("verify", "cert", "c.dt", "a.dt")
    assert swapped.code == 1 and "other order" in swapped.out
    assert alone("cert", "a.dt", "c.dt") == (
        2,
        "NOT CONFIRMED: give each model as `dtbdd convert -o FILE.json` writes it\n",
    )


def test_an_order_between_two_features_covers_no_domain(tmp_path):
    a, b = (dtbdd.parse(f"[x <= 0]([y <= 0](a, b), [y <= 0]({label}, b))") for label in "ac")
    document = certified(tmp_path, a, a)
    document["claims"][0]["rising"] = [0, 1]
    Path("cert").write_text(json.dumps(reworded(document, a, b)))
    assert '"x": at most "y"' in str(dtbdd.verify("cert", a, b, any_claim=True))
    refused = dtbdd.verify("cert", a, b, domain=dtbdd.Domain(missing=False), any_claim=True)
    assert "not known to contain" in refused.reason


def test_a_domain_given_to_verify_has_to_be_covered(cli):
    assert cli("compare", "a.dt", "b.dt", "--domain", "whole.toml", "--certificate", "cert").code == 0
    assert "that is whole from 0.0 to 120.0" in cli("verify", "cert", "a.dt", "b.dt").out
    assert cli("verify", "cert", "a.dt", "b.dt", "--domain", "whole.toml").code == 0
    assert cli("verify", "cert", "a.dt", "b.dt", "--no-missing").code == 1
    for age, holds in ({"values": [3, 40]}, True), ({"values": [17.5]}, False), ({"min": 0, "max": 120}, False):
        domain = dtbdd.Domain(features={"age": age, "q": {"max": 0}})
        assert bool(dtbdd.verify("cert", "a.dt", "b.dt", domain=domain)) == holds


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text[40:], "not a proof or a certificate"),
        (lambda text: text.replace('certificate": 1', 'certificate": 2'), "another version"),
        (lambda text: text.replace('"caveats"', '"text": [], "caveats"'), "a key stands twice"),
        (lambda text: text.replace('"example"', '"skip": true, "example"'), '"skip" is unknown'),
        (lambda text: text.replace("[[0,1]", "[[0,NaN]"), "a number is expected"),
        (lambda text: text.replace('"example": ', '"example": ' + "[" * 100_000), "damaged"),
        (lambda text: text + " " * 20_000, "past the limit"),
    ],
)
def test_a_damaged_or_oversized_file_is_refused(damage, cause, cli, monkeypatch, capsys):
    dtbdd.compare("a.dt", "c.dt", certificate="cert")
    monkeypatch.setattr(checker, "MOST_BYTES", 20_000 if "limit" in cause else checker.MOST_BYTES)
    Path("cert").write_bytes(gzip.compress(damage(Path("cert").read_text()).encode()))
    done = cli("verify", "cert", "a.dt", "c.dt")
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1) and "cert: " in done.err and cause in done.err
    dtbdd.save("a.dt", "a.json"), dtbdd.save("c.dt", "c.json")
    assert checker.main(["cert", "a.json", "c.json"]) == 2 and capsys.readouterr().err.startswith("NOT CONFIRMED")


def test_files_as_editors_and_git_leave_them():
    dtbdd.compare("a.dt", "c.dt", certificate="cert")
    Path("cert").write_text(json.dumps(json.loads(Path("cert").read_text()), indent=2, sort_keys=True), "utf-16")
    dtbdd.save("a.dt", "a.json"), dtbdd.save("c.dt", "c.json")
    Path("a.json").write_bytes(Path("a.json").read_bytes().replace(b"\n", b"\r\n"))
    assert dtbdd.verify("cert", "a.json", "c.dt") and checker.main(["cert", "a.json", "c.json"]) == 0


def test_the_checker_knows_every_key_that_the_snapshot_page_lists():
    page = (SAMPLES.parents[1] / "docs/formats/snapshot.md").read_text()
    keys = {key for start in re.findall(r"^- (`.*?`):", page, re.MULTILINE) for key in start.split("`")[1::2]}
    assert keys == {*checker.SNAPSHOT_KEYS.split(), *checker.FEATURE_KEYS.split()}


def test_convert_certifies_the_graph_that_it_writes(cli):
    Path("colours.dt").write_text("colour{red: [x <= 0.1](1.5, 2), green: 3, *: 4}")
    assert cli("convert", "colours.dt", "-o", "graph.onnx", "--certificate", "cert").code == 0
    confirmed = cli("verify", "cert", "colours.dt", "graph.onnx")
    assert confirmed.code == 0 and '"green" or "red" or any value' in confirmed.out
    assert "only .onnx" in cli("convert", "a.dt", "-o", "a.json", "--certificate", "other").err
    assert "replace the graph" in cli("convert", "a.dt", "-o", "new.onnx", "--certificate", "new.onnx").err
    dtbdd.save("a.dt", "vote.onnx", certificate="cert")
    assert dtbdd.verify("cert", "a.dt", "vote.onnx")


@pytest.mark.parametrize("name", ["old-new", "old-copy", "old-old", "cut-other", "wide-wide"])
def test_stored_certificates_still_hold(name):
    models = (SAMPLES / f"certificates/{model}.json" for model in name.split("-"))
    assert dtbdd.verify(SAMPLES / f"certificates/{name}.cert", *models, any_claim=True)
