# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-browser test-lessons test-cgroups test-containers test-files test-lab test-clients test-scenarios test-scheduling test-htcondor-clients simulate soak lint clean

demo: .venv/installed
	examples/sweep/run.sh

test: .venv/installed-dev
	$(BIN)/pytest -n 3

test-clients: .venv/installed-clients
	$(BIN)/pytest -m clients tests/clients

# Needs `chromium` on PATH.
test-browser: .venv/installed-dev
	$(BIN)/pip install --quiet --editable '.[browser]'
	$(BIN)/pytest -m browser tests/dashboard

test-lessons: .venv/installed-dev
	$(BIN)/pytest -n 2 -m lessons tests/lessons

test-scenarios: .venv/installed-dev
	$(BIN)/pytest -n 3 -m scenario

# As root, on a machine with nothing but cgroup v2. VM may name a command that boots one.
test-cgroups: .venv/installed-dev
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(VM) $(BIN)/pytest -p pytest_timeout -p pytest_trio.plugin \
		-sv -m cgroup tests/limits/test_kernel.py

APPTAINER := build/apptainer

# Also needs podman, crun, catatonit and busybox-static.
test-containers: .venv/installed-dev $(APPTAINER)/bin/apptainer
	PATH="$$PATH:$(CURDIR)/$(APPTAINER)/bin" tests/limits/isolated.sh $(BIN)/pytest -m containers tests/limits

$(APPTAINER)/bin/apptainer:
	micromamba create --yes --quiet --prefix $(CURDIR)/$(APPTAINER) --channel conda-forge apptainer

test-scheduling: .venv/installed-dev
	$(BIN)/pytest -n 3 -m simulation tests/scheduling

# As root. Also needs Debian's python3, slurmctld, slurmd, slurm-client, munge, iproute2, nftables
# and busybox-static.
test-lab: .venv/installed-dev
	tests/lab/run.sh $(BIN)/pip

simulate: .venv/installed-dev
	$(BIN)/pytest -s -m simulation
	$(BIN)/minicondor simulate --seeds 2000

soak: .venv/installed-dev
	$(BIN)/pytest -s -m soak

CLIENTS := build/htcondor-clients

test-htcondor-clients: .venv/installed-dev $(CLIENTS)/installed
	$(BIN)/pytest -m htcondor_clients tests/gateway tests/security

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
