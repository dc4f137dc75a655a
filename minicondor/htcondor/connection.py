"""A blocking connection to one daemon, which holds one exchange at a time."""

import os
import socket
import sys
import time
from collections.abc import Iterator
from typing import Self, TypeVar

from minicondor.config.pool_folder import PoolFolder, short_socket_path
from minicondor.errors import MinicondorError
from minicondor.htcondor.debug_log import debug_log
from minicondor.wire import codec
from minicondor.wire.exchange import ExchangeState, data_in
from minicondor.wire.frames import MAX_PAYLOAD, Frame, FrameReader, Kind
from minicondor.wire.handshake import VERSION, Greeting, Method, Proof, Welcome, check_version
from minicondor.wire.message import (
    ConnectionLost,
    Message,
    ProtocolError,
    Reply,
    Request,
    reply_type,
)

M = TypeVar("M", bound=Message)
RESTART_TIMEOUT = 20.0
"""Seconds to wait for a daemon that is being restarted."""
READ_TIMEOUT = 300.0
"""Seconds to wait for a daemon that accepts the connection but says nothing."""


class NoPool(MinicondorError):
    """No pool is running where the tool looked."""


class Connection:
    method: Method
    welcome: Welcome

    def __init__(self, stream: socket.socket, daemon: str) -> None:
        stream.settimeout(READ_TIMEOUT)
        self.stream = stream
        self._daemon = daemon
        self.reader = FrameReader()
        self._last_exchange = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stream.close()

    def call(self, request: Request[Reply]) -> Reply:
        return self.open(request).reply()

    def open(self, request: Request[Reply]) -> "Exchange[Reply]":
        debug_log.write(f"sending {type(request).__name__} to the {self._daemon}")
        self._last_exchange += 2
        exchange = Exchange(self, self._last_exchange, reply_type(type(request)))
        self.write(exchange.frame_for(request, Kind.OPEN).pack())
        return exchange

    def greeting(self) -> Greeting:
        greeting = self.receive_message(Greeting)
        check_version(greeting.version)
        return greeting

    def introduce(self, proof: Proof) -> None:
        self.send_message(proof)
        self.method, self.welcome = proof.method, self.receive_message(Welcome)
        self.reader.limit = MAX_PAYLOAD

    def send_message(self, message: Message) -> None:
        """For the handshake only."""
        self.write(codec.handshake_frame(message))

    def receive_message(self, *kinds: type[M]) -> M:
        return codec.decode(self.read().payload, kinds)

    def write(self, data: bytes) -> None:
        try:
            self.stream.sendall(data)
        except OSError as error:
            raise ConnectionLost(f"lost the {self._daemon}: {error}") from None

    def read(self) -> Frame:
        while (frame := self.reader.next_frame()) is None:
            self.receive_bytes()
        return frame

    def receive_bytes(self) -> None:
        """Wait for more bytes. A whole TLS record is taken, so `select` sees all that is left."""
        try:
            data = self.stream.recv(1 << 18)
        except OSError as error:
            raise ConnectionLost(f"lost the {self._daemon}: {error}") from None
        if not data:
            raise ConnectionLost(f"the {self._daemon} closed the connection")
        self.reader.feed(data)


class Exchange(ExchangeState[Reply]):
    """The blocking driver of an exchange."""

    def __init__(self, connection: Connection, number: int, reply: type[Reply]) -> None:
        super().__init__(number, reply)
        self._connection = connection

    def send(self, item: Message | bytes) -> None:
        while not self.can_send():
            self._accept(self._connection.read())
        if not self.ended:
            self._connection.write(self.frame_for(item).pack())
        elif not self.check_early_reply():
            raise ProtocolError("the daemon ended the exchange without a reply")

    def receive(self, *kinds: type[M]) -> M:
        return codec.decode(self._next_frame().payload, kinds)

    def receive_data(self) -> bytes:
        return data_in(self._next_frame())

    def stream(self, kind: type[M]) -> Iterator[M]:
        """The messages that come before the reply."""
        while self._peek().kind is not Kind.CLOSE:
            yield self.receive(kind)

    def reply(self) -> Reply:
        return self.receive(self.reply_type)

    def can_receive(self) -> bool:
        """Whether `receive` would return without waiting."""
        while not self.inbox and (frame := self._connection.reader.next_frame()):
            self._accept(frame)
        return bool(self.inbox)

    def _peek(self) -> Frame:
        while not self.inbox:
            self._accept(self._connection.read())
        return self.inbox[0]

    def _next_frame(self) -> Frame:
        self._peek()
        frame, credits = self.take()
        for _ in range(credits):
            self._connection.write(Frame(Kind.CREDIT, self.number).pack())
        return frame

    def _accept(self, frame: Frame) -> None:
        if frame.exchange == self.number:  # any other belongs to an abandoned exchange
            self.deliver(frame)


def program_name() -> str:
    """What a trace calls this client. For `python -c` and the like, argv has only the flag."""
    name = os.path.basename(sys.argv[0]) if sys.argv else ""
    return name if name[:1].isalnum() else "python"


def connect_locally(
    daemon: str,
    pool: PoolFolder,
    timeout: float = RESTART_TIMEOUT,
    handshake_timeout: float = READ_TIMEOUT,
) -> Connection:
    """Connect to the pool folder's daemon by its Unix socket, and wait if it is restarting."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return _connect_once(daemon, pool, handshake_timeout)
        except PermissionError:
            raise NoPool(f"the pool in {pool.path} belongs to another user") from None
        except (OSError, ConnectionLost):
            _check_daemon_will_return(daemon, pool, timed_out=time.monotonic() > deadline)
        time.sleep(0.05)


def _connect_once(daemon: str, pool: PoolFolder, timeout: float) -> Connection:
    connection = Connection(socket.socket(socket.AF_UNIX), daemon)
    connection.stream.settimeout(timeout)
    try:
        with short_socket_path(pool.socket(daemon)) as name:
            connection.stream.connect(name)
        connection.greeting()
        connection.introduce(Proof(VERSION, Method.LOCAL, caller=program_name()))
    except BaseException:
        connection.stream.close()
        raise
    connection.stream.settimeout(READ_TIMEOUT)
    return connection


def _check_daemon_will_return(daemon: str, pool: PoolFolder, timed_out: bool) -> None:
    """Raise, unless a master is there to bring the daemon back."""
    pool.refuse_if_elsewhere()
    if not pool.is_running():
        raise NoPool(f"no pool is running in {pool.path}\n{pool.how_to_start()}") from None
    if timed_out or not pool.socket(daemon).exists():
        raise NoPool(
            f"the pool in {pool.path} has no {daemon} that answers\n"
            f"See `minicondor ps` and `minicondor logs {daemon}`."
        ) from None
