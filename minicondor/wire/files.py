"""A job's files on their way between the access point and the execution point.

The starter asks and the shadow serves. Files travel as Batch messages, each followed by one frame
that holds the bytes of all its pieces.
"""

from typing import ClassVar

import msgspec

from minicondor.classad import ClassAd
from minicondor.model.jobs import JobId
from minicondor.security.levels import Level
from minicondor.wire.message import Done, Message, Request
from minicondor.wire.runs import Evicted, Exited, Failed, RunId


class Piece(msgspec.Struct, array_like=True):
    """A folder, or the next bytes of a file."""

    name: str
    mode: int
    """As in `stat`: the type and the permissions."""
    length: int = 0
    more: bool = False
    """Whether the file goes on in the next piece."""
    size: int = 0
    """Of the whole file, for a receiver that must announce it."""


class Batch(Message):
    """The next pieces. A folder comes before what it holds."""

    pieces: list[Piece]
    last: bool = False


class Transferred(Message):
    """Ends a transfer. It comes early if the access point had a failure."""

    failure: Failed | None = None


class FetchInputs(Request[Transferred]):
    """Starter to shadow: send every input that is not a URL."""

    level: ClassVar = Level.CLAIM
    run: RunId
    checkpoint: bool = False
    """Send the job's latest checkpoint instead, if it has one."""
    proxy: bool = False
    """Send only its X.509 proxy."""
    skip: tuple[str, ...] = ()
    """The names of public inputs that the starter gets over HTTP."""


class RunPrepared(Message):
    """What the submit host has to say before a run. With an ending, the job does not start."""

    changes: ClassAd
    ending: Exited | Evicted | Failed | None = None
    remark: str = ""


class PrepareRun(Request[RunPrepared]):
    """Starter to shadow, if the job has `skip_if_dataflow` or the submit host has hooks."""

    level: ClassVar = Level.CLAIM
    run: RunId


class DeliverOutputs(Request[Transferred]):
    """Starter to shadow: outputs follow. The reply says that they are in place, and on disk."""

    level: ClassVar = Level.CLAIM
    run: RunId
    checkpoint: bool = False
    """They are kept for the job's next run instead, in place of any earlier checkpoint."""


class StreamOutput(Request[Transferred]):
    """Starter to shadow: the job has printed this. Offset 0 starts the file afresh."""

    level: ClassVar = Level.CLAIM
    run: RunId
    name: str
    offset: int
    data: bytes
    last: bool = False


class AwaitTurn(Request[Done]):
    """Shadow to schedd: wait in the transfer queue. A Done message lets the transfer go on.

    The shadow keeps its place until it closes the exchange.
    """

    level: ClassVar = Level.CLAIM
    inputs: bool


class UseFiles(Request[Done]):
    """Starter to shadow, for one chirp connection: each FileCall gets a FileAnswer."""

    level: ClassVar = Level.CLAIM
    run: RunId


class FileCall(Message):
    """A chirp request about a file on the access point."""

    verb: str
    arguments: list[str]
    data: bytes = b""


class FileAnswer(Message):
    """Chirp's number, which is negative for an error, and what follows it."""

    result: int = 0
    data: bytes = b""


class SpoolInputs(Request[Transferred]):
    """Tool to schedd: the inputs of a job that is held for spooling follow. It is then released."""

    level: ClassVar = Level.WRITE
    job: JobId


class SpooledLog(Message):
    """The events of a finished job whose log is on another host than its schedd."""

    text: bytes


class RetrieveOutputs(Request[Transferred]):
    """Tool to schedd: send a spooled job's outputs and then its SpooledLog.

    The tool says Done when they are in place.
    """

    level: ClassVar = Level.WRITE
    job: JobId
    checkpoint: bool = False
    """Send the latest checkpoint of a job that is not running instead, and an empty log."""
