"""One connection, and the sessions that share it. `minicondor.wire.frames` has the format."""

import contextlib
from collections import Counter, deque
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Protocol, Self

import trio

from minicondor.errors import MinicondorError
from minicondor.wire.frames import MAX_PAYLOAD, Frame, Kind
from minicondor.wire.message import ConnectionLost

from ..host.interface import Host
from ..tasks import Notifier, background_tasks
from .channel import Channel

BULK_SIZE = 1 << 16
"""A larger frame, such as part of a file, lets the small frames of other sessions go first."""
FLUSH_TIMEOUT = 1.0
JoinHandler = Callable[[Frame], Awaitable[None]]


class Receiver(Protocol):
    """A session, as its connection sees it."""

    def deliver(self, frame: Frame) -> None: ...

    def close(self, why: str) -> None: ...


class Connection:
    tasks: trio.Nursery

    def __init__(self, host: Host, channel: Channel, peer_process: str, *, is_client: bool) -> None:
        self.host = host
        self.link = channel.link
        self.peer_process = peer_process
        self.is_client = is_client
        self.is_shared = False
        """It outlasts its sessions. Otherwise it has one, and closes with it."""
        self.is_closed = False
        self.sessions: dict[int, Receiver] = {}
        self.changed = Notifier()
        """A session has joined or left, or the connection has closed."""
        self.last_heard = trio.current_time()
        self._channel = channel
        self._outbox: list[bytes] = []
        self._bulk: deque[tuple[int, bytes, bytes]] = deque()
        self._bulk_frames = Counter[int]()
        self._is_writing = False
        self._posted = Notifier()
        self._written = Notifier()
        channel.reader.limit = MAX_PAYLOAD

    @contextlib.asynccontextmanager
    async def running(self, on_join: JoinHandler | None = None) -> AsyncIterator[Self]:
        """Carry frames both ways for as long as the block lasts."""
        async with background_tasks(self._write, lambda: self._read(on_join)) as self.tasks:
            try:
                yield self
                with trio.move_on_after(FLUSH_TIMEOUT):
                    await self._written.until(lambda: not self._is_writing or self.is_closed)
            finally:  # here, because the nursery may have to wait for a stalled handler
                self.close("the connection was closed")
                await self._channel.close()

    async def wait_until_unused(self, seconds: float) -> None:
        """Return when it has closed, or has had no session for this long."""
        while not self.is_closed:
            await self.changed.until(lambda: not self.sessions or self.is_closed)
            with trio.move_on_after(seconds):
                await self.changed.until(lambda: self.sessions or self.is_closed)
            if not self.sessions:
                return

    def add(self, number: int, session: Receiver) -> None:
        self.sessions[number] = session
        self.changed.notify()

    def remove(self, number: int, why: str) -> None:
        if self.sessions.pop(number, None):
            if self.is_shared:
                self.post(number, Frame(Kind.LEAVE, 0))
                self.changed.notify()
            else:
                self.close(why)

    def close(self, why: str) -> None:
        self.is_closed = True
        while self.sessions:
            self.sessions.popitem()[1].close(why)
        self.changed.notify()
        self._written.notify()

    def post(self, session: int, frame: Frame) -> None:
        """Each session's frames stay in order."""
        if self.is_closed:
            return
        header = frame.header_in(session)
        if len(frame.payload) > BULK_SIZE or session in self._bulk_frames:
            self._bulk.append((session, header, frame.payload))
            self._bulk_frames[session] += 1
        else:
            self._outbox += header, frame.payload
        self._is_writing = True
        self._posted.notify()

    async def _write(self) -> None:
        try:
            while True:
                await self._posted.until(lambda: self._is_writing)
                await self._channel.send(self._next_write())
                self._is_writing = bool(self._outbox or self._bulk)
                self._written.notify()
        except ConnectionLost:
            pass  # the reader finds out too, once it has read whatever did arrive

    def _next_write(self) -> bytes:
        """All the small frames, and the bulk ones up to the first that is large."""
        parts, self._outbox = self._outbox, []
        while self._bulk:
            session, header, payload = self._bulk.popleft()
            parts += header, payload
            self._bulk_frames[session] -= 1
            if not self._bulk_frames[session]:
                del self._bulk_frames[session]
            if len(payload) > BULK_SIZE:
                break
        return b"".join(parts)

    async def _read(self, on_join: JoinHandler | None) -> None:
        try:
            while not self.is_closed:
                frame, number = await self._channel.receive(), 0
                self.last_heard = trio.current_time()
                if frame.kind is Kind.SESSION:
                    frame, number = await self._channel.receive(), frame.exchange
                if frame.kind is Kind.JOIN and on_join:
                    self.is_shared = True
                    await on_join(frame._replace(exchange=number))
                elif frame.kind is Kind.LEAVE:
                    self.is_shared = True
                    if session := self.sessions.pop(number, None):
                        session.close("the other end hung up")
                        self.changed.notify()
                elif session := self.sessions.get(number):
                    session.deliver(frame)
        except MinicondorError as error:
            if type(error) is not ConnectionLost:
                self.host.log.info(f"dropped {self.peer_process}: {error}")
            self.close(str(error))
        except Exception as error:  # no peer may take a daemon down
            self.host.log.bug(f"reading from {self.peer_process}", error)
            self.close("this end failed")
