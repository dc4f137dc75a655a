"""Connections between simulated machines, which behave as TCP does when things go wrong.

Bytes arrive in order, late, or not until a partition heals. A process that dies closes its
connections. A machine that loses power says nothing, and resets them only when spoken to.
"""

import errno
import random
from collections import deque
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import trio

from minicondor.wire.address import Address

from ..host.interface import Link
from ..tasks import Notifier
from .process_state import ProcessState

LATENCY = (0.0001, 0.001)


class MessageFault(NamedTuple):
    """Something to do once, just as a message of some type is sent."""

    message: str
    action: Callable[["Endpoint"], None]
    delivered: bool
    """Whether the message gets away first."""


class SimulatedNetwork:
    """The network as a whole. Machines go by their IP addresses."""

    def __init__(self, dice: random.Random) -> None:
        self.listeners: dict[Address, Adapter] = {}
        self.blocked: set[tuple[str, str]] = set()
        self.powerless: set[str] = set()
        self.behind_nat: set[str] = set()
        self.delays: dict[str, float] = {}
        self.tripwires: list[MessageFault] = []
        self.changed = Notifier()
        self._dice = dice

    def is_open(self, source: str, target: str) -> bool:
        return not ((source, target) in self.blocked or {source, target} & self.powerless)

    def latency(self, source: str, target: str) -> float:
        extra = 0 if source == target else self.delays.get(source, 0) + self.delays.get(target, 0)
        return self._dice.uniform(*LATENCY) + extra

    def tripped_by(self, data: bytes) -> MessageFault | None:
        for tripwire in self.tripwires:
            if f"{tripwire.message} {{".encode() in data:
                self.tripwires.remove(tripwire)
                return tripwire
        return None


class Endpoint(trio.abc.Stream):
    """One end of a connection."""

    peer: "Endpoint"

    def __init__(self, adapter: "Adapter") -> None:
        self.adapter = adapter
        self._wires = adapter.wires
        self._arriving: deque[tuple[float, bytes | None]] = deque()
        """When each piece is due. Empty bytes are the end of the stream, and None a reset."""
        self._bell = Notifier()
        self._closed = self._is_cut = False
        adapter.ends[self] = None

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        await self.adapter.life.act()
        if self._closed:
            raise trio.ClosedResourceError
        tripwire = self._wires.tripped_by(bytes(data)) if self._wires.tripwires else None
        if self.peer._closed:
            self._expect(None)
        elif not tripwire or tripwire.delivered:
            self.peer._expect(bytes(data))
        if tripwire:
            tripwire.action(self)
            if not tripwire.delivered and not self._closed:
                await self.send_all(data)  # unless the connection is cut, it is only late

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.checkpoint()

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        while True:
            await self.adapter.life.act()
            if self._closed:
                raise trio.ClosedResourceError
            if not self._arriving:
                await self._bell.wait()
            elif (due := self._arriving[0][0]) > trio.current_time():
                await trio.sleep_until(due)
            elif not self._wires.is_open(self.peer.adapter.ip, self.adapter.ip):
                await self._wires.changed.wait()
            elif (data := self._arriving[0][1]) is None:
                raise trio.BrokenResourceError("connection reset")
            else:
                if data:
                    self._arriving.popleft()
                return data

    async def aclose(self) -> None:
        self.adapter.life.act_when_able(self.close)
        await trio.lowlevel.checkpoint_if_cancelled()

    def close(self, *, silently: bool = False) -> None:
        if not self._closed:
            self._closed = True
            self._bell.notify()
            del self.adapter.ends[self]
            if not silently:
                self.peer._expect(b"")

    def cut(self) -> None:
        for end in (self, self.peer):
            end._expect(None)
            end._is_cut = True

    def _expect(self, data: bytes | None) -> None:
        if not (self._closed or self._is_cut):
            latency = self._wires.latency(self.peer.adapter.ip, self.adapter.ip)
            self._arriving.append((trio.current_time() + latency, data))
            self._bell.notify()


class Adapter:
    """One process's Network."""

    def __init__(
        self, wires: SimulatedNetwork, life: ProcessState, name: str, address: Address
    ) -> None:
        """A process with port 0 does not listen."""
        self.wires = wires
        self.life = life
        self.name = name
        self.address = address
        self.ip = address.host
        self.ends: dict[Endpoint, None] = {}
        self._callers: deque[Link] = deque()
        self._bell = Notifier()
        if address.port:
            wires.listeners[address] = self
        life.at_death.append(self._close_all)

    async def accept(self) -> Callable[[], Awaitable[Link]]:
        await self._bell.until(lambda: self._callers)
        link = self._callers.popleft()

        async def secure() -> Link:
            await self.life.act()
            return link

        return secure

    async def connect(self, address: Address, local_user: str | None = None) -> trio.abc.Stream:
        wires, there = self.wires, address.host
        await self.life.act()
        await trio.sleep(wires.latency(self.ip, there))
        await wires.changed.until(
            lambda: (
                wires.is_open(self.ip, there)
                and wires.is_open(there, self.ip)
                and (there == self.ip or there not in wires.behind_nat)
            )
        )
        await self.life.act()
        if not (listener := wires.listeners.get(address._replace(route=""))):
            raise OSError(errno.ECONNREFUSED, "Connection refused")
        ours, theirs = Endpoint(self), Endpoint(listener)
        ours.peer, theirs.peer = theirs, ours
        listener._callers.append(Link(theirs, b"", local_user, self.ip))
        listener._bell.notify()
        return ours

    async def secure(self, stream: trio.abc.Stream) -> Link:
        return Link(stream, b"")

    def unwrap_tls(self, link: Link) -> trio.abc.Stream:
        return link.stream

    async def listen_for_jobs(self) -> tuple[Address, Callable[[], Awaitable[trio.abc.Stream]]]:
        """No simulated job ever calls."""
        return Address("127.0.0.1", 1), trio.sleep_forever

    def _close_all(self) -> None:
        self.wires.listeners.pop(self.address, None)
        for end in list(self.ends):
            end.close(silently=self.ip in self.wires.powerless)
