"""The collector's commands: advertise, query and watch ads, and expire the old ones."""

import contextlib
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NoReturn

import trio

from minicondor.analysis.analyze import analyze
from minicondor.analysis.pool_ads import PoolAds
from minicondor.analysis.results import Analysis
from minicondor.analysis.unmatchable import why_unmatchable
from minicondor.classad import ClassAd, ClassAdException, World
from minicondor.classad.wire import projector
from minicondor.config import Config
from minicondor.model.slots import CHILD_LISTS, child_lists, parent_name
from minicondor.security.authorization import sees_all_jobs
from minicondor.security.identities import Trust, trust_in
from minicondor.wire.admin_commands import Administer, Obeyed, Signature
from minicondor.wire.analysis import MAX_JOBS_PER_ANALYSIS, Analyses, AnalyzeJobs
from minicondor.wire.collector import AdKey, AdType, Advertise, Listing, QueryAds, WatchAds
from minicondor.wire.message import Cause, Done, Refused
from minicondor.wire.trace import ReadTrace, TracePart

from ..host.interface import Host
from ..host.tracing import redact_trace
from ..rpc.query_results import parse_constraint, send_ads, send_in_parts
from ..rpc.session import Exchange, Session
from ..service.advertiser import ADS_PER_MESSAGE, daemon_ad
from ..service.statistics import DutyCycle
from .ad_store import AdStore, StoredAd, set_collector_attributes
from .ccb_server import CcbServer
from .forwarded_requests import fetch_trace, forward_command, refresh_ads
from .offline import OfflineHosts


class AdCommands:
    def __init__(self, host: Host, config: Config, tasks: trio.Nursery) -> None:
        self._host = host
        self._config = config
        self._tasks = tasks
        self._lifetime = config.real("CLASSAD_LIFETIME")
        self._advertisers: dict[Session, trio.CancelScope] = {}
        """For each, a scope that is cancelled when its heartbeat times out."""
        self.ccb = CcbServer(host, config, tasks)
        self.store = AdStore()
        self._offline = OfflineHosts(host, config, self.store)
        tasks.start_soon(self._offline.db.run)
        self._duty_cycle = DutyCycle(host)
        own = self._own = daemon_ad(host, config, AdType.COLLECTOR)
        own.update(self._duty_cycle.attributes)
        self.store.put(AdKey.of(own), StoredAd(Listing(own), host.name, math.inf, None))

    async def advertise(self, request: Advertise, exchange: Exchange[Any]) -> Done:
        listed = {AdKey.of(listing.ad): listing for listing in request.changes.listed}
        for key in (*listed, *request.changes.withdrawn):
            self.store.check_permission(exchange.peer, key)
        for key, listing in listed.items():
            set_collector_attributes(listing.ad, exchange.peer.name, self._host.now())
            is_schedd = key.type.lower() == AdType.SCHEDD.lower()
            if is_schedd and trust_in(exchange.peer.name, self._config) is Trust.NOBODY:
                listing.ad["IsFlocking"] = True
            self.ccb.set_ccb_address(listing.ad, exchange.session)
        session = exchange.session if request.while_connected else None
        if session and session not in self._advertisers:
            self._advertisers[session] = trio.CancelScope()
            self._tasks.start_soon(self._withdraw_when_closed, session)
        if session and request.silence_limit:
            self._advertisers[session].deadline = trio.current_time() + request.silence_limit
        self.store.withdraw(request.changes.withdrawn)
        for key, listing in listed.items():
            expires = trio.current_time() + listing.ad.real("ClassAdLifetime", self._lifetime)
            self.store.put(key, StoredAd(listing, exchange.peer.name, expires, session))
        await self._offline.record(listed, request.changes.withdrawn)
        return Done()

    async def analyze(self, request: AnalyzeJobs, tool: Exchange[Any]) -> Analyses:
        if len(request.jobs) > MAX_JOBS_PER_ANALYSIS:
            raise Refused(
                Cause.INVALID, f"ask about at most {MAX_JOBS_PER_ANALYSIS} jobs at a time"
            )
        pool = PoolAds(entry.listing.ad for entry in self.store.entries.values())
        world, analyses = self._host.world, []
        for job in request.jobs:
            if request.only_unmatchable:
                analyses.append(Analysis(why_unmatchable(job, pool, world)))
            else:
                analyses.append(analyze(job, pool, world))
            await trio.lowlevel.checkpoint()
        return Analyses(analyses)

    async def administer(self, request: Administer, tool: Exchange[Any]) -> Obeyed:
        signature = Signature(tool.peer.name, self._host.now())
        return await forward_command(self.store, request, signature)

    async def query(self, request: QueryAds, exchange: Exchange[Any]) -> Done:
        constraint, world = parse_constraint(request.constraint), self._host.world
        kind, entries = (request.type or "").lower(), self.store.entries
        if request.direct is not None and request.type != AdType.COLLECTOR:
            session = await refresh_ads(self.store, request.type, request.direct)
            entries = {key: entry for key, entry in entries.items() if entry.connection is session}
        keys = sorted(
            (key for key in entries if kind in ("", key.type.lower())), key=_natural_order
        )
        if kind in ("", AdType.COLLECTOR.lower()):
            self._own.update(_pool_totals(self.store))
        project = projector(request.projection)
        ads = [entries[key].listing.ad for key in keys]
        named = request.projection and {name.lower() for name in request.projection}
        wanted = CHILD_LISTS & {
            *(named or CHILD_LISTS),
            *(constraint.references() if constraint is not None else ()),
        }
        answers = (
            project(ad) if constraint is None or constraint.holds(ad, world=world) else None
            for ad in (_with_child_lists(ads, wanted, world) if wanted else ads)
        )
        await send_ads(exchange, answers, request.limit)
        return Done()

    async def watch(self, request: WatchAds, exchange: Exchange[Any]) -> Done:
        store = self.store
        unseen = dict.fromkeys(store.entries)
        store.watchers.append(unseen)
        try:
            while True:
                await store.changed.until(lambda: unseen)
                keys = list(itertools.islice(unseen, ADS_PER_MESSAGE))
                for key in keys:
                    del unseen[key]
                await send_in_parts(exchange, store.changes, keys, or_skip=True)
        finally:
            store.watchers = [other for other in store.watchers if other is not unseen]

    async def read_trace(self, request: ReadTrace, exchange: Exchange[Any]) -> TracePart:
        part = await fetch_trace(self._host, self.store, request)
        if sees_all_jobs(exchange.peer, self._config):
            return part
        return redact_trace(part, lambda _: False)  # only a schedd knows who owns a job

    async def expire_ads(self) -> NoReturn:
        while True:
            await trio.sleep(self._lifetime / 10)
            self._duty_cycle.measure()
            self._own.update(self._duty_cycle.attributes)
            now, entries = trio.current_time(), self.store.entries
            self._remove([key for key in entries if entries[key].expires < now])

    async def _withdraw_when_closed(self, session: Session) -> None:
        with self._advertisers[session] as silence:
            await session.closed.wait()
        if silence.cancelled_caught:
            self._host.log.info(f"unlisting a silent {session.peer_process} at {session.origin}")
            session.close("it was silent for too long")
        del self._advertisers[session]
        entries = self.store.entries
        self._remove([key for key in entries if entries[key].connection is session])

    def _remove(self, keys: list[AdKey]) -> None:
        self.store.withdraw(keys)
        self._offline.restore(keys)


