"""The schedd's side of each RunJob on one session: orders out, reports in, and sending ahead."""

import math

import trio
from msgspec.structs import replace

from minicondor.classad import ClassAd
from minicondor.wire.message import ProtocolError
from minicondor.wire.runs import (
    NEXT_RUN_WINDOW,
    NextRun,
    NextWithdrawn,
    Orders,
    Progress,
    RunEnded,
    RunJob,
    WithdrawNext,
)

from ...rpc.session import Exchange, Session
from ...tasks import Notifier
from ..job_queue import JobQueue
from ..state import events
from ..state.next_runs import ad_for_next_run
from ..state.records import Claim, Run
from ..state.substitution import ad_for_starter


class RunExchanges:
    def __init__(self, queue: JobQueue, claim: Claim, shadow: Session, changed: Notifier) -> None:
        self.last_report = -math.inf
        self.last_duration = math.inf
        """Of the last run, as it looks from here."""
        self._queue = queue
        self._claim = claim
        self._shadow = shadow
        self._changed = changed
        self._takes_next = False
        self._unsent: Run | None = None
        """The next run, if no starter can have heard of it."""
        self._begun: Run | None = None
        """The run that the starter has begun by itself."""
        self._orders_sent_ahead: Orders | None = None
        self._cluster = 0
        """Whose ad the shadow and the starter have."""

    @property
    def wants_next(self) -> bool:
        """A job waits behind another only if that is likely to be short."""
        is_recent = trio.current_time() < self.last_report + NEXT_RUN_WINDOW / 2
        return self._takes_next and is_recent and self.last_duration < NEXT_RUN_WINDOW / 2

    def send_ahead(self, event: events.SendAhead) -> None:
        self._queue.apply(event)
        self._unsent = self._claim.next_run

    async def follow(self, run: Run) -> RunEnded:
        """Record the run's progress. Its end is for the caller to record."""
        claim, queue, sent = self._claim, self._queue, run.orders
        began, request = trio.current_time(), self._request(run)
        has_withdrawn = not request.next

        def must_withdraw() -> bool:
            return not has_withdrawn and bool(claim.next_run and claim.next_run.is_withdrawn)

        def has_work() -> bool:
            to_send = run.orders is not sent or must_withdraw()
            return starter.can_receive() or (to_send and starter.can_send())

        with self._shadow.open(request, self._changed) as starter:
            request.ad = ClassAd()  # it has been sent, and the run may last for days
            while True:
                if has_withdrawn or not claim.next_run or claim.next_run.is_withdrawn:
                    await self._changed.until(has_work)
                else:
                    with trio.move_on_at(self.last_report + NEXT_RUN_WINDOW) as window:
                        await self._changed.until(has_work)
                    if window.cancelled_caught:
                        queue.apply(events.WithdrawNext(claim.id))
                if starter.can_receive():
                    if report := await self._receive(run, starter):
                        break
                elif must_withdraw():
                    has_withdrawn = True
                    await starter.send(WithdrawNext())
                elif run.orders is not sent:
                    sent = run.orders
                    await queue.store.db.saved()
                    await starter.send(replace(sent, ad=ad_for_starter(queue.state, claim, run)))
        now = trio.current_time()
        self.last_duration = now - (self.last_report if run is self._begun else began)
        self.last_report, self._takes_next = now, report.takes_next
        self._begun = claim.next_run if request.next and report.next_began else None
        return report

    def _request(self, run: Run) -> RunJob:
        state, claim, next_run = self._queue.state, self._claim, self._claim.next_run
        is_known = run is self._begun and run.orders is self._orders_sent_ahead
        ad = ClassAd() if is_known else ad_for_starter(state, claim, run)
        request = RunJob(run.id, ad, run.orders, claim.seen)
        if run is self._begun and not is_known:  # it has been changed since it was sent
            request.orders = replace(run.orders, ad=ad)
        is_unsent, self._unsent = next_run is self._unsent, None
        if next_run and not is_unsent:  # it went out on an earlier session
            self._queue.apply(events.WithdrawNext(claim.id))
            request.withdraws_next = True
        elif next_run and not next_run.is_withdrawn and (job := state.job(next_run.id.job)):
            request.next = NextRun(next_run.id, ad_for_next_run(state, claim, job))
            self._orders_sent_ahead = next_run.orders
            if self._cluster != job.cluster.id:
                self._cluster, request.next.cluster = job.cluster.id, job.cluster.ad
        elif next_run:
            self._queue.apply(events.NextDropped(claim.id))
        return request

    async def _receive(self, run: Run, starter: Exchange[RunEnded]) -> RunEnded | None:
        report = await starter.receive(Progress, NextWithdrawn, RunEnded)
        if isinstance(report, NextWithdrawn):
            self._queue.apply(events.NextDropped(self._claim.id))
            return None
        assert isinstance(report, Progress | RunEnded)
        if report.run != run.id:
            raise ProtocolError(f"a report of {report.run} came for {run.id}")
        if isinstance(report, Progress):
            self._queue.apply(events.RunProgressed(self._claim.id, report.notes))
            return None
        return report
