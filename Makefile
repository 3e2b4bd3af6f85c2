PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# With this set, each of the many processes would compile the source and the tests anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench chaos console demo fleet drill dashboards test test-system test-lowest lint install pins

demo: $(INSTALLED)
	@$(BIN)/sendlater demo

console: $(INSTALLED)
	@exec $(BIN)/sendlater demo --console $(ARGS)

# The Compose fleet as plain processes. For its options: make fleet ARGS=--help
fleet: $(INSTALLED)
	@exec $(BIN)/python -m ops.fleet $(ARGS)

# Stops beat, Redis and dispatching in turn, and waits for each alert to fire and clear.
drill: $(INSTALLED)
	$(BIN)/pytest -s tests/ops/drill.py

# Real processes under seeded faults, judged by the Station's own log. For options: make chaos ARGS=--help
chaos: $(INSTALLED)
	$(BIN)/python -m benchmarks.chaos $(ARGS)

# For options: make bench ARGS=--help
bench: $(INSTALLED)
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks.speed $(ARGS)

dashboards: $(INSTALLED)
	$(BIN)/python -m ops.grafana.build

# More test processes than cores, since most tests wait on servers.
test: $(INSTALLED)
	$(BIN)/pytest -n 4 --dist worksteal -m 'not system'

test-system: $(INSTALLED)
	$(BIN)/pytest -n 4 --dist worksteal -m system

# The demo and some HTTP routes, in a throwaway environment with the lowest version of each dependency that pyproject.toml allows.
test-lowest:
	@set -e; lowest=$$(mktemp -d); trap 'rm -rf "$$lowest"' EXIT; \
	$(PYTHON) ops/lowest.py > "$$lowest/constraints.txt"; \
	$(PYTHON) -m venv "$$lowest"; \
	"$$lowest/bin/pip" install --quiet --disable-pip-version-check --constraint "$$lowest/constraints.txt" \
		'.[apprise,enrol,web]' pytest pytest-asyncio pytest-timeout requests; \
	env -u PYTHONPATH "$$lowest/bin/sendlater" demo; \
	"$$lowest/bin/pytest" -q -p no:cacheprovider tests/worker/web/test_series.py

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
	$(BIN)/pip install --quiet --editable '.[bench,dev]'
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt
