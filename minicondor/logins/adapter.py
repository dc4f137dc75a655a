"""What a login method must provide.

Every method does one thing: it carries a *payload* from the client to the server, so that only the
right server can read it, and that server learns who sent it. It takes three messages: the client's
opening, the server's challenge, and the sealed payload.

The payload is a hash of the TLS channel and a new secret. A man in the middle has one channel to
each end, so the server finds the wrong hash. He cannot read the secret, so he cannot make the
Welcome that the client waits for either.
"""

import hashlib
import importlib
import math
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol, TypeVar, cast

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.extras import require
from minicondor.security.capabilities import Secret
from minicondor.security.levels import IMPLIED, Level
from minicondor.wire.handshake import Greeting, Method

T = TypeVar("T")
HASH_SIZE = 32
PAYLOAD_SIZE = 64
_MODULES = {
    Method.KERBEROS: "kerberos",
    Method.MUNGE: "munge",
    Method.SCITOKENS: "scitokens",
    Method.SSL: "x509",
}

SendOpening = Callable[[bytes], bytes]
"""Returns the server's challenge."""
SendChallenge = Callable[[bytes], Awaitable[bytes]]
"""Returns the sealed payload."""


class LoginFailed(MinicondorError):
    """Its text goes to the log and to a caller who may be anybody, so it holds no secret."""


class Verified(NamedTuple):
    """What a method has proved of a client."""

    name: str
    """As the map file sees it."""
    payload: Secret
    expires: float = math.inf
    scope: frozenset[Level] = frozenset(IMPLIED)
    default_identity: str = ""
    """Who it is if no line of the map file matches."""


class Server(Protocol):
    """What the server's half gets from its daemon."""

    @property
    def config(self) -> Config: ...

    def now(self) -> float: ...

    async def run_blocking(self, queue: str, work: Callable[[], T]) -> T:
        """Each queue has one thread, so work that stalls delays only its own queue."""


class Adapter(Protocol):
    """A method's module."""

    def seal(self, config: Config, host_name: str, payload: Secret, send: SendOpening) -> bytes:
        """The client's half. Only a server that is `host_name` may be able to read the result."""

    async def unseal(self, server: Server, opening: bytes, send: SendChallenge) -> Verified:
        """The server's half."""


def adapter_for(method: Method) -> Adapter:
    if method is Method.KERBEROS:
        require("gssapi", "kerberos", "Kerberos")
    return cast(Adapter, importlib.import_module(f"minicondor.logins.{_MODULES[method]}"))


def channel_hash(method: Method, certificate_hash: bytes, greeting: Greeting) -> bytes:
    label = f"minicondor login by {method}:".encode()
    return hashlib.sha256(label + certificate_hash + greeting.nonce).digest()
