"""The collector's whole life: take ads, answer queries, and tell the negotiator what changes."""

import itertools
import math
import re
from typing import Any, NoReturn

import trio

from minicondor.classad.wire import projector
from minicondor.config import Config
from minicondor.security.authorization import sees_all_jobs
from minicondor.wire.administration import Administer, Obeyed, Signature
from minicondor.wire.analysis import Analyses, AnalyzeJobs
from minicondor.wire.collector import AdKey, AdType, Advertise, Listing, QueryAds, WatchAds
from minicondor.wire.message import Done
from minicondor.wire.trace import ReadTrace, TracePart

from ..core.advertising import ADS_PER_MESSAGE, daemon_ad
from ..core.host import Host
from ..core.listing import parse_constraint, send_ads, send_in_parts
from ..core.session import Commands, Exchange, Session
from ..core.supervision import keep_alive
from ..core.tasks import alongside
from ..core.tracing import discreet
from . import analysis
from .board import Board, Entry
from .broker import Broker
from .doors import open_doors
from .offline import OfflineHosts
from .orders import pass_on
from .stamping import stamp
from .tracing import fetch_trace


async def main(host: Host, config: Config, brief: bytes) -> None:
    host.log.note(f"started at {host.network.address}")
    async with alongside(lambda: keep_alive(host, config)) as tasks:
        collector = Collector(host, config, tasks)
        commands = Commands().on(Advertise, collector.advertise).on(QueryAds, collector.query)
        commands.on(AnalyzeJobs, collector.analyze)
        commands.on(WatchAds, collector.watch).on(Administer, collector.administer)
        commands.on(ReadTrace, collector.read_trace)
        tasks.start_soon(open_doors, host, config, commands, collector.board, collector.broker)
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
        self.board = Board()
        self._offline = OfflineHosts(host, config, self.board)
        tasks.start_soon(self._offline.db.run)
        own = daemon_ad(host, config, AdType.COLLECTOR)
        self.board.post(AdKey.of(own), Entry(Listing(own), host.name, math.inf, None))

    async def advertise(self, request: Advertise, exchange: Exchange[Any]) -> Done:
        listed = {AdKey.of(listing.ad): listing for listing in request.changes.listed}
        for key in (*listed, *request.changes.withdrawn):
            self.board.check_right(exchange.peer, key)
        for listing in listed.values():
            stamp(listing.ad, exchange.peer.name, self._host.now())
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
            self.board.post(key, Entry(listing, exchange.peer.name, expires, session))
        await self._offline.take_note(listed, request.changes.withdrawn)
        return Done()

    async def analyze(self, request: AnalyzeJobs, tool: Exchange[Any]) -> Analyses:
        return await analysis.answer(self.board, request, self._host.world)

    async def administer(self, request: Administer, tool: Exchange[Any]) -> Obeyed:
        return await pass_on(self.board, request, Signature(tool.peer.name, self._host.now()))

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
            part if sees_all_jobs(exchange.peer, self._config) else discreet(part, lambda _: False)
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
            self._host.log.note(f"unlisting a silent {session.peer_process} at {session.origin}")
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
