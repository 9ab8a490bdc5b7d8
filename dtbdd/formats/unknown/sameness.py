"""Whether two steps have the same code and the same state.

Each is spelled out in full, and the two spellings are compared. Whatever cannot be spelled equals nothing.
"""

import functools
import sys
from collections.abc import Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

# Their code is the same in both models, as it is imported once, and is taken to draw no random numbers unseen.
_LIBRARIES = {"sklearn", "numpy", "scipy", "pandas", "polars", "feature_engine", "category_encoders", "imblearn"}
_LIBRARIES |= {"joblib", "xgboost", "lightgbm", "catboost", *sys.stdlib_module_names}
# Names by which code reaches chance, the clock or the world outside its row.
_CHANCE = {"random", "rand", "randn", "randint", "default_rng", "RandomState", "sample", "shuffle", "permutation"}
_CHANCE |= {"rvs", "secrets", "urandom", "uuid", "uuid1", "uuid4", "now", "utcnow", "today", "time", "perf_counter"}
_CHANCE |= {"open", "environ", "getenv", "id", "eval", "exec", "globals"}
_GENERATORS = {"Random", "SystemRandom", "RandomState", "Generator"}
_TRAINING = {"__init__", "fit", "fit_transform", "partial_fit"}
_NO_STATE = {"_stop_words_id", "__dict__", "__weakref__", "__doc__", "_abc_impl", "__slotnames__", "__firstlineno__"}
_PLAIN = type(None), bool, int, str, bytes, type(Ellipsis)


class Spelling:
    """`words` says all that `step` is. `chance` has a name by which its own code may draw on more than its rows."""

    def __init__(self, step: Any) -> None:
        self.words: list[Any] = []
        self.chance: str | None = None
        self._open: list[int] = []  # What is being spelled, for objects that hold themselves.
        self._code: dict[int, int] = {}  # Classes and functions are spelled once.
        try:
            self._spell(step, watch=True)
        except Exception:  # An object's own code decides what is raised.
            self.words = [object()]

    def vocabularies(self) -> Iterator[set[str]]:
        """The texts that stand side by side in one list, array, dict or function."""
        around: list[set[str]] = [set()]
        for word in self.words:
            if word == "(":
                around.append(set())
            elif word == ")":
                yield around.pop()
            elif isinstance(word, tuple) and word[0] is str:
                around[-1].add(word[1])

    def _spell(self, thing: Any, watch: bool) -> None:
        kind = type(thing)
        if kind in _PLAIN:
            self.words.append((kind, thing))
        elif kind in (float, complex):
            self.words.append((kind, repr(thing)))
        elif id(thing) in self._open:
            self.words.append(("again", self._open.index(id(thing))))
        else:
            self._open.append(id(thing))
            self.words.append("(")
            for part in self._parts(thing, watch):
                self._spell(part, watch)
            self.words.append(")")
            self._open.pop()

    def _parts(self, thing: Any, watch: bool) -> Iterator[Any]:
        kind = type(thing)
        if kind in (list, tuple, set, frozenset):
            yield kind.__name__
            yield from thing if kind in (list, tuple) else sorted(thing, key=repr)
        elif kind is dict:
            yield "dict"
            for key, item in thing.items():
                yield from (key, item)
        elif kind is np.ndarray or isinstance(thing, np.generic):
            yield from _of_array(np.asarray(thing), kind.__name__)
        elif isinstance(thing, ModuleType | np.ufunc) or (isinstance(thing, type | FunctionType) and _is_known(thing)):
            self._notice(getattr(thing, "__name__", ""), watch)
            yield id(thing)
        elif isinstance(thing, type | FunctionType):
            yield from self._of_own_code(thing, watch)
        elif isinstance(thing, MethodType):
            yield from (thing.__func__, thing.__self__)
        elif isinstance(thing, BuiltinFunctionType):
            self._notice(thing.__name__, watch)
            yield from (thing.__qualname__, thing.__self__)
        elif isinstance(thing, CodeType):
            yield from (thing.co_code, thing.co_consts, thing.co_names, thing.co_varnames, thing.co_freevars)
            yield from (thing.co_argcount, thing.co_kwonlyargcount, thing.co_flags, thing.co_exceptiontable)
        elif isinstance(thing, staticmethod | classmethod):
            yield from (kind, thing.__func__)
        elif isinstance(thing, property):
            yield from (thing.fget, thing.fset)
        elif isinstance(thing, functools.cached_property):
            yield thing.func
        else:
            yield from self._of_object(thing, watch)

    def _of_own_code(self, code: Any, watch: bool) -> Iterator[Any]:
        if (key := id(code) * 2 + watch) in self._code:
            yield self._code[key]
            return
        self._code[key] = len(self._code)
        if isinstance(code, type):
            yield from (type(code), code.__name__, code.__bases__)
            members = {name: own for name, own in vars(code).items() if not _is_no_state(name, own)}
            for name in sorted(members):
                yield name
                self._spell(members[name], watch and name not in _TRAINING)
            return
        names = sorted(set(_names_in(code.__code__)))
        yield from (code.__code__, code.__defaults__, code.__kwdefaults__)
        yield [cell.cell_contents for cell in code.__closure__ or ()]
        yield {name: own for name, own in vars(code).items() if name != "__wrapped__"}
        for name in names:
            self._notice(name, watch)
            if name in code.__globals__:
                yield from (name, used := code.__globals__[name])
                yield from _members_named(used, names, set())

    def _of_object(self, thing: Any, watch: bool) -> Iterator[Any]:
        kind = type(thing)
        yield kind
        if kind.__name__ in _GENERATORS and watch:
            self.chance = self.chance or kind.__name__
        if kind.__module__.startswith("pandas") and hasattr(thing, "to_numpy") and hasattr(thing, "ndim"):
            yield from _of_pandas(thing)
        elif hasattr(thing, "get_params") and kind.__reduce__ is object.__reduce__ and not hasattr(kind, "__slots__"):
            yield from self._of_estimator(thing, watch)
        else:
            parts = thing.__reduce_ex__(4)
            if isinstance(parts, str):  # It is pickled by its name.
                yield from (id(thing), getattr(thing, "__wrapped__", None))
            else:
                yield from (list(part) if isinstance(part, Iterator) else part for part in parts)
                if not _is_known(kind):  # Its `__getstate__` may leave something out.
                    yield getattr(thing, "__dict__", None)

    def _of_estimator(self, estimator: Any, watch: bool) -> Iterator[Any]:
        for name, own in sorted(vars(estimator).items()):
            if name not in _NO_STATE:
                yield name
                is_for_training = _is_known(type(estimator)) and type(own).__name__ in _GENERATORS
                self._spell(own, watch and not is_for_training)
        if "RandomSample" in type(estimator).__name__ or getattr(estimator, "sample_posterior", False):
            self._notice("sample", watch)

    def _notice(self, name: str, watch: bool) -> None:
        if watch and name in _CHANCE:
            self.chance = self.chance or name


