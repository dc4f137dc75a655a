"""The schedd's side of negotiation: ask for a cycle, say what is wanted, and take the matches."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NoReturn

import trio

from minicondor.config import Config
from minicondor.model.numbers import clamp
from minicondor.model.slots import allocation_of, parent_name
from minicondor.security.capabilities import Capability
from minicondor.wire.message import Done
from minicondor.wire.negotiation import ClaimInUse, Demand, Matches, Negotiate, Submitter
from minicondor.wire.queue import Reschedule

from ...host.interface import Host
from ...rpc.query_results import send_in_parts
from ...rpc.session import Commands, Exchange
from ...tasks import background_tasks
from ..job_queue import JobQueue
from ..state.autoclusters import AutoCluster
from .claim_manager import ClaimManager
from .claim_requests import ClaimRequests
from .demand_pages import SWEEP_INTERVAL, DemandPages
from .flocking import HOME, flock_targets
from .parallel_claims import ParallelClaims
from .schedd_ads import ScheddAds

DEMANDS_PER_MESSAGE = 200
INDEX_TIMEOUT = 2.0
"""Seconds that a cycle waits for the autoclusters. After that it goes on without our jobs."""
SLOT_AD_DELAY = 5.0
"""Seconds after which a new claim is sure to show in its slot's ad."""


