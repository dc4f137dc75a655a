"""CCB, the connection broker: it connects clients to daemons that can only connect out."""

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
"""For each registered daemon, since its session allows only so many open requests."""


@dataclass
class _Connection:
    answered: trio.Event = field(default_factory=trio.Event)
    over: trio.Event = field(default_factory=trio.Event)
    host: Channel | None = None


class CcbServer:
    def __init__(self, host: Host, config: Config, tasks: trio.Nursery) -> None:
        self._host = host
        self._tasks = tasks
        self._keyring = Keyring(config)
        self._registered: dict[str, tuple[Session, trio.Semaphore]] = {}
        self._addresses: dict[Session, Address] = {}
        self._connections: dict[bytes, _Connection] = {}

    async def register(self, request: HoldLine | HoldScheddLine, daemon: Exchange[Any]) -> Done:
        """The CCB id cannot be guessed. It survives restarts, since claims store it."""
        process, session = "startd" if isinstance(request, HoldLine) else "schedd", daemon.session
        if session in self._addresses:
            raise Refused(Cause.INVALID, "this connection is registered for CCB already")
        key = self._keyring.key(POOL)
        names = repr(("line", daemon.peer.name, request.name, process)).encode()
        ccb_id = hmac.digest(key.value if key else b"", names, "sha256")[:12].hex()
        self._registered[ccb_id] = session, trio.Semaphore(MAX_PENDING_CONNECTIONS)
        self._addresses[session] = self._host.network.address._replace(route=f"{ccb_id}/{process}")
        self._tasks.start_soon(self._unregister_when_closed, ccb_id, session)
        return Done()

    def set_ccb_address(self, ad: ClassAd, author: Session) -> None:
        if address := self._addresses.get(author):
            ad["MyAddress"] = str(address)

    async def connect_client(self, request: Knock, caller: Channel) -> ConnectionHandler:
        ccb_id, _, process = request.route.partition("/")
        if ccb_id not in self._registered:
            raise Refused(Cause.UNAVAILABLE, "that host has no line to the collector")
        (session, room), ticket = self._registered[ccb_id], self._host.random.randbytes(16)
        call = self._connections[ticket] = _Connection()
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
            self._connections.pop(ticket, None)

        async def connect() -> None:
            assert call.host
            try:
                await splice(*map(self._host.network.unwrap_tls, (caller.link, call.host.link)))
            finally:
                call.over.set()

        return connect

    async def answer(self, request: Answer, host: Channel) -> ConnectionHandler:
        if not (call := self._connections.pop(request.ticket, None)):
            raise Refused(Cause.NOT_FOUND, "nobody is waiting for this call")
        call.host = host
        call.answered.set()
        return call.over.wait

    async def _unregister_when_closed(self, ccb_id: str, session: Session) -> None:
        await session.closed.wait()
        del self._addresses[session]
        if ccb_id in self._registered and self._registered[ccb_id][0] is session:
            del self._registered[ccb_id]
