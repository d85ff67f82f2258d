PYTHON ?= $(shell for name in python$$(cat .python-version) python3; do $$name -c '' 2>/dev/null && break; done; echo $$name)
PORT ?= 8000
BIN := .venv/bin
DEMO := SPOTWEB_DATA_DIR="$(CURDIR)/.demo"
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: run stop test test-tools lint bench messages constraints

run: .venv/.has-product  ## Start spotweb with demo data, kept in .demo/
	@$(DEMO) exec $(BIN)/spotweb up --demo --port $(PORT)

stop: .venv/.has-product  ## Shut down the demo's guests
	@$(DEMO) $(BIN)/spotweb stopguests

test: .venv/.has-test  ## The tests that need nothing but Python
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 -m "not sweep"

test-tools: .venv/.has-dev,clients,libvirt  ## For the tests that `make test` leaves out
	@touch .venv/.has-dev

lint: .venv/.has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.has-dev  ## Needs PostgreSQL, Redis and wrk
	for name in idle interfaces polls metadata deadlines fleets floods decision evictions faults; do $(BIN)/python -m bench.$$name || exit; done

messages: .venv/.has-product  ## Update and compile the translations. Needs gettext
	$(DEMO) $(BIN)/spotweb makemessages --all --no-location --no-obsolete --no-wrap --ignore tests --ignore bench --ignore build
	cd spotweb && $(DEMO) ../$(BIN)/spotweb compilemessages

constraints: .venv/.has-dev  ## Pin what is installed
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "spotweb needs Python 3.14 or later: try make PYTHON=/path/to/python3.14")'
	$(PYTHON) -m venv .venv

.venv/.has-product: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv …"
	@$(INSTALL) .
	@touch $@

.venv/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	@touch $@
