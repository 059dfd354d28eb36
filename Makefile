PYTHON ?= python3
BIN := .venv/bin
# The tests make the demo smaller with this.
DEMO_RUNS =

.PHONY: test lint demo bench

test: .venv/installed
	$(BIN)/pytest -n 2 --dist worksteal -rfEs

demo: .venv/installed
	@printf '\n1. A valid AM. The verdict says what risk is left.\n'
	$(BIN)/pytest -q --am=examples/dragon/valid.py --spec=dragon.fcdsl
	@printf '\n2. An AM with a fault. It must fail, and the failure names the lines that decided.\n'
	$(BIN)/pytest -q --am=examples/dragon/faulty.py --spec=dragon.fcdsl -x; test $$? -eq 1
	@printf '\n3. The loop mends it. The reply is a recording; the verification is real.\n'
	$(BIN)/pytest-vibe --am examples/dragon/faulty.py --replay examples/recording --out vibe-runs/demo.py $(DEMO_RUNS)
	@printf '\n4. An AM with a rare fault. Plain seeds miss it, and the search must find it.\n'
	$(BIN)/pytest -q --am=examples/fleet/faulty.py --spec=examples/fleet/fleet.fcdsl --fcl-search=200; test $$? -eq 1
	@printf '\n5. A hole in a spec: worse AMs that it would accept too.\n'
	$(BIN)/pytest-fcl audit --am examples/dragon/valid.py --spec dragon.fcdsl $(DEMO_RUNS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# An earlier plain install leaves caches behind, and their folder would hide the editable one.
# The neighbours stand apart, so that only the tests that ask for them load them.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	rm -rf .venv/lib/*/site-packages/pytest_fcl
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/neighbours \
		pytest-cov pytest-randomly pytest-timeout pytest-spec
	touch $@

# Timed as users install it: from a wheel, with only what the benchmarks need.
bench:
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet ".[experiments]" hypothesis simpy sentil reelay
	.venv-bench/bin/python benchmarks $(GROUPS)
