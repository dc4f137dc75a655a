#!/bin/sh
# annex.sh NAME start, or annex.sh NAME end DAG_STATUS
set -e
if [ "$2" = start ]; then
    mc_annex -annex-name "$1" -count 2 -duration 1 -yes -ami YOUR_AMI
    # They have joined, so the DAG's other nodes may start.
    mc_qedit "$CONDOR_ID" ProvisionerState 2
else
    mc_annex -annex-name "$1" -end
    # The FINAL node's exit code becomes the DAG's.
    exit "$3"
fi
