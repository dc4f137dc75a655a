"""mc_globus_transfer: a job, such as a DAG's node, that copies from one collection to another."""

import hashlib
import os
from pathlib import Path

import msgspec

from minicondor.atomic import replace_file
from minicondor.classad import parseOne
from minicondor.errors import MinicondorError
from minicondor.extras import require
from minicondor.plugins.retries import Retrier
from minicondor.tools.cli import Arguments, Command, UsageError
from minicondor.tools.stop_signals import Stopped, interruptible

COMMAND = Command(
    "mc_globus_transfer",
    usage="globus://COLLECTION/PATH globus://COLLECTION/PATH",
    summary="Copy a file or a folder with Globus, in a job that has use_oauth_services = globus.",
)


@COMMAND.main
def main(args: Arguments) -> int:
    if len(args.words) != 2:
        raise UsageError("name a source and a destination")
    if not (job_ad := os.getenv("_CONDOR_JOB_AD")):
        raise MinicondorError(f"{COMMAND.name} runs as a job, which gives it its token")
    require("globus_sdk", "globus", COMMAND.name)
    from minicondor.plugins.globus_task import GlobusTask, Place, TaskFailed, TaskIds

    record, ids = _record_path(Path(job_ad), args.words), TaskIds()
    if record.exists():
        try:
            ids = msgspec.json.decode(record.read_bytes(), type=TaskIds)
        except msgspec.DecodeError:
            raise MinicondorError(f"{record} is damaged; remove it to start afresh") from None

    def save() -> None:
        replace_file(record, msgspec.json.encode(ids).decode(), sync=True)
        if ids.task_id:
            print(f"Globus task {ids.task_id}", flush=True)

    source, destination = map(Place.parse, args.words)
    task = GlobusTask(source, destination, ids, Retrier(), save)
    try:
        with interruptible():
            done = task.run()
    except Stopped as stop:
        try:
            task.cancel()
        except MinicondorError as error:
            raise MinicondorError(f"the task may still run; cancel it at Globus: {error}") from None
        record.unlink(missing_ok=True)
        return stop.exit_status
    except TaskFailed:
        record.unlink(missing_ok=True)
        raise
    print(f"Copied {done.get('files_transferred')} files, {done.get('bytes_transferred')} bytes.")
    record.unlink()
    return 0


def _record_path(job_ad: Path, urls: list[str]) -> Path:
    """It exists while a task may be running. The job's next run, or its node's, finds it."""
    job = parseOne(job_ad.read_text(errors="surrogateescape"))
    schedd, dag = job.text("GlobalJobId", "").partition("#")[0], job.integer("DAGManJobId")
    runner = (schedd, dag, job.text("DAGNodeName")) if dag else job.text("GlobalJobId")
    digest = hashlib.sha256(ascii((runner, urls)).encode()).hexdigest()
    return Path(f".globus_task.1.{digest[:16]}")  # the number is the format's version
