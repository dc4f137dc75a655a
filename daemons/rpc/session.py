"""An authenticated session on a connection, in which both ends may ask and answer at once."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NoReturn, Self, TypeVar

import trio

from minicondor.errors import MinicondorError
from minicondor.model.jobs import JobId
from minicondor.security.levels import Principal
from minicondor.wire import codec
from minicondor.wire.exchange import ExchangeState, data_in
from minicondor.wire.frames import Frame, Kind
from minicondor.wire.message import (
    Cause,
    ConnectionLost,
    Message,
    ProtocolError,
    Refusal,
    Refused,
    Reply,
    Request,
    reply_type,
)

from ..host.interface import kind_of
from ..host.tracing import MessageTracer
from ..tasks import Notifier
from .connection import Connection

M = TypeVar("M", bound=Message)
R = TypeVar("R", bound=Request[Any])
Handler = Callable[[R, "Exchange[Any]"], Awaitable[Message]]
MAX_OPEN_REQUESTS = 256


class Commands:
    """The requests that one end answers. A handler is cancelled if its client goes away."""

    def __init__(self) -> None:
        self.table: dict[str, tuple[type[Request[Any]], Handler[Any]]] = {}

    def on(self, request: type[R], handler: Handler[R]) -> Self:
        self.table[request.__name__] = (request, handler)
        return self


class Exchange(ExchangeState[Reply]):
    """The trio driver of an exchange, for the end that asks and the end that answers."""

    def __init__(
        self, session: "Session", number: int, reply: type[Reply], changed: Notifier
    ) -> None:
        super().__init__(number, reply)
        self.session = session
        self.request = ""
        self.job: JobId | None = None
        self.scope: trio.CancelScope | None = None
        self.changed = changed
        """Notified when a frame or a credit has come, or the exchange has ended."""

    @property
    def peer(self) -> Principal:
        return self.session.peer

    async def send(self, item: Message | bytes | Frame) -> None:
        await self.changed.until(self.can_send)
        if not self.ended:
            self.session.post_item(self, item)
        elif not self.check_early_reply():
            raise self.session.lost()

    async def receive(self, *kinds: type[M]) -> M:
        frame = await self.next_frame()
        self.session.tracer.record(frame, self.request, self.job, sent=False)
        message = codec.decode(frame.payload, kinds)
        self.session.trace_arrival(self, message)
        return message

    async def receive_data(self) -> bytes:
        return data_in(await self.next_frame())

    async def reply(self) -> Reply:
        return await self.receive(self.reply_type)

    def can_receive(self) -> bool:
        """Whether a receive would return, or fail, without waiting."""
        return self.ended or bool(self.inbox)

    async def next_frame(self) -> Frame:
        await self.changed.until(self.can_receive)
        if not self.inbox:
            raise self.session.lost()
        frame, credits = self.take()
        if frame.kind is Kind.CLOSE and not frame.payload:
            raise ConnectionLost(f"{self.session.peer_process} lost a connection of its own")
        for _ in range(credits):
            self.session.post(Frame(Kind.CREDIT, self.number))
        return frame

    def wake(self) -> None:
        """Call this after a frame is delivered or the exchange has ended."""
        self.changed.notify()
        if self.ended and self.scope:
            self.scope.cancel()


class Session:
    def __init__(
        self, connection: Connection, number: int, peer: Principal, commands: Commands
    ) -> None:
        self.connection = connection
        self.peer = peer
        self.peer_process = connection.peer_process
        self.origin = connection.link.origin
        self.closed = trio.Event()
        self.tracer = MessageTracer(connection.host, peer, self.peer_process)
        self.max_open_requests: float = MAX_OPEN_REQUESTS
        self._host = connection.host
        self._number = number
        self._commands = commands
        self._peer_is_tool = not connection.is_client and connection.link.local_user is not None
        self._last_number = -1 if connection.is_client else 0
        self._exchanges: dict[int, Exchange[Any]] = {}
        self._close_reason = "the connection was closed"
        connection.add(number, self)

    async def call(self, request: Request[Reply]) -> Reply:
        with self.open(request) as exchange:
            return await exchange.reply()

    async def call_within(self, seconds: float, request: Request[Reply]) -> Reply:
        """A timeout is raised as a lost connection."""
        with trio.move_on_after(seconds):
            return await self.call(request)
        raise ConnectionLost(f"the {kind_of(self.peer_process)} does not answer")

    @contextlib.contextmanager
    def open(
        self, request: Request[Reply], changed: Notifier | None = None
    ) -> Iterator[Exchange[Reply]]:
        """With a `changed` of its own, one task can wait for this exchange and for other things."""
        if self.closed.is_set():
            raise self.lost()
        self._last_number += 2
        exchange = Exchange(
            self, self._last_number, reply_type(type(request)), changed or Notifier()
        )
        exchange.request, exchange.job = type(request).__name__, _job_of(request)
        self.post_item(exchange, request, Kind.OPEN)
        self._exchanges[exchange.number] = exchange
        try:
            yield exchange
        finally:
            del self._exchanges[exchange.number]
            if not exchange.ended:
                self.post(Frame(Kind.CLOSE, exchange.number))

    async def fail_when_closed(self) -> NoReturn:
        await self.closed.wait()
        raise self.lost()

    def close(self, why: str = "the connection was closed") -> None:
        if not self.closed.is_set():
            self._close_reason = why
            self.closed.set()
            self.connection.remove(self._number, why)
            for exchange in self._exchanges.values():
                exchange.ended = True
                exchange.wake()

    def lost(self) -> ConnectionLost:
        return ConnectionLost(f"lost {self.peer_process}: {self._close_reason}")

    def post(self, frame: Frame) -> None:
        if not self.closed.is_set():
            self.connection.post(self._number, frame)

    def post_item(
        self, exchange: Exchange[Any], item: Message | bytes | Frame, kind: Kind = Kind.MESSAGE
    ) -> None:
        frame = exchange.frame_for(item, kind)
        if isinstance(item, Message):
            self._host.log.message(self._host.name, self.peer_process, item, exchange.job)
            self.tracer.record(frame, exchange.request, exchange.job, sent=True)
        self.post(frame)

    def trace_arrival(self, exchange: Exchange[Any], message: Message) -> None:
        """Senders record their messages, but a tool cannot, so the receiver does it."""
        if self._peer_is_tool:
            self._host.log.message(self.peer_process, self._host.name, message, exchange.job)

    def deliver(self, frame: Frame) -> None:
        if frame.kind is Kind.OPEN:
            accepted = self._accept_request(frame)
            self.connection.tasks.start_soon(self._answer, accepted, frame.payload)
        elif exchange := self._exchanges.get(frame.exchange):
            exchange.deliver(frame)
            exchange.wake()

    def _accept_request(self, frame: Frame) -> Exchange[Any]:
        if frame.exchange % 2 == self._last_number % 2 or frame.exchange in self._exchanges:
            raise ProtocolError(f"exchange {frame.exchange} is not the sender's to open")
        if len(self._exchanges) >= self.max_open_requests:
            raise ProtocolError("too many requests at once")
        exchange = self._exchanges[frame.exchange] = Exchange(
            self, frame.exchange, Message, Notifier()
        )
        exchange.scope = trio.CancelScope()
        return exchange

    async def _answer(self, exchange: Exchange[Any], payload: bytes) -> None:
        assert exchange.scope
        name = exchange.request = codec.name_of(payload)
        try:
            with exchange.scope:
                reply = await self._dispatch(name, payload, exchange)
                self.post_item(exchange, reply, Kind.CLOSE)
        except MinicondorError as error:
            if isinstance(error, ConnectionLost) and not isinstance(error, ProtocolError):
                self.post(Frame(Kind.CLOSE, exchange.number))
            else:
                cause = error.cause if isinstance(error, Refused) else Cause.INVALID
                self.post_item(exchange, Refusal(cause, str(error)[:10_000]), Kind.CLOSE)
        except Exception as error:
            self._host.log.bug(f"answering {name} from {self.peer.name}", error)
            text = f"the {self._host.name} failed on {name} ({error!r}); its log has the details"
            self.post_item(exchange, Refusal(Cause.INTERNAL, text), Kind.CLOSE)
        finally:
            del self._exchanges[exchange.number]

    async def _dispatch(self, name: str, payload: bytes, exchange: Exchange[Any]) -> Message:
        if name not in self._commands.table:
            raise Refused(Cause.INVALID, f"the {self._host.name} does not answer {name!r}")
        kind, handler = self._commands.table[name]
        if kind.level not in self.peer.levels:
            text = self.peer.lack_of(kind.level, name)
            self._host.log.info(f"refused: {text}")
            raise Refused(Cause.PERMISSION, text)
        request = codec.decode(payload, [kind])
        exchange.job = _job_of(request)
        self.tracer.record(
            Frame(Kind.OPEN, exchange.number, payload), name, exchange.job, sent=False
        )
        self.trace_arrival(exchange, request)
        return await handler(request, exchange)


def _job_of(request: Request[Any]) -> JobId | None:
    job: JobId | None = getattr(getattr(request, "run", request), "job", None)
    return job
