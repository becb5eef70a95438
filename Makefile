PYTHON ?= python3
# On a GPU machine: make run CONSTRAINTS=constraints-cuda.txt EXTRAS=vllm,deepspeed
CONSTRAINTS ?= constraints.txt
EXTRAS ?= dev
BIN := .venv/bin
# These are copied into the environment for `recuse init`, so a change to one installs again.
TEMPLATE := dvc.yaml .dvcignore .gitignore $(wildcard configs/*.yaml flows/*.py tasks/*.py)
INSTALLED := .venv/installed-$(notdir $(CONSTRAINTS))-$(EXTRAS)

.PHONY: run test lint setup

run: setup
	$(BIN)/recuse run $(PROFILE)

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(INSTALLED)
	$(BIN)/recuse data sync

# torch goes first, so that no other package chooses its build.
$(INSTALLED): pyproject.toml $(CONSTRAINTS) $(TEMPLATE)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint $(CONSTRAINTS) torch
	$(BIN)/pip install --quiet --constraint $(CONSTRAINTS) --editable '.[$(EXTRAS)]'
	touch $@
