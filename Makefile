PYTHON ?= python3
VENV ?= .venv
ARGS ?=
# The tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint bench generated

run: $(VENV)/.installed
	$(VENV)/bin/delegate-check $(ARGS)

test: $(VENV)/.installed-test
	$(VENV)/bin/python -m pytest -n auto -m 'not (armnn or board or npu or slow)' $(ARGS)

lint: $(VENV)/.installed-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	for script in docker/cross-test tools/*; do $(VENV)/bin/mypy $$script || exit; done
	$(VENV)/bin/lint-imports
	$(VENV)/bin/python -m tests.rules

bench: $(VENV)/.installed-test
	$(VENV)/bin/python -m tests.benchmarks $(ARGS)

# The schemas and the table of operators. The tests fail when they are out of date.
generated: $(VENV)/.installed-test
	$(VENV)/bin/python -m tests.generated

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-test: $(VENV)/.installed
	$(VENV)/bin/python -m pip install --quiet --editable '.[test,peers,onnx,board]'
	touch $@

$(VENV)/.installed-lint: $(VENV)/.installed-test
	$(VENV)/bin/python -m pip install --quiet --editable '.[lint]'
	touch $@
