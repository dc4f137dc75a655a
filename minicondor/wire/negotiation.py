"""What the negotiator asks of a schedd."""

from typing import ClassVar

from msgspec import field

from minicondor.classad import ClassAd
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.message import Done, Message, Request


class Demand(Message):
    """Idle jobs of one submitter that no slot could tell apart, and the ad of the first."""

    group: int
    count: int
    ad: ClassAd


class ClaimInUse(Message):
    """A claim that the schedd holds or is asking for."""

    id: str
    weight: float
    concurrency_limits: str = ""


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
    """A slot, the capability to claim it, and the group of each job that it was found for."""

    slot: ClassAd
    capability: Capability
    groups: list[int]


class Matches(Request[Done]):
    """Hand the schedd the slots that this cycle found for it."""

    level: ClassVar = Level.NEGOTIATION
    matches: list[Match]
