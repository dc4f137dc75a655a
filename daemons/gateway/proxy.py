"""Speaking to one of our daemons as the user who called the gateway.

The daemon is shown the caller's own token, so it decides what they may do just as if they had
called it themselves. For a user of this host the gateway signs one, and keeps it to itself.
"""

import contextlib
from collections.abc import Awaitable, Callable
from typing import Literal, TypeVar

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.security.keys import POOL, Keyring
from minicondor.security.tokens import Token, issue_token
from minicondor.wire.address import Address
from minicondor.wire.admin_commands import Administer, Obeyed, Order
from minicondor.wire.message import Cause, ConnectionLost, Refused, Reply, Request, reply_type
from minicondor.wire.queue import Ads, QueryJobs, QueueTotals, Selection

from ..host.interface import Host
from ..rpc.client import dial
from ..rpc.session import Session
from ..service.advertiser import collector_address
from ..tasks import backoff
from .handshake import Caller

T = TypeVar("T")
Daemon = Literal["collector", "schedd"]
RESTART_TIMEOUT = 15.0
"""Seconds to wait for a daemon that is being restarted. Clients give up after 20."""


class Proxy:
    def __init__(
        self, host: Host, config: Config, daemon: Daemon, caller: Caller, tasks: trio.Nursery
    ) -> None:
        self.host = host
        self.config = config
        self.caller = caller
        self._daemon = daemon
        self._tasks = tasks
        self._session: Session | None = None

    async def session(self) -> Session:
        """The open one, or else a new one."""
        pauses, why = backoff(0.02, 0.5), "it does not answer"
        with trio.move_on_after(RESTART_TIMEOUT):
            while not self._session or self._session.closed.is_set():
                try:
                    await self._tasks.start(self._hold_session)
                except ConnectionLost as loss:
                    why = str(loss)
                    await trio.sleep(next(pauses))
            return self._session
        raise Refused(Cause.UNAVAILABLE, f"no contact with the {self._daemon}: {why}")

    async def with_connection(self, function: Callable[[Session], Awaitable[T]]) -> T:
        """Run `function`, and once more if the daemon goes away meanwhile."""
        with contextlib.suppress(ConnectionLost):
            return await function(await self.session())
        return await function(await self.session())

    async def call(self, request: Request[Reply]) -> Reply:
        return await self.with_connection(lambda session: session.call(request))

    async def relay(
        self, request: Request[Reply], take: Callable[[list[ClassAd]], Awaitable[None]]
    ) -> Reply:
        """Hand over the answer to a query as it arrives."""
        with (await self.session()).open(request) as exchange:
            while isinstance(part := await exchange.receive(Ads, reply_type(type(request))), Ads):
                await take(part.ads)
        reply: Reply = part
        return reply

    async def ads(self, request: Request[Reply]) -> tuple[list[ClassAd], Reply]:
        found: list[ClassAd] = []

        async def keep(ads: list[ClassAd]) -> None:
            found.extend(ads)

        return found, await self.relay(request, keep)

    async def order(self, order: Order) -> Obeyed:
        """Have the collector forward it to the daemon that the client has called, just once."""
        host = self.caller.target.name or self.config.text("FULL_HOSTNAME")
        return await (await self.session()).call(Administer(host, order))

    async def totals(self) -> QueueTotals:
        return await self.call(QueryJobs(Selection(), limit=0))

    async def _hold_session(self, task_status: trio.TaskStatus[None]) -> None:
        async with dial(self.host, self._address(), self._token()) as session:
            self._session = session
            task_status.started()
            await session.closed.wait()

    def _address(self) -> Address:
        if self._daemon == "collector":
            return collector_address(self.host, self.config)
        if (schedd := self.host.processes.find("schedd")) and schedd.address:
            return schedd.address
        raise ConnectionLost("none runs on this host")

    def _token(self) -> Token:
        if self.caller.token:
            return self.caller.token
        if not (key := Keyring(self.config).key(POOL)):
            text = "this host lacks the pool's signing key; run the gateway beside the collector"
            raise Refused(Cause.AUTHENTICATION, text)
        issuer, now = self.config.text("TRUST_DOMAIN"), self.host.now()
        return issue_token(POOL, key, issuer=issuer, identity=self.caller.identity, now=now)
