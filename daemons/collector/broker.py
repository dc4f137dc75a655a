"""Putting callers through to the hosts that can only dial out."""

import hmac
from dataclasses import dataclass, field
from typing import Any

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.security.keys import POOL, Keyring
from minicondor.wire.address import Address
from minicondor.wire.ccb import Answer, DialOut, HoldLine, HoldScheddLine, Knock
from minicondor.wire.message import Cause, ConnectionLost, Done, Refused

from ..host.interface import Host
from ..rpc.ccb_client import splice
from ..rpc.channel import Channel
from ..rpc.server import ConnectionHandler
from ..rpc.session import Exchange, Session

MAX_PENDING_CONNECTIONS = 100
"""Calls to one host that it has yet to answer. Its line has room for only so many requests."""


@dataclass
class _Call:
    answered: trio.Event = field(default_factory=trio.Event)
    over: trio.Event = field(default_factory=trio.Event)
    host: Channel | None = None


class Broker:
    def __init__(self, host: Host, config: Config, tasks: trio.Nursery) -> None:
        self._host = host
        self._tasks = tasks
        self._keyring = Keyring(config)
        self._lines: dict[str, tuple[Session, trio.Semaphore]] = {}
        self._addresses: dict[Session, Address] = {}
        self._calls: dict[bytes, _Call] = {}

    async def hold_line(self, request: HoldLine | HoldScheddLine, daemon: Exchange[Any]) -> Done:
        """A line's name outlasts every restart, since claims remember it, and cannot be guessed."""
        process, session = "startd" if isinstance(request, HoldLine) else "schedd", daemon.session
        if session in self._addresses:
            raise Refused(Cause.INVALID, "this connection is a line already")
        key = self._keyring.key(POOL)
        names = repr(("line", daemon.peer.name, request.name, process)).encode()
        line = hmac.digest(key.value if key else b"", names, "sha256")[:12].hex()
        self._lines[line] = session, trio.Semaphore(MAX_PENDING_CONNECTIONS)
        self._addresses[session] = self._host.network.address._replace(route=f"{line}/{process}")
        self._tasks.start_soon(self._forget_when_closed, line, session)
        return Done()

    def readdress(self, ad: ClassAd, author: Session) -> None:
        if address := self._addresses.get(author):
            ad["MyAddress"] = str(address)

    async def knock(self, request: Knock, caller: Channel) -> ConnectionHandler:
        line, _, process = request.route.partition("/")
        if line not in self._lines:
            raise Refused(Cause.UNAVAILABLE, "that host has no line to the collector")
        (session, room), ticket = self._lines[line], self._host.random.randbytes(16)
        call = self._calls[ticket] = _Call()
        try:
            async with room:
                await session.call(DialOut(process, ticket))
            await call.answered.wait()
            await caller.send_message(Done())
        except BaseException as error:
            call.over.set()
            if isinstance(error, ConnectionLost):
                raise Refused(Cause.UNAVAILABLE, "that host has hung up") from None
            raise
        finally:
            self._calls.pop(ticket, None)

        async def connect() -> None:
            assert call.host
            try:
                await splice(*map(self._host.network.unwrap_tls, (caller.link, call.host.link)))
            finally:
                call.over.set()

        return connect

    async def answer(self, request: Answer, host: Channel) -> ConnectionHandler:
        if not (call := self._calls.pop(request.ticket, None)):
            raise Refused(Cause.NOT_FOUND, "nobody is waiting for this call")
        call.host = host
        call.answered.set()
        return call.over.wait

    async def _forget_when_closed(self, line: str, session: Session) -> None:
        await session.closed.wait()
        del self._addresses[session]
        if line in self._lines and self._lines[line][0] is session:
            del self._lines[line]
