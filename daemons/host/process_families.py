"""The part of the Host that runs jobs and other programs.

A *family* is a process and everything that it starts.
"""

import os
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import trio

from minicondor.model.accounts import Account
from minicondor.model.jobs import HoldCode
from minicondor.wire.job_access import TerminalSize
from minicondor.wire.runs import Exited, RunId

CLEANUP_TIMEOUT = 20.0


class Limits(NamedTuple):
    """For a whole family. Zero stands for no limit."""

    memory_mib: int = 0
    swap_mib: int = 0
    """Beyond its memory; here zero does mean none."""
    cpus: int = 0
    """Its share of a busy machine."""
    cpus_are_cap: bool = False
    processes: int = 0
    cores: Sequence[int] = ()
    """To bind it to, numbered from 0 among those that the starter may use."""


NO_LIMITS = Limits()


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


class PrivateFolders(NamedTuple):
    """Each of `hidden`, such as /tmp, is replaced by the folder of that name under `store`."""

    store: str
    hidden: Sequence[str]
    visible: Sequence[str] = ()
    """Paths that stay where they are, even below a hidden folder."""

    def hides(self, path: str) -> bool:
        return any(is_within(path, folder) for folder in self.hidden)

    def locate(self, path: str) -> str:
        """Where the host keeps what the family sees at this path."""
        plain = os.path.normpath(path)
        if not self.hides(plain) or any(
            is_within(plain, each) and self.hides(os.path.dirname(each)) for each in self.visible
        ):
            return path
        return self.store + plain


class Container(NamedTuple):
    """One that Docker or Podman keeps, and that would outlast a family's processes."""

    id: str
    removal: Sequence[str]
    """The command that is run once the family, or its parent, is dead."""


@dataclass(frozen=True)
class ProcessSpec:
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
    limits: Limits = NO_LIMITS
    private: PrivateFolders | None = None
    container: Container | None = None
    streams_owner: Account | None = None
    """Whose rights open the standard streams, if not `user`'s."""
    streams_are_local: bool = False
    """Opening them cannot stall on somebody's file server."""
    program_is_local: bool = False
    """Nor can reading the executable, or entering the folder."""


class CannotStart(Exception):
    def __init__(self, code: HoldCode, errno: int, reason: str) -> None:
        super().__init__(reason)
        self.code = code
        self.errno = errno


class CannotPrepare(CannotStart):
    """The host could not set up the process's environment. The program is not at fault."""

    def __init__(self, errno: int, reason: str) -> None:
        super().__init__(HoldCode.FAILED_TO_CREATE_PROCESS, errno, reason)


class ExitStatusLost(Exception):
    """An adopted job has ended, or must end, and the watchdog that kept its status is gone."""


class Usage(NamedTuple):
    user_seconds: float = 0.0
    system_seconds: float = 0.0
    peak_memory_kib: int = 0
    processes: int = 0
    out_of_memory: bool = False
    """Whether the family was killed for that."""
    too_many_processes: bool = False
    handles_sigterm: bool = False
    """Whether its first process was seen to catch or ignore SIGTERM."""
    mapped_files_kib: int = 0
    """The peak size of memory-mapped files, which `peak_memory_kib` leaves out."""

    def plus(self, later: "Usage") -> "Usage":
        """The total usage of a job that was started again."""
        return later._replace(
            user_seconds=self.user_seconds + later.user_seconds,
            system_seconds=self.system_seconds + later.system_seconds,
            peak_memory_kib=max(self.peak_memory_kib, later.peak_memory_kib),
        )


class CgroupSupport(NamedTuple):
    """What this host's kernel enforces. Other limits are polled, or not enforced."""

    cgroups: bool = False
    controllers: frozenset[str] = frozenset()
    obstacle: str = ""
    """Why some support is missing."""


class CommandResult(NamedTuple):
    status: int
    output: str = ""
    errors: str = ""

    @property
    def error_line(self) -> str:
        lines = (self.errors.strip() or self.output.strip()).splitlines()
        return " ".join(lines[-1].split())[:500] if lines else f"exit status {self.status}"


NOT_INSTALLED, TIMED_OUT = -1000, -1001
"""Statuses of a command that gave no result."""


class AttachedProcess(Protocol):
    """A process that has joined a family, and whose standard streams we hold."""

    async def write(self, data: bytes) -> None:
        """Empty bytes close its input."""

    async def read(self, *, errors: bool) -> bytes:
        """No bytes at the end. On a terminal, nothing comes as errors."""

    def resize(self, size: TerminalSize) -> None: ...

    async def wait(self) -> Exited: ...

    async def close(self) -> None:
        """Close its streams, and end it with SIGHUP, then SIGKILL."""


