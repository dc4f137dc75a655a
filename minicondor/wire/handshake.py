"""The three messages that begin every connection, once TLS is up.

Certificates are not checked against any authority. Instead each side proves that it knows a
shared secret, by an HMAC that covers the certificate the client saw, so a man in the middle,
who must show another certificate, cannot pass the proofs on. With a site's method, such
as Kerberos, a Login and a Challenge come before the Proof, which then carries a new secret.
"""

from enum import StrEnum
from typing import TYPE_CHECKING, Literal, NamedTuple

from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import Level, Principal
from minicondor.wire.message import Cause, Message, Refused

if TYPE_CHECKING:  # a local tool starts faster without the JWT library
    from minicondor.security.tokens import Token

VERSION = 1


class Method(StrEnum):
    LOCAL = "FS"  # a Unix socket: the kernel gives the peer's uid
    TOKEN = "IDTOKENS"
    CAPABILITY = "CAPABILITY"
    KERBEROS = "KERBEROS"
    MUNGE = "MUNGE"
    SCITOKENS = "SCITOKENS"
    SSL = "SSL"


class Greeting(Message):
    """The server sends this first. It says which tokens the server can verify."""

    version: int
    nonce: bytes
    daemon: str
    issuer: str = ""
    key_names: list[str] = []  # noqa: RUF012 - msgspec copies an empty default
    deputy: str = ""
    """The identity of a schedd that holds no key, and asks its collector instead."""
    methods: dict[str, list[str]] = {}  # noqa: RUF012
    """The site's methods that the server accepts, and the levels that each can give."""


class Login(Message):
    """The client begins a login by one of the site's methods."""

    method: Method
    opening: bytes
    caller: str = "tool"


class Challenge(Message):
    """The server's answer to a Login. With it the client seals a secret for this server alone."""

    data: bytes


class Proof(Message):
    """The client names its credential and proves that it holds the secret."""

    version: int
    method: Method
    credential: str = ""
    nonce: bytes = b""
    mac: bytes = b""
    caller: str = "tool"
    """What kind of program is calling, for logs and traces only."""


class Welcome(Message):
    """The server proves that it holds the same secret, and gives the client's identity."""

    identity: str
    levels: list[str]
    mac: bytes = b""
    out_of_scope: tuple[str, ...] = ()
    proved_name: str = ""
    """The name that a site's method proved, before it was mapped to the identity."""

    @classmethod
    def to(cls, peer: Principal, mac: bytes) -> "Welcome":
        return cls(peer.name, sorted(peer.levels), mac, tuple(sorted(peer.out_of_scope)))


class Credential(NamedTuple):
    method: Method
    public: str
    secret: Secret

    @classmethod
    def of(cls, held: "Capability | Token") -> "Credential":
        if isinstance(held, Capability):
            return cls(Method.CAPABILITY, f"{held.purpose}:{held.subject}", held.secret)
        return cls(Method.TOKEN, held.claims.text, held.signature)


def check_version(version: int) -> None:
    if version != VERSION:
        text = f"one end speaks protocol {version} and the other {VERSION}; upgrade the older one"
        raise Refused(Cause.INVALID, text)


def secret_for_deputy(signature: Secret, deputy: str) -> Secret:
    """What a client proves to a schedd with no signing key, instead of the signature."""

    return Capability.derive(signature, Level.ADVERTISE_SCHEDD, deputy).secret


def token_request_id(nonce: bytes, certificate_hash: bytes) -> str:
    """Both ends compute this. A man in the middle makes them differ, so nothing is approved."""
    return (
        Capability.derive(Secret(nonce), Level.READ, certificate_hash.hex()).secret.value[:8].hex()
    )


class Handshake(NamedTuple):
    """One connection's handshake, for either end, with no I/O.

    The client calls `start`, sends `proof`, and passes the Welcome's MAC to `verify`. The server
    passes the Proof's MAC to `verify`, and sends its own `mac` in the Welcome.
    """

    greeting: Greeting
    proof: Proof
    certificate_hash: bytes
    secret: Secret

    @classmethod
    def start(
        cls,
        greeting: Greeting,
        certificate_hash: bytes,
        credential: Credential,
        nonce: bytes,
        caller: str,
    ) -> "Handshake":
        check_version(greeting.version)
        proof = Proof(VERSION, credential.method, credential.public, nonce, caller=caller)
        handshake = cls(greeting, proof, certificate_hash, credential.secret)
        proof.mac = handshake.mac("client")
        return handshake

    def mac(self, role: Literal["client", "server"]) -> bytes:
        import hmac  # it loads OpenSSL, which a local tool does not need

        words = (role, str(self.proof.version), self.proof.method, self.proof.credential)
        parts = [word.encode(errors="replace") for word in words]
        parts += self.greeting.nonce, self.proof.nonce, self.certificate_hash
        transcript = b"".join(len(part).to_bytes(4, "big") + part for part in parts)
        return hmac.digest(self.secret.value, transcript, "sha256")

    def verify(self, role: Literal["client", "server"], mac: bytes) -> None:
        if Secret(mac) != Secret(self.mac(role)):
            why = "something may be posing as it"
            if self.proof.method in (Method.TOKEN, Method.CAPABILITY):
                why = "the token may be damaged or signed with another pool's key; get a new one"
            text = f"the {role} does not know the credential's secret: {why}"
            raise Refused(Cause.AUTHENTICATION, text)
