"""No module imports itself by any detour while it loads. An import inside a function runs later."""

import ast
import graphlib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_imports_have_no_circle():
    paths = [path for package in ("dtbdd", "ensembles") for path in (ROOT / package).rglob("*.py")]
    imports = {}
    for path in paths:
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        lines = [line for line in ast.parse(path.read_text()).body if isinstance(line, ast.ImportFrom)]
        imports[name] = {f"{line.module}.{alias.name}" for line in lines for alias in line.names}
        imports[name] |= {line.module for line in lines}
    assert len(imports) > 300
    graphlib.TopologicalSorter(imports).prepare()  # A circle raises, and is named.
