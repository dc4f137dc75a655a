"""Getting tokens, and taking them back."""

from typing import Annotated, ClassVar

from msgspec import Meta, field

from minicondor.security.capabilities import Secret
from minicondor.security.levels import Level
from minicondor.wire.address import Address
from minicondor.wire.message import Done, Message, Request

Lifetime = Annotated[int, Meta(ge=1, le=1 << 40)]


class Issued(Message):
    """A whole token, as text."""

    token: Secret


class FetchToken(Request[Issued]):
    """Make me a token that can do no more than I can, and for no longer.

    An administrator or a submit host may ask for another `user`. With `pilot`, the token is for a
    pilot of that id, and can only advertise slots for the user's own jobs.
    """

    level: ClassVar = Level.READ
    levels: list[Level] = field(default_factory=list)
    lifetime: Lifetime | None = None
    key: str | None = None
    user: str | None = None
    pilot: Annotated[str, Meta(pattern=r"\A[a-z0-9]{1,32}\Z")] | None = None


class Recheck(Request[Done]):
    """Tokens have been revoked: end the connections that were made with them."""

    level: ClassVar = Level.ADMINISTRATOR


class Vouched(Message):
    """The secret that the token's holder uses with this schedd alone, and the token's levels."""

    secret: Secret
    levels: list[Level]


class Vouch(Request[Vouched]):
    """A schedd with no key, to the collector: a caller shows these claims. Do they count?"""

    level: ClassVar = Level.ADVERTISE_SCHEDD
    claims: str


class WatchToken(Request[Done]):
    """A schedd with no key, to the collector: refuse me as soon as this token stops counting."""

    level: ClassVar = Level.ADVERTISE_SCHEDD
    claims: str


class Petition(Message):
    """In place of a Proof: I have no token, and ask an administrator for one.

    The asker calls again with the same petition until it is granted.
    """

    nonce: Annotated[bytes, Meta(min_length=32, max_length=32)]
    identity: Annotated[str, Meta(pattern=r"\A[!-~]{1,255}\Z")]
    levels: Annotated[list[Level], Meta(max_length=16)] = field(default_factory=list)
    lifetime: Lifetime | None = None


class Pending(Message):
    """Nobody has approved the petition yet."""


class PetitionOnFile(Message):
    """A petition, as an administrator sees it."""

    id: str
    identity: str
    levels: list[Level]
    lifetime: int | None
    origin: str


class PetitionsOnFile(Message):
    """Those that wait for approval, the oldest first."""

    petitions: list[PetitionOnFile]


class ListPetitions(Request[PetitionsOnFile]):
    """Who is asking for a token?"""

    level: ClassVar = Level.ADMINISTRATOR


class ApprovePetition(Request[Done]):
    """Grant a petition. It may ask for no level that the approver lacks."""

    level: ClassVar = Level.ADMINISTRATOR
    id: str


class Joined(Message):
    """The new host's token for each of its roles, and the knobs that it must share."""

    tokens: dict[str, Secret]
    settings: dict[str, str]


class Join(Request[Joined]):
    """Use up an invitation. The collector first calls `probe`, if that is where we call from."""

    level: ClassVar = Level.INVITATION
    name: str
    probe: Address | None = None
