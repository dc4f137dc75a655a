"""Administrators' commands to daemons.

The collector checks that the sender may give the command, and forwards it over the connection on
which the daemon advertises. So a host needs neither a key nor an open port to receive one.
"""

from enum import StrEnum
from typing import ClassVar

from msgspec import field

from minicondor.security.levels import Level
from minicondor.wire.message import Message, Request


class Pace(StrEnum):
    """How running jobs are treated when a slot must be emptied, from gentle to harsh."""

    PEACEFUL = "peaceful"  # they finish, however long that takes
    GRACEFUL = "graceful"  # they get their retirement time, and then their vacate time
    QUICK = "quick"  # they get their vacate time
    FAST = "fast"  # they are killed


class AfterDrain(StrEnum):
    """What a startd does once a drain has emptied its slots."""

    EXIT = "exit"  # it stays off until `mc_on`
    RESTART = "restart"  # the next one has the configuration as it is then


PING_ANY_LEVEL = 60011
PING_NUMBERS = {
    Level.READ: 60020,
    Level.WRITE: 60021,
    Level.NEGOTIATOR: 60022,
    Level.ADMINISTRATOR: 60023,
    Level.DAEMON: 60026,
    Level.ADVERTISE_STARTD: 60027,
    Level.ADVERTISE_SCHEDD: 60028,
    Level.ADVERTISE_MASTER: 60029,
}
"""HTCondor's number for the command that tests each level."""
AFTER_DRAIN_BY_NUMBER = {2: AfterDrain.EXIT, 3: AfterDrain.RESTART, 4: AfterDrain.RESTART}
"""By HTCondor's `CompletionType`. Its 4 is a reconfig, which here restarts the startd too."""


class Signature(Message):
    """Who gave a command, and when."""

    author: str
    time: float


class Drain(Message, tag=True):
    """To a startd: start no more jobs, and empty the slots."""

    pace: Pace = Pace.GRACEFUL
    reason: str = ""
    resume: bool = False
    """Take jobs again as soon as the slots are empty."""
    check: str | None = None
    """An expression that must hold for every slot, or nothing is done."""
    start: str | None = None
    """Replaces START until the older claims are gone. The jobs that it admits are then evicted."""
    after: AfterDrain | None = None


class CancelDrain(Message, tag=True):
    """To a startd: take jobs again."""


class Reserve(Message, tag=True):
    """To a startd: from `start` to `end`, run only the jobs of `users`. The list may be empty."""

    id: str
    start: int
    end: int
    users: list[str] = field(default_factory=list)
    reason: str = ""


class CancelReservation(Message, tag=True):
    """To a startd: forget a reservation."""

    id: str


class TurnOff(Message, tag=True):
    """To a master: stop these daemons, and keep them stopped across restarts."""

    daemons: list[str]
    pace: Pace = Pace.GRACEFUL
    reason: str = ""


class TurnOn(Message, tag=True):
    """To a master: run these daemons again; with none named, all that are off."""

    daemons: list[str]


class Restart(Message, tag=True):
    """To a master: replace these daemons, or all, with fresh ones. Running jobs carry on."""

    daemons: list[str]


class Reconfigure(Message, tag=True):
    """To a master: read the configuration again, and put what has changed into effect."""


class ReadKnobs(Message, tag=True):
    """To a master: tell the configuration that this daemon runs on."""

    daemon: str


class SetKnobs(Message, tag=True):
    """To a master: change knobs for one daemon, from the next `Reconfigure` on. None unsets one."""

    daemon: str
    values: dict[str, str | None]
    persistent: bool = False
    """Otherwise they last until a `Restart` of that daemon, or the master's end."""


class AdjustAccount(Message, tag=True):
    """To the negotiator: change what is given of a submitter's account, or of all accounts."""

    name: str | None
    factor: float | None = None
    priority: float | None = None
    floor: int | None = None
    ceiling: int | None = None
    reset_usage: bool = False
    delete: bool = False


Order = (
    Drain
    | CancelDrain
    | Reserve
    | CancelReservation
    | TurnOff
    | TurnOn
    | Restart
    | Reconfigure
    | ReadKnobs
    | SetKnobs
    | AdjustAccount
)


class Obeyed(Message):
    """What the daemon did, as text for a person."""

    text: str
    warnings: list[str] = field(default_factory=list)
    host: str = ""
    started: list[str] = field(default_factory=list)
    """The daemons that are new, and whose ads are yet to come."""
    knobs: dict[str, str] = field(default_factory=dict)
    """For ReadKnobs: the expanded values, by names in upper case."""


class Administer(Request[Obeyed]):
    """Tool to collector: forward a command to a daemon.

    `name` is a host or one of its ads. It may be left out if only one daemon could be meant.
    """

    level: ClassVar = Level.ADMINISTRATOR
    name: str | None
    order: Order


class Obey(Request[Obeyed]):
    """Collector to daemon: run an administrator's command."""

    level: ClassVar = Level.DAEMON
    order: Order
    signature: Signature


class DaemonOffSpawnArgs(Message):
    """Master to the daemon that it spawns: finish the running work, and then exit."""

    order: TurnOff
    signature: Signature
