"""mc_tail: show the end of a running job's output, before it is transferred back."""

import sys
import time

from minicondor.htcondor.connection import Connection
from minicondor.htcondor.selection import is_id, one_job
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd
from minicondor.wire.job_access import Excerpt, Tail, VisitJob
from minicondor.wire.message import Cause, Refused
from minicondor.wire.queue import QueryJobs, Selection

_RETRY_INTERVAL = 0.5

COMMAND = Command(
    "mc_tail",
    usage="[FLAG ...] CLUSTER[.PROC] [FILE ...]",
    summary="Show the end of a running job's standard output, and of any FILE in its folder.",
    flags=[
        Flag("m|axbytes", "how much of each file to show; 1024 by default", takes="N"),
        Flag("f|ollow", "go on showing what is added, until the job ends"),
        Flag("no|-stdout", "leave out the standard output"),
        Flag("s|tderr", "show the standard error too"),
        Flag("au|to-retry", "wait for a job that is not running yet"),
        *SCHEDD_FLAGS,
    ],
    unsupported="debug",
)


@COMMAND.main
def main(args: Arguments) -> int:
    if not (args.words and is_id(args.words[0])):
        raise UsageError("name a job, such as 12.0")
    word, *files = args.words
    job = one_job(word)
    max_bytes = args.integer("maxbytes", minimum=0)
    stdout, stderr = "no-stdout" not in args, "stderr" in args
    if not (stdout or stderr or files):
        raise UsageError("with -no-stdout, give -stderr or name a file")
    request = Tail(
        1024 if max_bytes is None else max_bytes, stdout, stderr, files, "follow" in args
    )

    def print_output(connection: Connection) -> None:
        exchange = connection.open(VisitJob(job))
        exchange.send(request)
        for excerpt in exchange.stream(Excerpt):
            sys.stdout.buffer.write(excerpt.data)
            sys.stdout.buffer.flush()
        exchange.reply()

    schedd = chosen_schedd(args).peer
    will_run = QueryJobs(
        Selection([job], constraint="JobStatus != 3 && JobStatus != 4"), ["ProcId"]
    )
    while True:
        try:
            schedd.with_connection(print_output)
            return 0
        except Refused as refusal:
            is_temporary = refusal.cause is Cause.UNAVAILABLE
            if not ("auto-retry" in args and is_temporary and schedd.ads(will_run)[0]):
                raise
        time.sleep(_RETRY_INTERVAL)
