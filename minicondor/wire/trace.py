"""Reading the trace that each host keeps of what its daemons say and do."""

from enum import StrEnum
from typing import ClassVar, NamedTuple

import msgspec
from msgspec import field

from minicondor.model.jobs import JobId
from minicondor.security.levels import Level
from minicondor.wire.message import Message, Request

Marks = dict[str, int]
"""How far a reader has come in a host's trace."""


class What(StrEnum):
    REQUEST = "request"
    MESSAGE = "message"
    REPLY = "reply"
    STATE = "state"  # of a job or a slot
    EVENT = "event"  # as in a job's log
    SPAWN = "spawn"
    EXIT = "exit"  # recorded by the process itself
    DEATH = "death"  # recorded by its supervisor


class Step(msgspec.Struct, array_like=True):
    """One line of a trace."""

    time: float
    what: What
    sender: str
    receiver: str
    name: str
    job: JobId | None = None
    thread: str = ""
    """What ties it to other steps: a claim's id, or else a name for its exchange."""
    text: str = ""
    """For a message, the request that it belongs to; otherwise a reason or a place."""
    when: float = 0
    """When an event happened, if that was earlier than the schedd heard of it."""
    jobs: int = 1
    """For how many jobs of a cluster, from `job` on, an event stands."""
    body: str = ""
    """JSON: the fields of a message or an event, if they were kept."""

    @property
    def crossed_the_wire(self) -> bool:
        return self.what in (What.REQUEST, What.MESSAGE, What.REPLY)


class Sent(NamedTuple):
    time: float
    sender: str
    receiver: str
    type: str
    job: JobId | None


class Stay(NamedTuple):
    """The period in which a claim served one job."""

    claim: str
    slot: str
    since: float
    until: float | None


class OfJob(Message, tag=True):
    """To a schedd: everything that its host recorded about this job."""

    job: JobId


class OfStays(Message, tag=True):
    """To another host: what it saw of these claims, and of the cycles that began at these times.

    `now` is the schedd's time of day, and the answer's times are shifted to match it.
    """

    now: float
    stays: list[Stay] = field(default_factory=list)
    cycles: list[float] = field(default_factory=list)


class Events(Message, tag=True):
    """To a schedd: the next job events. With no marks, only marks for the present come back."""

    marks: Marks | None
    jobs: list[JobId] | None = None


class Latest(Message, tag=True):
    """The last few steps since the marks, without their bodies."""

    marks: Marks | None


class TracePart(Message):
    """Steps in the order of time, with every secret hidden."""

    now: float
    steps: list[Step] = field(default_factory=list)
    stays: list[Stay] = field(default_factory=list)
    marks: Marks = field(default_factory=dict)
    more: bool = False
    """Asking again from `marks` would bring more at once."""
    gap: bool = False
    """Steps are missing: they were overwritten, or too many to send."""


class ReadTrace(Request[TracePart]):
    """Tool to schedd or collector: read a host's trace.

    A collector forwards this to the master of `host`, over the connection on which that advertises,
    so the host needs no open port. With no `host`, a daemon reads the trace of its own host.
    """

    level: ClassVar = Level.READ
    wanted: OfJob | OfStays | Events | Latest
    host: str | None = None
