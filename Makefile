PYTHON ?= python3
VENV ?= .venv
PYTHONS ?= $(PYTHON)
DEPTH ?= 20
BIN := $(VENV)/bin

.PHONY: demo fleet recover watch test deep browser registry kafka contract lint smoke starter installs workflows bench

demo: $(VENV)/.installed
	$(BIN)/dectl plan -C examples/thumbnails
	$(BIN)/dectl apply --yes -C examples/thumbnails
	$(BIN)/dectl test -C examples/thumbnails
	$(BIN)/dectl test -C examples/media-platform

fleet: $(VENV)/.installed
	@examples/fleet/play $(BIN)/dectl

recover: $(VENV)/.installed
	@examples/paperwork/play $(BIN)/dectl

watch: $(VENV)/.installed
	@examples/fleet/watch $(BIN)/dectl

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --dist worksteal

deep: $(VENV)/.installed-dev
	DECTL_TEST_DEPTH=$(DEPTH) $(BIN)/pytest -n auto --dist worksteal

browser: $(VENV)/.installed-dev
	$(BIN)/pytest tests/watch/page/in_browser.py

# Needs docker-registry, crane and buildah on the PATH.
registry: $(VENV)/.installed-dev
	$(BIN)/pytest tests/building/test_*.py

# Needs kcat on the PATH.
kafka: $(VENV)/.installed-dev
	$(BIN)/pytest tests/kafka/test_*.py

contract: $(VENV)/.installed-dev
	$(BIN)/pytest tests/contract/test_backend.py --scratch-tenant

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

workflows: $(VENV)/.installed
	.ci/workflows $(BIN)/dectl

smoke: $(VENV)/.installed-dev
	.ci/smoke $(BIN)/python

starter: $(VENV)/.installed-dev
	$(BIN)/pytest tests/commands/init/from_nothing.py

installs: $(VENV)/.installed
	PATH="$$PATH:$(abspath $(BIN))" .ci/installs $(PYTHONS)

bench:
	PYTHON=$(PYTHON) bench/run $(CASES)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[runtime]'
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/.installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "dectl needs Python 3.11 or newer, and $(PYTHON) is older or missing." >&2; \
		echo "Name another one: make $(MAKECMDGOALS) PYTHON=python3.11" >&2; \
		exit 1; }
	$(PYTHON) -m venv $(VENV)
