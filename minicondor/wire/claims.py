"""Getting a claim on a slot, putting a starter on it, and giving it back."""

from typing import ClassVar

from msgspec import field

from minicondor.classad import ClassAd
from minicondor.model.jobs import JobId
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.address import Address
from minicondor.wire.message import Done, Message, Request


class ClaimGranted(Message):
    """The claim's capability, whose subject is its public id, and the claimed slot's ad."""

    claim: Capability
    slot: ClassAd


class RequestClaim(Request[ClaimGranted]):
    """Schedd to startd: claim the matched slot, or a piece of it that fits this job.

    If the match was for a slot in use, the answer comes when that slot's job has left.
    """

    level: ClassVar = Level.MATCH
    job: JobId
    ad: ClassAd
    schedd: str
    submitter: str
    concurrency_limits: str = ""


class ClaimActivated(Message):
    """Where the claim's starter listens."""

    starter: Address


class ActivateClaim(Request[ClaimActivated]):
    """Shadow to startd: start the claim's starter, or say where it already is.

    A claim has one starter in its life. "Not found" means that the claim is over and that every
    process it ran is dead, so its job can safely run elsewhere.
    """

    level: ClassVar = Level.CLAIM


class ShadowReady(Request[Done]):
    """Shadow to schedd: the starter has answered. Runs now flow over this connection."""

    level: ClassVar = Level.CLAIM
    starter: Address


class ClaimLost(Request[Done]):
    """Shadow to schedd: the startd says that the claim is over."""

    level: ClassVar = Level.CLAIM
    reason: str


class RenewLease(Request[Done]):
    """Starter to schedd, through the shadow: may this claim go on?

    The starter counts its lease from when it asked, the schedd from when it was asked. So
    however late either message is, the starter's lease ends first.
    """

    level: ClassVar = Level.CLAIM


class ReleaseClaim(Request[Done]):
    """Schedd to starter, through the shadow: the last run is recorded and no other will come."""

    level: ClassVar = Level.CLAIM


class Ping(Request[Done]):
    """Is anybody there? Only a packet reveals that the other host has rebooted."""

    level: ClassVar = Level.CLAIM


class SlotOrders(Message):
    """What the machine wants of a starter. Each one replaces the last."""

    reason: str = ""
    retire: bool = False
    """Let the job finish, and take no other."""
    vacate: bool = False
    kill: bool = False
    suspend: bool = False
    hold_subcode: int | None = None
    """If set, the job that is stopped goes on hold rather than back to the queue."""


class StarterStatus(Message):
    """What a starter is doing: the ad of its job, with the latest usage, or None between jobs."""

    job: ClassAd | None = None
    suspended: bool = False
    began: float = 0
    orders: SlotOrders = field(default_factory=SlotOrders)
    """Those that it is following, from which a restarted startd carries on."""
    runs_begun: int = 0
    """On this claim so far. Short jobs come and go between two of these messages."""


class SuperviseStarter(Request[Done]):
    """Startd to starter: SlotOrders flow one way and StarterStatus the other, for good."""

    level: ClassVar = Level.SUPERVISION
