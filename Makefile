# Every target sets up the Python packages that it needs, in .venv. docs/development.md lists them.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
DEV := .venv/installed-dev
CONDA = micromamba create --yes --quiet --channel conda-forge --prefix
export PATH := $(BIN):$(PATH)
# Without cached bytecode, every tool and every pool would compile its modules as it starts.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint coverage simulate soak bench clean
.PHONY: test-scenarios test-scheduling test-lessons test-browser test-files test-clients
.PHONY: test-slow test-course test-search test-mpi test-slurm test-services
.PHONY: test-htcondor-clients test-containers test-cgroups test-lab test-upgrade test-lowest

demo: .venv/installed
	examples/sweep/run.sh

test: $(DEV)
	$(BIN)/pytest -n 3

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

coverage: $(DEV)
	rm -rf build/coverage
	mkdir -p build/coverage
	-$(BIN)/coverage run -m pytest -n 3 --timeout 600
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

simulate: $(DEV)
	$(BIN)/pytest -s -m simulation
	$(BIN)/minicondor simulate --seeds 2000

soak: $(DEV)
	$(BIN)/pytest -s -m soak

BENCHMARKS := side_by_side short_jobs latency growth running_jobs big_queue big_report

bench: $(DEV)
	for name in $(BENCHMARKS); do $(BIN)/python tests/benchmarks/$$name.py || exit; done

clean:
	rm -rf .venv build *.egg-info

# Suites that are slow, or that need other programs

test-slow: $(DEV)
	$(BIN)/pytest -n 3 -m slow

test-scenarios: $(DEV)
	$(BIN)/pytest -n 4 -m scenario tests/scenarios

test-scheduling: $(DEV)
	$(BIN)/pytest -n 3 --timeout 600 -m simulation tests/scheduling

test-upgrade: $(DEV)
	$(BIN)/pytest -m upgrade tests/promises

test-lessons: $(DEV)
	$(BIN)/pytest -n 2 -m lessons tests/lessons

test-course: $(DEV)
	$(BIN)/pytest -n 2 -m course tests/course

# A count, not a time, limits each search, so that every machine tries the same faults.
test-search: $(DEV)
	mkdir -p build
	$(BIN)/pytest -n 2 -m search tests/simulation
	cd build && printf '%s\n' '--singles 30 --pairs 10 files' \
		'--singles 5 --pairs 2 claim-reuse lease two-users preemption' \
		'--singles 10 --pairs 5 claim-reuse --set CLAIMS_PER_PROCESS=100 --set NUM_CPUS=2' \
		| xargs -L 1 -P 2 minicondor search

test-browser: .venv/installed-browser build/geckodriver
	PATH="$$PATH:$(CURDIR)/build/geckodriver/bin" $(BIN)/pytest -m browser tests/dashboard

test-files: .venv/installed-s3 build/file-servers
	PATH="$$PATH:$(CURDIR)/build/file-servers/bin" $(BIN)/pytest -m outside tests/files

test-clients: .venv/installed-clients
	$(BIN)/pytest -m clients tests/clients

test-htcondor-clients: $(DEV) build/htcondor-clients/installed
	$(BIN)/pytest -m htcondor_clients tests/gateway tests/security

test-containers: $(DEV) build/apptainer
	PATH="$$PATH:$(CURDIR)/build/apptainer/bin" tests/limits/isolated.sh \
		$(BIN)/pytest -m containers tests/limits

test-cgroups: $(DEV)
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(VM) $(BIN)/pytest -p pytest_timeout -p pytest_trio.plugin \
		-sv -m cgroup tests/limits/test_kernel.py

test-mpi: $(DEV)
	tests/lab/run.sh $(BIN)/pip -m mpi

test-slurm: $(DEV)
	PATH="$$PATH:/usr/sbin" $(BIN)/pytest -m slurm tests/grid

test-lab: $(DEV)
	tests/lab/run.sh $(BIN)/pip

test-services:
	tests/services/run.sh --install
	$(MAKE) .venv/installed-services
	tests/services/run.sh $(BIN)/pytest -n 3 --dist loadfile -m services tests/services

LOWEST_TESTS := tests/security/test_tokens.py tests/security/test_joining.py tests/classad \
	tests/pool/test_running_jobs.py tests/files/test_plugins.py tests/dashboard/test_serving.py \
	tests/simulation/test_replay.py tests/tools

test-lowest: build/lowest/installed
	PATH="$(CURDIR)/build/lowest/bin:$$PATH" pytest -n 3 $(LOWEST_TESTS)

# What they stand on

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | .venv/bin/pip
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q minicondor daemons
	touch $@

.venv/installed-%: pyproject.toml | .venv/bin/pip
	$(BIN)/pip install --quiet --editable '.[dev,$*]'
	$(BIN)/python -m compileall -q minicondor daemons
	touch $@ $(DEV) .venv/installed

# Each dependency at exactly the version that pyproject.toml gives as its least.
build/lowest/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	sed -En '/^dependencies/,/^]/s/ *"([^[>]*)[^>]*>=(.*)",/\1==\2/p' $< >$(@D)/constraints.txt
	$(@D)/bin/pip install --quiet --constraint $(@D)/constraints.txt --editable . \
		htchirp hypothesis pytest pytest-timeout pytest-trio pytest-xdist
	touch $@

build/apptainer:
	$(CONDA) $(CURDIR)/$@ apptainer

build/geckodriver:
	$(CONDA) $(CURDIR)/$@ geckodriver

build/file-servers:
	$(CONDA) $(CURDIR)/$@ 'htcondor-utils=25' minio-server rsync

build/htcondor-clients/installed:
	$(CONDA) $(CURDIR)/$(@D)/tools 'htcondor-utils=25' 'htcondor-cli=25'
	$(PYTHON) -m venv $(@D)/23
	$(@D)/23/bin/pip install --quiet 'htcondor==23.*'
	$(PYTHON) -m venv $(@D)/24
	$(@D)/24/bin/pip install --quiet 'htcondor==24.*' 'snakemake==9.*' 'snakemake-executor-plugin-htcondor==0.3.*'
	touch $@
