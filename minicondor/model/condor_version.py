"""How minicondor names itself to programs that expect HTCondor."""

import os

from minicondor import HTCONDOR_VERSION, __version__


def version() -> str:
    """HTCondor's version, and then our own."""
    return f"$CondorVersion: {HTCONDOR_VERSION} 2024-08-08 BuildID: minicondor-{__version__} $"


def platform() -> str:
    system = os.uname()
    return f"$CondorPlatform: {system.machine.upper()}-{system.sysname} $"
