PYTHON ?= python3
BIN := .venv/bin
# These are copied into the environment for `recuse init`, so a change to one installs again.
TEMPLATE := dvc.yaml .dvcignore .gitignore $(wildcard configs/*.yaml flows/*.py tasks/*.py)

.PHONY: run test lint setup

run: setup
	$(BIN)/recuse run $(PROFILE)

test: setup
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed
	$(BIN)/recuse data sync

# torch goes first, so that no other package chooses its build.
.venv/installed: pyproject.toml constraints.txt $(TEMPLATE)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
