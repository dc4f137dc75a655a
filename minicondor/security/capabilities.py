"""Capabilities: secrets that grant one permission, such as a claim id, and name no user."""

from typing import NamedTuple

from minicondor.security.levels import Level, Principal


class Secret:
    """Bytes that do not show in a log or a traceback."""

    __slots__ = ("value",)

    def __init__(self, value: bytes) -> None:
        self.value = value

    def __repr__(self) -> str:
        return "<secret>"

    def __eq__(self, other: object) -> bool:
        import hmac  # it loads OpenSSL, which a local tool can do without

        return isinstance(other, Secret) and hmac.compare_digest(self.value, other.value)

    def __hash__(self) -> int:
        return hash(self.value)


class Capability(NamedTuple):
    purpose: Level
    subject: str
    """What it is for, such as which claim. This part is public."""
    secret: Secret

    @classmethod
    def derive(cls, root: Secret, purpose: Level, subject: str) -> "Capability":
        """The holder of `root` can work the secret out again, and so need not store it."""
        import hmac

        digest = hmac.digest(root.value, f"{purpose}:{subject}".encode(), "sha256")
        return cls(purpose, subject, Secret(digest))

    def for_holder(self, identity: str) -> "Capability":
        """A capability that names its holder, who cannot alter the name or the subject."""
        secret = self.derive(self.secret, self.purpose, identity).secret
        return Capability(self.purpose, f"{self.subject}|{identity}", secret)

    @property
    def principal(self) -> Principal:
        return Principal(self.subject, frozenset({self.purpose}))
