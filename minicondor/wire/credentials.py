"""Issuing, verifying and revoking tokens."""

from typing import Annotated, ClassVar

from msgspec import Meta, field

from minicondor.security.capabilities import Secret
from minicondor.security.identities import ANNEX_NAME
from minicondor.security.levels import Level
from minicondor.wire.address import Address
from minicondor.wire.message import Done, Message, Request

Lifetime = Annotated[int, Meta(ge=1, le=1 << 40)]
PilotId = Annotated[str, Meta(pattern=rf"\A[a-z0-9]{{1,32}}(\.{ANNEX_NAME})?\Z")]


class Issued(Message):
    """A whole token, as text."""

    token: Secret


class FetchToken(Request[Issued]):
    """Issue a token with at most the sender's levels and lifetime.

    An administrator or a submit host may ask for another `user`. With `pilot`, the token is for a
    pilot of that id, and can only advertise slots for the user's own jobs.
    """

    level: ClassVar = Level.READ
    levels: list[Level] = field(default_factory=list)
    lifetime: Lifetime | None = None
    key: str | None = None
    user: str | None = None
    pilot: PilotId | None = None


class RevokePilot(Request[Done]):
    """To the collector: revoke the tokens that the sender has fetched for a pilot of this id."""

    level: ClassVar = Level.WRITE
    id: PilotId


class Recheck(Request[Done]):
    """Tokens have been revoked: end the connections that were made with them."""

    level: ClassVar = Level.ADMINISTRATOR


class Vouched(Message):
    """The secret that the token's holder uses with this schedd alone, and the token's levels."""

    secret: Secret
    levels: list[Level]


class Vouch(Request[Vouched]):
    """From a schedd with no signing key to the collector: verify a client's token.

    `claims` is the token without its signature.
    """

    level: ClassVar = Level.ADVERTISE_SCHEDD
    claims: str


class WatchToken(Request[Done]):
    """From a schedd with no signing key to the collector: watch a token.

    The collector sends a refusal when the token expires or is revoked.
    """

    level: ClassVar = Level.ADVERTISE_SCHEDD
    claims: str


class Petition(Message):
    """A token request, sent instead of a Proof by a client that has no token.

    The client repeats the same request until an administrator approves it.
    """

    nonce: Annotated[bytes, Meta(min_length=32, max_length=32)]
    identity: Annotated[str, Meta(pattern=r"\A[!-~]{1,255}\Z")]
    levels: Annotated[list[Level], Meta(max_length=16)] = field(default_factory=list)
    lifetime: Lifetime | None = None


class Pending(Message):
    """The token request has not been approved yet."""


class PetitionOnFile(Message):
    """A token request, as an administrator sees it."""

    id: str
    identity: str
    levels: list[Level]
    lifetime: int | None
    origin: str


class PetitionsOnFile(Message):
    """The token requests that wait for approval, oldest first."""

    petitions: list[PetitionOnFile]


class ListPetitions(Request[PetitionsOnFile]):
    """List the token requests that wait for approval."""

    level: ClassVar = Level.ADMINISTRATOR


class ApprovePetition(Request[Done]):
    """Approve a token request. The approver must have every level that it asks for."""

    level: ClassVar = Level.ADMINISTRATOR
    id: str


class Joined(Message):
    """The new host's token for each of its roles, and the knobs that it must share."""

    tokens: dict[str, Secret]
    settings: dict[str, str]


class Join(Request[Joined]):
    """Exchange an invitation for a host's tokens.

    The collector first connects to `probe`, if that is on the sender's host, which shows the sender
    whether it can be reached.
    """

    level: ClassVar = Level.INVITATION
    name: str
    probe: Address | None = None
