"""A blocking connection to one daemon, which holds one exchange at a time."""

import os
import socket
import sys
import time
from collections.abc import Iterator
from typing import Generic, Self, TypeVar

from minicondor.config.pool_folder import PoolFolder, short_socket_path
from minicondor.errors import MinicondorError
from minicondor.wire import codec
from minicondor.wire.address import Address
from minicondor.wire.frames import MAX_PAYLOAD, Frame, FrameReader, Kind, Window
from minicondor.wire.handshake import VERSION, Greeting, Method, Proof, Welcome, check_version
from minicondor.wire.message import ConnectionLost, Message, Reply, Request, reply_type

M = TypeVar("M", bound=Message)
RESTART_TIMEOUT = 20.0
"""Seconds to wait for a daemon that is being restarted."""
READ_TIMEOUT = 300.0
"""Seconds to wait for a daemon that accepts the connection but says nothing."""


class NoPool(MinicondorError):
    """No pool is running where the tool looked."""


class MessageTooLarge(MinicondorError):
    """Nothing was sent, and the connection is still good."""


class Connection:
    welcome: Welcome

    def __init__(self, stream: socket.socket, daemon: str) -> None:
        stream.settimeout(READ_TIMEOUT)
        self.stream = stream
        self._daemon = daemon
        self._reader = FrameReader()
        self._last_exchange = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stream.close()

    def call(self, request: Request[Reply]) -> Reply:
        return self.open(request).reply()

    def open(self, request: Request[Reply]) -> "Exchange[Reply]":
        self._last_exchange += 2
        self.write(Frame(Kind.OPEN, self._last_exchange, codec.encode(request)))
        return Exchange(self, self._last_exchange, reply_type(type(request)))

    def greeting(self) -> Greeting:
        greeting = self.receive_message(Greeting)
        check_version(greeting.version)
        return greeting

    def introduce(self, proof: Proof) -> None:
        self.send_message(proof)
        self.welcome = self.receive_message(Welcome)
        self._reader.limit = MAX_PAYLOAD

    def send_message(self, message: Message) -> None:
        """Send a message of the handshake."""
        self.write(Frame(Kind.MESSAGE, 0, codec.encode(message)))

    def receive_message(self, *kinds: type[M]) -> M:
        return codec.decode(self.read().payload, kinds)

    def write(self, frame: Frame) -> None:
        if len(frame.payload) > MAX_PAYLOAD:
            raise MessageTooLarge(f"a message may hold {MAX_PAYLOAD >> 20} MiB; this one has more")
        try:
            self.stream.sendall(frame.pack())
        except OSError as error:
            raise ConnectionLost(f"lost the {self._daemon}: {error}") from None

    def read(self) -> Frame:
        while (frame := self.arrived()) is None:
            self.receive_bytes()
        return frame

    def arrived(self) -> Frame | None:
        return self._reader.next_frame()

    def receive_bytes(self) -> None:
        """Wait for more bytes. A whole TLS record is taken, so `select` sees all that is left."""
        try:
            data = self.stream.recv(1 << 18)
        except OSError as error:
            raise ConnectionLost(f"lost the {self._daemon}: {error}") from None
        if not data:
            raise ConnectionLost(f"the {self._daemon} closed the connection")
        self._reader.feed(data)


class Exchange(Generic[Reply]):
    def __init__(self, connection: Connection, number: int, reply: type[Reply]) -> None:
        self._connection = connection
        self._number = number
        self._reply = reply
        self._window = Window()
        self._arrived: list[Frame] = []

    def send(self, item: Message | bytes) -> None:
        while not (self._window.open or self._closed()):
            self._take_frame()
        if self._closed():
            codec.decode(self._arrived[-1].payload, [self._reply])  # raises the refusal, if any
            return
        if isinstance(item, Message):
            frame = Frame(Kind.MESSAGE, self._number, codec.encode(item))
        else:
            frame = Frame(Kind.DATA, self._number, item)
        self._connection.write(frame)
        self._window.sent(frame)

    def receive(self, *kinds: type[M]) -> M:
        return codec.decode(self._next().payload, kinds)

    def receive_data(self) -> bytes:
        frame = self._next()
        if frame.kind is not Kind.DATA:
            codec.decode(frame.payload, [])  # raises: only a refusal may stand in for data
        return frame.payload

    def stream(self, kind: type[M]) -> Iterator[M]:
        """The messages that come before the reply."""
        while self._peek().kind is not Kind.CLOSE:
            yield self.receive(kind)

    def reply(self) -> Reply:
        return self.receive(self._reply)

    @property
    def can_send(self) -> bool:
        """Whether `send` would not wait."""
        return self._window.open

    def can_receive(self) -> bool:
        """Whether `receive` would not wait."""
        while not self._arrived and (frame := self._connection.arrived()):
            self._take(frame)
        return bool(self._arrived)

    def _closed(self) -> bool:
        return bool(self._arrived) and self._arrived[-1].kind is Kind.CLOSE

    def _peek(self) -> Frame:
        while not self._arrived:
            self._take_frame()
        return self._arrived[0]

    def _next(self) -> Frame:
        frame = self._peek()
        del self._arrived[0]
        for _ in range(self._window.consumed(frame)):
            self._connection.write(Frame(Kind.CREDIT, self._number))
        return frame

    def _take_frame(self) -> None:
        self._take(self._connection.read())

    def _take(self, frame: Frame) -> None:
        if frame.exchange != self._number:
            return
        if frame.kind is Kind.CREDIT:
            self._window.credited()
        else:
            self._window.arrived(frame)
            self._arrived.append(frame)


def program_name() -> str:
    """What a trace calls this client. For `python -c` and the like, argv has only the flag."""
    name = os.path.basename(sys.argv[0]) if sys.argv else ""
    return name if name[:1].isalnum() else "python"


def connect(
    daemon: str,
    address: Address | None = None,
    pool: PoolFolder | None = None,
    restart_timeout: float = RESTART_TIMEOUT,
) -> Connection:
    """Reach the pool folder's daemon by its Unix socket, or any daemon by address and token.

    A local daemon that is being restarted is waited for.
    """
    pool = pool or PoolFolder.locate()
    if address:
        from minicondor.htcondor.remote import connect_with_token  # TLS is slow to import

        return connect_with_token(daemon, address, pool)
    deadline = time.monotonic() + restart_timeout
    while True:
        try:
            return _connect_locally(daemon, pool)
        except PermissionError:
            raise NoPool(f"the pool in {pool.path} belongs to another user") from None
        except (OSError, ConnectionLost):
            _explain_absence(daemon, pool, given_up=time.monotonic() > deadline)
        time.sleep(0.05)


def _connect_locally(daemon: str, pool: PoolFolder) -> Connection:
    connection = Connection(socket.socket(socket.AF_UNIX), daemon)
    try:
        with short_socket_path(pool.socket(daemon)) as name:
            connection.stream.connect(name)
        connection.greeting()
        connection.introduce(Proof(VERSION, Method.LOCAL, caller=program_name()))
    except BaseException:
        connection.stream.close()
        raise
    return connection


def _explain_absence(daemon: str, pool: PoolFolder, given_up: bool) -> None:
    """Raise, unless a master is there to bring the daemon back."""
    pool.refuse_if_elsewhere()
    if not pool.is_running():
        raise NoPool(f"no pool is running in {pool.path}\n{pool.how_to_start()}") from None
    if given_up or not pool.socket(daemon).exists():
        raise NoPool(
            f"the pool in {pool.path} has no {daemon} that answers\n"
            f"See `minicondor ps` and `minicondor logs {daemon}`."
        ) from None
