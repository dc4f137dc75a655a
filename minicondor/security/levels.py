"""Authorization levels, and the principal that holds some of them."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    READ = "READ"
    WRITE = "WRITE"
    ADMINISTRATOR = "ADMINISTRATOR"
    DAEMON = "DAEMON"
    NEGOTIATOR = "NEGOTIATOR"
    ADVERTISE_STARTD = "ADVERTISE_STARTD"
    ADVERTISE_SCHEDD = "ADVERTISE_SCHEDD"
    ADVERTISE_MASTER = "ADVERTISE_MASTER"
    # No identity has the rest. Each comes only from a capability made for that purpose.
    NEGOTIATION = "NEGOTIATION"
    MATCH = "MATCH"
    CLAIM = "CLAIM"
    SUPERVISION = "SUPERVISION"
    INVITATION = "INVITATION"


IMPLIED: dict[Level, tuple[Level, ...]] = {
    Level.READ: (),
    Level.WRITE: (Level.READ,),
    Level.ADMINISTRATOR: (Level.WRITE,),
    Level.DAEMON: (
        Level.WRITE,
        Level.ADVERTISE_STARTD,
        Level.ADVERTISE_SCHEDD,
        Level.ADVERTISE_MASTER,
    ),
    Level.NEGOTIATOR: (Level.READ,),
    Level.ADVERTISE_STARTD: (Level.READ,),
    Level.ADVERTISE_SCHEDD: (Level.READ,),
    Level.ADVERTISE_MASTER: (Level.READ,),
}
"""Every level that an identity can hold, and those that come with it."""


def with_implied(levels: Iterable[Level]) -> frozenset[Level]:
    found = frozenset(levels)
    return found.union(*(with_implied(IMPLIED.get(level, ())) for level in found))


def why_login_lacks(method: str, level: Level) -> str:
    limit = f"the daemon's SEC_{level}_AUTHENTICATION_METHODS"
    limit += " and the token's scopes" * (method == "SCITOKENS")
    return f"this login by {method} does not give it; see {limit}"


class Principal(NamedTuple):
    """Who is at the other end of a connection."""

    name: str
    """`user@domain`, or the subject of a capability, such as a claim's public id."""
    levels: frozenset[Level]
    token: str = ""
    """The public part of the token that was shown, if any."""
    out_of_scope: frozenset[Level] = frozenset()
    """Levels that the identity holds and its token or its login method does not."""
    site_method: str = ""
    """Such as KERBEROS."""
    expires: float = float("inf")
    """When the credential of that method does."""

    def lack_of(self, level: Level, what: str) -> str:
        """The text of a refusal: the missing level, and how to get it."""
        text = f"{what} needs the {level} level"
        if level in self.out_of_scope and self.site_method:
            return f"{text}, and {why_login_lacks(self.site_method, level)}"
        if level in self.out_of_scope:
            return f"{text}, a scope missing from {self.name}'s token; get one with -authz {level}"
        if level in IMPLIED and self.levels <= IMPLIED.keys():
            text += f", which {self.name} does not have"
            return f"{text}; the pool's owner decides that with ALLOW_{level} and DENY_{level}"
        return f"{text}, and this credential is for something else"

    @property
    def user(self) -> str:
        return self.name.partition("@")[0]
