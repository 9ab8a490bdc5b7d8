"""Random functions give in our reading what they give in gcc, Java and Python."""

import math
import shutil
import subprocess

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.formats.ports import programs

BATCH = 60  # Functions for one run of a compiler.
in_batches = settings(max_examples=max(1, settings().max_examples // BATCH), phases=[Phase.generate])
C_HEAD = "#include <math.h>\n#include <stdint.h>\n#include <stdio.h>\n"


def run_c(folder, functions, given):
    calls = (f"case {n}: {{ {kind} x[] = {{a, b}}; y = f{n}(x); break; }}" for n, (kind, _) in enumerate(functions))
    (folder / "all.c").write_text(
        C_HEAD
        + "".join(f"double f{n}({kind} *x) {{ {body} }}\n" for n, (kind, body) in enumerate(functions))
        + 'int main(void) { int n; double a, b, y; while (scanf("%d %lf %lf", &n, &a, &b) == 3) {'
        + f'switch (n) {{ {" ".join(calls)} }} printf("%.17g\\n", y); }} }}'
    )
    subprocess.run(["gcc", "-w", "-ffp-contract=off", "all.c", "-o", "all", "-lm"], cwd=folder, check=True)
    return subprocess.run([folder / "all"], input=given, capture_output=True, text=True, check=True).stdout


def run_java(folder, functions, given):
    calls = (f"case {n}: return f{n}(new {k}[] {{({k}) a, ({k}) b}});" for n, (k, _) in enumerate(functions))
    (folder / "All.java").write_text(
        "public class All {"
        + "".join(f"static double f{n}({kind}[] x) {{ {body} }}\n" for n, (kind, body) in enumerate(functions))
        + f"static double call(int n, double a, double b) {{ switch (n) {{ {' '.join(calls)} }} return 0; }}"
        + """public static void main(String[] none) throws Exception {
            String[] words = new String(System.in.readAllBytes()).replace("nan", "NaN").split("\\\\s+");
            StringBuilder out = new StringBuilder();
            for (int at = 0; at < words.length; at += 3)
                out.append(call(Integer.parseInt(words[at]), Double.parseDouble(words[at + 1]),
                    Double.parseDouble(words[at + 2]))).append("\\n");
            System.out.print(out); } }"""
    )
    command = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "All.java"]
    done = subprocess.run(command, cwd=folder, input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


LANGUAGES = {
    "c": ("gcc", programs.c_body, C_HEAD + "double f(KIND *x) { BODY }", run_c),
    "java": ("javac", programs.java_body, "class M { static double f(KIND[] x) { BODY } }", run_java),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_random_functions(language, tmp_path):
    compiler, make, frame, run = LANGUAGES[language]
    if shutil.which(compiler) is None:
        pytest.skip(f"{compiler} is not installed")

    @in_batches
    @given(st.randoms(use_true_random=True))
    def check(random):
        functions, asked = [], []
        for _ in range(BATCH):
            kind, body = random.choice(["double", "float"]), make(random)
            model = programs.read(tmp_path, f"f.{language}", frame.replace("KIND", kind).replace("BODY", body))
            if model is not None:
                asked += [(len(functions), model, row) for row in programs.rows_for(model, random, count=25)]
                functions.append((kind, body))
        printed = run(tmp_path, functions, "".join(f"{n} {row['a']!r} {row['b']!r}\n" for n, _, row in asked))
        for (n, model, row), real in zip(asked, map(float, printed.split()), strict=True):
            ours = programs.answer(model, row)
            assert programs.agrees(model, ours, real), f"{functions[n]}\n{row}: {ours} against {real}"
        assert len(functions) > 0.6 * BATCH

    check()


def test_random_python(tmp_path):
    held = []

    @given(st.randoms(use_true_random=True))
    def check(random):
        text, names = programs.python(random), {}
        expects_none = random.random() < 0.5
        text = text.replace("s, v, m = 0, b,", "s, v, m = 0, (1 if b is None else b),") if expects_none else text
        model = programs.read(tmp_path, "f.py", text)
        held.append(model is not None)
        exec(text, names)
        for row in programs.rows_for(model, random, count=25) if model else ():
            is_word = model.schema.features[2].categories is not None
            row["w"] = math.nan if row["w"] is None or not is_word else row["w"]
            words = {"w"} if is_word else model.port.nones.words  # Only None may reach its words.
            calls = {"NaN": set(), "None": words, "None for numbers": words | model.port.nones.numbers}
            assert not expects_none or "b" in calls["None for numbers"]
            call = random.choice([*calls])
            given_row = {name: None if name in calls[call] and own != own else own for name, own in row.items()}
            try:
                real = names["f"](**given_row)
            except (ValueError, KeyError, TypeError):
                real = None
            reading = model.port.variants.get(call, model)
            ours = programs.answer(reading, row)
            assert programs.agrees(reading, ours, real), f"{text}\n{row} {call=}: {ours} against {real}"

    check()
    assert sum(held) > 0.6 * len(held)
