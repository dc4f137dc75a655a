"""A job's files on their way between the access point and the execution point.

The starter asks and the shadow serves. Files travel as Batch messages, each followed by one frame
that holds the bytes of all its pieces.
"""

from typing import ClassVar

import msgspec

from minicondor.security.levels import Level
from minicondor.wire.message import Message, Request
from minicondor.wire.runs import Failed, RunId


class Piece(msgspec.Struct, array_like=True):
    """A folder, or the next bytes of a file."""

    name: str
    mode: int
    """As in `stat`: the type and the permissions."""
    length: int = 0
    more: bool = False
    """Whether the file goes on in the next piece."""


class Batch(Message):
    """The next pieces. A folder comes before what it holds."""

    pieces: list[Piece]
    last: bool = False


class Transferred(Message):
    """Ends a transfer: early, if the access point had a failure."""

    failure: Failed | None = None


class FetchInputs(Request[Transferred]):
    """Starter to shadow: send every input that is not a URL."""

    level: ClassVar = Level.CLAIM
    run: RunId


class DeliverOutputs(Request[Transferred]):
    """Starter to shadow: outputs follow. The reply says that they are in place, and on disk."""

    level: ClassVar = Level.CLAIM
    run: RunId
