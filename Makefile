PYTHON ?= python3
BIN := .venv/bin
COMPILED := setup.py $(shell find dtbdd ensembles -name '*.pyx' -o -name '*.px[di]')

.PHONY: demo test lint reference soak benchmarks benchmarks-quick clean

demo: .venv/.built
	@$(BIN)/python examples/demo.py

test: .venv/.built .venv/.test
	$(BIN)/python -m pytest -n auto

lint: .venv/.built .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/.built .venv/.test
	$(BIN)/python docs/reference/generate.py

soak: .venv/.built .venv/.test
	$(BIN)/python -m tests.soak

benchmarks: .venv/.built .venv/.bench
	$(BIN)/python -m benchmarks

benchmarks-quick: .venv/.built .venv/.bench
	$(BIN)/python -m benchmarks --quick

clean:
	rm -rf .venv build *.egg-info
	find dtbdd ensembles \( -name '*.so' -o -name '*.c' \) -delete

.venv/.pip:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	touch $@

# GCC 14 needs the flag to build pyeda.
.venv/.demo .venv/.test .venv/.bench: .venv/.%: pyproject.toml .venv/.pip
	CFLAGS="$(CFLAGS) -Wno-incompatible-pointer-types" $(BIN)/python -m pip install --quiet --group $*
	touch $@

.venv/.built: pyproject.toml $(COMPILED) .venv/.demo
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable .
	$(BIN)/python -m compileall -q dtbdd ensembles
	touch $@
