"""Looking in on a running job.

A visit goes from a tool to the schedd, and on through the shadow over the claim's own connections,
so it reaches any job that can run at all. Its first message says what it is for; only the starter
reads that, and whatever follows.
"""

from typing import ClassVar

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