class Negotiation:
    def __init__(
        self, host: Host, config: Config, queue: JobQueue, claims: ClaimManager, tasks: trio.Nursery
    ) -> None:
        self._host = host
        self._queue = queue
        self._autoclusters = queue.state.autoclusters
        self._claims = claims
        self._requests = ClaimRequests(host, config, queue, claims, tasks, self._reschedule)
        self._parallel = ParallelClaims(host, config, queue, claims, tasks, self._reschedule)
        self._ads = ScheddAds(host, config, queue)
        self._pools = flock_targets(host, config, self._ads.build)
        self._pages = {pool: DemandPages() for pool in self._pools}
        self._tasks = tasks
        self._is_cycle_planned = False

    def register(self, commands: Commands) -> None:
        commands.on(Negotiate, self.negotiate).on(Matches, self.take_matches)
        commands.on(Reschedule, self._on_reschedule)

    def capability(self, pool: str) -> Capability | None:
        return self._pools[pool].capability if pool in self._pools else None

    async def advertise(self) -> NoReturn:
        advertisers = [pool.advertiser for pool in self._pools.values()]
        watchers = self._reschedule_when_claims_end, self._reschedule_when_jobs_may_flock
        async with background_tasks(*(advertiser.run for advertiser in advertisers), *watchers):
            arrivals = count = 0
            while True:
                # A job that claims were recalled for may have gone.
                fewer = count > (count := len(self._autoclusters))
                if arrivals != (arrivals := self._autoclusters.arrivals) or (
                    fewer and self._claims.reuse.has_recalls
                ):
                    self._reschedule()
                for advertiser in advertisers:
                    advertiser.refresh()
                await self._queue.changed.wait()

    async def negotiate(self, request: Negotiate, negotiator: Exchange[Any]) -> Done:
        self._queue.make_significant(request.significant)
        with trio.move_on_after(INDEX_TIMEOUT):
            await self._queue.indexed()
        pool, submitters = negotiator.peer.name, dict[str, Submitter]()
        for name, claim in self._claims_in_use(pool):
            submitters.setdefault(name, Submitter(name)).claims.append(claim)
        demands = dict(self._demands(pool, request))
        for submitter in submitters.values():
            await negotiator.send(submitter)
        for name, all_wanted in demands.items():
            message = partial(Submitter, name, is_paged=self._pages[pool].is_paged(name))
            for start in range(0, len(all_wanted), DEMANDS_PER_MESSAGE):
                part = all_wanted[start : start + DEMANDS_PER_MESSAGE]
                await send_in_parts(negotiator, message, part, or_skip=True)
        return Done()

    async def take_matches(self, request: Matches, negotiator: Exchange[Any]) -> Done:
        pool, has_news = negotiator.peer.name, False
        self._claims.reuse.recall(pool, request.recalls)
        self._parallel.take(request.matches, pool)
        self._requests.request(request.matches, pool)
        for id, is_unmatchable in request.unmatchable.items():
            autocluster = self._autoclusters.get(id)
            if autocluster and self._autoclusters.set_verdict(
                autocluster, pool, not is_unmatchable
            ):
                has_news = True
                if not is_unmatchable:
                    self._pages[pool].hurry(autocluster.submitter)
        pages = self._pages[pool]
        if has_news or pages.is_urgent or (request.matches and pages.is_paging):
            self._reschedule()
        return Done()

    def _demands(self, pool: str, request: Negotiate) -> Iterator[tuple[str, list[Demand]]]:
        pages, submitters = self._pages[pool], self._autoclusters.by_submitter
        pages.begin_cycle(submitters, page := max(1, request.page), request.slots)
        if (pages.is_paging or not self._queue.is_indexed) and not self._is_cycle_planned:
            self._is_cycle_planned = True
            self._tasks.start_soon(self._reschedule_later)
        if (allowed := self._requests.claims_allowed()) <= 0 or not self._queue.is_indexed:
            return
        for name, index in submitters.items():
            chosen = pages.choose(name, index, page, self._is_wanted, trio.current_time())
            for each in chosen:  # the negotiator judges only what is paged
                if not each.can_be_matched or (each.verdicts and not pages.is_paged(name)):
                    self._autoclusters.set_verdict(each, pool, each.can_be_matched)
            demands = filter(None, (self._demand(each, allowed) for each in chosen))
            delay = self._pools[pool].delay
            yield name, [each for each in demands if pool == HOME or each.waited >= delay]

    def _is_wanted(self, autocluster: AutoCluster) -> bool:
        return self._requests.unmatched(autocluster) > 0

    async def _reschedule_later(self) -> None:
        await trio.sleep(SWEEP_INTERVAL)
        await self._queue.indexed()
        self._is_cycle_planned = False
        self._reschedule()

    def _demand(self, autocluster: AutoCluster, allowed: int) -> Demand | None:
        job, now = autocluster.first(), self._host.now()
        try:
            count = min(allowed, self._requests.unmatched(autocluster))
            if count <= 0 or not autocluster.can_be_matched:
                return None
            waited = now - clamp(job.ad.real("EnteredCurrentStatus", now))
            ad = job.ad.project(autocluster.significant)
            if autocluster.is_parallel:
                nodes, avoid = self._parallel.node_groups(job), self._parallel.avoided.names()
                return Demand(autocluster.id, 1, ad, waited, avoid, nodes) if nodes else None
        except Exception as error:  # one job must not cost the others their cycle
            self._host.log.bug(f"describing job {job.id} to the negotiator", error)
            return None
        return Demand(autocluster.id, count, ad, waited, self._requests.avoided_slots(autocluster))

    def _claims_in_use(self, pool: str) -> Iterator[tuple[str, ClaimInUse]]:
        yield from self._requests.pending(pool)
        yield from self._parallel.pending(pool)
        now = self._host.now()
        for claim in self._queue.state.claims.values():
            if (info := claim.info).startd and info.pool == pool:
                weight = clamp(info.slot.real("SlotWeight", 1.0))
                in_use = ClaimInUse(claim.id, weight, info.concurrency_limits)
                if now - info.since < SLOT_AD_DELAY:
                    in_use.slot, in_use.share = parent_name(info.slot), allocation_of(info.slot)
                yield info.submitter, in_use

    def _reschedule(self) -> None:
        self._ads.reschedules += 1
        for pool in self._pools.values():
            pool.advertiser.refresh(urgent=True)

    async def _on_reschedule(self, request: Reschedule, tool: Exchange[Any]) -> Done:
        self._reschedule()
        return Done()

    async def _reschedule_when_jobs_may_flock(self) -> None:
        idle, delays = self._autoclusters, [pool.delay for pool in self._pools.values()][1:]
        while delays:
            began, arrivals = trio.current_time(), idle.arrivals
            for delay in delays:
                await trio.sleep_until(began + delay + 0.01)
                if idle:
                    self._reschedule()
            await self._queue.jobs_arrived.until(lambda: idle.arrivals != arrivals)  # noqa: B023

    async def _reschedule_when_claims_end(self) -> None:
        """That frees a concurrency limit, a share or MAX_JOBS_RUNNING, as well as a slot."""
        while True:
            await self._claims.claim_ended.wait()
            self._reschedule()
