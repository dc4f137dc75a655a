"""The start of every connection: which command is wanted, by whom, and under which key.

A caller on loopback may use HTCondor's FS method: we name a folder that does not exist, the client
makes it, and its owner is the caller. Anyone else needs a token and encryption.

Until the caller is known, nothing that it sends is evaluated, and no other daemon hears of it.
"""

import contextlib
import os
import pwd
import stat
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.condor_version import version
from minicondor.security.levels import Level
from minicondor.security.tokens import Token
from minicondor.wire.address import Address
from minicondor.wire.gateway_address import LOOPBACK, Target
from minicondor.wire.message import Cause, ProtocolError, Refused
from minicondor.words import split_list

from ..auth.token_issuer import TokenIssuer
from ..host.interface import Host
from .cedar import MAX_MESSAGE
from .connection import CedarConnection
from .encryption import IV_SIZE, KeyExchange
from .idtokens import proven_token

AUTHENTICATE = 60010
FS_METHOD, TOKEN_METHOD = 4, 2048
FS_DIRECTORY = "/tmp"
"""Everyone can make a folder here, and nobody can rename another user's."""
_METHODS = {"FS": FS_METHOD, "TOKEN": TOKEN_METHOD}
# Clients try to resume sessions, with keys. Each of ours has expired before it is announced.
_POLICY = {"Authentication": "YES", "Enact": "YES", "SessionDuration": "-1", "SessionLease": 0}


class Caller(NamedTuple):
    identity: str
    levels: frozenset[Level]
    token: Token | None
    """None for a user of this host, who was known by the FS method."""
    on_loopback: bool
    command: int
    inner_command: int
    """The one that `command` asks about, or prepares for."""
    target: Target
    """The daemon that the client believes it has called."""
    lacks_encryption: bool
    """The client demands it, but not of a kind that we have."""
    subsystem: str
    """The kind of program that it says it is, such as TOOL."""


async def authenticate(
    host: Host, config: Config, connection: CedarConnection, *, on_loopback: bool
) -> Caller:
    """The client then waits for `admit` or `deny`."""
    first, issuer = await connection.receive(), TokenIssuer(host, config)
    if first.integer() != AUTHENTICATE:
        raise ProtocolError("the client does not authenticate")
    asked = {name.lower(): text.strip('"') for name, text in first.attributes()}
    their_key = asked.get("ecdhpublickey", "")
    encrypts = bool(their_key) and "AES" in split_list(asked.get("cryptomethods", "").upper())
    methods = ["FS"] * on_loopback + ["TOKEN"] * encrypts
    if not methods:
        raise Refused(Cause.AUTHENTICATION, "off loopback, a client must encrypt with AES")
    # A client tries whatever we list, so its own choice is honored here.
    offered = asked.get("authmethods", "").upper()
    methods = [name for name in methods if name in offered] or methods

    exchange = KeyExchange() if encrypts else None
    await connection.send(_policy(config, issuer, methods, exchange))
    proven = await _identify(host, connection, issuer, sum(_METHODS[name] for name in methods))
    await connection.send(0)  # no key follows
    if exchange:
        connection.encrypt(exchange.session_key(their_key), host.random.randbytes(IV_SIZE))

    if isinstance(proven, Token):
        token, identity = proven, proven.claims.identity
        levels = issuer.levels_of(identity) & token.claims.levels
    else:
        token, identity = None, f"{proven}@{config.text('UID_DOMAIN')}"
        levels = issuer.levels_of(identity)
    ours = _loopback_address(host) if on_loopback else host.network.address
    target = Target.parse(asked.get("connectsinful", ""), default=ours)
    commands = _number(asked.get("command", "")), _number(asked.get("authcommand", ""))
    unmet = not encrypts and "REQUIRED" in (asked.get("encryption"), asked.get("integrity"))
    subsystem = asked.get("subsystem", "")
    return Caller(identity, levels, token, on_loopback, *commands, target, unmet, subsystem)


async def admit(connection: CedarConnection, identity: str) -> None:
    connection.reader.limit = MAX_MESSAGE
    verdict = ClassAd({"ReturnCode": "AUTHORIZED", "User": identity})
    verdict.update(Sid="gateway", ValidCommands=str(AUTHENTICATE))
    await connection.send(verdict)


async def deny(connection: CedarConnection, identity: str, why: str) -> None:
    """Clients quote any other return code, so this can refuse any command with a reason."""
    await connection.send(ClassAd({"ReturnCode": f"DENIED: {why}", "User": identity}))


def _policy(
    config: Config, issuer: TokenIssuer, methods: list[str], exchange: KeyExchange | None
) -> ClassAd:
    policy = ClassAd({**_POLICY, "RemoteVersion": version(), "Encryption": "NO", "Integrity": "NO"})
    policy.update(AuthMethods=methods[0], AuthMethodsList=",".join(methods))
    if exchange:
        policy.update(Encryption="YES", Integrity="YES", ECDHPublicKey=exchange.public)
        policy.update(CryptoMethods="AES", CryptoMethodsList="AES")
        policy["TrustDomain"] = config.text("TRUST_DOMAIN")
        policy["IssuerKeys"] = ",".join(issuer.keyring.names())
    return policy


async def _identify(
    host: Host, connection: CedarConnection, issuer: TokenIssuer, allowed: int
) -> str | Token:
    """A user of this host, or a token. FS fails at the far end of a tunnel, and a token is next."""
    usable = (await connection.receive()).integer() & allowed
    if usable & FS_METHOD:
        await connection.send(FS_METHOD)
        user = await _owner_of_new_folder(host, connection)
        await connection.send(-1 if user is None else 0)
        if user is not None:
            return user
        if not usable & TOKEN_METHOD:
            raise Refused(Cause.AUTHENTICATION, f"no known user made the folder in {FS_DIRECTORY}")
        usable = (await connection.receive()).integer() & TOKEN_METHOD
    await connection.send(usable)
    if not usable:
        raise Refused(Cause.AUTHENTICATION, "the client has no token for this pool")
    return await proven_token(host, connection, issuer)


async def _owner_of_new_folder(host: Host, connection: CedarConnection) -> str | None:
    # Clients check that the name has our address, so that no other server can relay it to them.
    address = _loopback_address(host)
    folder = f"{FS_DIRECTORY}/FS_{address.host}_{address.port}_{host.random.randbytes(16).hex()}"
    await connection.send(folder)
    if (await connection.receive()).integer() != 0:
        return None

    def owner() -> str | None:
        with contextlib.suppress(OSError, KeyError):
            found, own = os.lstat(folder), host.accounts.own
            if found.st_mode == stat.S_IFDIR | 0o700 and found.st_nlink <= 2:
                return own.name if found.st_uid == own.uid else pwd.getpwuid(found.st_uid).pw_name
        return None

    return await host.disk.run_blocking(owner)


def _loopback_address(host: Host) -> Address:
    return Address(LOOPBACK, host.network.address.port)


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 10 else -1
