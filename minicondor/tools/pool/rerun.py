"""minicondor rerun: run a sweep's failed jobs again."""

import functools
import sys

from minicondor.config import load_config
from minicondor.htcondor.selection import all_of
from minicondor.model.jobs import JobStatus
from minicondor.sweeps.job_changes import JobChanges
from minicondor.sweeps.rerun import plan, release, submit_again
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, warn
from minicondor.tools.pool.flags import DIR
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd
from minicondor.tools.views.table import printable

COMMAND = Command(
    "minicondor rerun",
    usage="[FLAG ...] [CLUSTER | BATCH | LOG] [COMMAND=VALUE ...]",
    summary="Run the failed jobs again, with their own rows and files. By default, your latest.",
    flags=[
        Flag("c|onstraint", "the ended or held jobs for which EXPR is true, failed or not", "EXPR"),
        Flag("dry|-run", "only list the jobs"),
        DIR,
        *SCHEDD_FLAGS,
    ],
    epilogue="Example: minicondor rerun 12 request_memory=4G\n"
    "The submit file and the table are not read again.",
)


@COMMAND.main
def main(args: Arguments) -> int:
    targets = [word for word in args.words if "=" not in word]
    if len(targets) > 1:
        raise UsageError("name one cluster, batch or log, and write a change with no blank: a=b")
    schedd, words = chosen_schedd(args), [word for word in args.words if "=" in word]
    changes = JobChanges(load_config(schedd.peer.pool), words, functools.cache(warn))
    constraint = all_of(args.values("constraint"))
    reruns = plan(schedd, next(iter(targets), None), constraint, changes, warn)
    if not reruns and constraint:
        print(
            "No ended or held job matches; nothing was queued.\n"
            'A row\'s cells are in one attribute: try regexp("Oslo", QueueValues). A job that was\n'
            "run again has a new id, and its first ProcId is in RerunOfProcId."
        )
    elif not reruns:
        print("There is no failed job to run again; nothing was queued.")
    elif "dry-run" in args:
        for rerun in reruns:
            print(printable(f"{rerun.job.id} {rerun.ad.text('QueueValues', '')}".rstrip()))
    else:
        for cluster in submit_again(schedd, reruns, warn):
            print(f"{len(cluster.procs)} job(s) submitted to cluster {cluster.id}.")
        if any("QueueValues" in rerun.ad for rerun in reruns):
            print("They keep their rows; the table is not read again.", file=sys.stderr)
        if held := sum(rerun.job.status is JobStatus.HELD for rerun in reruns):
            released = release(schedd, reruns)
            print(f"{released} held job(s) released.")
            if released < held:
                warn(f"{held - released} could not be released; `mc_release JOB` says why")
                return 1
    return 0
