# `make test` and `make demo` install what they need into .venv, pinned by constraints.txt.

PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11,\
	$(shell $(name) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $(name))))
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist worksteal
unexport PYTHONDONTWRITEBYTECODE  # the tests start hundreds of processes

.PHONY: setup demo test pytest lint test-postgres test-model bench eval cluster services browser constraints

setup: .venv/.installed

demo: setup
	$(BIN)/tenfold demo

test:
	@scripts/require python3-venv '$(PYTHON) -c "import ensurepip"'
	$(MAKE) --no-print-directory --jobs 2 setup tests/node/node_modules browser
	$(MAKE) --no-print-directory --jobs 2 lint pytest
	$(MAKE) --no-print-directory test-postgres

pytest: setup
	$(PYTEST)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# The tests that use the store, again with it on Postgres. Left out are the slow ones that give it no statement of their
# own, and of those that run on both kinds of database, the half whose data is on Postgres too.
STORE_TESTS := tests/app/test_session.py tests/proposals/test_webhook.py tests/hosts/server/test_api.py tests/hosts/server/test_bots.py \
	tests/proposals/changes tests/mounts/workflows/test_approval.py tests/mounts/workflows/test_subagent.py
test-postgres: setup services
	$(PYTEST) --store postgres $(STORE_TESTS) -k 'not (postgres or 200_briefs or exempt_run or typed_ahead)'

cluster: setup services
	$(BIN)/python -m scripts.cluster

test-model: setup
	$(BIN)/pytest -m model -s tests/models/local

BENCHMARKS ?= peers.servers peers.steps database contention workspace proposals over_mcp knowledge ranking web cluster scale
bench: setup services
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

# With the provider whose key is set, or else the local model. If it is stopped, it goes on.
eval: setup
	$(BIN)/python -m benchmarks.evaluation

services:
	@scripts/require postgresql 'command -v initdb || ls /usr/lib/postgresql/*/bin/initdb || pg_config --bindir | xargs -I{} ls {}/initdb'
	@scripts/require postgresql-postgis 'ls /usr/share/postgresql/*/extension/postgis.control || ls $$(pg_config --sharedir)/extension/postgis.control'
	@scripts/require pgbouncer 'command -v pgbouncer || ls /usr/sbin/pgbouncer'
	@scripts/require openssl 'command -v openssl'
	@scripts/require ripgrep 'command -v rg'
	@scripts/require jq 'command -v jq'
	@scripts/require git 'command -v git'
	@test "$$(uname)" != Linux || scripts/require bubblewrap 'command -v bwrap'

browser: services
	@scripts/require chromium 'command -v chromium || command -v chromium-browser || command -v google-chrome'

# A client and a server of MCP that are not ours, and not in Python.
tests/node/node_modules: tests/node/package.json | browser
	@scripts/require npm 'command -v npm'
	cd tests/node && npm install --no-package-lock --ignore-scripts --silent
	@touch $@

.venv/.installed: pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Tenfold needs Python 3.11 or later: install the package python3." >&2; exit 1; }
	@scripts/require python3-venv '$(PYTHON) -c "import ensurepip"'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[all,dev]'
	-@$(BIN)/python -m compileall -qq -j 0 -x '/(tests|extractor|pip|setuptools|mypyc?|lexers|fontTools)/' .venv/lib src
	@touch $@

# Pin whatever .venv holds now.
constraints:
	$(BIN)/pip freeze --exclude-editable > constraints.txt
