PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo fleet drill dashboards test lint install pins

demo: $(INSTALLED)
	@$(BIN)/sendlater demo

# The Compose fleet as plain processes. For its options: make fleet ARGS=--help
fleet: $(INSTALLED)
	@exec $(BIN)/python -m ops.fleet $(ARGS)

# Stops beat, Redis and dispatching in turn, and waits for each alert to fire and clear.
drill: $(INSTALLED)
	$(BIN)/pytest -s tests/ops/drill.py

dashboards: $(INSTALLED)
	$(BIN)/python -m ops.grafana.build

test: $(INSTALLED)
	$(BIN)/pytest -n 3 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("sendlater needs Python 3.11 or later; name one with: make PYTHON=python3.12")'
	@echo "Installing into .venv ..."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

# Pins the newest versions that pyproject.toml allows.
pins:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt
