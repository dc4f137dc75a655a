"""mc_wait: wait until a log shows that its jobs have ended."""

import contextlib
import math
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator

from minicondor.eventlog.event_types import JobEventType
from minicondor.eventlog.reader import EventLogError, JobEvent, JobEventLog
from minicondor.model.rows import RERUN_NOTE
from minicondor.tools.cli import Arguments, Command, Flag, UsageError

COMMAND = Command(
    "mc_wait",
    usage="[FLAG ...] LOG [CLUSTER | CLUSTER.PROC]",
    summary="Wait until the jobs in an event log have completed or been removed.",
    flags=[
        Flag("w|ait", "give up after this long, with exit status 1", takes="SECONDS"),
        Flag("n|um", "wait only until N jobs have ended", takes="N"),
        Flag("s|tatus", "say when each job is submitted, starts and ends"),
        Flag("e|cho", "print the events; FORM lists ISO_DATE, UTC, JSON or XML", modifiers="FORM"),
        Flag("a|llevents", "go on after all jobs have ended"),
    ],
    unsupported="debug",
)
_STEPS = {
    JobEventType.SUBMIT: "submitted",
    JobEventType.EXECUTE: "executing on host",
    JobEventType.JOB_TERMINATED: "completed",
    JobEventType.JOB_ABORTED: "aborted",
}
_MAX_HOLD_REASONS = 5
_IDLE_INTERVAL = 1.0
"""Seconds without an event after which other causes of the wait are looked for."""
_WHILE_HELD = "Still waiting. `mc_q -hold` lists held jobs; mc_release or mc_rm lets them end."


class LogState:
    """The jobs that have yet to end, and the clusters that may yet make more."""

    def __init__(self) -> None:
        self.unfinished: set[tuple[int, int, int]] = set()
        self.ended = 0
        self.failures: dict[tuple[int, int], str] = {}
        self._reruns = 0
        self.is_empty = True
        self.submit_hosts: set[str] = set()
        self._node_names: dict[int, str] = {}
        self._unreported_holds: dict[tuple[int, int], JobEvent] = {}
        self._reported_reasons: set[str] = set()

    def new_holds(self) -> Iterator[str]:
        """Why jobs are held now, each reason once: a sweep's jobs tend to fail the same way."""
        for (cluster, proc), event in self._unreported_holds.items():
            reason = event.get("HoldReason", "no reason was given")
            if (
                reason not in self._reported_reasons
                and len(self._reported_reasons) < _MAX_HOLD_REASONS
            ):
                self._reported_reasons.add(reason)
                node = self._node_names.get(cluster)
                yield f"Job {cluster}.{proc}{f' (node {node})' if node else ''} is held: {reason}"
        self._unreported_holds.clear()

    def print_failures(self, log: str) -> None:
        """On standard error, since programs read the standard output and the exit status."""
        if self.failures:
            import shlex

            ways = Counter(self.failures.values()).most_common()
            causes = ", ".join(f"{count} {how}" for how, count in ways)
            total = max(len(self.failures), self.ended - self._reruns)
            text = f"{len(self.failures)} of {total} jobs failed: {causes}."
            print(f"{text} `minicondor report {shlex.quote(log)}` says more.", file=sys.stderr)

    def note(self, event: JobEvent) -> None:
        kind = event.type
        self.is_empty = False
        if kind is JobEventType.JOB_HELD:
            self._unreported_holds[event.cluster, event.proc] = event
        elif kind in (JobEventType.JOB_RELEASED, JobEventType.JOB_ABORTED):
            self._unreported_holds.pop((event.cluster, event.proc), None)
        if kind in (JobEventType.SUBMIT, JobEventType.CLUSTER_SUBMIT):
            self.unfinished.add((event.cluster, event.proc, event.subproc))
            self.submit_hosts.add(event.get("SubmitHost", ""))
            if (notes := event.get("LogNotes", "")).startswith("DAG Node: "):
                self._node_names[event.cluster] = notes.removeprefix("DAG Node: ")
            elif rerun := re.fullmatch(rf"{RERUN_NOTE}([0-9]+)\.([0-9]+)", notes):
                self._reruns += 1
                self.failures.pop((int(rerun[1]), int(rerun[2])), None)
        elif kind in (JobEventType.JOB_TERMINATED, JobEventType.JOB_ABORTED):
            self.unfinished.discard((event.cluster, event.proc, event.subproc))
            self.ended += 1
            if how := failure_of(event):
                self.failures[event.cluster, event.proc] = how
        elif kind is JobEventType.CLUSTER_REMOVE:
            self.unfinished.discard((event.cluster, event.proc, event.subproc))


def failure_of(event: JobEvent) -> str | None:
    """How the job failed, if this event ends it. A log does not say what `success_exit_code` is."""
    if event.type is JobEventType.JOB_ABORTED:
        return "removed"
    if event.type is not JobEventType.JOB_TERMINATED:
        return None
    if not event.get("TerminatedNormally"):
        return "killed by a signal"
    return "with an exit code other than 0" if event.get("ReturnValue") else None


_DAGMAN_LOG, _NODES_LOG = ".dagman.log", ".nodes.log"


