#!/bin/sh
# Start a pool in a temporary folder, run the sweep on it, show the results, and stop the pool.
set -eu
work=$(mktemp -d)
cp "$(dirname "$0")"/pi.* "$work"
cd "$work"
export MINICONDOR_POOL="$work/pool"
trap 'show minicondor down; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

show() { printf '\n$ %s\n' "$*"; "$@"; }

show minicondor up
show minicondor ps
show mc_submit pi.sub
if [ -t 1 ]; then
    show mc_watch_q -exit all,done,0
else  # a pipe cannot be redrawn, and would get a table for every change
    show mc_wait darts.log
fi
show mc_history -limit 4
echo
awk '{ darts += $2; hits += $3 }
     END { printf "%d jobs threw %d darts: pi is about %.4f\n", NR, darts, 4 * hits / darts }' darts.*.out
