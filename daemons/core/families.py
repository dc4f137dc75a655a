"""The part of the Host that runs other people's programs.

A *family* is a process and everything that it starts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from minicondor.model.accounts import Account
from minicondor.model.jobs import HoldCode
from minicondor.wire.runs import Exited, RunId


@dataclass(frozen=True)
class Launch:
    executable: str
    arguments: Sequence[str]
    environment: Mapping[str, str]
    folder: str
    user: Account
    stdin: str = "/dev/null"
    stdout: str = "/dev/null"
    stderr: str = "/dev/null"
    run: RunId | None = None
    """Set for a job itself, and not for the plugins and hooks around it."""
    appends: bool = False
    """Whether what stdout and stderr already hold is kept."""


class CannotStart(Exception):
    def __init__(self, code: HoldCode, errno: int, reason: str) -> None:
        super().__init__(reason)
        self.code = code
        self.errno = errno


class Usage(NamedTuple):
    user_seconds: float = 0.0
    system_seconds: float = 0.0
    peak_memory_kib: int = 0
    processes: int = 0

    def then(self, later: "Usage") -> "Usage":
        """Of a job that was started again."""
        return later._replace(
            user_seconds=self.user_seconds + later.user_seconds,
            system_seconds=self.system_seconds + later.system_seconds,
            peak_memory_kib=max(self.peak_memory_kib, later.peak_memory_kib),
        )


class Family(Protocol):
    async def wait(self) -> Exited:
        """Wait for the first process to end."""

    async def signal(self, number: int) -> None:
        """Signal the first process."""

    async def freeze(self, frozen: bool) -> None: ...

    async def usage(self) -> Usage: ...

    async def kill(self) -> None:
        """Send SIGKILL to every member."""

    async def close(self) -> Usage:
        """Kill whatever is left, wait until it is gone, and give the final usage."""


class Families(Protocol):
    async def start(self, launch: Launch) -> Family:
        """Raises CannotStart."""

    async def clear(self, process_name: str) -> None:
        """Kill every family that a dead process of the pool left behind."""
