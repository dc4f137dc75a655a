"""Access to a running job, for `mc_tail` and `mc_ssh_to_job`.

The exchange goes from a tool to the schedd, and on through the shadow over the claim's own
connections, so it reaches any job that can run at all. Its first message, Tail or Shell, says what
it is for. Only the starter reads that and whatever follows.
"""

from typing import ClassVar, NamedTuple

from msgspec import field

from minicondor.model.jobs import JobId
from minicondor.security.levels import Level
from minicondor.wire.message import Done, Message, Request
from minicondor.wire.runs import RunId


class VisitJob(Request[Done]):
    """Tool to schedd: connect me to this job's starter."""

    level: ClassVar = Level.WRITE
    job: JobId


class VisitRun(Request[Done]):
    """Schedd to starter, through the shadow: a client that may access this run follows."""

    level: ClassVar = Level.CLAIM
    run: RunId


class Tail(Message):
    """Asks for the ends of some files, which come as Excerpt messages."""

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
    """Runs a command inside the job.

    The client then sends Typed and Resized. The starter sends Admitted, Printed and at last Exited.
    """

    command: bytes | None = None
    """For `sh -c`. With none, it is an interactive shell."""
    terminal: TerminalSize | None = None
    terminal_type: str = ""


class Admitted(Message):
    """The command has started."""

    slot: str


class Typed(Message):
    """The next bytes of the command's standard input. Empty data closes it."""

    data: bytes = b""


class Resized(Message):
    """The client's terminal has changed size."""

    terminal: TerminalSize


class Printed(Message):
    """The next bytes of the command's output."""

    data: bytes
    errors: bool = False
