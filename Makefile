PYTHON ?= python3
BIN := .venv/bin

.PHONY: test lint demo bench

test: .venv/installed
	$(BIN)/pytest -n 2

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The neighbours stand apart, so that only the tests that ask for them load them.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/neighbours \
		pytest-cov pytest-randomly pytest-timeout pytest-spec
	touch $@

# Timed as users install it: from a wheel, without our tests' pytest plugins.
bench:
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet . sentil
	.venv-bench/bin/python benchmarks $(GROUPS)
