# Each target creates the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test quick lint lowest docs pictures

demo: $(VENV)/core
	$(BIN)/alescore demo

# Many tests start the program anew, and each would otherwise compile it where Python may not save bytecode.
test: lint
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n 2 --dist worksteal

quick: $(VENV)/dev
	$(BIN)/pytest -n 2 -q tests/ale tests/inference tests/debiasing tests/effects/test_explain.py tests/studies/test_keys.py

docs: $(VENV)/core
	$(BIN)/python -m pip install -q -e ".[docs]"
	$(BIN)/mkdocs build --strict --quiet

pictures: $(VENV)/dev
	$(BIN)/pytest -q tests/test_docs.py --basetemp $(VENV)/pages
	find $(VENV)/pages -name '*.svg' -exec cp {} docs/pictures \;

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	if command -v npx >/dev/null; then npx --yes eslint@9 src; fi

# The tests, with the lowest declared version of every dependency. One page is left out: it prints
# the numbers of a booster that an older scikit-learn fits differently.
lowest: $(VENV)/core
	$(BIN)/python -m pip install -q uv
	$(BIN)/uv venv -q --clear -p $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install -q -p $(VENV)/lowest --resolution lowest-direct -e ".[dev]"
	$(VENV)/lowest/bin/pytest -n 2 --dist worksteal -k "not your-model"

$(VENV)/core: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/dev: $(VENV)/core
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@
