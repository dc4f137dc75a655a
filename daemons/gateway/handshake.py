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
MEETING_PLACE = "/tmp"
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
    dialled: str
    """The address that the client was given for us."""
    needs_encryption: bool


async def authenticate(host: Host, line: CedarConnection) -> Caller:
    """The client then waits for `admit` or `turn_away`."""
    opening = await line.receive()
    if opening.integer() != AUTHENTICATE:
        raise ProtocolError("the client does not authenticate")
    wishes = opening.ad()
    await line.send(ClassAd({**_POLICY, "RemoteVersion": version()}))
    await line.send(method := (await line.receive()).integer() & FS_METHOD)
    if not method:
        raise Refused(Cause.AUTHENTICATION, "the client does not offer the FS method")
    user = await _owner_of_new_folder(host, line)
    await line.send(-1 if user is None else 0)
    if user is None:
        raise Refused(Cause.AUTHENTICATION, f"no known user made the folder in {MEETING_PLACE}")
    await line.send(0)  # no key follows
    demands = (wishes.text("Encryption"), wishes.text("Integrity"))
    if (command := wishes.integer("Command", -1)) == AUTHENTICATE:
        # The command itself would follow by UDP. `condor_release` asks for a reschedule so.
        command = wishes.integer("AuthCommand", command)
    return Caller(user, command, wishes.text("ConnectSinful", ""), "REQUIRED" in demands)


async def admit(line: CedarConnection, identity: str) -> None:
    line.reader.limit = MAX_MESSAGE
    verdict = ClassAd({"ReturnCode": "AUTHORIZED", "User": identity})
    verdict.update(Sid="gateway", ValidCommands=str(AUTHENTICATE))
    await line.send(verdict)


async def turn_away(line: CedarConnection, identity: str, why: str) -> None:
    """Clients quote any other return code, so this is how every command can be refused in words."""
    await line.send(ClassAd({"ReturnCode": f"DENIED: {why}", "User": identity}))


async def _owner_of_new_folder(host: Host, line: CedarConnection) -> str | None:
    # Clients check that the name has our address, so that no other server can relay it to them.
    address = host.network.address
    folder = f"{MEETING_PLACE}/FS_{address.host}_{address.port}_{host.random.randbytes(16).hex()}"
    await line.send(folder)
    if (await line.receive()).integer() != 0:
        return None

    def owner() -> str | None:
        with contextlib.suppress(OSError, KeyError):
            found, own = os.lstat(folder), host.accounts.own
            if found.st_mode == stat.S_IFDIR | 0o700 and found.st_nlink <= 2:
                return own.name if found.st_uid == own.uid else pwd.getpwuid(found.st_uid).pw_name
        return None

    return await host.disk.run_blocking(owner)
