"""The identities that a pool gives to hosts, and how far it trusts a schedd that has one.

A user is `NAME@DOMAIN`. A host is `ROLE+NAME@DOMAIN`, and a pilot `pilot+ID+NAME@DOMAIN`, which
ends in the identity of its owner. The machines of an annex are pilots whose ID is `LAUNCH.ANNEX`.
"""

import re
from enum import Enum, StrEnum, auto

from minicondor.config import Config
from minicondor.security.levels import Level

DAEMON_USER = "condor"
HOST_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")
ANNEX_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"


class Role(StrEnum):
    EXECUTE = "execute"
    SUBMIT = "submit"
    FLOCK = "flock"
    PILOT = "pilot"


ROLE_LEVELS = {
    Role.EXECUTE: (Level.ADVERTISE_STARTD, Level.ADVERTISE_MASTER),
    Role.SUBMIT: (Level.ADVERTISE_SCHEDD, Level.ADVERTISE_MASTER),
    Role.FLOCK: (Level.ADVERTISE_SCHEDD,),
    Role.PILOT: (Level.ADVERTISE_STARTD, Level.ADVERTISE_MASTER),
}


class Trust(Enum):
    """The users as whom a schedd may run jobs."""

    NOBODY = auto()
    USERS = auto()  # all of UID_DOMAIN but root
    EVERYBODY = auto()


def trust_in(schedd: str, config: Config) -> Trust:
    name, _, domain = schedd.rpartition("@")
    if domain != config.text("TRUST_DOMAIN"):
        return Trust.NOBODY
    if name == DAEMON_USER:
        return Trust.EVERYBODY
    return Trust.USERS if name.startswith(f"{Role.SUBMIT}+") else Trust.NOBODY


def pilot_of(identity: str) -> tuple[str, str] | None:
    """If this is a pilot, its id and its owner."""
    role, _, rest = identity.partition("+")
    id, _, owner = rest.partition("+")
    return (id, owner) if role == Role.PILOT and owner else None


def annex_of(id: str) -> str:
    """The name of the annex that a pilot of this id belongs to, if any."""
    return id.partition(".")[2]


def pilot_host(id: str, instance: str = "") -> str:
    """The only host name under which a pilot may advertise. An annex has one for each instance."""
    launch, _, annex = id.partition(".")
    return f"{instance}.annex-{launch}" if annex else f"{Role.PILOT}-{id}"
