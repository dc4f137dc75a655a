"""The collector's whole life: take ads, answer queries, and tell the negotiator what changes."""

import itertools
import math
import re
from typing import Any, NoReturn

import trio

from minicondor.classad.wire import projector
from minicondor.config import Config
from minicondor.security.authorization import sees_all_jobs
from minicondor.wire.admin_commands import Administer, Obeyed, Signature
from minicondor.wire.analysis import Analyses, AnalyzeJobs
from minicondor.wire.collector import AdKey, AdType, Advertise, Listing, QueryAds, WatchAds
from minicondor.wire.message import Done
from minicondor.wire.trace import ReadTrace, TracePart

from ..host.interface import Host
from ..host.tracing import redact_trace
from ..rpc.query_results import parse_constraint, send_ads, send_in_parts
from ..rpc.session import Commands, Exchange, Session
from ..service.advertiser import ADS_PER_MESSAGE, daemon_ad
from ..service.supervision import keep_alive
from ..tasks import background_tasks
from . import analysis
from .ad_defaults import set_collector_attributes
from .ad_store import AdStore, StoredAd
from .admin_commands import forward_command
from .authentication import serve_clients
from .broker import Broker
from .offline import OfflineHosts
from .tracing import fetch_trace


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    host.log.info(f"started at {host.network.address}")
    async with background_tasks(lambda: keep_alive(host, config)) as tasks:
        collector = Collector(host, config, tasks)
        commands = Commands().on(Advertise, collector.advertise).on(QueryAds, collector.query)
        commands.on(AnalyzeJobs, collector.analyze)
        commands.on(WatchAds, collector.watch).on(Administer, collector.administer)
        commands.on(ReadTrace, collector.read_trace)
        tasks.start_soon(serve_clients, host, config, commands, collector.board, collector.broker)
        tasks.start_soon(collector.expire_ads)
        await host.processes.stop_requested()


class Collector:
    def __init__(self, host: Host, config: Config, tasks: trio.Nursery) -> None:
        self._host = host
        self._config = config
        self._tasks = tasks
        self._lifetime = config.real("CLASSAD_LIFETIME")
        self._advertisers: dict[Session, trio.CancelScope] = {}
        """For each, a scope that ends when it has been silent for too long."""
        self.broker = Broker(host, config, tasks)
        self.board = AdStore()
        self._offline = OfflineHosts(host, config, self.board)
        tasks.start_soon(self._offline.db.run)
        own = daemon_ad(host, config, AdType.COLLECTOR)
        self.board.post(AdKey.of(own), StoredAd(Listing(own), host.name, math.inf, None))

    async def advertise(self, request: Advertise, exchange: Exchange[Any]) -> Done:
        listed = {AdKey.of(listing.ad): listing for listing in request.changes.listed}
        for key in (*listed, *request.changes.withdrawn):
            self.board.check_right(exchange.peer, key)
        for listing in listed.values():
            set_collector_attributes(listing.ad, exchange.peer.name, self._host.now())
            self.broker.readdress(listing.ad, exchange.session)
        session = exchange.session if request.while_connected else None
        if session and session not in self._advertisers:
            self._advertisers[session] = trio.CancelScope()
            self._tasks.start_soon(self._withdraw_when_closed, session)
        if session and request.silence_limit:
            self._advertisers[session].deadline = trio.current_time() + request.silence_limit
        self.board.withdraw(request.changes.withdrawn)
        for key, listing in listed.items():
            expires = trio.current_time() + listing.ad.real("ClassAdLifetime", self._lifetime)
            self.board.post(key, StoredAd(listing, exchange.peer.name, expires, session))
        await self._offline.take_note(listed, request.changes.withdrawn)
        return Done()

    async def analyze(self, request: AnalyzeJobs, tool: Exchange[Any]) -> Analyses:
        return await analysis.answer(self.board, request, self._host.world)

    async def administer(self, request: Administer, tool: Exchange[Any]) -> Obeyed:
        return await forward_command(
            self.board, request, Signature(tool.peer.name, self._host.now())
        )

    async def query(self, request: QueryAds, exchange: Exchange[Any]) -> Done:
        constraint, world = parse_constraint(request.constraint), self._host.world
        kind, entries = (request.type or "").lower(), self.board.entries
        keys = sorted((key for key in entries if kind in ("", key.type.lower())), key=_natural)
        project = projector(request.projection)
        answers = (
            project(ad) if constraint is None or constraint.holds(ad, world=world) else None
            for ad in [entries[key].listing.ad for key in keys]
        )
        await send_ads(exchange, answers, request.limit)
        return Done()

    async def watch(self, request: WatchAds, exchange: Exchange[Any]) -> Done:
        board = self.board
        unseen = dict.fromkeys(board.entries)
        board.followers.append(unseen)
        try:
            while True:
                await board.changed.until(lambda: unseen)
                keys = list(itertools.islice(unseen, ADS_PER_MESSAGE))
                for key in keys:
                    del unseen[key]
                await send_in_parts(exchange, board.changes, keys, or_skip=True)
        finally:
            board.followers = [other for other in board.followers if other is not unseen]

    async def read_trace(self, request: ReadTrace, exchange: Exchange[Any]) -> TracePart:
        part = await fetch_trace(self._host, self.board, request)
        # Only a schedd knows whose job is whose.
        return (
            part
            if sees_all_jobs(exchange.peer, self._config)
            else redact_trace(part, lambda _: False)
        )

    async def expire_ads(self) -> NoReturn:
        while True:
            await trio.sleep(self._lifetime / 10)
            now, entries = trio.current_time(), self.board.entries
            gone = [key for key in entries if entries[key].expires < now]
            self.board.withdraw(gone)
            self._offline.restore(gone)

    async def _withdraw_when_closed(self, session: Session) -> None:
        with self._advertisers[session] as silence:
            await session.closed.wait()
        if silence.cancelled_caught:
            self._host.log.info(f"unlisting a silent {session.peer_process} at {session.origin}")
            session.close("it was silent for too long")
        del self._advertisers[session]
        entries = self.board.entries
        gone = [key for key in entries if entries[key].connection is session]
        self.board.withdraw(gone)
        self._offline.restore(gone)


def _natural(key: AdKey) -> tuple[str, str, str]:
    """By type and machine, with slot2 before slot10, and slot1 before slot1_1."""
    slot, _, machine = key.name.rpartition("@")
    return key.type, machine, re.sub(r"\d+", lambda number: number[0].zfill(9), slot)
