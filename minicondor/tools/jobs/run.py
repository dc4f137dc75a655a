"""mc_run: run a shell command as a job, and wait for it."""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from minicondor.classad import quote
from minicondor.config import load_config
from minicondor.errors import MinicondorError
from minicondor.eventlog.event_types import JobEventType
from minicondor.eventlog.job_status import return_of_event
from minicondor.eventlog.reader import JobEventLog
from minicondor.htcondor.schedd import JobAction, Schedd
from minicondor.macros.source import escape_macros
from minicondor.submit import Description
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, warn
from minicondor.tools.jobs.unmatchable import unmatchable_warnings
from minicondor.tools.stop_signals import Stopped, interruptible

COMMAND = Command(
    "mc_run",
    usage='[FLAG ...] "COMMAND"',
    summary="Run a shell command as a job in this folder, print its output, and exit as it did.",
    flags=[
        Flag("u|niverse", "vanilla (the default), local or scheduler", takes="NAME"),
        Flag("a|ppend", "add this submit command; may be repeated", takes="COMMAND"),
        Flag("g|etenv", "give the job this shell's environment"),
    ],
    epilogue="CONDOR_ARCH, CONDOR_OPSYS and CONDOR_REQUIREMENTS choose the machine, which must "
    "share this folder.\nCtrl-C removes the job.",
)


@COMMAND.main
def main(args: Arguments) -> int:
    if not args.words:
        raise UsageError("give a command to run")
    with tempfile.TemporaryDirectory(
        prefix=".mc_run.", dir=".", ignore_cleanup_errors=True
    ) as made:
        folder = Path(made).absolute()
        script = folder / "command"
        text = f"#!{os.environ.get('SHELL') or '/bin/sh'}\n{' '.join(args.words)}\n"
        script.write_bytes(os.fsencode(text))
        script.chmod(0o700)
        try:
            with interruptible():
                return _run(_describe(args, folder), folder)
        except Stopped as stop:
            return stop.exit_status
        finally:
            for name, stream in (("out", sys.stdout), ("err", sys.stderr)):
                stream.flush()
                with contextlib.suppress(FileNotFoundError), open(folder / name, "rb") as file:
                    shutil.copyfileobj(file, stream.buffer)


def _describe(args: Arguments, folder: Path) -> Description:
    description, environ = Description(load_config(), warn=warn), os.environ
    tests = [f"({test})"] if (test := environ.get("CONDOR_REQUIREMENTS")) else []
    for name in ("Arch", "OpSys"):
        if value := environ.get(f"CONDOR_{name.upper()}"):
            tests.append(f"{name} == {quote(value)}")
    lines = [
        f"universe = {args.value('universe') or 'vanilla'}",
        "should_transfer_files = NO",
        *["getenv = true"] * ("getenv" in args),
        *[f"requirements = {' && '.join(tests)}"] * bool(tests),
    ]
    description.read("\n".join(lines), "mc_run", line=0)
    for line in args.values("append"):
        description.read(line, "-a", line=0)
    inside = escape_macros(str(folder))
    for command, name in (("executable", "command"), ("log", "log")):
        description[command] = f"{inside}/{name}"
    for command, name in (("output", "out"), ("error", "err")):
        description.setdefault(command, f"{inside}/{name}")
    description.read("queue", "mc_run", line=0)
    return description


def _run(description: Description, folder: Path) -> int:
    schedd = Schedd()
    (folder / "log").touch()
    clusters = schedd.submit_clusters(description.clusters, warn)
    try:
        for warning in unmatchable_warnings(clusters, None):
            warn(warning)
        return _wait(folder / "log")
    except BaseException:
        schedd.act(JobAction.Remove, [str(each.id) for each in clusters], "mc_run has ended")
        raise


def _wait(path: Path) -> int:
    with JobEventLog(path) as log:
        for event in log.events():
            match event.type:
                case JobEventType.JOB_TERMINATED:
                    return code if (code := return_of_event(event)) >= 0 else 128 - code
                case JobEventType.JOB_HELD:
                    raise MinicondorError(f"the job was held: {event.get('HoldReason', '')}")
                case JobEventType.JOB_ABORTED:
                    raise MinicondorError(f"the job was removed: {event.get('Reason', '')}")
    raise MinicondorError("the job's log has ended")
