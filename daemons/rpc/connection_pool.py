"""One connection to each address, however many claims a daemon has there.

Each session proves its own capability, and the server proves it back, exactly as on a connection of
its own. Only the TCP and TLS handshakes, the socket and its two tasks are shared.
"""

import contextlib
import itertools
from collections.abc import AsyncIterator
from weakref import WeakValueDictionary

import trio

from minicondor.security.capabilities import Capability
from minicondor.wire import codec
from minicondor.wire.address import Address
from minicondor.wire.frames import Frame, Kind
from minicondor.wire.handshake import Greeting, Welcome
from minicondor.wire.message import ConnectionLost

from ..host.interface import Host
from .client import authentication_errors, connect_timeout, open_connection, start_handshake
from .connection import Connection
from .server import IDLE_TIMEOUT
from .session import Commands, Session


class ConnectionPool:
    def __init__(self, host: Host, tasks: trio.Nursery) -> None:
        self._host = host
        self._tasks = tasks
        self._open: dict[Address, tuple[Connection, Greeting]] = {}
        self._opening = WeakValueDictionary[Address, trio.Lock]()
        self._numbers = itertools.count(1)

    @contextlib.asynccontextmanager
    async def dial(
        self, address: Address, capability: Capability, commands: Commands | None = None
    ) -> AsyncIterator[Session]:
        """Like `client.dial`, except that the block does not wait for the handlers to end."""
        with connect_timeout(address):
            session = await self._open_session(address, capability, commands or Commands())
        try:
            yield session
        finally:
            session.close()

    async def _open_session(
        self, address: Address, capability: Capability, commands: Commands
    ) -> Session:
        while True:
            if (found := self._open.get(address)) and not found[0].is_closed:
                # The other end may have just dropped it. A new connection is tried then.
                if session := await self._join(address, *found, capability, commands):
                    return session
                continue
            async with self._opening.setdefault(address, trio.Lock()):
                if self._open.get(address) in (found, None):
                    return await self._connect(address, capability, commands)

    async def _connect(
        self, address: Address, capability: Capability, commands: Commands
    ) -> Session:
        connection, greeting, peer = await open_connection(self._host, address, capability)
        connection.is_shared = True
        self._open[address] = connection, greeting
        self._tasks.start_soon(self._run, address, connection)
        return Session(connection, 0, peer, commands)

    async def _run(self, address: Address, connection: Connection) -> None:
        async with connection.running():
            await connection.wait_until_unused(IDLE_TIMEOUT / 2)
            self._forget(address, connection)

    def _forget(self, address: Address, connection: Connection) -> None:
        if (found := self._open.get(address)) and found[0] is connection:
            del self._open[address]

    async def _join(
        self,
        address: Address,
        connection: Connection,
        greeting: Greeting,
        capability: Capability,
        commands: Commands,
    ) -> Session | None:
        handshake = start_handshake(self._host, connection.link, greeting, capability)
        number, answer, began = next(self._numbers) % 0xFFFFFFFF + 1, _Answer(), trio.current_time()
        connection.add(number, answer)
        connection.post(number, Frame(Kind.JOIN, 0, codec.encode(handshake.proof)))
        try:
            await answer.arrived.wait()
            if connection.is_closed:
                return None
            if not answer.frame or number not in connection.sessions:
                raise ConnectionLost(f"{connection.peer_process} hung up")
            with authentication_errors():
                welcome = codec.decode(answer.frame.payload, [Welcome])
            handshake.verify("server", welcome.mac)
        except BaseException:
            connection.remove(number, "")
            if connection.last_heard < began:  # it may lead nowhere any more
                self._forget(address, connection)
            raise
        return Session(connection, number, capability.principal, commands)


class _Answer:
    """Stands in for a session until the server has answered its JOIN."""

    def __init__(self) -> None:
        self.frame: Frame | None = None
        self.arrived = trio.Event()

    def deliver(self, frame: Frame) -> None:
        self.frame = self.frame or frame
        self.arrived.set()

    def close(self, why: str) -> None:
        self.arrived.set()
