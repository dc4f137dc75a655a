#!/bin/bash
# run.sh PIP [PYTEST ARGUMENT ...]: run these tests on a copy that every user can read.
# The checkout and its Python may lie in root's home.
set -euo pipefail
umask 022
top=$(mktemp -d -t minicondor-installed-XXXXXX)
trap 'rm -rf "$top"' EXIT
chmod 755 "$top"

/usr/bin/python3 -m venv --without-pip "$top/venv"
"$1" --python "$top/venv/bin/python" install --quiet . pytest pytest-timeout pytest-trio
[[ " $* " == *" -m mpi "* ]] ||
    micromamba create --yes --quiet --prefix "$top/apptainer" --channel conda-forge apptainer
PATH="$PATH:/usr/sbin:$top/apptainer/bin" "$top/venv/bin/pytest" -m lab tests/lab "${@:2}"
