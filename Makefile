PYTHON ?= python3
BIN = .venv/bin
# The TF1 programs that must keep working come from outside the repository, where they are present.
TRAPS = $(wildcard ../shared/traps)
GRAPHS = $(wildcard ../shared/data/check_graphs.py)
# Those checks know nothing of graphc's compile cache, so they are given an empty one.
FRESH_CACHE = rm -rf build/cache && XDG_CACHE_HOME="$(CURDIR)/build/cache"
# A machine with a GPU may be offline, so its own Python is used if there is no environment here.
GPU_PYTHON ?= $(firstword $(wildcard $(BIN)/python) $(PYTHON))
# Runs tests of ops and programs with every session on a GPU: see tests/gpu/everywhere.py.
EVERYWHERE = -m pytest -q -p no:cacheprovider -p tests.gpu.everywhere
OP_TESTS = tests/arrays tests/control tests/math tests/nn tests/train
SANITIZER = $(shell command -v compute-sanitizer)

.PHONY: run test test-graphs test-all test-gpu lint bench bench-gpu clean

run: .venv/.examples
	$(BIN)/python examples/digits.py

test: .venv/.dev
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8
	$(if $(TRAPS),$(FRESH_CACHE) $(BIN)/python -m pytest -q -n 2 -p no:cacheprovider $(TRAPS))
	$(FRESH_CACHE) $(BIN)/python $(EVERYWHERE) --ptxas --sample 40 $(OP_TESTS) $(TRAPS)

test-graphs: .venv/.dev
	$(if $(GRAPHS),$(FRESH_CACHE) $(BIN)/python $(GRAPHS) --at-least 0.999)
	$(if $(GRAPHS),$(FRESH_CACHE) $(BIN)/python $(GRAPHS) --at-least 0.999 --fed)

test-gpu: export GRAPHC_TEST_HARDWARE = 1
test-gpu:
	$(GPU_PYTHON) -c "from graphc.runtime.cuda.devices import device_numbered; print(device_numbered(0))"
	GRAPHC_TEST_SEEDS=300 $(GPU_PYTHON) -m pytest -q tests/gpu
	$(if $(TRAPS),$(FRESH_CACHE) $(GPU_PYTHON) $(EVERYWHERE) $(TRAPS))
	$(if $(SANITIZER),for tool in memcheck racecheck synccheck; do $(SANITIZER) --tool $$tool --error-exitcode 1 \
		$(GPU_PYTHON) -m pytest -q tests/gpu/test_schedules.py -k "hardware or other_floats" || exit; done)

test-all: test test-graphs
	GRAPHC_TEST_SLOW=1 $(BIN)/python -m pytest -q tests/cluster/test_hosts.py
	GRAPHC_TEST_SEEDS=1000 GRAPHC_TEST_PTXAS=1 $(BIN)/python -m pytest -q -n auto tests/gpu
	$(FRESH_CACHE) $(BIN)/python $(EVERYWHERE) --ptxas -n auto $(OP_TESTS) $(TRAPS)
	GRAPHC_TEST_SEEDS=3000 $(BIN)/python -m pytest -q -n auto tests/backend/test_random_programs.py
	GRAPHC_TEST_ROUND_TRIPS=1 $(BIN)/python -m pytest -q -n auto
	GRAPHC_TEST_SEEDS=500 $(BIN)/python -m pytest -q tests/explain/test_commands.py -k damaged
	GRAPHC_TEST_SEEDS=1000 $(BIN)/python -m pytest -q -n auto tests/robustness
	$(BIN)/python -m pytest -q tests/robustness/slow.py
	$(BIN)/python -m pytest -q tests/install.py tests/export/slow.py tests/checkpoints/in_tensorboard.py
	$(FRESH_CACHE) $(BIN)/python -m tests.onnx_models.node_tests
	$(FRESH_CACHE) $(BIN)/python -m tests.differential --start 100000 --minutes 30

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The peers get an environment of their own. ARGS="small --jitter 3" picks workloads and sizes,
# and leaves out the trained models, which are downloaded.
bench: .venv-bench/.bench
	.venv-bench/bin/python benchmarks/run.py $(ARGS)
	$(if $(ARGS),,.venv-bench/bin/python benchmarks/models.py)

bench-gpu:
	PYTHONPATH=. $(GPU_PYTHON) benchmarks/gpu.py $(ARGS)

.venv/.examples .venv/.dev .venv-bench/.bench: pyproject.toml
	test -x $(@D)/bin/python || $(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".[$(subst .,,$(@F))]"
# TensorFlow Serving's client, for tests. Its requirements would put a second TensorFlow over the first.
	$(if $(filter .dev,$(@F)),$(@D)/bin/python -m pip install --quiet --no-deps tensorflow-serving-api)
	touch $@

clean:
	rm -rf .venv .venv-bench build out *.egg-info
