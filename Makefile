# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-files test-clients test-scenarios test-htcondor-clients simulate soak lint clean

demo: .venv/installed
	examples/sweep/run.sh

test: .venv/installed-dev
	$(BIN)/pytest -n 3

test-clients: .venv/installed-clients
	$(BIN)/pytest -m clients tests/clients

test-scenarios: .venv/installed-dev
	$(BIN)/pytest -n 3 -m scenario

simulate: .venv/installed-dev
	$(BIN)/pytest -s -m simulation
	$(BIN)/minicondor simulate --seeds 2000

soak: .venv/installed-dev
	$(BIN)/pytest -s -m soak

CLIENTS := build/htcondor-clients

test-htcondor-clients: .venv/installed-dev $(CLIENTS)/installed
	$(BIN)/pytest -m htcondor_clients tests/gateway

$(CLIENTS)/installed:
	micromamba create --yes --quiet --prefix $(CURDIR)/$(CLIENTS)/tools --channel conda-forge 'htcondor-utils=25'
	$(PYTHON) -m venv $(CLIENTS)/24
	$(CLIENTS)/24/bin/pip install --quiet 'htcondor==24.*' 'snakemake==9.*' 'snakemake-executor-plugin-htcondor==0.3.*'
	touch $@

# Against HTCondor's curl_plugin and condor_chirp, MinIO and rsync.
test-files: .venv/installed-dev build/file-servers
	$(BIN)/pip install --quiet --editable '.[s3]'
	PATH="$$PATH:$(CURDIR)/build/file-servers/bin" $(BIN)/pytest -m outside tests/files

build/file-servers:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge 'htcondor-utils=25' minio-server rsync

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

.venv/installed-clients: .venv/installed-dev
	$(BIN)/pip install --quiet --editable '.[dev,clients]'
	touch $@
