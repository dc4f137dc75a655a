"""The Host: a daemon's only way to reach the world.

`linux` provides the real one and `simulation` one on a virtual clock, so the same daemon code
runs on both. Durations come from trio's own clock; only the time of day comes from here. Whatever
another process could notice is `async`, so that the simulation can freeze a daemon at any point.
"""

import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, Protocol, TypeVar

import trio

from minicondor.classad import World
from minicondor.config import Config
from minicondor.model.accounts import Account
from minicondor.model.jobs import JobId
from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import Level
from minicondor.trace.ring_buffer import RingBuffer
from minicondor.wire.address import Address
from minicondor.wire.message import Message

from .process_families import ProcessFamilies, Recovery

T = TypeVar("T")


class Link(NamedTuple):
    """An encrypted or local byte stream whose peer is not yet authenticated."""

    stream: trio.abc.Stream
    certificate_hash: bytes
    local_user: str | None = None
    """On a Unix socket, the user as the kernel reports it."""
    origin: str = ""
    """The IP address that a caller calls from."""


class JobListener(NamedTuple):
    address: Address
    accept: Callable[[], Awaitable[trio.abc.Stream]]
    close: Callable[[], None]


class Network(Protocol):
    @property
    def address(self) -> Address:
        """Where this process listens."""

    async def accept(self) -> Callable[[], Awaitable[Link]]:
        """Accept a connection. Awaiting the result does the TLS handshake, which may be slow."""

    async def connect(self, address: Address) -> trio.abc.Stream:
        """A bare connection. Raises OSError or trio.BrokenResourceError if nobody answers."""

    async def secure(self, stream: trio.abc.Stream) -> Link:
        """Set up TLS on a bare connection, as the client. If that fails, it is closed."""

    def unwrap_tls(self, link: Link) -> trio.abc.Stream:
        """The connection under the link, which is not to be used again."""

    async def listen_for_jobs(self, port: int) -> JobListener:
        """Open a plain port on the loopback interface: this one if it is free, or else any."""


class Process(Protocol):
    """Another process of the pool on this host. It need not be our child."""

    @property
    def name(self) -> str: ...

    @property
    def address(self) -> Address | None: ...

    def time_left(self) -> float:
        """Seconds until its latest keep-alive runs out."""

    async def wait(self) -> None: ...

    async def ask_to_stop(self) -> None: ...

    async def kill(self) -> None:
        """Returns when it is gone."""


class Resource(Enum):
    PROCESSES = "processes"
    FILES = "open files"
    PORTS = "TCP ports"
    MEMORY = "memory"


class Headroom(NamedTuple):
    """What is left under one of the host's limits. Memory is in MiB, and files are our own."""

    resource: Resource
    free: int
    remedy: str


class Processes(Protocol):
    """Processes have names, such as `schedd` or `starter.ID`. No two alive share one."""

    async def spawn(
        self,
        name: str,
        config: Config,
        spawn_args: Message | None = None,
        user: Account | None = None,
    ) -> Process:
        """Start the daemon that `name` begins with. It listens by the time this returns."""

    def find(self, name: str) -> Process | None: ...

    def find_all(self, kind: str) -> list[Process]:
        """Every process of a kind other than our own."""

    def load_average(self) -> float:
        """How many processes of this host, ours or not, wanted a core in the last minute."""

    def headroom(self) -> list[Headroom]: ...

    def open_files_limit(self) -> int: ...

    def reread_config(self) -> Config:
        """This host's configuration as its files have it now."""

    async def keep_alive(self, seconds: float) -> None:
        """Tell whoever watches this process to kill it unless it calls again in time."""

    def request_stop(self) -> None:
        """Ask this very process to stop."""

    async def stop_requested(self) -> None:
        """Wait until this process is asked to stop."""

    async def fast_stop_requested(self) -> None:
        """Wait until a fast shutdown, which kills jobs at once, is requested."""


class Disk(Protocol):
    async def run_blocking(self, work: Callable[[], T]) -> T:
        """Do blocking work on the daemon's own files."""

    async def run_abandonable(self, work: Callable[[], T], limiter: trio.CapacityLimiter) -> T:
        """Wait for an outside service. If cancelled, the work goes on and still holds `limiter`."""

    async def run_as_user(self, user: Account, work: Callable[[], T]) -> T:
        """Do blocking work on a user's files, with that user's rights. It may never return."""

    async def run_as_user_inline(self, user: Account, work: Callable[[], T]) -> T:
        """The same, for a few calls on this host's own disk that are not worth a thread."""


class Accounts(Protocol):
    @property
    def own(self) -> Account: ...

    def find(self, name: str) -> Account | None: ...

    def is_taken(self, id: int) -> bool:
        """Whether a user or a group has this number."""


class Log(Protocol):
    @property
    def trace(self) -> RingBuffer | None: ...

    def info(self, text: str) -> None: ...

    def bug(self, text: str, error: BaseException) -> None:
        """Record an exception that nobody expected. The simulation fails on it."""

    def message(self, sender: str, receiver: str, message: Message, job: JobId | None) -> None:
        """Called for each message that is sent. Only the simulation uses it."""


@dataclass(frozen=True)
class Host:
    name: str
    """This process's name."""
    now: Callable[[], float]
    random: random.Random
    network: Network
    processes: Processes
    families: ProcessFamilies
    recovery: Recovery
    disk: Disk
    accounts: Accounts
    log: Log
    cpu_time: Callable[[], float] = float
    """The seconds of CPU time that this process has used. A simulated one uses none."""

    @property
    def world(self) -> World:
        """Where ClassAd expressions get `time()` and `random()`."""
        return World(self.now, self.random.random)

    def new_capability(self, purpose: Level, subject: str) -> Capability:
        return Capability(purpose, subject, Secret(self.random.randbytes(32)))


class Program(NamedTuple):
    """One kind of daemon."""

    main: Callable[[Host, Config, bytes], Awaitable[None]]
    """The daemon's main function. The last argument is its spawn args, encoded."""
    fixed_port: Callable[[Config], int] = lambda config: 0
    """The port that the configuration gives it, if any."""
    listens: bool = True
    serves_tools: bool = False
    spawns: bool = False
    plaintext: bool = False
    """It listens without TLS, having security of its own, and always on loopback as well."""
    has_watchdog: bool = False
    """Its parent enforces its claims' leases, and keeps its jobs' exit statuses if it dies."""


def kind_of(process_name: str) -> str:
    return process_name.partition(".")[0]
