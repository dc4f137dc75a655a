"""A claim as the schedd holds it: what is stored, and what lasts only as long as this process."""

import math
from dataclasses import dataclass, field

import msgspec
import trio

from minicondor.classad import ClassAd
from minicondor.model.accounts import Account
from minicondor.security.capabilities import Capability
from minicondor.wire.address import Address
from minicondor.wire.runs import Orders, RunId

from ..core.leases import UNUSED_CLAIM_LEASE
from ..core.session import Session
from ..core.tasks import Bell


class Terms(msgspec.Struct):
    """What never changes about a claim. Without a startd, its starter runs beside the schedd."""

    capability: Capability
    slot: ClassAd
    startd: Address | None
    owner: Account
    submitter: str
    concurrency_limits: str
    since: float
    pool: str = ""
    """Whose negotiator made the match."""


class Postponed(msgspec.Struct):
    """A hold, or with no code a release, to be logged once the run that it ends has ended."""

    reason: str
    code: int | None = None
    subcode: int = 0


class RunRecord(msgspec.Struct):
    id: RunId
    lease: float
    began: float
    orders: Orders = msgspec.field(default_factory=Orders)
    seen: int = 0
    """How many of the starter's notes are recorded."""
    executed: bool = False
    disconnected: bool = False
    stopped_by_policy: bool = False
    postponed: list[Postponed] = msgspec.field(default_factory=list)


@dataclass(eq=False)
class Claim:
    terms: Terms
    run: RunRecord | None = None
    changed: Bell = field(default_factory=Bell)
    lease: trio.CancelScope = field(default_factory=trio.CancelScope)
    lease_duration: float = UNUSED_CLAIM_LEASE
    may_have_run: bool = False
    """A starter starts nothing until its lease has been renewed once."""
    session: Session | None = None
    """With its shadow, once that has reached the starter."""
    starter: Address | None = None
    is_spent: bool = False
    """It takes no further job."""
    why_over: str | None = None
    last_kind: object = None
    last_fit: tuple[int, int] | None = None
    """The last group that was found to fit it, and in which second."""
    busy_since: float = math.inf
    """When its starter was given the current run."""
    last_trivial_run: float = -math.inf
    """When a run last ended before its starter had told anything of it."""

    @property
    def id(self) -> str:
        return self.terms.capability.subject

    @property
    def slot_name(self) -> str:
        return self.terms.slot.text("Name", "")

    @property
    def startd_address(self) -> str:
        return self.terms.slot.text("MyAddress", "")
