"""Listing the queue and the history."""

import functools
from collections import Counter
from collections.abc import Iterator
from typing import Any

import trio

from minicondor.classad import ClassAd
from minicondor.classad.wire import projector
from minicondor.config import Config
from minicondor.history.results import results
from minicondor.history.submitted import as_submitted
from minicondor.model.jobs import Universe
from minicondor.security.levels import Principal
from minicondor.wire.message import Done
from minicondor.wire.queue import JOBS_PER_MESSAGE, QueryHistory, QueryJobs, QueueTotals
from minicondor.wire.results import JobResult, QueryResults, QuerySubmitted, Results
from minicondor.wire.trace import ReadTrace, TracePart

from ...host.interface import Host
from ...host.tracing import read_trace, redact_trace
from ...rpc.query_results import parse_constraint, send_ads, send_in_parts
from ...rpc.session import Commands, Exchange
from ..job_queue import JobQueue
from .rights import Rights


class Queries:
    def __init__(self, host: Host, config: Config, queue: JobQueue) -> None:
        self._host = host
        self._queue = queue
        self._rights = Rights(host, config)
        self._name = config.text("SCHEDD_NAME")

    def register(self, commands: Commands) -> None:
        commands.on(QueryJobs, self.jobs).on(QueryHistory, self.history).on(ReadTrace, self.trace)
        commands.on(QueryResults, self.results).on(QuerySubmitted, self.submitted)

    async def jobs(self, request: QueryJobs, tool: Exchange[Any]) -> QueueTotals:
        constraint, world = parse_constraint(request.selection.constraint), self._host.world
        only_own = request.mine and not self._rights.is_superuser(tool.peer)
        now = int(self._host.now())
        project = projector(request.projection)
        skipped = 0

        def answers() -> Iterator[ClassAd | None]:
            nonlocal skipped
            for job in self._queue.state.select(request.selection):
                seen = self._rights.view(tool.peer, job.ad)
                if (only_own and job.owner != tool.peer.user) or (
                    constraint is not None and not constraint.holds(seen, world=world)
                ):
                    yield None
                elif skipped < request.skip:
                    skipped += 1
                    yield None
                else:
                    ad = project(seen)
                    if wants_time:
                        ad["ServerTime"] = now
                    yield ad

        wants_time = "servertime" in map(str.lower, request.projection or ["ServerTime"])
        await send_ads(tool, answers(), request.limit)
        totals = self._totals(tool.peer)
        totals.skipped = skipped
        # Whoever has seen a job gone must find it in the history, and its last event in its log.
        await self._queue.settled()
        return totals

    async def history(self, request: QueryHistory, tool: Exchange[Any]) -> Done:
        for text in (request.selection.constraint, request.since):
            parse_constraint(text)
        await self._wait_for_records()
        view = functools.partial(self._rights.view, tool.peer)
        project = projector(request.projection)
        found = self._queue.store.history.query(request, view, self._host.world)
        await send_ads(tool, (None if ad is None else project(ad) for ad in found), request.limit)
        return Done()

    async def results(self, request: QueryResults, tool: Exchange[Any]) -> Done:
        await self._wait_for_records()
        history, sees_all = self._queue.store.history, self._rights.sees_all(tool.peer)
        part: list[JobResult] = []
        for page in results(history, request, tool.peer.name, sees_all=sees_all):
            if len(part := part + page) >= JOBS_PER_MESSAGE:
                await send_in_parts(tool, Results, part)
                part = []
            await trio.lowlevel.checkpoint()
        await send_in_parts(tool, Results, part)
        return Done()

    async def submitted(self, request: QuerySubmitted, tool: Exchange[Any]) -> Done:
        """Only of the client's own jobs: a copy of another's would run as the client."""

        def answers() -> Iterator[ClassAd | None]:
            for parts in map(self._queue.store.history.job, request.jobs):
                is_own = parts and parts[1].text("User") == tool.peer.name
                yield as_submitted(*parts) if parts and is_own else None

        await self._wait_for_records()
        await send_ads(tool, answers())
        return Done()

    async def _wait_for_records(self) -> None:
        await self._queue.settle_or_refuse("jobs that have ended since are not on record")

    async def trace(self, request: ReadTrace, tool: Exchange[Any]) -> TracePart:
        part = await read_trace(self._host, request)
        await self._queue.settled()  # whoever has seen a job end must find it in the history
        if self._rights.sees_all(tool.peer):
            return part
        user_of = functools.cache(self._user_of)
        return redact_trace(part, lambda job: user_of(job.cluster) == tool.peer.name)

    def _user_of(self, cluster: int) -> str | None:
        if queued := self._queue.state.clusters.get(cluster):
            return queued.ad.text("User")
        ended = self._queue.store.history.cluster_ad(cluster)
        return ended.text("User") if ended else None

    def _totals(self, caller: Principal) -> QueueTotals:
        mine: Counter[int] = Counter()
        everyone: Counter[int] = Counter()
        schedulers: Counter[int] = Counter()
        for (owner, _, status, universe), count in self._queue.state.counts.items():
            if universe == Universe.SCHEDULER:  # as in HTCondor, DAGMan is not counted
                schedulers[int(status)] += count
                continue
            everyone[int(status)] += count
            if owner == caller.user:
                mine[int(status)] += count
        address, superuser = str(self._host.network.address), self._rights.is_superuser(caller)
        counts = dict(mine), dict(everyone), dict(schedulers)
        return QueueTotals(self._name, address, caller.user, superuser, *counts)
