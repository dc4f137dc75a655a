"""The queue as the daemon uses it: `apply` runs the state machine and carries out its effects."""

import contextlib
import gc
import itertools
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, NoReturn, TypeVar

import trio

from minicondor.config import Config
from minicondor.wire.message import Cause, Refused
from minicondor.wire.queue import Selection
from minicondor.wire.runs import NEXT_RUN_WINDOW

from ..host.interface import Host
from ..tasks import Notifier
from .state import effects, events, transitions
from .state.policy import Policy
from .state.queue_state import QueueState
from .state.records import Job
from .state.run_statistics import RunSettings
from .store.epoch_files import EpochFiles
from .store.event_stream import EventStream
from .store.job_logs import JobLogs, event_text, logs_of
from .store.job_queue_db import JobQueueDatabase
from .store.outbox import Outbox
from .store.tracing import record_event, record_status

E = TypeVar("E", bound=effects.Effect)
JOBS_PER_TURN = 100
"""A long pass over jobs lets other tasks run this often."""
JOBS_PER_FREEZE = 50_000
"""The garbage collector is told to skip what has been loaded, which it would walk many times."""
POLICY_TIMESLICE = 0.05
"""However long the queue is, periodic policies take no more than this fraction of the time."""


class JobQueue:
    logs: JobLogs

    def __init__(self, host: Host, config: Config) -> None:
        self.state = QueueState(host.world, Policy(config, host.world), str(host.network.address))
        self.state.settings = RunSettings.of(config)
        self.store = JobQueueDatabase(host, config)
        self.stream = EventStream(host, config, self.store.db)
        self.changed = Notifier()
        self.jobs_arrived = Notifier()
        self.is_indexed = False
        """Every idle job that was loaded is in the autocluster in which it belongs."""
        self._index_changed = Notifier()
        self._changes_by_users = 0
        self._host = host
        self._config = config
        self._outbox = Outbox(host, config, self.store.db)
        self._deferred = Notifier()
        self._handlers: dict[type, list[Callable[[Any], object]]] = defaultdict(list)
        for kind in self.store.EFFECTS:
            self.on(kind, self.store.perform)
        self.on(effects.RecordRun, EpochFiles(host, config).write)
        self.on(effects.LogEvent, self._log_event)
        if self.stream.is_enabled:
            self.on(effects.LogEvent, self.stream.add)
        self.on(effects.StatusChanged, lambda effect: record_status(host, effect))
        self.on(effects.JobsBecameIdle, lambda _: self.jobs_arrived.notify())
        self.on(effects.SetDeferralTimer, lambda _: self._deferred.notify())
        self.on(effects.ReportBug, lambda effect: host.log.bug(effect.doing, effect.error))

    def on(self, kind: type[E], handler: Callable[[E], object]) -> None:
        self._handlers[kind].append(handler)

    def apply(self, event: events.Event) -> None:
        """All that it writes is committed together. Tell nobody before `store.db.saved()`."""
        if results := transitions.apply(self.state, event):
            for effect in results:
                for handler in self._handlers[type(effect)]:
                    handler(effect)
            self.changed.notify()

    @property
    def may_send_ahead(self) -> bool:
        return self.is_indexed and not self._changes_by_users

    @contextlib.asynccontextmanager
    async def nothing_sent_ahead(self) -> AsyncIterator[None]:
        """Within the block, a job that is Idle cannot begin unless the schedd starts it.

        If a starter does not answer, its job has begun already or never will.
        """
        self._changes_by_users += 1
        try:
            for claim in self.state.claims_with_next:
                self.apply(events.WithdrawNext(claim.id))
            with trio.move_on_after(NEXT_RUN_WINDOW):
                await self.changed.until(lambda: not self.state.claims_with_next)
            yield
        finally:
            self._changes_by_users -= 1

    async def settled(self) -> bool:
        """Wait until all so far is on disk and in the logs. False if the disk is full."""
        saved = await self.store.db.saved_or_failing()
        if saved:
            await self.logs.flushed()
        return saved

    async def settle_or_refuse(self, consequence: str) -> None:
        if not await self.settled():
            raise Refused(Cause.UNAVAILABLE, f"{self.store.db.write_error}; {consequence}")

    async def load(self, tasks: trio.Nursery) -> None:
        self._tasks = tasks
        self.logs = JobLogs(self._host, self._config, self.store.db, tasks)
        loaded = 0
        async for added in self.store.clusters():
            self.apply(added)
            if (loaded := loaded + len(added.cluster.jobs)) > JOBS_PER_FREEZE:
                loaded = 0
                gc.freeze()
        for claim in self.store.claims():
            self.apply(events.RestoreClaim(claim))
        for task in (self._outbox.keep_sending, self._time_deferrals, self._check_policies):
            tasks.start_soon(task)
        tasks.start_soon(self._keep_indexed)

    async def indexed(self) -> None:
        """Until then, the job that should start first may not be the first in the index."""
        await self._index_changed.until(lambda: self.is_indexed)

    def make_significant(self, names: list[str]) -> None:
        self.apply(events.SignificantAttributes(names))
        if self.state.autoclusters.outdated:
            self.is_indexed = False
            self._index_changed.notify()

    def add_cluster(self, added: events.AddCluster) -> None:
        """Its jobs are there at once. Matchmaking hears of a great many over several turns."""
        self.apply(added)
        first = itertools.islice(added.cluster.jobs.values(), JOBS_PER_TURN)
        self.apply(events.IndexJobs([job.id for job in first]))
        self.changed.notify()
        if len(added.cluster.jobs) > JOBS_PER_TURN:
            self._tasks.start_soon(self._index, list(added.cluster.jobs.values()))

    async def _index(self, jobs: Iterable[Job], *, again: bool = False) -> None:
        ids = (job.id for job in jobs)
        while batch := list(itertools.islice(ids, JOBS_PER_TURN)):
            self.apply(events.IndexJobs(batch, again))
            await trio.lowlevel.checkpoint()

    async def _keep_indexed(self) -> NoReturn:
        """This takes long in a long queue, so the schedd answers meanwhile."""
        autoclusters = self.state.autoclusters
        await self._index(self.state.select(Selection()))
        while True:
            while outdated := autoclusters.outdated:
                autoclusters.outdated = []
                jobs = (job for each in outdated for job in list(each.jobs.values()))
                await self._index(jobs, again=True)
            self.is_indexed = True
            self._index_changed.notify()
            await self._index_changed.until(lambda: not self.is_indexed)

    def _log_event(self, effect: effects.LogEvent) -> None:
        record_event(self._host, effect.id, effect.event, effect.time or 0)
        if logs := logs_of(effect.ad):
            text = event_text(effect, self._host.now())
            for log in logs:
                self.logs.add(log, text)
        self._outbox.consider(effect.id, effect.ad, effect.event)

    async def _time_deferrals(self) -> NoReturn:
        while True:
            self.apply(events.DeferralsDue())
            due = min(self.state.deferrals.next_time, self.state.deadlines.next_time)
            with trio.move_on_after(max(due - self._host.now(), 0.001)):
                await self._deferred.wait()

    async def _check_policies(self) -> NoReturn:
        interval = max(0.1, self._config.real("PERIODIC_EXPR_INTERVAL"))
        while True:
            await self.changed.until(lambda: self.state.clusters)
            await trio.sleep(interval)
            began = trio.current_time()
            for count, job in enumerate(self.state.select(Selection()), 1):
                self.apply(events.CheckPolicy(job.id))
                if count % JOBS_PER_TURN == 0:
                    await trio.sleep((trio.current_time() - began) / POLICY_TIMESLICE)
                    began = trio.current_time()
