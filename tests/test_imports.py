"""No module imports itself by any detour while it loads. An import inside a function runs later."""

import ast
import graphlib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_imports_have_no_circle():
    paths = [path for package in ("dtbdd", "ensembles") for path in (ROOT / package).rglob("*.py")]
    modules = {".".join(p.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): p for p in paths}
    imports = {name: set() for name in modules}
    for name, path in modules.items():
        for line in ast.parse(path.read_text()).body:
            for alias in line.names if isinstance(line, ast.ImportFrom) else ():
                submodule = f"{line.module}.{alias.name}"
                imports[name].add(submodule if submodule in modules else line.module)
    assert "dtbdd.study.study" in imports["dtbdd.comparison.compare"]
    graphlib.TopologicalSorter(imports).prepare()  # A circle raises, and is named.
