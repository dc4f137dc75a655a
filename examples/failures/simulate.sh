#!/bin/sh
# usage: simulate.sh CITY RATE PEOPLE. It has three faults, for `minicondor report` to find.
city=$1 rate=$2 people=$3
if [ "$rate" = 0 ] && [ -z "$MIN_RATE" ]; then
    echo "$city: cannot divide by a rate of 0; set MIN_RATE" >&2
    exit 3
fi
if [ "$people" = 0 ] && [ -z "$MIN_RATE" ]; then
    echo "$city: reading person 1 of 0" >&2
    kill -SEGV $$
fi
if [ "$people" -gt 1000000 ]; then
    # About 200 MB, for a few seconds.
    awk 'BEGIN { for (i = 0; i < 200; i++) { s = "x"; while (length(s) < 1e6) s = s s; all[i] = s i }
                 system("sleep 5") }'
fi
echo "$city,$rate,$people"
