"""Users' credentials for other services. A user reaches only their own."""

from typing import ClassVar

from msgspec import field

from minicondor.model.oauth import CredentialName, Permissions
from minicondor.security.capabilities import Secret
from minicondor.security.levels import Level
from minicondor.wire.message import Done, Message, Request
from minicondor.wire.runs import RunId

MAX_SECRET_BYTES = 1 << 14


class StoreCredential(Request[Done]):
    """Tool to schedd: keep this in place of any of the same name.

    A refresh token is tried first, and is kept only if it works.
    """

    level: ClassVar = Level.WRITE
    name: CredentialName
    secret: Secret
    is_refresh_token: bool
    permissions: Permissions
    expires: float | None = None


class DeleteCredential(Request[Done]):
    """Tool to schedd: forget a credential."""

    level: ClassVar = Level.WRITE
    name: CredentialName


class CredentialStatus(Message):
    """All that a tool is told of a stored credential."""

    name: CredentialName
    is_refreshed: bool
    permissions: Permissions
    problem: str = ""


class StoredCredentials(Message):
    """The sender's credentials, sorted by name."""

    credentials: list[CredentialStatus]


class ListCredentials(Request[StoredCredentials]):
    """Tool to schedd: describe the sender's credentials."""

    level: ClassVar = Level.WRITE


class JobCredentials(Message):
    """The files for `$_CONDOR_CREDS`, by name. They never hold a refresh token."""

    files: dict[str, Secret] = field(default_factory=dict)
    renew_in: float = 0.0
    """Seconds after which to ask again."""
    problem: str = ""
    """Why a file is missing."""
    is_temporary: bool = False


class FetchCredentials(Request[JobCredentials]):
    """Starter to schedd, through the shadow: send the access tokens that this run's job needs."""

    level: ClassVar = Level.CLAIM
    run: RunId
