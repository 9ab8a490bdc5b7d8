"""What hand-written C often has, held to gcc."""

import ctypes
import subprocess

import pytest

import dtbdd
from dtbdd.errors import UnsupportedError

HEAD = "#include <stdint.h>\n#include <stdlib.h>\n"
HEAD += "#define COUNT(a) (sizeof(a) / sizeof((a)[0]))\nstatic const int16_t T[] = {1, 3, 5,};\n"
ROWS = [-1.0, 0.5, 1.0, 2.0, 3.5, 5.0, 7.0]
BANDS = "int n = 0; for (unsigned i = 0; i < {}; i++) if (x > {}[i]) n++; return n;"
READ = [
    BANDS.format("sizeof T / sizeof T[0]", "T"),
    BANDS.format("sizeof(T) / sizeof(T[0])", "T"),
    BANDS.format("sizeof(T) / sizeof(*T) - 1", "T"),
    BANDS.format("sizeof T / sizeof(int16_t)", "T"),
    BANDS.format("COUNT(T)", "T"),
    "static double U[5] = {2, 4};" + BANDS.format("sizeof U / sizeof *U", "U"),
    "float U[2] = {2, 4}; return x > 1 ? sizeof U : sizeof U[0];",
    "int n = 0; do { n += x > 1; } while (0); return n;",
    "int n = 0; do { if (x > 3) break; n = 1; if (x > 1) continue; n = 2; } while (0); return n;",
    "int n = 0, i = 0; do { do { if (x > T[i]) n++; } while (0); i++; } while (i < 3); return n;",
    "do { if (x > 1) return 4; } while (0); return 2;",
    "int16_t n = x > 1 ? -3 : 2; return abs(n - 1);",
]
REFUSED = [
    "int f(double U[4]) { return sizeof U; } int predict(double x) { double V[4] = {0}; return x > f(V); }",
    "int f(const int16_t T[3]) { return sizeof T; } int predict(double x) { return x > f(T); }",
    "int predict(double x) { const int16_t *U = T; return x > sizeof U; }",
    "int predict(double x) { double T = 1; return x > sizeof(T); }",
    "int predict(double x) { enum { T }; return x > sizeof(T); }",
    "int U[] = {[7] = 1}; int predict(double x) { return x > sizeof U; }",
    "int U[2][3] = {{1}, {2}}; int predict(double x) { return x > sizeof U[0]; }",
    "int *U[2] = {0, 0}; int predict(double x) { return x > sizeof U; }",
    "int predict(double x) { int n = 0; do { n++; } while (n < x); return n; }",
    "int predict(double x) { return abs(x) > 1; }",
]


@pytest.mark.parametrize("body", READ)
def test_it_is_read_as_gcc_runs_it(tmp_path, body):
    (path := tmp_path / "port.c").write_text(f"{HEAD}int predict(double x) {{ {body} }}")
    subprocess.run(["gcc", "-shared", "-fPIC", path, "-o", tmp_path / "port.so"], check=True)
    compiled = ctypes.CDLL(str(tmp_path / "port.so")).predict
    assert dtbdd.load(path).predict([[x] for x in ROWS]).tolist() == [compiled(ctypes.c_double(x)) for x in ROWS]


@pytest.mark.parametrize("text", REFUSED)
def test_the_size_of_anything_but_a_plain_array_and_an_open_loop_are_refused(tmp_path, text):
    (path := tmp_path / "port.c").write_text(HEAD + text)
    with pytest.raises(UnsupportedError, match="line 5"):
        dtbdd.load(path, entry="predict")
