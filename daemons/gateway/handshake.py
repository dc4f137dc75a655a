"""The start of every connection: which command is wanted, and by which user.

The user proves who they are by HTCondor's FS method. We name a folder that does not exist, the
client makes it, and its owner is the caller.
"""

import contextlib
import os
import pwd
import stat
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.model.condor_version import version
from minicondor.wire.message import Cause, ProtocolError, Refused

from ..host.interface import Host
from .cedar import MAX_MESSAGE
from .connection import CedarConnection

AUTHENTICATE = 60010
FS_METHOD = 4
FS_DIRECTORY = "/tmp"
"""Everyone can make a folder here, and nobody can rename another user's."""

# Clients try to resume sessions, with keys. Each of ours has expired before it is announced.
_POLICY = {
    "Authentication": "YES",
    "AuthMethods": "FS",
    "AuthMethodsList": "FS",
    "Encryption": "NO",
    "Integrity": "NO",
    "Enact": "YES",
    "SessionDuration": "-1",
    "SessionLease": 0,
}


class Caller(NamedTuple):
    user: str
    command: int
    connect_address: str
    """The address that the client was given for us."""
    needs_encryption: bool


async def authenticate(host: Host, connection: CedarConnection) -> Caller:
    """The client then waits for `admit` or `deny`."""
    first = await connection.receive()
    if first.integer() != AUTHENTICATE:
        raise ProtocolError("the client does not authenticate")
    client_policy = first.ad()
    await connection.send(ClassAd({**_POLICY, "RemoteVersion": version()}))
    await connection.send(method := (await connection.receive()).integer() & FS_METHOD)
    if not method:
        raise Refused(Cause.AUTHENTICATION, "the client does not offer the FS method")
    user = await _owner_of_new_folder(host, connection)
    await connection.send(-1 if user is None else 0)
    if user is None:
        raise Refused(Cause.AUTHENTICATION, f"no known user made the folder in {FS_DIRECTORY}")
    await connection.send(0)  # no key follows
    demands = (client_policy.text("Encryption"), client_policy.text("Integrity"))
    if (command := client_policy.integer("Command", -1)) == AUTHENTICATE:
        # The command itself would follow by UDP. `condor_release` asks for a reschedule so.
        command = client_policy.integer("AuthCommand", command)
    return Caller(user, command, client_policy.text("ConnectSinful", ""), "REQUIRED" in demands)


async def admit(connection: CedarConnection, identity: str) -> None:
    connection.reader.limit = MAX_MESSAGE
    verdict = ClassAd({"ReturnCode": "AUTHORIZED", "User": identity})
    verdict.update(Sid="gateway", ValidCommands=str(AUTHENTICATE))
    await connection.send(verdict)


async def deny(connection: CedarConnection, identity: str, why: str) -> None:
    """Clients quote any other return code, so this can refuse any command with a reason."""
    await connection.send(ClassAd({"ReturnCode": f"DENIED: {why}", "User": identity}))


async def _owner_of_new_folder(host: Host, connection: CedarConnection) -> str | None:
    # Clients check that the name has our address, so that no other server can relay it to them.
    address = host.network.address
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
