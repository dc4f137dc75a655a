"""What a starter writes down about a claim's current run, so that its successor can carry on.

Each entry is written before anybody else can learn what it says.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.wire.claims import SlotOrders
from minicondor.wire.codec import decode, encode
from minicondor.wire.message import Message, ProtocolError
from minicondor.wire.runs import Exited, Failed, Note, Orders, RunEnded, RunJob
from minicondor.wire.spawn_args import ClaimSpec

from ..host.interface import Host
from ..host.process_families import ClaimJournal, Usage
from .sandbox_files import Stamps


class ChirpAccess(NamedTuple):
    host: str
    port: int
    cookie: str


class RunBegan(Message):
    request: RunJob
    serial: int
    """Counts the claim's runs."""
    time: float
    chirp: ChirpAccess
    previous: RunEnded | None = None
    """The report of the run before, if this one was sent ahead: the schedd may not have it yet."""


class SandboxState(NamedTuple):
    """What the input transfer has left in the starter's memory."""

    inputs: Stamps
    at_start: Stamps
    resumes: bool
    statistics: ClassAd


class Executing(Message):
    """The inputs are in place, and the job is about to be started."""

    sandbox: SandboxState
    time: float
    overrides: ClassAd | None = None


class Executed(Message):
    """The job's processes are gone."""

    ending: Exited | Failed
    stopped: bool
    """Whether the job had been told to stop."""
    usage: Usage
    results: ClassAd


class DelayedAttributes(Message):
    attributes: ClassAd


@dataclass
class EarlierRun:
    """A run as a dead starter left it."""

    began: RunBegan
    changes: list[Note | Orders | SlotOrders | DelayedAttributes] = field(default_factory=list)
    executing: Executing | None = None
    executed: Executed | None = None
    is_executing: bool = False
    report: RunEnded | None = None


_CHANGES = Note, Orders, SlotOrders, DelayedAttributes
_ENTRIES = ClaimSpec, RunBegan, Executing, Executed, RunEnded, *_CHANGES


@dataclass
class Journal:
    file: ClaimJournal
    spec: ClaimSpec
    lease_expiry: float
    earlier_run: EarlierRun | None

    @classmethod
    def open(cls, host: Host, claim: str) -> "Journal | None":
        """None if the claim is not this starter's to serve."""
        file = host.recovery.journal(host.name, claim)
        if not (saved := file.open()):
            return None
        try:
            spec, *entries = (decode(entry, _ENTRIES) for entry in saved.entries)
        except ProtocolError as error:
            host.log.info(f"cannot read the journal of claim {claim}: {error}")
            file.invalidate()
            return None
        assert isinstance(spec, ClaimSpec)
        return cls(file, spec, saved.deadline, _replay(entries))

    def add(self, entry: Message) -> None:
        if isinstance(entry, Executing):
            self.file.forget_job()
        self.file.append(encode(entry), restart=isinstance(entry, RunBegan))


def _replay(entries: list[Message]) -> EarlierRun | None:
    if not entries or not isinstance(entries[0], RunBegan):
        return None
    run = EarlierRun(entries[0])
    for entry in entries[1:]:
        if isinstance(entry, Executing):
            run.executing, run.is_executing = entry, True
        elif isinstance(entry, Executed):
            run.executed, run.is_executing = entry, False
        elif isinstance(entry, RunEnded):
            run.report = entry
        elif isinstance(entry, _CHANGES):
            run.changes.append(entry)
    return run