def _members_named(module: Any, names: list[str], seen: set[str]) -> Iterator[Any]:
    """What code with these `names` can reach in a module of one's own, and in its submodules."""
    if isinstance(module, ModuleType) and not _is_known(module) and module.__name__ not in seen:
        seen.add(module.__name__)
        yield (members := {name: vars(module)[name] for name in names if name in vars(module)})
        for member in members.values():
            yield from _members_named(member, names, seen)


def _is_known(code: Any) -> bool:
    """Whether this is a library's own. A wrapper can take a library's name, so a function goes by its globals."""
    if isinstance(code, FunctionType):
        module = code.__globals__.get("__name__", "")
        if code.__closure__ and _found_by_name(code) is not code:
            return False
        if hasattr(code, "__wrapped__") and not _is_of_library(code.__module__):  # As each mixin's `transform` is.
            return False
    else:
        module = code.__name__ if isinstance(code, ModuleType) else code.__module__
        if isinstance(code, type) and module in ("abc", "types") and _found_by_name(code) is not code:
            return False
    return _is_of_library(module)


def _is_of_library(module: Any) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _found_by_name(code: Any) -> Any:
    found = sys.modules.get(code.__module__)
    for name in code.__qualname__.split("."):
        found = getattr(found, name, None)
    return found


def _is_no_state(name: str, member: Any) -> bool:
    """Of a class's members, what Python and scikit-learn put there by themselves."""
    is_slot = type(member).__name__ in ("member_descriptor", "RequestMethod")
    return is_slot or name in _NO_STATE or name in ("__annotations__", "__module__", "__dataclass_fields__")


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _of_pandas(thing: Any) -> Iterator[Any]:
    """A frame, a column, an index or an array of pandas. Its caches are no state."""
    yield thing.to_numpy()
    for dtype in [thing.dtype] if thing.ndim == 1 else thing.dtypes:
        yield from (repr(dtype), getattr(dtype, "categories", None))
    if thing.ndim == 1:
        yield getattr(thing, "name", None)
    yield list(getattr(thing, "axes", ()))


def _of_array(array: Any, kind: str) -> Iterator[Any]:
    yield from (kind, repr(array.dtype), array.shape)
    if array.dtype.names:  # The bytes between its fields are not set.
        yield [array[name] for name in array.dtype.names]
    else:
        yield array.tolist() if array.dtype.kind in "OTU" else array.tobytes()
