"""Compiles every .pyx file. All other settings are in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# A fused multiply-add would round differently from the libraries that we emulate.
FLAGS = [] if sys.platform == "win32" else ["-O2", "-g0", "-ffp-contract=off"]
DIRECTIVES = {"language_level": 3, "boundscheck": False, "wraparound": False, "cdivision": True}
DIRECTIVES |= {"initializedcheck": False, "auto_pickle": False}

sources = sorted(path for package in ("dtbdd", "ensembles") for path in Path(package).rglob("*.pyx"))
extensions = [
    Extension(".".join(path.with_suffix("").parts), [path.as_posix()], extra_compile_args=FLAGS) for path in sources
]
# One copy of Cython's memoryview support, in place of one per module, makes the build much shorter.
SHARED = "dtbdd._cython"
extensions.append(Extension(SHARED, ["dtbdd/_cython.c"], extra_compile_args=FLAGS))
setup(
    ext_modules=cythonize(extensions, compiler_directives=DIRECTIVES, shared_utility_qualified_name=SHARED),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
