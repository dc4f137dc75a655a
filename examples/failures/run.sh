#!/bin/sh
# Run a sweep of 200 rows of which six fail, see why, and run only those again.
set -eu
work=$(mktemp -d)
cp "$(dirname "$0")"/cities.* "$(dirname "$0")"/simulate.sh "$work"
cd "$work"
export MINICONDOR_POOL="$work/pool"
trap 'minicondor down >/dev/null; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

show() { printf '\n$ %s\n' "$*"; "$@"; }

minicondor up >/dev/null
show mc_submit cities.sub
show minicondor report --wait || [ $? = 2 ]
show minicondor rerun request_memory=512MB environment=MIN_RATE=0.01
show minicondor report --wait
printf '\n%s results\n' "$(cat result.*.csv | wc -l)"
