"""No module imports itself by any detour, lazy and typing imports included."""

import graphlib

import grimp


def test_the_imports_have_no_circle():
    graph = grimp.build_graph("dtbdd", "ensembles", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(graphlib.TopologicalSorter(imports).static_order()) == graph.modules  # A circle raises, and is named.
