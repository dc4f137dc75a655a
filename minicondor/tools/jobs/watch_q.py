"""mc_watch_q: follow batches of jobs as they run."""

import contextlib
import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from minicondor.classad import ClassAd, quote
from minicondor.eventlog.job_status import STATUS_AFTER
from minicondor.eventlog.reader import JobEventLog, new_events
from minicondor.htcondor.job_records import JobRecords
from minicondor.htcondor.selection import as_constraint, from_words
from minicondor.model.jobs import JobId, JobStatus, id_of
from minicondor.tools.cli import POOL_FLAG, Arguments, Command, Flag, UsageError, warn
from minicondor.tools.jobs.wait import failure_of
from minicondor.tools.sources import chosen_schedd
from minicondor.tools.views import batches, progress
from minicondor.tools.views.progress import Progress
from minicondor.wire.queue import QueryJobs, Selection
from minicondor.wire.results import QueryResults

COMMAND = Command(
    "mc_watch_q",
    usage="[FLAG ...] [CLUSTER | OWNER ...]",
    summary="Show the progress of each batch of jobs, until Ctrl-C or an -exit condition.",
    flags=[
        Flag("users", "these users' jobs, not your own", takes="USER..."),
        Flag("clusters", "these clusters and DAGs", takes="CLUSTER..."),
        Flag("larger-than", "clusters from this one on", takes="CLUSTER"),
        Flag("batches", "the batches with these names", takes="NAME..."),
        Flag("files", "the jobs in these event logs, without asking a schedd", takes="LOG..."),
        Flag(
            "exit",
            "stop when all, any or none of the jobs are active, done, idle or held",
            takes="HOW_MANY,STATE[,STATUS]",
        ),
        Flag("groupby", "a row for each batch (the default), cluster or log", takes="WHAT"),
        Flag("no-table", "leave out the rows"),
        Flag("no-progress no-row-progress", "leave out the bars"),
        Flag("no-summary", "leave out the totals"),
        Flag("no-refresh no-color", "print plain text after each change, as for a pipe"),
        Flag("name schedd", "use the schedd of this name, or on this host", takes="NAME"),
        POOL_FLAG._replace(spelling="pool collector"),
    ],
    unsupported="abbreviate no-abbreviate color debug progress refresh row-progress summary "
    "summary-type table updated-at no-updated-at",
    epilogue="Example: mc_watch_q -exit all,done,0 -exit any,held,1",
)
_MIN_POLL_INTERVAL = 0.25
_GROUPS: dict[str, Callable[[ClassAd], str]] = {
    "batch": batches.batch_name,
    "cluster": lambda job: f"ID: {job.integer('ClusterId')}",
    "log": lambda job: job.text("UserLog", "(no log)"),
}


class ExitCondition(NamedTuple):
    how_many: str
    state: str
    status: int

    @classmethod
    def parse(cls, text: str) -> "ExitCondition":
        found = re.fullmatch(
            r"(all|any|none),(active|done|idle|held)(?:,([0-9]{1,3}))?", text.lower()
        )
        if not found:
            raise UsageError(
                f"-exit takes a condition such as all,done or any,held,1, not {text!r}"
            )
        return cls(found[1], found[2], int(found[3] or 0))

    def is_met(self, rows: list[Progress]) -> bool:
        if self.state == "active":
            some, every = any(row.active for row in rows), not any(row.done for row in rows)
        elif self.state == "done":
            some, every = any(row.done for row in rows), not any(row.active for row in rows)
        else:
            count = sum(getattr(row, self.state) for row in rows)
            some, every = count > 0, count == sum(row.total for row in rows)
        return {"all": every, "any": some, "none": not some}[self.how_many]


@COMMAND.main
def main(args: Arguments) -> int:
    exits = [ExitCondition.parse(text) for text in args.values("exit")]
    group = _GROUPS.get(args.value("groupby") or "batch")
    if group is None:
        raise UsageError(f"-groupby takes one of {', '.join(_GROUPS)}")
    poll = _in_logs(args) if "files" in args else _in_queue(args)
    failed = _failed_in_log if "files" in args else FailureCounter(args).count
    with _display(args) as show:
        while True:
            started = time.monotonic()
            rows = [
                Progress.of(batch, failed(batch)) for batch in batches.batches_of(poll(), group)
            ]
            if not rows:
                print("No jobs found.", file=sys.stderr)
                return 0
            show(rows)
            for condition in exits:
                if condition.is_met(rows):
                    return condition.status
            # A long queue is asked less often, so that watching never keeps the schedd busy.
            time.sleep(max(_MIN_POLL_INTERVAL, 5 * (time.monotonic() - started)))


