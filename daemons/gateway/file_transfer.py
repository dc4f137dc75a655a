"""HTCondor's protocol for sending a set of files, as it runs on an encrypted connection.

Each file is a series of messages: what kind it is, its name, its mode, its size, and its bytes.
Before the first one's mode, each end gives the other the go-ahead. At the end, each tells the other
how it went.
"""

import stat
from collections.abc import Awaitable, Callable

from minicondor.classad import ClassAd
from minicondor.wire.files import Piece
from minicondor.wire.message import Cause, ProtocolError, Refused

from .connection import CedarConnection

_FINISHED, _FILE, _FOLDER = 0, 1, 6
_FILES = (_FILE, 2, 3)  # the others ask to turn encryption on or off, but it stays on
_PROXY = 4
_GO_AHEAD_ALWAYS = 2
_GO_AHEAD_TIMEOUT = 300
_EMPTY_FILE = 666
CHUNK = 256 << 10
"""A receiver expects a file's bytes in messages of just the size that was announced."""


async def receive_files(
    connection: CedarConnection, take: Callable[[Piece, bytes], Awaitable[None]]
) -> None:
    """Raises Refused if the client could not read one. It then waits for `report`."""
    await connection.receive()  # their total size
    is_first = True
    while (kind := (await connection.receive()).integer()) != _FINISHED:
        if kind not in (*_FILES, _FOLDER):
            fix = "; set DELEGATE_JOB_GSI_CREDENTIALS = false" if kind == _PROXY else ""
            raise ProtocolError(f"the client sends a kind of file ({kind}) that is not taken{fix}")
        name = (await connection.receive()).text()
        if is_first:
            await _give_go_ahead(connection)
            await _await_go_ahead(connection)
            is_first = False
        permissions = (await connection.receive()).integer() & 0o777 or 0o700  # 0 from Windows
        if kind == _FOLDER:
            await take(Piece(name, stat.S_IFDIR | permissions), b"")
            continue
        left, more = (await connection.receive()).integer(), True
        while more:
            message = await connection.receive()
            data = message.take(len(message)) if left else b""
            if (left := left - len(data)) < 0:
                raise ProtocolError("a file is longer than was announced")
            more = left > 0
            await take(Piece(name, stat.S_IFREG | permissions, len(data), more), data)
    await await_report(connection)


class FileSender:
    def __init__(self, connection: CedarConnection) -> None:
        self._connection = connection
        self._is_first = True
        self._left = 0
        """Of the file that is being sent."""
        self._unsent = b""

    @property
    def is_within_file(self) -> bool:
        """If so, nothing can be sent but the rest of it."""
        return self._left > 0

    async def begin(self) -> None:
        await self._connection.send(1, ClassAd({"SandboxSize": 0}))

    async def send(self, piece: Piece, data: bytes) -> None:
        if not self._left:
            await self._announce(piece)
        self._left -= len(data)
        if self._left < 0 or piece.more != bool(self._left):
            raise ProtocolError(f"{piece.name} changed while it was being sent")
        self._unsent += data
        while len(self._unsent) >= (CHUNK if self._left else 1):
            await self._connection.send(self._unsent[:CHUNK])
            self._unsent = self._unsent[CHUNK:]

    async def finish(self, failure: Refused | None = None) -> None:
        """Returns once the client has all the files in place. Otherwise it raises Refused."""
        await self._connection.send(_FINISHED)
        await report(self._connection, failure)
        await await_report(self._connection)

    async def _announce(self, piece: Piece) -> None:
        connection, is_folder = self._connection, stat.S_ISDIR(piece.mode)
        await connection.send_each([_FOLDER if is_folder else _FILE, piece.name])
        if self._is_first:
            await _await_go_ahead(connection)
            await _give_go_ahead(connection)
            self._is_first = False
        await connection.send(piece.mode & 0o777)
        if not is_folder:
            self._left = piece.size
            await connection.send(piece.size, CHUNK)
            if not piece.size:
                await connection.send(_EMPTY_FILE)


async def report(connection: CedarConnection, failure: Refused | None = None) -> None:
    outcome = {"Result": -1, "HoldReason": str(failure)} if failure else {"Result": 0}
    await connection.send(ClassAd(outcome))


async def await_report(connection: CedarConnection) -> None:
    outcome = (await connection.receive()).ad()
    if outcome.integer("Result") != 0:
        raise Refused(Cause.INVALID, outcome.text("HoldReason", "the client's transfer failed"))


async def _give_go_ahead(connection: CedarConnection) -> None:
    await connection.receive()  # how long the client would wait
    await connection.send(ClassAd({"Result": _GO_AHEAD_ALWAYS}))


async def _await_go_ahead(connection: CedarConnection) -> None:
    await connection.send(_GO_AHEAD_TIMEOUT)
    while not (verdict := (await connection.receive()).ad().integer("Result", -1)):
        pass
    if verdict != _GO_AHEAD_ALWAYS:
        raise ProtocolError("the client does not let the transfer go ahead")