class PoolWatch:
    """Reports when the pool goes down or comes up, if the jobs were submitted to its schedd."""

    def __init__(self) -> None:
        self._is_down = False

    def change(self, submit_hosts: set[str]) -> str | None:
        from minicondor.config.pool_folder import PoolFolder
        from minicondor.config.process_records import record_path

        pool = PoolFolder.locate()
        try:
            schedd = record_path(pool, "schedd").read_text(errors="replace").strip()
        except OSError:
            return None
        was_down, self._is_down = self._is_down, schedd in submit_hosts and not pool.is_running()
        if self._is_down and not was_down:
            return f"The pool in {pool.path} is down. Still waiting; `minicondor up` starts it."
        return "The pool is up again." if was_down and not self._is_down else None


class NodeEvents:
    """If a log is a DAGMan job's own, the events of its nodes, which are in a log beside it."""

    def __init__(self, log: str) -> None:
        self._path = log.removesuffix(_DAGMAN_LOG) + _NODES_LOG if log.endswith(_DAGMAN_LOG) else ""
        self._log: JobEventLog | None = None

    def new(self) -> Iterator[JobEvent]:
        if self._path:
            with contextlib.suppress(EventLogError):  # DAGMan has yet to make it
                self._log = self._log or JobEventLog(self._path)
                yield from self._log.events(0)


@COMMAND.main
def main(args: Arguments) -> int:
    if len(args.words) not in (1, 2):
        raise UsageError("name one log, and at most one cluster or job")
    args.one_of("num", "allevents")
    enough = args.integer("num", minimum=1)
    seconds = args.integer("wait", minimum=0)
    # As in HTCondor, 0 sets no limit.
    deadline = time.monotonic() + seconds if seconds else math.inf
    wanted = _job_numbers(args.words[1]) if args.words[1:] else ()
    report = _reporter(args)
    jobs, nodes = LogState(), LogState()
    pool, node_events = PoolWatch(), NodeEvents(args.words[0])
    next_check = time.monotonic() + _IDLE_INTERVAL / 2
    with JobEventLog(args.words[0]) as log:
        for event in _events(log, deadline):
            if event is None:
                if not (enough or jobs.unfinished or "allevents" in args):
                    if jobs.is_empty:
                        print(_no_events(*args.words), file=sys.stderr)
                    jobs.print_failures(args.words[0])
                    print("All jobs done.")
                    return 0
                if time.monotonic() > next_check:
                    next_check = time.monotonic() + _IDLE_INTERVAL / 2
                    for node_event in node_events.new():
                        nodes.note(node_event)
                    if change := pool.change(jobs.submit_hosts):
                        print(change, file=sys.stderr)
                if holds := [*jobs.new_holds(), *nodes.new_holds()]:
                    print(*holds, _WHILE_HELD, sep="\n", file=sys.stderr)
            elif not wanted or (event.cluster, event.proc, event.subproc)[: len(wanted)] == wanted:
                jobs.note(event)
                report(event)
                if enough and jobs.ended >= enough:
                    jobs.print_failures(args.words[0])
                    print(f"Specifed number of jobs ({enough}) done.")  # HTCondor's spelling
                    return 0
    jobs.print_failures(args.words[0])
    print("Time expired.")
    return 1


def _no_events(log: str, job: str = "") -> str:
    what = f"no event of job {job}" if job else "no job events"
    return f"Warning: {log} has {what}; mc_wait reads the file that a job's `log` command names"


def _events(log: JobEventLog, deadline: float) -> Iterator[JobEvent | None]:
    """The events until the deadline, with a None at the end of the log and while it is quiet."""
    while True:
        try:
            yield from log.events(0)
            yield None
            sys.stdout.flush()
            left = deadline - time.monotonic()
            event = next(log.events(min(left, _IDLE_INTERVAL)), None)
        except EventLogError as error:
            print(f"Warning: {error}", file=sys.stderr)
            continue
        if event is not None:
            yield event
        elif left <= _IDLE_INTERVAL:
            return


def _job_numbers(word: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[0-9]{1,18}(\.[0-9]{1,18}){0,2}", word):
        raise UsageError(f"{word!r} is not a job id such as 12.0 or a cluster such as 12")
    return tuple(map(int, word.split(".")))


def _reporter(args: Arguments) -> Callable[[JobEvent], None]:
    echo, status = "echo" in args, "status" in args
    forms = {form for use in args.uses for form in re.findall(r"\w+", use.modifiers.upper())}
    if unknown := forms - {"ISO_DATE", "UTC", "JSON", "XML"}:
        raise UsageError(f"-echo has no form {min(unknown)}; it has ISO_DATE, UTC, JSON and XML")

    def report(event: JobEvent) -> None:
        if echo:
            print(_echoed(event, forms))
        if status and event.type in _STEPS:
            where = f" {event.get('ExecuteHost')}" if event.type is JobEventType.EXECUTE else ""
            print(f"{event.cluster}.{event.proc}.{event.subproc} {_STEPS[event.type]}{where}")

    return report


def _echoed(event: JobEvent, forms: set[str]) -> str:
    zone = "Z" if "UTC" in forms else ""
    when = (time.gmtime if zone else time.localtime)(event.timestamp)
    if forms & {"JSON", "XML"}:
        from minicondor.classad import ClassAd
        from minicondor.tools.views.output import xml

        ad = ClassAd({**event, "EventTime": time.strftime(f"%Y-%m-%dT%H:%M:%S{zone}", when)})
        return ad.printJson() if "JSON" in forms else xml(ad)
    day = "%Y-%m-%d" if "ISO_DATE" in forms else "%m/%d"
    stamp = time.strftime(f"{day} %H:%M:%S{zone}", when)
    return re.sub(r"(?<=\) )\S+[ T]\d\d:\S+", stamp, str(event), count=1) + "..."
