"""Requesting, activating and releasing a claim on a slot."""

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


class ShadowStarted(Request[Done]):
    """Shadow to schedd: the schedd may now send claims on this session."""

    level: ClassVar = Level.SUPERVISION


class ClaimDropped(Message):
    """The shadow serves the claim no more."""

    reason: str = ""
    is_stalled: bool = False
    """One of its threads may still write the job's files, until the shadow is killed."""


class ServeClaim(Request[ClaimDropped]):
    """Schedd to shadow: serve this claim, until a link breaks or the schedd sends Done."""

    level: ClassVar = Level.SUPERVISION
    claim: Capability
    startd: Address | None = None
    starter: Address | None = None
    """Given instead of `startd` for a job that runs beside its schedd."""


class ClaimActivated(Message):
    """Where the claim's starter listens."""

    starter: Address
    process: str = ""
    """The starter's name, for a route through the collector."""


class ActivateClaim(Request[ClaimActivated]):
    """Shadow to startd: start the claim's starter, or say where it already is.

    "Not found" means that the claim is over and that every process it ran is dead, so its job can
    safely run elsewhere.
    """

    level: ClassVar = Level.CLAIM


class ShadowReady(Request[Done]):
    """Shadow to schedd: the starter has answered. The schedd now sends runs on this session."""

    level: ClassVar = Level.CLAIM
    starter: Address


class ClaimLost(Request[Done]):
    """Shadow to schedd: the startd says that the claim is over."""

    level: ClassVar = Level.CLAIM
    reason: str


class RenewLease(Request[Done]):
    """Starter to schedd, through the shadow: renew the claim's lease.

    The starter counts the lease from when it sent this, and the schedd from when it received it. So
    however late either message is, the starter's lease expires first.
    """

    level: ClassVar = Level.CLAIM


class ReleaseClaim(Request[Done]):
    """Schedd to starter, through the shadow: the last run is recorded and no other will come."""

    level: ClassVar = Level.CLAIM


class Ping(Request[Done]):
    """Checks that the other end is alive. A host that has rebooted is noticed only by sending."""

    level: ClassVar = Level.CLAIM


class SlotOrders(Message):
    """Startd to starter: what to do with the job. Each message replaces the last."""

    reason: str = ""
    retire: bool = False
    """Let the job finish, and take no other."""
    vacate: bool = False
    kill: bool = False
    suspend: bool = False
    hold_subcode: int | None = None
    """If set, the job that is stopped goes on hold rather than back to the queue."""
    usage: tuple[float, dict[str, float]] | None = None
    """When a run began, and the attributes that resource monitors have measured of it."""


class StarterStatus(Message):
    """What a starter is doing: the ad of its job, with the latest usage, or None between jobs."""

    job: ClassAd | None = None
    suspended: bool = False
    began: float = 0
    orders: SlotOrders = field(default_factory=SlotOrders)
    """The orders in force. A restarted startd continues from these."""
    runs_begun: int = 0
    """On this claim so far. A short job may start and end between two of these messages."""


class SuperviseStarter(Request[Done]):
    """Startd to starter: opens a lasting exchange of SlotOrders out and StarterStatus back."""

    level: ClassVar = Level.SUPERVISION
