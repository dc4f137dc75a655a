#!/bin/sh
# Start a pool in a temporary folder, run the DAG on it, show the results, and stop the pool.
set -eu
work=$(mktemp -d)
cp "$(dirname "$0")"/star.* "$(dirname "$0")"/step.sub "$work"
cd "$work"
export MINICONDOR_POOL="$work/pool"
trap 'minicondor down; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

show() { printf '\n$ %s\n' "$*"; "$@"; }

show minicondor up
show mc_submit_dag star.dag
show mc_wait star.dag.dagman.log
show mc_history -forwards -constraint 'DAGManJobId == 1' -af DAGNodeName ExitCode
show cat summary.txt plot.txt
