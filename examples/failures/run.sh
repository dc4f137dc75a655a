#!/bin/sh
# Run a sweep of 200 rows of which six fail, see why, and run only those again.
set -eu
work=$(mktemp -d)
cp "$(dirname "$0")"/cities.sub "$(dirname "$0")"/simulate.sh "$work"
cd "$work"
export MINICONDOR_POOL="$work/pool"
trap 'minicondor down >/dev/null; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

show() { printf '\n$ %s\n' "$*"; "$@"; }

awk 'BEGIN {
    print "city,rate,people"
    for (n = 0; n < 200; n++)
        printf "Town %d,%s,%d\n", n, n % 70 == 17 ? 0 : 0.1 * (n % 9 + 1), \
            n % 100 == 42 ? 0 : n == 120 ? 8000000 : 1000 * (n + 1)
}' >cities.csv

minicondor up >/dev/null
show mc_submit cities.sub
show minicondor report --wait || [ $? = 2 ]
show minicondor rerun request_memory=512MB environment=MIN_RATE=0.01
show minicondor report --wait
printf '\n%s results\n' "$(cat result.*.csv | wc -l)"
