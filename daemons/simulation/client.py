"""The real blocking client on the simulated network, and making `htcondor.Schedd()` use it."""

import contextlib
import os
import socket
from collections.abc import Callable, Iterator
from typing import Any, cast
from unittest import mock

import trio

from minicondor.config import PoolFolder
from minicondor.htcondor.connection import Connection
from minicondor.htcondor.daemon_client import DaemonClient
from minicondor.wire.address import Address
from minicondor.wire.handshake import VERSION, Method, Proof
from minicondor.wire.message import ConnectionLost

from .loop import Loop
from .machine import Machine
from .network import Adapter
from .process_state import ProcessState

TIMEOUT = 3600.0


class SimulatedPeer(DaemonClient):
    """A daemon, as a tool on its own machine reaches it."""

    restart_timeout = TIMEOUT

    def __init__(
        self, loop: Loop, machine: Machine, daemon: str, folder: PoolFolder, user: Callable[[], str]
    ) -> None:
        super().__init__(daemon, None, folder)
        self._has_answered = True
        self._loop = loop
        self._machine = machine
        self._user = user

    def _now(self) -> float:
        return self._loop.clock.current_time()

    def _pause(self) -> None:
        self._loop.run(lambda: trio.sleep(1))

    def _connect(self) -> Connection:
        connection = Connection(cast(socket.socket, self._loop.run(self._dial)), self.daemon)
        connection.greeting()
        connection.introduce(Proof(VERSION, Method.LOCAL, caller="tool"))
        return connection

    async def _dial(self) -> "_Socket":
        machine = self._machine
        adapter = Adapter(machine.shared.network, ProcessState(), "tool", Address(machine.ip, 0))
        try:
            address = machine.processes[self.daemon].adapter.address
            return _Socket(self._loop, await adapter.connect(address, self._user()))
        except (KeyError, OSError):
            raise ConnectionLost(f"no {self.daemon} runs on {machine.name}") from None


class _Socket:
    def __init__(self, loop: Loop, stream: trio.abc.Stream) -> None:
        self._loop = loop
        self._stream = stream
        self._timeout = 0.0

    def settimeout(self, seconds: float) -> None:
        self._timeout = seconds

    def sendall(self, data: bytes) -> None:
        self._loop.run(lambda: self._stream.send_all(data))

    def recv(self, size: int) -> bytes:
        async def receive() -> bytes:
            try:
                with trio.fail_after(self._timeout):
                    return bytes(await self._stream.receive_some())
            except (trio.BrokenResourceError, trio.TooSlowError) as error:
                raise OSError(str(error) or "timed out") from None

        return self._loop.run(receive)

    def close(self) -> None:
        self._loop.run(self._stream.aclose)


@contextlib.contextmanager
def selected(
    home: PoolFolder, simulated: Callable[[DaemonClient], SimulatedPeer]
) -> Iterator[None]:
    """Other processes cannot reach a simulation, so they are sent to a folder with no pool."""
    top, real_locate = home.path.parent, PoolFolder.locate
    no_pool = top / "simulated-pools-serve-no-other-process"

    def locate(*arguments: Any, **options: Any) -> PoolFolder:
        found = real_locate(*arguments, **options)
        return home if found.path == no_pool else found

    def redirected(name: str) -> Callable[[DaemonClient], object]:
        real = getattr(DaemonClient, name)

        def method(peer: DaemonClient) -> object:
            return getattr(simulated(peer), name)() if peer.pool.path.parent == top else real(peer)

        return method

    with contextlib.ExitStack() as undo:
        undo.enter_context(mock.patch.dict(os.environ))
        for name in list(os.environ):
            if name == "MINICONDOR_CONFIG" or name.upper().startswith("_CONDOR_"):
                del os.environ[name]
        os.environ.update(MINICONDOR_POOL=str(no_pool), CONDOR_CONFIG=os.devnull)
        undo.enter_context(mock.patch.object(PoolFolder, "locate", staticmethod(locate)))
        for name in ("_connect", "_now", "_pause"):
            undo.enter_context(mock.patch.object(DaemonClient, name, redirected(name)))
        yield
