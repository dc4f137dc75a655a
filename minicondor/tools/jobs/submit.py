"""mc_submit: queue the jobs that a submit file describes."""

import contextlib
import itertools
import os
import re
import sys
from collections.abc import Callable

from minicondor.config import load_config
from minicondor.errors import MinicondorError
from minicondor.htcondor.schedd import JobAction, Schedd
from minicondor.macros.source import decode
from minicondor.model.cluster import Cluster
from minicondor.model.jobs import JobId, SubmitMethod
from minicondor.submit import Description
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, Use, warn
from minicondor.tools.jobs.unmatchable import unmatchable_warnings
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd

_ASSIGNMENT = re.compile(r"\+?[\w.]+\s*=")
_QUEUE = re.compile(r"\s*queue(?![\w.])(?!\s*=)", re.IGNORECASE)
_MAX_DOTS = 60
_DEFAULT_EXECUTABLE = "/bin/sh"
"""For an interactive job that names no executable."""
# Flags that stand for a submit command.
_SWITCHES = {"disable": "skip_filechecks", "allow-crlf-script": "allow_crlf_script"}
_SETTINGS = {"batch-name": "batch_name", "batch-id": "batch_id"}

COMMAND = Command(
    "mc_submit",
    usage="[FLAG ...] [NAME=VALUE ...] FILE [-queue WORDS ...]",
    summary="Queue the jobs that FILE describes, all or none. A FILE of - is standard input.",
    flags=[
        Flag("a|ppend", "read LINE just before each queue statement", takes="LINE"),
        Flag("q|ueue", "the queue statement, for a file that has none", takes="[WORDS...]"),
        Flag("batch|-name", "the name under which mc_q groups the jobs", takes="NAME"),
        Flag("batch-id", "an id that the batch's jobs share", takes="ID"),
        Flag("f|ile", "the submit file, whatever its name looks like", takes="FILE"),
        Flag("dry|-run", "queue nothing, and write the job ads to FILE or -", takes="FILE"),
        Flag("i|nteractive", "queue one job, and open a shell in it in place of its executable"),
        Flag("t|erse", "print only the first and last job id of each cluster"),
        Flag("v|erbose", "also print each job's ad"),
        Flag("maxjobs", "fail if there would be more than N jobs", takes="N"),
        Flag("single-cluster", "fail if there would be more than one cluster"),
        Flag("d|isable", "do not check that input files and output folders exist"),
        Flag("allow-crlf-script", "accept a script that has Windows line ends"),
        Flag(
            "s|pool", "hand the inputs to the schedd, which keeps the outputs for mc_transfer_data"
        ),
        Flag("r|emote", "the same as -spool -name NAME", takes="NAME"),
        *SCHEDD_FLAGS,
    ],
    unsupported="capabilities debug dump factory password unused",
    epilogue="NAME=VALUE is read before FILE, so FILE can test it or override it.",
)


@COMMAND.main
def main(args: Arguments) -> int:
    style = args.one_of("terse", "verbose")
    max_jobs = args.integer("maxjobs", minimum=0)
    description, interactive = _describe(args), "interactive" in args
    if interactive and (other := args.one_of("spool", "remote")):
        raise UsageError(f"-interactive cannot be combined with -{other}")

    def build(new_cluster: Callable[[], int]) -> list[Cluster]:
        clusters = description.clusters(new_cluster)
        if interactive:
            clusters = [_interactive(cluster) for cluster in clusters[:1]]
        jobs = sum(len(cluster.procs) for cluster in clusters)
        if max_jobs and jobs > max_jobs:
            raise MinicondorError(f"this makes {jobs} jobs, but -maxjobs is {max_jobs}")
        if "single-cluster" in args and len(clusters) > 1:
            raise MinicondorError("-single-cluster forbids a change of executable between queues")
        return clusters

    if target := args.value("dry-run"):
        clusters = build(itertools.count(1).__next__)
        _write_ads(clusters, target)
        if target != "-":
            _report(clusters, style, "Dry-Run job(s)", "dry-run")
    else:
        args.uses += [Use("name", [name]) for name in args.values("remote")]
        schedd, spool = chosen_schedd(args), "spool" in args or "remote" in args
        clusters = schedd.submit_clusters(build, warn, spool=spool)
        if spool:
            _spool(schedd, clusters)
        _report(clusters, style, "Submitting job(s)", "submitted")
        if clusters and "addr" not in args:  # which says nothing of the schedd's pool
            sys.stdout.flush()
            for warning in unmatchable_warnings(clusters, args.value("pool")):
                warn(warning)
        if interactive and clusters:
            return _enter(schedd, JobId(clusters[0].id, 0))
    return 0


