"""`ping`: who a daemon takes you for."""

from collections.abc import Mapping
from typing import Any

from minicondor.classad import ClassAd
from minicondor.config.pool_folder import PoolFolder
from minicondor.errors import MinicondorError
from minicondor.htcondor.daemon_client import DaemonClient
from minicondor.htcondor.remote import call, connect_with_token
from minicondor.security.tokens import Token
from minicondor.wire.address import Address
from minicondor.wire.admin_commands import PING_ANY_LEVEL, PING_NUMBERS

_COMMANDS = {"DC_NOP": PING_ANY_LEVEL} | {str(level): n for level, n in PING_NUMBERS.items()}


class SecurityContext:
    """A token to log in with, in place of those in the user's folder."""

    def __init__(self, token: str | None = None) -> None:
        self.preferred_token = token


def ping(
    location: str | Mapping[str, Any],
    authz: str | None = None,
    security: SecurityContext | None = None,
) -> ClassAd:
    """Log in to a collector or a schedd. Raises unless it grants the level `authz`."""
    if (level := (authz or "DC_NOP").upper()) not in _COMMANDS:
        raise MinicondorError(f"{authz} is not one of {', '.join(_COMMANDS)}")
    ad, pool = (
        {"MyAddress": location} if isinstance(location, str) else location,
        PoolFolder.locate(),
    )
    if "MyAddress" not in ad:
        raise MinicondorError("this ad has no MyAddress; get one from Collector.locate")
    probe = call("daemon", address := Address.parse(ad["MyAddress"]))
    with probe.connection:
        daemon = probe.greeting.daemon
    if security and security.preferred_token:
        token = Token.parse(security.preferred_token.strip())
        with connect_with_token(daemon, address, pool, token) as connection:
            method, welcome = connection.method, connection.welcome
    else:
        peer = DaemonClient.located(daemon, ad, pool)
        method, welcome = peer.with_connection(lambda link: (link.method, link.welcome))
    if level != "DC_NOP" and level not in welcome.levels:
        raise MinicondorError(f"the {daemon} does not give {welcome.identity} the level {level}")
    result = ClassAd({"Authentication": "YES", "AuthMethods": str(method)})
    result.update(AuthCommand=_COMMANDS[level], AuthorizationSucceeded=True)
    result["MyRemoteUserName"] = welcome.identity
    return result
