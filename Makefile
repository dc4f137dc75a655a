# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-clients lint clean

demo: .venv/installed
	examples/sweep/run.sh

test: .venv/installed-dev
	pytest -n 3

test-clients: .venv/installed-clients
	pytest -m clients tests/clients

lint: .venv/installed-dev
	ruff check .
	ruff format --check .
	mypy
	lint-imports

clean:
	rm -rf .venv build *.egg-info

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | .venv/bin/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | .venv/bin/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

.venv/installed-clients: .venv/installed-dev
	$(BIN)/pip install --quiet --editable '.[dev,clients]'
	touch $@
