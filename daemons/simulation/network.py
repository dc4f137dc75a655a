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

from ..host.interface import JobListener, Link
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

    def __init__(self, rng: random.Random) -> None:
        self.listeners: dict[Address, Adapter] = {}
        self.blocked: set[tuple[str, str]] = set()
        self.powered_off: set[str] = set()
        self.behind_nat: set[str] = set()
        self.delays: dict[str, float] = {}
        self.message_faults: list[MessageFault] = []
        self.changed = Notifier()
        self._rng = rng

    def is_open(self, source: str, target: str) -> bool:
        return not ((source, target) in self.blocked or {source, target} & self.powered_off)

    def latency(self, source: str, target: str) -> float:
        extra = 0 if source == target else self.delays.get(source, 0) + self.delays.get(target, 0)
        return self._rng.uniform(*LATENCY) + extra

    def take_fault(self, data: bytes) -> MessageFault | None:
        for fault in self.message_faults:
            if f"{fault.message} {{".encode() in data:
                self.message_faults.remove(fault)
                return fault
        return None


class Endpoint(trio.abc.Stream):
    """One end of a connection."""

    peer: "Endpoint"

    def __init__(self, adapter: "Adapter") -> None:
        self.adapter = adapter
        self._network = adapter.network
        self._arriving: deque[tuple[float, bytes | None]] = deque()
        """When each piece is due. Empty bytes are the end of the stream, and None a reset."""
        self._changed = Notifier()
        self._closed = self._is_cut = False
        adapter.ends[self] = None

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        await self.adapter.state.act()
        if self._closed:
            raise trio.ClosedResourceError
        fault = self._network.take_fault(bytes(data)) if self._network.message_faults else None
        if self.peer._closed:
            self._expect(None)
        elif not fault or fault.delivered:
            self.peer._expect(bytes(data))
        if fault:
            fault.action(self)
            if not fault.delivered and not self._closed:
                await self.send_all(data)  # unless the connection is cut, it is only late

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.checkpoint()

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        while True:
            await self.adapter.state.act()
            if self._closed:
                raise trio.ClosedResourceError
            if not self._arriving:
                await self._changed.wait()
            elif (due := self._arriving[0][0]) > trio.current_time():
                await trio.sleep_until(due)
            elif not self._network.is_open(self.peer.adapter.ip, self.adapter.ip):
                await self._network.changed.wait()
            elif (data := self._arriving[0][1]) is None:
                raise trio.BrokenResourceError("connection reset")
            else:
                if data:
                    self._arriving.popleft()
                return data

    async def aclose(self) -> None:
        self.adapter.state.act_when_thawed(self.close)
        await trio.lowlevel.checkpoint_if_cancelled()

    def close(self, *, silently: bool = False) -> None:
        if not self._closed:
            self._closed = True
            self._changed.notify()
            del self.adapter.ends[self]
            if not silently:
                self.peer._expect(b"")

    def cut(self) -> None:
        for end in (self, self.peer):
            end._expect(None)
            end._is_cut = True

    def _expect(self, data: bytes | None) -> None:
        if not (self._closed or self._is_cut):
            latency = self._network.latency(self.peer.adapter.ip, self.adapter.ip)
            self._arriving.append((trio.current_time() + latency, data))
            self._changed.notify()


class Adapter:
    """One process's Network."""

    def __init__(
        self, network: SimulatedNetwork, state: ProcessState, name: str, address: Address
    ) -> None:
        """A process with port 0 does not listen."""
        self.network = network
        self.state = state
        self.name = name
        self.address = address
        self.ip = address.host
        self.ends: dict[Endpoint, None] = {}
        self._callers: deque[Link] = deque()
        self._changed = Notifier()
        if address.port:
            network.listeners[address] = self
        state.on_death.append(self._close_all)

    async def accept(self) -> Callable[[], Awaitable[Link]]:
        await self._changed.until(lambda: self._callers)
        link = self._callers.popleft()

        async def secure() -> Link:
            await self.state.act()
            return link

        return secure

    async def connect(self, address: Address, local_user: str | None = None) -> trio.abc.Stream:
        network, there = self.network, address.host
        await self.state.act()
        await trio.sleep(network.latency(self.ip, there))
        await network.changed.until(
            lambda: (
                network.is_open(self.ip, there)
                and network.is_open(there, self.ip)
                and (there == self.ip or there not in network.behind_nat)
            )
        )
        await self.state.act()
        if not (listener := network.listeners.get(address._replace(route=""))):
            raise OSError(errno.ECONNREFUSED, "Connection refused")
        ours, theirs = Endpoint(self), Endpoint(listener)
        ours.peer, theirs.peer = theirs, ours
        listener._callers.append(Link(theirs, b"", local_user, self.ip))
        listener._changed.notify()
        return ours

    async def secure(self, stream: trio.abc.Stream) -> Link:
        return Link(stream, b"")

    def unwrap_tls(self, link: Link) -> trio.abc.Stream:
        return link.stream

    async def listen_for_jobs(self, port: int) -> JobListener:
        """No simulated job ever calls."""
        return JobListener(Address("127.0.0.1", 1), trio.sleep_forever, lambda: None)

    def _close_all(self) -> None:
        self.network.listeners.pop(self.address, None)
        for end in list(self.ends):
            end.close(silently=self.ip in self.network.powered_off)
