PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := .venv-lowest
PYTEST := -m pytest -q -n auto --maxprocesses 4 --dist loadfile

.PHONY: run test test-lowest lint schema example

run: $(VENV)/.installed
	$(BIN)/python -m agent.discover --rounds 20

test: $(VENV)/.installed-for-tests
	OPENBLAS_NUM_THREADS=1 $(BIN)/python $(PYTEST)

# Every runtime dependency at its lower bound. The test tools are the latest.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --only-binary :all: \
		--requirements pyproject.toml --extra cluster
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --editable ".[test]"
	OPENBLAS_NUM_THREADS=1 $(LOWEST)/bin/python $(PYTEST) $(TESTS)

lint: $(VENV)/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

schema: $(VENV)/.installed
	$(BIN)/python -c "import json, agent.log.events as e; print(json.dumps(e.Line.model_json_schema(), indent=1))" \
		> docs/run-log.schema.json

example: $(VENV)/.installed
	rm -rf runs/example
	$(BIN)/nxn discover --proposer search --rounds 3 --per-round 2 --seed 1000 --quiet --out runs/example

$(BIN)/pip:
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 15) and 'Python 3.15 or later is needed: make PYTHON=python3.15')"
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-for-tests: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@ $(VENV)/.installed
