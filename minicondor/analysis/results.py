"""What an analysis finds."""

from enum import StrEnum

from msgspec import Struct, field


class Obstacle(StrEnum):
    NOT_IDLE = "not idle"
    DEFERRED = "deferred"
    SCHEDD = "schedd"
    NO_NEGOTIATOR = "no negotiator"
    NO_SLOTS = "no slots"
    REQUIREMENTS = "requirements"
    URL_SCHEME = "url scheme"
    START = "start"
    SLOT_CONSTRAINT = "slot constraint"
    OFFLINE = "offline"
    OUT_OF_ORDER = "out of order"
    DRAIN = "drain"
    OWNER = "owner"
    RESERVATION = "reservation"
    CONCURRENCY_LIMIT = "concurrency limit"
    QUOTA = "quota"
    KEPT = "kept"
    FAIR_SHARE = "fair share"
    BUSY = "busy"
    NONE = "none"


class Reason(Struct, frozen=True):
    obstacle: Obstacle
    text: str
    """A sentence for a person, without its full stop."""


class Clause(Struct):
    """One of the job's Requirements, against every slot as it would be if it were empty."""

    text: str
    """With the job's own attributes filled in."""
    matched: int
    matched_so_far: int
    """How many slots pass it and all the clauses before it."""
    on_offer: str = ""
    """For a clause that leaves no slot, the nearest that the slots have."""


class Analysis(Struct):
    reasons: list[Reason]
    """The one that matters most comes first."""
    clauses: list[Clause] = field(default_factory=list)
    slots: dict[Obstacle, int] = field(default_factory=dict)
    """How many slots have each obstacle. A partitionable slot and its parts count as one."""


class Verdict(Struct):
    """One clause of a job's Requirements or of a slot's, for that very pair."""

    is_jobs: bool
    text: str
    holds: bool
    value: str
    reads: dict[str, str]
    """The value of each attribute that it names."""
