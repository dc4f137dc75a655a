"""Connections between simulated machines, which behave as TCP does when things go wrong.

Bytes arrive in order, late, or not until a partition heals. A process that dies closes its
connections. A machine that loses power says nothing, and resets them only when spoken to.
"""

import errno
import itertools
import random
from collections import deque
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import trio

from minicondor.wire.address import Address

from ..host.interface import JobListener, Link
from ..tasks import Notifier
from .clock import Alarm, Clock
from .messages import WireMessage, split_frames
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

    def __init__(self, rng: random.Random, clock: Clock) -> None:
        self.clock = clock
        self.host_names: dict[str, str] = {}
        self.in_flight: dict[int, tuple[WireMessage, Endpoint]] = {}
        """By id, each message with the end that is to receive it."""
        self.on_send: Callable[[WireMessage], object] | None = None
        self.message_ids = itertools.count(1)
        self.listeners: dict[Address, Adapter] = {}
        self.blocked: set[tuple[str, str]] = set()
        self.powered_off: set[str] = set()
        self.behind_nat: set[str] = set()
        self.delays: dict[str, float] = {}
        self.message_faults: list[MessageFault] = []
        self.changed = Notifier()
        self._rng = rng

    def is_open(self, source: str, target: str) -> bool:
        off = self.powered_off
        return not ((source, target) in self.blocked or source in off or target in off)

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
    """One end of a connection. Each message arrives in a step of its own."""

    peer: "Endpoint"

    def __init__(self, adapter: "Adapter") -> None:
        self.adapter = adapter
        self.requests: dict[tuple[int, int], WireMessage] = {}
        """The connection's open exchanges. Both ends share this."""
        self.arrived: deque[bytes | None] = deque()
        """Empty bytes are the end of the stream, and None a reset."""
        self._network = adapter.network
        self._coming: deque[WireMessage] = deque()
        self._alarm: Alarm | None = None
        self._changed = Notifier()
        self._closed = self._is_cut = False
        adapter.ends[self] = None

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        await self.adapter.state.act()
        while not self.try_send(bytes(data)):
            await self.adapter.state.act()

    def try_send(self, data: bytes) -> bool:
        """False if a fault came first. Unless that cut the connection, the data is only late."""
        if self._closed:
            raise trio.ClosedResourceError
        fault = self._network.take_fault(data) if self._network.message_faults else None
        if self.peer._closed:
            self._expect(None)
        elif not fault or fault.delivered:
            for frame in split_frames(data):
                self.peer._expect(frame)
        if fault:
            fault.action(self)
        return not fault or fault.delivered or self._closed

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.checkpoint()

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        while True:
            await self.adapter.state.act()
            if self._closed:
                raise trio.ClosedResourceError
            if self.arrived:
                return self.take()
            await self._changed.wait()

    def take(self) -> bytes:
        if (data := self.arrived[0]) is None:
            raise trio.BrokenResourceError("connection reset")
        if data:
            self.arrived.popleft()
        return data

    async def aclose(self) -> None:
        self.adapter.state.act_when_thawed(self.close)
        await trio.lowlevel.checkpoint_if_cancelled()

    def close(self, *, silently: bool = False) -> None:
        if not self._closed:
            self._closed = True
            self._changed.notify()
            del self.adapter.ends[self]
            if self._coming:
                self._drop_from(self._coming[0])
            if not silently:
                self.peer._expect(b"")

    def cut(self) -> None:
        for end in (self, self.peer):
            end._expect(None)
            end._is_cut = True

    def is_blocked(self) -> bool:
        ours = self.adapter
        return ours.state.frozen or not self._network.is_open(self.peer.adapter.ip, ours.ip)

    def lose(self, message: WireMessage) -> None:
        """TCP leaves no gaps, so what follows it is lost too, and the connection breaks."""
        self._drop_from(message)
        self._is_cut = False
        self.cut()

    def reschedule(self, message: WireMessage, due: float) -> None:
        """Messages keep their order, so others may move with it."""
        for other in self._coming:
            if other.id <= message.id:
                other.due = due if other is message else min(other.due, due)
            else:
                other.due = max(other.due, due)
        self._set_alarm()

    def _drop_from(self, message: WireMessage) -> None:
        while self._coming and self._coming[-1].id >= message.id:
            del self._network.in_flight[self._coming.pop().id]
        self._set_alarm()

    def _expect(self, data: bytes | None) -> None:
        if self._closed or self._is_cut:
            return
        network, ours, theirs, coming = self._network, self.adapter, self.peer.adapter, self._coming
        now = network.clock.now
        due = max(now + network.latency(theirs.ip, ours.ip), coming[-1].due if coming else 0)
        id = next(network.message_ids)
        message = WireMessage(id, theirs.full_name, ours.full_name, data, now, due)
        network.in_flight[id] = message, self
        coming.append(message)
        if len(coming) == 1:
            self._set_alarm()
        if network.on_send:
            message.read_header(self.requests)
            network.on_send(message)

    def _set_alarm(self) -> None:
        if self._alarm:
            self._alarm.is_cancelled = True
        self._alarm = None
        if self._coming:
            self._alarm = Alarm(self._arrive, self.is_blocked, self._coming[0])
            self._network.clock.set_alarm(self._coming[0].due, self._alarm)

    def _arrive(self) -> None:
        message = self._coming.popleft()
        del self._network.in_flight[message.id]
        self.arrived.append(message.data)
        self._changed.notify()
        self._set_alarm()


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
        self.full_name = f"{network.host_names[self.ip]}/{name}"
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
        return self.connect_now(address, local_user)

    def connect_now(self, address: Address, local_user: str | None) -> Endpoint:
        if not (listener := self.network.listeners.get(address._replace(route=""))):
            raise OSError(errno.ECONNREFUSED, "Connection refused")
        ours, theirs = Endpoint(self), Endpoint(listener)
        ours.peer, theirs.peer, theirs.requests = theirs, ours, ours.requests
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
