import gc
import weakref

import dtbdd


def test_a_comparison_lets_go_of_its_models_without_the_garbage_collector():
    """In a cycle, dd's manager can be freed before its functions, and then prints a traceback."""
    gc.disable()
    try:
        result = dtbdd.compare(dtbdd.parse("p(q(true, false), false)"), dtbdd.to_bdd(dtbdd.from_formula("p & q")))
        study = weakref.ref(result.study)
        del result
        assert study() is None
    finally:
        gc.enable()
