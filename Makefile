PYTHON ?= python3
# On a GPU machine: make run CONSTRAINTS=constraints-cuda.txt EXTRAS=vllm,deepspeed
CONSTRAINTS ?= constraints.txt
EXTRAS ?= dev
BIN := .venv/bin
# These are copied into the environment for `recuse init`, so a change to one installs again.
TEMPLATE := dvc.yaml prefect.yaml .dvcignore .gitignore $(wildcard configs/*.yaml configs/studies/*.yaml flows/*.py tasks/*.py)
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint $(CONSTRAINTS)
UV := .venv/uv/bin/uv
INSTALLED := .venv/installed-$(notdir $(CONSTRAINTS))-$(EXTRAS)

.PHONY: run test lint setup programs

run: setup
	$(BIN)/recuse run $(PROFILE)

# A third process uses the time that tests spend waiting for servers.
test: setup programs
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(INSTALLED)
	$(BIN)/recuse data sync

# The tests of the review app and of a team's servers need these, and skip without them.
programs:
	@missing=$$(for package in chromium nginx-light openssl postgresql; do \
		dpkg-query --show --showformat '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || echo $$package; done); \
	if [ -z "$$missing" ]; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $$missing >/dev/null; \
	else echo "Some tests skip unless you have:" $$missing; fi

# torch goes first, through pip and its settings, so that no other package chooses its build. uv installs the rest
# several times as fast, from pip's index. compileall uses all cores, and fails on files that are for other Pythons.
$(INSTALLED): pyproject.toml $(CONSTRAINTS) $(TEMPLATE)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) torch
	test -x $(UV) || $(INSTALL) --target .venv/uv uv
	UV_DEFAULT_INDEX="$${PIP_INDEX_URL:-$$($(BIN)/pip config get global.index-url 2>/dev/null)}" \
		$(UV) pip install --quiet --system-certs --python $(BIN)/python --constraint $(CONSTRAINTS) \
		--reinstall-package recuse --editable '.[$(EXTRAS)]'
	$(BIN)/python -m compileall -qq -j 0 -x '/tests?/' .venv/lib src >/dev/null 2>&1 || true
	touch $@