class FailureCounter:
    """Asks the schedd, since a job may have ended before the watch began."""

    def __init__(self, args: Arguments) -> None:
        self._records = JobRecords(chosen_schedd(args).peer)
        self._known: dict[tuple[str, str], tuple[int, int]] = {}

    def count(self, batch: batches.Batch) -> int:
        if batch.is_dag:
            dagmen = (id_of(ad) for ad in batch.ads if "DAG_NodesTotal" in ad)
            ads = (self._records.ad(id, ["DAG_NodesFailed"]) for id in dagmen)
            return sum(ad.integer("DAG_NodesFailed", 0) for ad in ads)
        key, done = (batch.owner, batch.name), Progress.of(batch, 0).done
        if done != self._known.setdefault(key, (0, 0))[0]:
            failed = {
                job.id
                for cluster in {ad.integer("ClusterId", 0) for ad in batch.ads}
                for job in self._records.results(QueryResults(cluster))
                if job.id.cluster == cluster and job.failure and job.status != JobStatus.HELD
            }
            self._known[key] = done, len(failed)
        return self._known[key][1]


def _failed_in_log(batch: batches.Batch) -> int:
    return sum(ad.boolean("Failed", False) for ad in batch.ads)


def _in_queue(args: Arguments) -> Callable[[], list[ClassAd]]:
    named = from_words([*args.words, *args.values("users"), *args.values("clusters")])
    others = [f"DAGManJobId == {cluster}" for cluster in named.clusters]
    others += [f"JobBatchName == {quote(name)}" for name in args.values("batches")]
    if (least := args.integer("larger-than")) is not None:
        others.append(f"ClusterId >= {least}")
    constraint = as_constraint(named, *others)
    attributes = [*batches.ATTRIBUTES, "UserLog"]
    request = QueryJobs(Selection(constraint=constraint), attributes, mine=constraint is None)
    schedd = chosen_schedd(args).peer
    seen: dict[JobId, ClassAd] = {}

    def poll() -> list[ClassAd]:
        queued = {id_of(ad): ad for ad in schedd.ads(request)[0]}
        for job in seen.keys() - queued.keys():
            seen[job]["JobStatus"] = int(JobStatus.COMPLETED)
        seen.update(queued)
        return list(seen.values())

    return poll


def _in_logs(args: Arguments) -> Callable[[], list[ClassAd]]:
    args.excludes("files", "users", "clusters", "larger-than", "batches", "name", "pool")
    if args.words:
        raise UsageError("-files cannot go with clusters or owners")
    logs = {path: JobEventLog(path) for path in args.values("files")}
    seen: dict[tuple[int, int], ClassAd] = {}

    def poll() -> list[ClassAd]:
        for path, log in logs.items():
            for event in new_events(log, warn):
                if status := STATUS_AFTER.get(event.type):
                    seen[event.cluster, event.proc] = ClassAd(
                        {"ClusterId": event.cluster, "JobStatus": int(status), "UserLog": path}
                    )
                    seen[event.cluster, event.proc]["Failed"] = bool(failure_of(event))
        return list(seen.values())

    return poll


@contextlib.contextmanager
def _display(args: Arguments) -> Iterator[Callable[[list[Progress]], None]]:
    bars, with_rows, with_summary = (
        f"no-{p}" not in args for p in ("progress", "table", "summary")
    )
    shown: list[Progress] = []

    def append(rows: list[Progress]) -> None:
        if rows != shown:
            shown[:] = rows
            lines = progress.plain(rows, bars=bars) * with_rows
            print(*lines, *[progress.summary(rows)] * with_summary, "", sep="\n", flush=True)

    if "no-refresh" in args or not sys.stdout.isatty():
        yield append
        return
    from rich.console import Group
    from rich.live import Live

    def redraw(rows: list[Progress]) -> None:
        parts = [progress.colourful(rows, bars=bars)] * with_rows
        live.update(Group(*parts, *[progress.summary(rows)] * with_summary), refresh=True)

    with Live(auto_refresh=False) as live:
        yield redraw
