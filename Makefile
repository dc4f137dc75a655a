# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-scenarios simulate soak lint clean

demo: .venv/installed
	examples/sweep/run.sh

test: .venv/installed-dev
	$(BIN)/pytest -n 3

test-scenarios: .venv/installed-dev
	$(BIN)/pytest -n 3 -m scenario

simulate: .venv/installed-dev
	$(BIN)/pytest -s -m simulation
	$(BIN)/minicondor simulate --seeds 2000

soak: .venv/installed-dev
	$(BIN)/pytest -s -m soak

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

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