def _pool_totals(store: AdStore) -> dict[str, int]:
    """For the collector's own ad. As in HTCondor, `Hosts` counts slots."""
    ads = defaultdict(list)
    for key, entry in store.entries.items():
        ads[key.type].append(entry.listing.ad)
    states = [ad.text("State") for ad in ads[AdType.SLOT]]
    totals = {f"Hosts{state}": states.count(state) for state in ("Claimed", "Unclaimed", "Owner")}
    for name in ("RunningJobs", "IdleJobs"):
        totals[name] = sum(ad.integer(name, 0) for ad in ads[AdType.SUBMITTER])
    return {**totals, "HostsTotal": len(states)}


def _with_child_lists(
    ads: list[ClassAd], wanted: frozenset[str], world: World
) -> Iterator[ClassAd]:
    """Made here, since a startd would have to send all the lists again for each change."""
    children = defaultdict(list)
    for ad in ads:
        if ad.get("DynamicSlot") is True:
            children[parent_name(ad)].append(ad)
    for ad in ads:
        if ad.get("PartitionableSlot") is True:
            ad = ad.copy()
            with contextlib.suppress(ClassAdException):  # a child's value nests too deep
                ad.update(child_lists(children[ad.text("Name", "")], world, wanted))
        yield ad


def _natural_order(key: AdKey) -> tuple[str, str, str]:
    """By type and machine, with slot2 before slot10, and slot1 before slot1_1."""
    slot, _, machine = key.name.rpartition("@")
    return key.type, machine, re.sub(r"\d+", lambda number: number[0].zfill(9), slot)
