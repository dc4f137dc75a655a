"""Reaching a host that can only dial out.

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
    """Nobody can call me. Put your own address in my ads, and pass my callers on."""

    level: ClassVar = Level.ADVERTISE_STARTD
    name: str


class HoldScheddLine(Request[Done]):
    """HoldLine, from a schedd."""

    level: ClassVar = Level.ADVERTISE_SCHEDD
    name: str


class Knock(Message):
    """In place of a Proof: put me through. Only those who may read the ads know a route."""

    route: str


class DialOut(Request[Done]):
    """Collector to host: somebody wants this process of yours. Call me, and show the ticket."""

    level: ClassVar = Level.DAEMON
    process: str
    ticket: bytes


class Answer(Message):
    """In place of a Proof: I am the host that you asked to dial out."""

    ticket: bytes
