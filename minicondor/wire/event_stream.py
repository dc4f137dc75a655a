"""What the event publisher asks of the schedd that spawned it."""

from typing import ClassVar

from minicondor.security.levels import Level
from minicondor.wire.message import Done, Message, Request

EMPTY_REPLY_AFTER = 5.0
"""Seconds for which TakeEvents waits for an event."""


class StoredEvent(Message):
    """One job event, as the schedd has committed it."""

    serial: int
    id: str
    time: float
    owner: str
    text: bytes
    """As in a job's log."""


class StoredEvents(Message):
    """The oldest events that are not published yet, in order."""

    events: list[StoredEvent]


class TakeEvents(Request[StoredEvents]):
    """Forget the events up to a serial number, and send those that follow."""

    level: ClassVar = Level.SUPERVISION
    published: int


class ReportSinkProblem(Request[Done]):
    """Why events cannot be published, for the schedd's ad. With no text, they can again."""

    level: ClassVar = Level.SUPERVISION
    text: str
