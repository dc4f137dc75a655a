"""Invitations: what a pool gives to a host, once, in exchange for the host's own tokens."""

import base64
from typing import NamedTuple

from minicondor.errors import MinicondorError
from minicondor.security.capabilities import Capability, Secret
from minicondor.security.identities import Role
from minicondor.security.levels import Level

_PREFIX = "invitation1."


class InvitationFields(NamedTuple):
    """As text, these are the subject of the invitation's capability, so nobody can alter them."""

    id: str
    roles: tuple[Role, ...]
    expires: int
    uses: int

    def __str__(self) -> str:
        return f"{self.id}/{'+'.join(self.roles)}/{self.expires}/{self.uses}"

    @classmethod
    def parse(cls, text: str) -> "InvitationFields":
        """Raises ValueError."""
        id, roles, expires, uses = text.split("/")
        return cls(id, tuple(map(Role, roles.split("+"))), int(expires), int(uses))


class Invitation(NamedTuple):
    collector: str
    capability: Capability

    @classmethod
    def make(cls, key: Secret, collector: str, fields: InvitationFields) -> "Invitation":
        return cls(collector, Capability.derive(key, Level.INVITATION, str(fields)))

    @property
    def fields(self) -> InvitationFields:
        return InvitationFields.parse(self.capability.subject)

    def reveal(self) -> str:
        """One word, which no shell or mail program will alter."""
        text = f"{self.collector} {self.capability.subject} ".encode()
        packed = base64.urlsafe_b64encode(text + self.capability.secret.value)
        return _PREFIX + packed.decode().rstrip("=")

    @classmethod
    def find(cls, text: str) -> "Invitation":
        """Find an invitation in pasted text."""
        _, found, rest = text.partition(_PREFIX)
        if not found:
            raise MinicondorError("this is no invitation; `minicondor invite` prints one")
        try:
            packed = base64.urlsafe_b64decode(rest.split()[0].strip("'\"") + "==")
            collector, subject, secret = packed.split(b" ", 2)
            InvitationFields.parse(subject.decode())
            if len(secret) == 32:
                capability = Capability(Level.INVITATION, subject.decode(), Secret(secret))
                return cls(collector.decode(), capability)
        except (ValueError, IndexError):
            pass
        raise MinicondorError("the invitation is damaged; copy the whole of it again")