def _interactive(cluster: Cluster) -> Cluster:
    cluster.ad["InteractiveJob"] = True
    if cluster.ad.text("Cmd") == _DEFAULT_EXECUTABLE:
        cluster.ad["TransferExecutable"] = False
    return Cluster(cluster.id, cluster.ad, cluster.procs[:1])


def _enter(schedd: Schedd, job: JobId) -> int:
    from minicondor.tools.jobs.ssh_to_job import enter_job, remove_on_interrupt

    with remove_on_interrupt(schedd, job):
        print("Waiting for job to start...", flush=True)
        return enter_job(schedd, job, None, terminal=os.isatty(0), auto_retry=True)


def _spool(schedd: Schedd, clusters: list[Cluster]) -> None:
    from minicondor.htcondor.spool_transfer import spool

    try:
        spool(schedd.peer, clusters)
    except BaseException:
        with contextlib.suppress(MinicondorError):
            schedd.act(JobAction.Remove, [str(c.id) for c in clusters], "spooling failed")
        raise


def _describe(args: Arguments) -> Description:
    config = load_config()
    description = Description(
        config, warn=warn, standard_input=_standard_input, method=SubmitMethod.TOOL
    )
    files = args.values("file")
    if "interactive" in args:
        description.read(f"executable = {_DEFAULT_EXECUTABLE}", "-interactive", line=0)
    for word in args.words:
        if _ASSIGNMENT.match(word) and not os.path.isfile(word):
            description.read(word, "the command line", line=0)
        else:
            files.append(word)
    if len(files) > 1:
        raise UsageError(f"name one submit file, not {len(files)}: {', '.join(files[:3])}")

    queues = [line for line in args.values("append") if _QUEUE.match(line)]
    if "queue" in args:
        queues.append(" ".join(["queue", *args.values("queue")]))
    appended = [line for line in args.values("append") if not _QUEUE.match(line)]
    appended += [f"{command} = true" for flag, command in _SWITCHES.items() if flag in args]
    for flag, command in _SETTINGS.items():
        if value := args.value(flag):
            appended.append(f"{command} = {' '.join(value.splitlines())}")

    if files and files != ["-"]:
        description.read_file(files[0], append=appended)
    elif "interactive" in args and not files:
        description.read("", append=appended)
    elif files or not (queues or sys.stdin.isatty()):
        description.read(_standard_input(), "standard input", append=appended)
    elif queues:
        description.read("", append=appended)
    else:
        raise UsageError("name a submit file, or - for standard input")
    if queues and description.statements:
        raise UsageError("-queue is for a file that has no queue statement of its own")
    if "interactive" in args and not (queues or description.statements):
        queues.append("queue")
    for statement in queues:
        description.read(statement, "-queue", line=0)
    return description


def _standard_input() -> str:
    return decode(sys.stdin.buffer.read(), "standard input", warn)


def _write_ads(clusters: list[Cluster], target: str) -> None:
    """A cluster's first job is written in full, and the others by how they differ from it."""
    text = "\n".join(
        cluster.ad.printOld() + "\n".join(proc.printOld() for proc in cluster.procs)
        for cluster in clusters
    )
    if target == "-":
        sys.stdout.write(text)
    else:
        with open(target, "w", encoding="utf-8", errors="surrogateescape") as file:
            file.write(text)


def _report(clusters: list[Cluster], style: str | None, doing: str, done: str) -> None:
    if style == "terse":
        for cluster in clusters:
            print(f"{cluster.id}.0 - {cluster.id}.{len(cluster.procs) - 1}")
        return
    print(doing + "." * min(sum(len(cluster.procs) for cluster in clusters), _MAX_DOTS))
    for cluster in clusters:
        for number, proc in enumerate(cluster.procs if style == "verbose" else []):
            whole = proc.own().chained_to(cluster.ad)
            print(f"\n** Proc {cluster.id}.{number}:\n{whole.printOld()}")
        print(f"{len(cluster.procs)} job(s) {done} to cluster {cluster.id}.")
    if not clusters:
        print(f"No job was {done}: the queue statement asks for none.")
