# Each target installs what it needs into .venv. Only Python 3.11+ and make must be there already.
PYTHON ?= python3
BIN := .venv/bin
# Each worker runs its own servers, about 1 GB in all.
WORKERS ?= 2
# As an installed wheel is. Under PYTHONDONTWRITEBYTECODE, each start of a service would compile it again.
COMPILE := $(BIN)/python -m compileall -q hubsync benchmarks

.PHONY: demo test lint bench chaos

demo: .venv/.installed-sandbox
	$(BIN)/hubsync demo $(ARGS)

test: .venv/.installed-dev
	@$(COMPILE)
	$(BIN)/pytest -n $(WORKERS) $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-bench
	@$(COMPILE)
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/.installed-dev
	$(BIN)/python -m tests.chaos $(ARGS)

.venv/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "hubsync needs Python 3.11 or newer, which $(PYTHON) is not: try make PYTHON=python3.11" >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip, venv' 2>/dev/null || { \
		echo "$(PYTHON) cannot make a virtual environment: on Debian or Ubuntu, apt install python3-venv" >&2; exit 1; }
	$(PYTHON) -m venv .venv