class ProcessFamily(Protocol):
    @property
    def container_id(self) -> str: ...

    async def wait(self) -> Exited:
        """Wait for the first process to end. Meanwhile, a family over its limits is killed."""

    async def ends_within(self, seconds: float) -> bool:
        """Whether the first process does."""

    async def attach(
        self, spec: ProcessSpec, terminal: TerminalSize | None, *, nested: bool
    ) -> AttachedProcess:
        """Start a process within the family's limits and private folders, or raise CannotStart.

        With `nested` it also enters the container that the family has made for itself.
        EAGAIN says that the family is not running just now.
        """

    async def signal(self, number: int) -> None:
        """Signal the first process."""

    async def freeze(self, frozen: bool) -> None: ...

    async def usage(self) -> Usage: ...

    async def kill(self) -> None:
        """Send SIGKILL to every member."""

    async def close(self) -> Usage:
        """Kill whatever is left, wait until it is gone, and give the final usage."""


class SavedClaim(NamedTuple):
    deadline: float
    entries: list[bytes]


class ClaimJournal(Protocol):
    """What a claim's next starter must know. It outlasts any process, but not a reboot.

    A starter's supervisor creates it, and it exists for as long as the claim may have processes.
    Deadlines are on trio's clock.
    """

    def create(self, entry: bytes, deadline: float) -> None:
        """Raises OSError."""

    def exists(self) -> bool: ...

    def can_resume(self) -> bool:
        """Whether its lease holds, and it has been neither invalidated nor left incomplete."""

    def open(self) -> SavedClaim | None:
        """For the starter, before it writes. None unless the claim can be resumed."""

    def append(self, entry: bytes, *, restart: bool = False) -> None:
        """`restart` first drops every entry but the first. An entry holds no line break."""

    async def set_deadline(self, deadline: float) -> None:
        """Have the starter's watchdog kill the claim's families just after then.

        That holds even if the starter is frozen or dead by then. Each call replaces the last.
        """

    def forget_job(self) -> None:
        """From now on `adopt` finds only a job that is started later."""

    def invalidate(self) -> None:
        """No starter will resume the claim."""

    def remove(self) -> None: ...


class ProcessFamilies(Protocol):
    async def start(self, spec: ProcessSpec) -> ProcessFamily:
        """Raises CannotStart."""

    async def run_command(
        self, command: Sequence[str], user: Account, seconds: float
    ) -> CommandResult:
        """Run a program that the administrator chose, in our environment. Captures its output."""

    def cgroup_support(self) -> CgroupSupport: ...


class Recovery(Protocol):
    """What a process of the pool leaves when it dies: its claims' journals, and its families."""

    def claims_of(self, starter: str) -> list[str]:
        """The claims that have a journal with the starter of this name."""

    def journal(self, starter: str, claim: str) -> ClaimJournal: ...

    def for_claim(self, journal: ClaimJournal) -> "ClaimFamilies": ...

    async def kill_orphans(self, process_name: str) -> None:
        """Kill every family that a dead process of the pool left, and remove its journals."""


class ClaimFamilies(ProcessFamilies, Protocol):
    """Starts families that belong to one claim, whichever process serves it."""

    async def adopt(self, spec: ProcessSpec) -> ProcessFamily | None:
        """The job that a dead starter started, running or ended. None if it had not got that far.

        Waiting for it may raise ExitStatusLost.
        """

    def assume_empty(self) -> None:
        """No earlier starter has left a process of the claim, so `kill_all` need not search."""

    async def kill_all(self) -> None:
        """Returns when every process and container of the claim is gone."""


async def run_with_timeout(
    families: ProcessFamilies, spec: ProcessSpec, seconds: float, stop_time: float = 0
) -> Exited | None:
    """Run a family to its end; None on timeout. None of its processes outlives this call.

    With a `stop_time`, one that is cut short gets SIGTERM that long before it is killed.
    """
    family, exited = await families.start(spec), None
    try:
        with trio.move_on_after(seconds):
            exited = await family.wait()
        return exited
    finally:
        with trio.move_on_after(CLEANUP_TIMEOUT, shield=True):
            if stop_time and exited is None:
                await family.signal(signal.SIGTERM)
                await family.ends_within(stop_time)
            await family.close()
