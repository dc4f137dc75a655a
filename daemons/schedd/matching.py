"""Getting slots: telling the pool what is wanted, and claiming what the negotiator finds."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NoReturn

import trio

from minicondor.config import Config
from minicondor.model.numbers import tamed
from minicondor.model.slots import allotment_of, parent_name
from minicondor.security.capabilities import Capability
from minicondor.wire.collector import AdType, Listing
from minicondor.wire.message import Done
from minicondor.wire.negotiation import ClaimInUse, Demand, Matches, Negotiate, Submitter
from minicondor.wire.queue import Reschedule

from ..core.advertising import daemon_ad
from ..core.host import Host
from ..core.listing import send_in_parts
from ..core.session import Exchange
from ..core.tasks import alongside
from .claiming import Claiming, avoided
from .claims import Claims
from .idle import Group
from .publishing import listings
from .queue import Queue
from .venues import HOME, venues

DEMANDS_PER_MESSAGE = 200
NEW_FOR = 5.0
"""Seconds after which a claim is sure to show in its slot's ad."""


class Matching:
    def __init__(
        self, host: Host, config: Config, queue: Queue, claims: Claims, tasks: trio.Nursery
    ) -> None:
        self._host = host
        self._queue = queue
        self._claims = claims
        self._claiming = Claiming(host, config, queue, claims, tasks, self._plead)
        self._ad = daemon_ad(host, config, AdType.SCHEDD, config.text("SCHEDD_NAME"))
        self._ad["MaxJobsRunning"] = config.integer("MAX_JOBS_RUNNING")
        self._ad["MaxRunningLocalJobs"] = config.integer("MAX_RUNNING_LOCAL_JOBS")
        self._venues = venues(host, config, self._listings)
        self._pleas = 0
        """How often a negotiation cycle has been asked for."""

    def find(self, pool: str) -> Capability | None:
        return self._venues[pool].capability if pool in self._venues else None

    async def advertise(self) -> NoReturn:
        queue, advertisers = self._queue, [venue.advertiser for venue in self._venues.values()]
        pleading = self._plead_when_claims_end, self._plead_when_jobs_may_flock
        async with alongside(*(advertiser.run for advertiser in advertisers), *pleading):
            arrivals = groups = 0
            while True:
                if arrivals != (arrivals := queue.idle.arrivals):
                    self._plead()
                # Perhaps the very job that claims are being given back for has gone.
                if (
                    groups > (groups := len(queue.idle.groups))
                    and self._claims.reuse.is_giving_back
                ):
                    self._plead()
                for advertiser in advertisers:
                    advertiser.refresh()
                await queue.changed.rung()

    async def reschedule(self, request: Reschedule, exchange: Exchange[Any]) -> Done:
        self._plead()
        return Done()

    async def negotiate(self, request: Negotiate, negotiator: Exchange[Any]) -> Done:
        self._queue.idle.heed(request.significant)
        pool, submitters = negotiator.peer.name, dict[str, Submitter]()
        delay = self._venues[pool].delay
        for name, claim in self._claims_in_use(pool):
            submitters.setdefault(name, Submitter(name)).claims.append(claim)
        demands = defaultdict(list)
        if (room := self._claiming.room()) > 0:
            for group in self._queue.idle.in_order():
                if group.can_be_matched and (count := len(group.jobs) - group.promised) > 0:
                    demand = self._demand(group, min(count, room))
                    if pool == HOME or demand.waited >= delay:
                        demands[group.submitter].append(demand)
        for submitter in submitters.values():
            await negotiator.send(submitter)
        for name, all_wanted in demands.items():
            for start in range(0, len(all_wanted), DEMANDS_PER_MESSAGE):
                part = all_wanted[start : start + DEMANDS_PER_MESSAGE]
                await send_in_parts(negotiator, partial(Submitter, name), part, or_skip=True)
        return Done()

    async def take_matches(self, request: Matches, negotiator: Exchange[Any]) -> Done:
        self._claims.reuse.recall(negotiator.peer.name, request.recalls)
        self._claiming.begin(request.matches, negotiator.peer.name)
        return Done()

    def _demand(self, group: Group, count: int) -> Demand:
        ad, now = group.first().ad, self._host.now()
        waited = now - tamed(ad.real("EnteredCurrentStatus", now))
        return Demand(group.number, count, ad.project(group.significant), waited, avoided(group))

    def _claims_in_use(self, pool: str) -> Iterator[tuple[str, ClaimInUse]]:
        yield from self._claiming.in_flight(pool)
        now = self._host.now()
        for claim in self._claims.held.values():
            if (terms := claim.terms).startd and terms.pool == pool:
                slot = terms.slot
                in_use = ClaimInUse(
                    claim.id, slot.real("SlotWeight", 1.0), terms.concurrency_limits
                )
                if now - terms.since < NEW_FOR:
                    in_use.slot, in_use.share = parent_name(slot), allotment_of(slot)
                yield terms.submitter, in_use

    def _plead(self) -> None:
        self._pleas += 1
        for venue in self._venues.values():
            venue.advertiser.refresh(urgent=True)

    async def _plead_when_jobs_may_flock(self) -> None:
        idle, delays = self._queue.idle, [venue.delay for venue in self._venues.values()][1:]
        while delays:
            began, arrivals = trio.current_time(), idle.arrivals
            for delay in delays:
                await trio.sleep_until(began + delay + 0.01)
                if idle.groups:
                    self._plead()
            await idle.changed.until(lambda: idle.arrivals != arrivals)  # noqa: B023

    async def _plead_when_claims_end(self) -> None:
        """That frees a concurrency limit, a share or MAX_JOBS_RUNNING, as well as a slot."""
        while True:
            await self._claims.changed.rung()
            self._plead()

    def _listings(self, capability: Capability) -> Iterator[Listing]:
        return listings(self._ad, capability, self._queue, self._claims, self._pleas)
