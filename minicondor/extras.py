"""Libraries that only some users need, and the line that installs a missing one."""

import importlib.util
import re
import shlex
import sys
from pathlib import Path

from minicondor.errors import MinicondorError


class MissingExtra(MinicondorError):
    """A feature needs a library that a plain install leaves out."""


def require(module: str, extra: str, feature: str) -> None:
    """Call it before importing `module`, which comes with `extra` of pyproject.toml."""
    if importlib.util.find_spec(module) is None:
        raise MissingExtra(f"{feature} needs {module}; install it with: {install_line(extra)}")


def install_line(extra: str) -> str:
    """The command that adds an extra's libraries to the Python that runs this code."""
    from importlib.metadata import requires

    libraries = [
        line.partition(";")[0].strip()
        for line in requires("minicondor") or ()
        if re.search(rf"extra == ['\"]{extra}['\"]", line)
    ]
    # The environments of pipx and uv have no pip.
    if Path(sys.prefix, "pipx_metadata.json").exists():
        installer = ["pipx", "inject", "minicondor"]
    elif Path(sys.prefix, "uv-receipt.toml").exists():
        installer = ["uv", "pip", "install", "--python", sys.executable]
    else:
        installer = [sys.executable, "-m", "pip", "install"]
    return shlex.join(installer + libraries)
