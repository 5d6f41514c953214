PYTHON ?= python3
BIN := .venv/bin

.PHONY: install jetpack demo test stress lint benchmarks

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt --editable '.[dev]'
	touch $@

# The Pythons of real JetPacks, for the tests that run bundles on them. Needs micromamba.
jetpack: .venv/jetpack/installed

.venv/jetpack/installed: .ci/jetpack $(wildcard exporters/requirements/*.txt) | .venv/installed
	.ci/jetpack .venv/jetpack
	touch $@

# make demo ARGS='--photos DIR --labels FILE'
demo: install
	$(BIN)/workbench demo $(ARGS)

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

stress: install
	KILLS=200 $(BIN)/pytest tests/application/test_kills.py $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: install
	$(BIN)/python -m benchmarks $(ARGS)
