"""The negotiator's whole life: follow the collector, and run a cycle on any news."""

import math
from collections.abc import Iterator
from typing import NoReturn

import trio

from minicondor.config import Config
from minicondor.wire.admin_commands import AdjustAccount, Obey, Obeyed
from minicondor.wire.collector import AdType, Listing
from minicondor.wire.message import Cause, Refused

from ..auth.authenticator import Authenticator
from ..host.interface import Host
from ..rpc.server import serve
from ..rpc.session import Commands, Session
from ..service.advertiser import Advertiser, daemon_ad, with_collector
from ..service.supervision import keep_alive
from ..tasks import Notifier, background_tasks
from .account_store import AccountStore
from .ad_cache import AdCache
from .ads import LastCycle, listings
from .cycle import Cycle
from .recalls import Kept
from .schedd_connections import ScheddConnections
from .unlisted_claims import recall_unlisted

SAVING_INTERVAL = 1.0
"""However fast claims come and go, the accounts are written no more often than this."""


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    host.log.info("started")
    books = AccountStore(host, config)
    async with background_tasks(lambda: keep_alive(host, config), books.db.run) as tasks:
        negotiator = Negotiator(host, config, books, tasks)
        tasks.start_soon(serve, host, Authenticator(host), Commands())
        tasks.start_soon(with_collector, host, config, negotiator.follow)
        tasks.start_soon(negotiator.advertiser.run)
        tasks.start_soon(negotiator.keep_negotiating)
        tasks.start_soon(negotiator.keep_books)

        await host.processes.stop_requested()
        books.accountant.accrue(host.now(), {})
        books.save()
        await books.db.saved_or_failing()


class Negotiator:
    def __init__(
        self, host: Host, config: Config, books: AccountStore, tasks: trio.Nursery
    ) -> None:
        self.advertiser = Advertiser(host, config, self._listings, self._obey)
        self._host = host
        self._config = config
        self._books = books
        self._ad = daemon_ad(host, config, AdType.NEGOTIATOR)
        self._mirror = AdCache(config)
        self._schedds = ScheddConnections(host, config, tasks, self._hear_news)
        self._has_news = False
        self._news = Notifier()
        self._cycled = Notifier()
        self._kept: Kept = {}
        self._last = LastCycle()

    async def follow(self, collector: Session) -> None:
        await self._mirror.follow(collector, self._hear_news)

    async def keep_negotiating(self) -> NoReturn:
        interval, next_chance = self._config.real("NEGOTIATOR_INTERVAL"), math.inf
        while True:
            with trio.move_on_after(max(0.01, min(interval, next_chance - self._host.now()))):
                await self._news.until(lambda: self._has_news)
            self._has_news = False
            next_chance = await self._negotiate()
            self._mirror.failures.report(self._host.log)
            self.advertiser.refresh()
            self._cycled.notify()

    async def keep_books(self) -> NoReturn:
        while True:
            await self._cycled.wait()
            await trio.sleep(SAVING_INTERVAL)
            self._books.accountant.accrue(self._host.now())
            self._books.prune(waiting=self._last.shares)
            self._books.save()

    async def _negotiate(self) -> float:
        """Gives the time at which another cycle is due even without news."""
        mirror, accountant = self._mirror, self._books.accountant
        if not any(each.ad.integer("TotalIdleJobs") for each in mirror.schedds.values()):
            self._kept, self._last = {}, LastCycle(self._last.attributes | {"SlotsKept": []})
            await self._schedds.tell({})
            return math.inf
        began = self._host.now()
        reports = await self._schedds.ask(mirror.significant())
        accountant.accrue(self._host.now())
        cycle = Cycle(self._config, self._host.world, accountant, mirror, reports, self._kept)
        decided = cycle.run()
        recall_unlisted(decided, reports, mirror.offers)
        self._kept, self._last = cycle.kept, LastCycle.of(cycle, began, self._host.now())
        await self._schedds.tell(decided)
        return cycle.next_chance

    def _hear_news(self) -> None:
        self._books.accountant.accrue(self._host.now(), self._mirror.usage)
        self._schedds.keep_up_with(self._mirror.schedds)
        self._has_news = True
        self._news.notify()

    async def _obey(self, request: Obey) -> Obeyed:
        if not isinstance(request.order, AdjustAccount):
            raise Refused(Cause.INVALID, "this is not an order for the negotiator")
        whose = self._books.adjust(request.order)
        self._hear_news()
        await self._books.db.saved()
        return Obeyed(whose)

    def _listings(self) -> Iterator[Listing]:
        self._books.accountant.accrue(self._host.now())
        return listings(self._ad, self._config, self._books.accountant, self._mirror, self._last)
