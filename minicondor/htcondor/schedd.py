"""Schedd: the queue, as a client sees it."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum, IntFlag
from typing import TYPE_CHECKING, Any

from minicondor.classad import ClassAd, ExprTree
from minicondor.config.pool_folder import PoolFolder
from minicondor.errors import MinicondorError
from minicondor.htcondor.connection import Connection
from minicondor.htcondor.daemon_client import DaemonClient
from minicondor.htcondor.selection import JobSpec, select, stop_at, text_of
from minicondor.model.cluster import Cluster
from minicondor.model.jobs import summary_counts
from minicondor.wire import queue
from minicondor.wire.exchange import MessageTooLarge
from minicondor.wire.queue import Outcome, Selection, SubmissionMessages

if TYPE_CHECKING:
    from minicondor.htcondor.submit import Items, Submit, SubmitResult


class JobAction(IntEnum):
    Hold = 1
    Release = 2
    Remove = 3
    RemoveX = 4
    Vacate = 5
    VacateFast = 6
    Suspend = 8
    Continue = 9


class QueryOpt(IntFlag):
    Default = 0
    DefaultMyJobsOnly = 4
    SummaryOnly = 8


class TransactionFlag(IntFlag):
    """Every edit is durable and reaches a running job, whichever of these is given."""

    Default = 0
    NonDurable = 1
    SetDirty = 4
    ShouldLog = 8


QueryOpts = QueryOpt
TransactionFlags = TransactionFlag


class Schedd:
    """The schedd that `location`, an ad from `Collector.locate`, describes; or the pool's own."""

    def __init__(
        self, location: Mapping[str, Any] | None = None, *, pool: PoolFolder | None = None
    ) -> None:
        if location is None:
            self.peer = DaemonClient("schedd", None, pool)
        else:
            self.peer = DaemonClient.located("schedd", location, pool)

    def submit(
        self,
        description: Submit,
        count: int = 0,
        spool: bool = False,
        itemdata: Items | None = None,
        queue: str | None = None,
    ) -> SubmitResult:
        """Queue `count` jobs for each item, or else what the queue statement asks for.

        With `spool` they are held until `Schedd.spool` has sent their inputs.
        """
        from minicondor.htcondor.submit import SubmitResult

        clusters = self.submit_clusters(
            lambda new: description._clusters(new, self.peer.pool, count, itemdata, queue),
            spool=spool,
        )
        return SubmitResult(clusters[0])

    def spool(self, result: SubmitResult) -> None:
        """Send the inputs of jobs that were submitted with `spool=True`, which releases them."""
        from minicondor.htcondor import spool_transfer

        spool_transfer.spool(self.peer, [result._cluster])

    def retrieve(self, job_spec: JobSpec) -> None:
        """Put the outputs of finished, spooled jobs where their descriptions asked for them."""
        from minicondor.htcondor import spool_transfer

        spool_transfer.retrieve(self.peer, select(job_spec), warnings.warn)

    def submit_clusters(
        self,
        build: Callable[[Callable[[], int]], list[Cluster]],
        warn: Callable[[str], object] = warnings.warn,
        *,
        spool: bool = False,
    ) -> list[Cluster]:
        """Queue what `build(new_cluster)` returns, all or nothing, and return it.

        The schedd's warnings about the jobs go to `warn`.
        """
        clusters = build(lambda: self.peer.call(queue.NewCluster()).cluster)
        if spool:
            from minicondor.htcondor.spool_transfer import hold_for_spooling

            for cluster in clusters:
                hold_for_spooling(cluster, remote=self.peer.address is not None)
        if clusters:
            for warning in self.peer.with_connection(lambda link: _send(link, clusters)).warnings:
                warn(warning)
        return clusters

    def query(
        self,
        constraint: str | ExprTree | None = None,
        projection: Sequence[str] | None = None,
        callback: Callable[[ClassAd], Any] | None = None,
        limit: int = -1,
        opts: QueryOpt = QueryOpt.Default,
    ) -> list[Any]:
        """The ads of queued jobs, or whatever other than None `callback` makes of them."""
        summary_only = bool(opts & QueryOpt.SummaryOnly)
        request = queue.QueryJobs(
            Selection(constraint=text_of(constraint)),
            ["JobStatus"] if summary_only else _names(projection),
            limit if limit >= 0 else None,
            mine=bool(opts & QueryOpt.DefaultMyJobsOnly),
        )
        ads, totals = self.peer.ads(request)
        if summary_only:
            return [_summary(ads, totals)]
        return [kept for kept in map(callback, ads) if kept is not None] if callback else ads

    def history(
        self,
        constraint: str | ExprTree | None = None,
        projection: Sequence[str] | None = None,
        match: int = -1,
        since: int | str | ExprTree | None = None,
    ) -> list[ClassAd]:
        """Jobs that have left the queue, latest first, up to the cluster, job or test `since`."""
        return self._history(constraint, projection, match, since, epochs=False)

    def jobEpochHistory(
        self,
        constraint: str | ExprTree | None = None,
        projection: Sequence[str] | None = None,
        match: int = -1,
        since: int | str | ExprTree | None = None,
        ad_type: str | Sequence[str] | None = None,
    ) -> list[ClassAd]:
        """As `history`, with an ad for each run that has ended, or for its transfers."""
        from minicondor.model.epochs import EPOCH, records_by_type, types_named

        types = types_named(ad_type.split(",") if isinstance(ad_type, str) else ad_type or ())
        if types == {EPOCH}:
            return self._history(constraint, projection, match, since, epochs=True)
        runs = self._history(constraint, None, -1, since, epochs=True)
        ads = records_by_type(runs, types, forwards=False)[: match if match >= 0 else None]
        return [ad.project(names) for ad in ads] if (names := _names(projection)) else ads

    def _history(
        self,
        constraint: str | ExprTree | None,
        projection: Sequence[str] | None,
        match: int,
        since: int | str | ExprTree | None,
        *,
        epochs: bool,
    ) -> list[ClassAd]:
        request = queue.QueryHistory(
            Selection(constraint=text_of(constraint)),
            _names(projection),
            match if match >= 0 else None,
            None if since is None else stop_at(since),
            epochs=epochs,
        )
        return self.peer.ads(request)[0]

    def act(
        self, action: JobAction, job_spec: JobSpec, reason: str | tuple[str, int] | None = None
    ) -> ClassAd:
        """Change the status of jobs. A hold's reason may come paired with its subcode."""
        text, subcode = reason if isinstance(reason, tuple) else (reason, 0)
        request = queue.ActOnJobs(
            queue.ACTION_BY_NUMBER[action],
            select(job_spec),
            text or "Python-initiated action",
            int(subcode),
        )
        totals = self.peer.call(request).totals
        result = ClassAd({f"Total{o.title().replace(' ', '')}": totals.get(o, 0) for o in Outcome})
        result.update(TotalError=0, TotalChangedAds=result["TotalSuccess"])
        result["TotalJobAds"] = sum(totals.values()) - result["TotalNotFound"]
        return result

    def edit(
        self,
        job_spec: JobSpec,
        attr: str,
        value: object,
        flags: TransactionFlag = TransactionFlag.Default,
    ) -> int:
        """Set an attribute and say how many jobs got it. A string is read as an expression."""
        if flags & TransactionFlag.ShouldLog and attr.lower() != "jobprio":
            warnings.warn("only a change of JobPrio is written to a job's log", stacklevel=2)
        selection = select(job_spec)
        changes = ClassAd({attr: ExprTree(value) if isinstance(value, str) else value})
        totals = self.peer.call(queue.EditJobs(selection, changes)).totals
        if Outcome.PERMISSION_DENIED in totals and Outcome.SUCCESS not in totals:
            raise MinicondorError(f"cannot set {attr}: those jobs belong to another user")
        return totals.get(Outcome.SUCCESS, 0)

    def reschedule(self) -> None:
        """Ask for a negotiation cycle now."""
        self.peer.call(queue.Reschedule())


def _send(connection: Connection, clusters: list[Cluster]) -> queue.Submitted:
    exchange = connection.open(queue.Submit())
    for message in (messages := SubmissionMessages(clusters)):
        try:
            exchange.send(message)
        except MessageTooLarge:
            messages.split(message)
    exchange.send(queue.Commit())
    return exchange.reply()


def _names(projection: Sequence[str] | None) -> list[str] | None:
    if isinstance(projection, str):
        raise TypeError("a projection is a list of attribute names")
    return list(projection or ()) or None


def _summary(listed: list[ClassAd], totals: queue.QueueTotals) -> ClassAd:
    queried = Counter(ad.integer("JobStatus", 0) for ad in listed)
    summary = ClassAd({"MyType": "Summary"})
    for prefix, counts in (("", queried), ("My", totals.mine), ("Allusers", totals.everyone)):
        summary.update(summary_counts(prefix, counts))
    return summary
