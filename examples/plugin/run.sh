#!/bin/sh
# Start a pool in a temporary folder, run the job on it, show the result, and stop the pool.
set -eu
work=$(mktemp -d)
cp "$(dirname "$0")"/job.sub "$(dirname "$0")"/zip_plugin.py "$work"
cd "$work"
export MINICONDOR_POOL="$work/pool"
trap 'minicondor down; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

minicondor up
python3 -m zipfile -c texts.zip job.sub
mc_submit job.sub
mc_wait -wait 60 job.log
cat words.txt
