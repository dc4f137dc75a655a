"""How minicondor names itself to programs that expect HTCondor."""

import os

from minicondor import __version__


def version() -> str:
    """The HTCondor release whose behaviour we follow, which is what clients test, then our own."""
    return f"$CondorVersion: 23.9.6 2024-08-08 BuildID: minicondor-{__version__} $"


def platform() -> str:
    system = os.uname()
    return f"$CondorPlatform: {system.machine.upper()}-{system.sysname} $"
