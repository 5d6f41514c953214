VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt
PLATFORMS := x86_64-pc-windows-msvc aarch64-apple-darwin x86_64-manylinux_2_28

.PHONY: install develop jetpack demo test stress lint platforms benchmarks

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

# With the test packages, which are a gigabyte more.
develop: .venv/developing

.venv/developing: .venv/installed
	$(INSTALL) --editable '.[dev]'
	touch $@

# The Pythons of real JetPacks, for the tests that run bundles on them. Needs micromamba.
jetpack: .venv/jetpack/installed

.venv/jetpack/installed: .ci/jetpack $(wildcard exporters/requirements/*.txt) | $(BIN)/uv
	.ci/jetpack .venv/jetpack
	touch $@

# make demo ARGS='--photos DIR --labels FILE'
demo: install
	$(BIN)/workbench demo $(ARGS)

test: develop
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup -m 'not slow' $(ARGS)

stress: develop
	$(BIN)/pytest -m slow
	KILLS=200 $(BIN)/pytest tests/application/test_kills.py $(ARGS)

lint: develop
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each laptop must find wheels for everything, and no call may be one that it lacks.
# ANTLR, which lightly brings, has no wheel but is plain Python.
platforms: develop
	for platform in $(PLATFORMS); do \
	  MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile --quiet pyproject.toml \
	    --constraint constraints.txt --python-version $(VERSION) --python-platform $$platform \
	    --only-binary :all: --no-binary antlr4-python3-runtime >/dev/null || exit 1; \
	done
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 -p workbench -p exporters
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin -p workbench -p exporters

benchmarks: develop
	$(BIN)/python -m benchmarks $(ARGS)
