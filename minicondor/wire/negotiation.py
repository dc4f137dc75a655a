"""What the negotiator asks of a schedd."""

from typing import ClassVar

from msgspec import field

from minicondor.classad import ClassAd
from minicondor.model.slots import SlotAllocation
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.message import Done, Message, Request

MAX_CLAIM_TEXT = 1000
"""Limits a submitter's name and a claim's limits, which one message repeats for many claims."""


class NodeGroup(Message):
    """A parallel job's nodes that come from one `queue` statement."""

    count: int
    ad: ClassAd


class Demand(Message):
    """An autocluster: a submitter's idle jobs that match alike, with the ad of the first."""

    group: int
    count: int
    ad: ClassAd
    waited: float = 0
    """Seconds for which the first has been idle."""
    avoid: list[str] = field(default_factory=list)
    """Slots that were matched with them lately, and could not be claimed."""
    nodes: list[NodeGroup] = field(default_factory=list)
    """Of a parallel job, which is matched with a slot for each node or with none."""


class ClaimInUse(Message):
    """A claim that the schedd holds or, with no id yet, is asking for.

    A new one says where it is and what it takes, since the slot's ad may not show it yet.
    """

    id: str
    weight: float
    concurrency_limits: str = ""
    slot: str = ""
    share: SlotAllocation | None = None
    node: int = 0
    """Which node of a parallel job it is matched for."""


class Submitter(Message):
    """One submitter's claims, and its demands in the order that it wants them met."""

    name: str
    demands: list[Demand] = field(default_factory=list)
    claims: list[ClaimInUse] = field(default_factory=list)
    is_paged: bool = False
    """It has more demands than these, so Matches is to say which are `unmatchable`."""


class Negotiate(Request[Done]):
    """Ask for the schedd's idle jobs. `significant` names the job attributes that slots read.

    Submitter messages follow, several for a submitter with many demands. They include the matches
    that are being claimed, which the collector does not know yet.
    """

    level: ClassVar = Level.NEGOTIATION
    significant: list[str]
    page: int = 100
    """How many of each submitter's first demands are wanted. A few of its others come too."""
    slots: int = 0
    """How many the pool has, not counting dynamic ones."""


class Match(Message):
    """A matched slot, the capability to claim it, and the claims to request.

    Each claim is paired with the `group` of its Demand.
    """

    slot: str
    address: str
    capability: Capability
    claims: list[tuple[int, ClaimInUse]]
    preempts: bool = False


class Recall(Message):
    """Release the first `count` of these claims that become idle, instead of reusing them."""

    claims: list[str]
    count: int


class Matches(Request[Done]):
    """Hand the schedd what this cycle decided for it. The recalls replace all earlier ones."""

    level: ClassVar = Level.NEGOTIATION
    matches: list[Match] = field(default_factory=list)
    recalls: list[Recall] = field(default_factory=list)
    unmatchable: dict[int, bool] = field(default_factory=dict)
    """For each `group` of a paged submitter, whether no slot could run it, even an empty one."""
