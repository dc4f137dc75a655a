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
from minicondor.wire.handshake import VERSION, Method, Proof

from .messages import split_frames
from .stepping import actions
from .stepping.driver import Driver

TIMEOUT = 3600.0


class SimulatedPeer(DaemonClient):
    """A daemon, as a tool on its own machine reaches it."""

    restart_timeout = TIMEOUT

    def __init__(self, driver: Driver, host: str, daemon: str) -> None:
        super().__init__(daemon, None, PoolFolder(driver.top / host))
        self._has_answered = True
        self._driver = driver
        self._host = host

    def now(self) -> float:
        return self._driver.clock.now

    def pause(self) -> None:
        self._driver.advance(1)

    def _connect(self) -> Connection:
        number = self._driver.action_count
        self._driver.do(actions.Connect(number, self._host, self.daemon))
        connection = Connection(cast(socket.socket, _Socket(self._driver, number)), self.daemon)
        connection.greeting()
        connection.introduce(Proof(VERSION, Method.LOCAL, caller="tool"))
        return connection


class _Socket:
    def __init__(self, driver: Driver, number: int) -> None:
        self._driver = driver
        self._number = number
        self._end = driver.sim.tool_connections[number]
        self._timeout = 0.0

    def settimeout(self, seconds: float) -> None:
        self._timeout = seconds

    def sendall(self, data: bytes) -> None:
        for frame in split_frames(data):
            self._driver.do(actions.Send.of(self._number, frame))

    def recv(self, size: int) -> bytes:
        end, driver = self._end, self._driver
        if not (end.arrived or driver.run(lambda: end.arrived, driver.clock.now + self._timeout)):
            raise OSError("timed out")
        try:
            return end.take()
        except trio.BrokenResourceError as error:
            raise OSError(str(error)) from None

    def close(self) -> None:
        self._driver.do(actions.Disconnect(self._number))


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
        for name in ("_connect", "now", "pause"):
            undo.enter_context(mock.patch.object(DaemonClient, name, redirected(name)))
        yield
