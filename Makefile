PYTHON ?= python3
BIN = .venv/bin
# The TF1 programs that must keep working come from outside the repository, where they are present.
TRAPS = $(wildcard ../shared/traps)
GRAPHS = $(wildcard ../shared/data/check_graphs.py)

.PHONY: run test test-all lint bench clean

run: .venv/.examples
	$(BIN)/python examples/digits.py

test: .venv/.dev
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8
	$(if $(TRAPS),$(BIN)/python -m pytest -q -n 2 -p no:cacheprovider $(TRAPS))

test-all: test
	GRAPHC_TEST_SEEDS=3000 $(BIN)/python -m pytest -q -n auto tests/backend/test_random_programs.py
	$(BIN)/python -m pytest -q tests/install.py
	$(if $(GRAPHS),$(BIN)/python $(GRAPHS) --at-least 0.97 && $(BIN)/python $(GRAPHS) --at-least 0.97 --fed)
	$(BIN)/python -m tests.differential --start 100000 --minutes 30

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The peers get an environment of their own. Pass workloads and flags as ARGS="small --jitter 3".
bench: .venv-bench/.bench
	.venv-bench/bin/python benchmarks/run.py $(ARGS)

.venv/.examples .venv/.dev .venv-bench/.bench: pyproject.toml
	test -x $(@D)/bin/python || $(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".[$(subst .,,$(@F))]"
	touch $@

clean:
	rm -rf .venv .venv-bench build out *.egg-info
