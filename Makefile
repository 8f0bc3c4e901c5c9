# Each target needs only Python 3.11+ and make, and first builds .venv if it is missing.

PYTHON ?= python3
BIN := .venv/bin
INSTALLER ?= $(BIN)/pip install
PIP := $(INSTALLER) --quiet --constraint constraints.txt

.PHONY: run up test lint pytest bench train install

run: install  ## The bundled sample, or your own with SHEET=file-or-url.
	@$(BIN)/pricetrail run $(if $(SHEET),"$$SHEET",--demo)

up: install  ## The dashboard, and Dagster's UI and daemon.
	@$(BIN)/pricetrail up

test: lint pytest

# First gets Postgres, Redis and Chromium, where the machine lacks them.
# Three at once even on two cores, since the longest tests mostly wait for Dagster's timers.
pytest: .venv/dev
	$(BIN)/python -m testkit.programs
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench  ## All benchmarks, or some with ONLY="sitemaps ingest".
	$(BIN)/python -m benchmarks $(ONLY)

train: .venv/train  ## Retrains the price reader from the labelled pages, and cross-validates it.
	$(BIN)/python -m training

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Pricetrail needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	@echo "Installing Pricetrail into .venv, once. It takes a minute or two." >&2
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(PIP) --editable .
	@$(BIN)/python -m compileall -q pipeline_defs
	@touch $@

.venv/dev: .venv/installed
	$(PIP) 'pip>=25.1'
	$(PIP) --editable '.[celery]' --group dev
	@touch $@

.venv/bench: .venv/dev
	$(PIP) --group bench
	@touch $@

.venv/train: .venv/dev
	$(PIP) --group train
	@touch $@
