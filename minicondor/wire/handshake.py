"""The three messages that begin every connection, once TLS is up.

Certificates are not checked against any authority. Instead each side proves that it knows a
shared secret, by an HMAC that covers the certificate the client saw, so a man in the middle,
who must show another certificate, cannot pass the proofs on.
"""

from enum import StrEnum
from typing import Literal, NamedTuple

from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import Level
from minicondor.wire.message import Cause, Message, Refused

VERSION = 1


class Method(StrEnum):
    LOCAL = "FS"  # a Unix socket: the kernel vouches for the peer's uid
    TOKEN = "IDTOKENS"
    CAPABILITY = "CAPABILITY"


class Greeting(Message):
    """The server speaks first, and says which tokens it can verify."""

    version: int
    nonce: bytes
    daemon: str
    issuer: str = ""
    key_names: list[str] = []  # noqa: RUF012 - msgspec copies an empty default
    deputy: str = ""
    """The identity of a schedd that holds no key, and asks its collector instead."""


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
    """The server proves the same, and says what it takes the client for."""

    identity: str
    levels: list[str]
    mac: bytes = b""
    out_of_scope: tuple[str, ...] = ()


class Credential(NamedTuple):
    method: Method
    public: str
    secret: Secret

    @classmethod
    def of(cls, capability: Capability) -> "Credential":
        public = f"{capability.purpose}:{capability.subject}"
        return cls(Method.CAPABILITY, public, capability.secret)


def check_version(version: int) -> None:
    if version != VERSION:
        text = f"one end speaks protocol {version} and the other {VERSION}; upgrade the older one"
        raise Refused(Cause.INVALID, text)


def secret_for_deputy(signature: Secret, deputy: str) -> Secret:
    return Capability.derive(signature, Level.ADVERTISE_SCHEDD, deputy).secret


def token_request_id(nonce: bytes, certificate_hash: bytes) -> str:
    """Both ends work it out. With a man in the middle they differ, and nothing is approved."""
    return (
        Capability.derive(Secret(nonce), Level.READ, certificate_hash.hex()).secret.value[:8].hex()
    )


def mac(
    role: Literal["client", "server"],
    secret: Secret,
    greeting: Greeting,
    proof: Proof,
    certificate_hash: bytes,
) -> bytes:
    words = (role, str(proof.version), proof.method, proof.credential)
    parts = [word.encode(errors="replace") for word in words]
    parts += greeting.nonce, proof.nonce, certificate_hash
    transcript = b"".join(len(part).to_bytes(4, "big") + part for part in parts)
    import hmac  # it loads OpenSSL, which a local tool can do without

    return hmac.digest(secret.value, transcript, "sha256")


def prove(
    credential: Credential, greeting: Greeting, nonce: bytes, certificate_hash: bytes, caller: str
) -> Proof:
    check_version(greeting.version)
    proof = Proof(VERSION, credential.method, credential.public, nonce, caller=caller)
    proof.mac = mac("client", credential.secret, greeting, proof, certificate_hash)
    return proof


def verify(
    role: Literal["client", "server"],
    shown: bytes,
    secret: Secret,
    greeting: Greeting,
    proof: Proof,
    certificate_hash: bytes,
) -> None:
    if Secret(shown) != Secret(mac(role, secret, greeting, proof, certificate_hash)):
        raise Refused(
            Cause.AUTHENTICATION,
            f"the {role} does not know the credential's secret: the token may be damaged or "
            "signed with another pool's key; get a new one",
        )
