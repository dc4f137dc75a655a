"""What the negotiator asks of a schedd."""

from typing import ClassVar

from msgspec import field

from minicondor.classad import ClassAd
from minicondor.model.slots import SlotAllocation
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.message import Done, Message, Request

MAX_CLAIM_TEXT = 1000
"""Of a submitter's name, or of a claim's limits. One message repeats them for many claims."""


class Demand(Message):
    """Idle jobs of one submitter that no slot could tell apart, and the ad of the first."""

    group: int
    count: int
    ad: ClassAd
    waited: float = 0
    """Seconds for which the first has been idle."""
    avoid: list[str] = field(default_factory=list)
    """Slots that were matched with them lately, and could not be claimed."""


class ClaimInUse(Message):
    """A claim that the schedd holds or, with no id yet, is asking for.

    A new one says where it is and what it takes, since the slot's ad may not show it yet.
    """

    id: str
    weight: float
    concurrency_limits: str = ""
    slot: str = ""
    share: SlotAllocation | None = None


class Submitter(Message):
    """One accounting name's claims, and its demands in the order that it wants them met."""

    name: str
    demands: list[Demand] = field(default_factory=list)
    claims: list[ClaimInUse] = field(default_factory=list)


class Negotiate(Request[Done]):
    """Ask what the schedd's idle jobs want. `significant` names what slots read from job ads.

    Submitter messages follow, several for a name with many demands. They count the matches in
    flight, which the collector cannot.
    """

    level: ClassVar = Level.NEGOTIATION
    significant: list[str]


class Match(Message):
    """A slot, the capability to claim it, and each claim to ask for, with its group of jobs."""

    slot: str
    address: str
    capability: Capability
    claims: list[tuple[int, ClaimInUse]]
    preempts: bool = False


class Recall(Message):
    """Of these claims, give back the first `count` to fall free, rather than reuse them."""

    claims: list[str]
    count: int


class Matches(Request[Done]):
    """Hand the schedd what this cycle decided for it. The recalls replace all earlier ones."""

    level: ClassVar = Level.NEGOTIATION
    matches: list[Match] = field(default_factory=list)
    recalls: list[Recall] = field(default_factory=list)
