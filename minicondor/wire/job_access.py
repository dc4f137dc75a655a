"""Looking in on a running job.

A visit goes from a tool to the schedd, and on through the shadow over the claim's own connections,
so it reaches any job that can run at all. Its first message says what it is for; only the starter
reads that, and whatever follows.
"""

from typing import ClassVar, NamedTuple

from msgspec import field

from minicondor.model.jobs import JobId
from minicondor.security.levels import Level
from minicondor.wire.message import Done, Message, Request
from minicondor.wire.runs import RunId


class VisitJob(Request[Done]):
    """Tool to schedd: put me through to the starter of this job of mine."""

    level: ClassVar = Level.WRITE
    job: JobId


class VisitRun(Request[Done]):
    """Schedd to starter, through the shadow: here is a visitor with the right to this run."""

    level: ClassVar = Level.CLAIM
    run: RunId


class Tail(Message):
    """Begins a visit for the ends of some files, which come as Excerpt messages."""

    max_bytes: int
    """For each file."""
    stdout: bool = False
    stderr: bool = False
    files: list[str] = field(default_factory=list)
    follow: bool = False
    """Go on sending what is added, until the run ends."""


class Excerpt(Message):
    """The next bytes of a tail. An empty one shows that the job is still there."""

    data: bytes = b""


class TerminalSize(NamedTuple):
    rows: int
    columns: int


class Shell(Message):
    """Begins a visit that runs a command inside the job.

    Typed and Resized then flow to the starter. Admitted, Printed and at last Exited flow back.
    """

    command: bytes | None = None
    """For `sh -c`. With none, it is an interactive shell."""
    terminal: TerminalSize | None = None
    terminal_type: str = ""


class Admitted(Message):
    """The command has started."""

    slot: str


class Typed(Message):
    """The next bytes of its standard input. No bytes end it."""

    data: bytes = b""


class Resized(Message):
    """The visitor's window has changed."""

    terminal: TerminalSize


class Printed(Message):
    """The next bytes of its output."""

    data: bytes
    errors: bool = False
