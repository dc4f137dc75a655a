"""CCB: reaching a host that can only make outgoing connections.

    caller               collector              host
      |                      |<-----HoldLine------|    once, on the connection for its ads
      |--------Knock-------->|------DialOut------>|
      |<-------Done----------|<------Answer-------|    a new connection
      |<========= TLS and the handshake =========>|

After Done and Answer, each end drops the TLS that it had with the collector, which from then on
copies bytes that it cannot read. The caller speaks first, so nothing can be read ahead and lost.
"""

from typing import ClassVar

from minicondor.security.levels import Level
from minicondor.wire.message import Done, Message, Request


class HoldLine(Request[Done]):
    """Startd to collector: register for CCB.

    The collector puts its own address in the startd's ads, and forwards connections to it.
    """

    level: ClassVar = Level.ADVERTISE_STARTD
    name: str


class HoldScheddLine(Request[Done]):
    """Schedd to collector: register for CCB, as with HoldLine."""

    level: ClassVar = Level.ADVERTISE_SCHEDD
    name: str


class Knock(Message):
    """Client to collector, instead of a Proof: connect me to the daemon with this route.

    Routes are published only in ads, so the client must have been allowed to read those.
    """

    route: str


class DialOut(Request[Done]):
    """Collector to daemon: a client wants this process. Open a connection and send the ticket."""

    level: ClassVar = Level.DAEMON
    process: str
    ticket: bytes


class Answer(Message):
    """Daemon to collector, instead of a Proof: this is the connection that DialOut asked for."""

    ticket: bytes
