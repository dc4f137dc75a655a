"""The journal of a run: a line of JSON for each change, from which a killed DAGMan resumes.

A node's latest record gives its state. A job's cluster is recorded before the job is
submitted, so no job can exist that the journal does not know.
"""

import json
import os
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import NamedTuple

import msgspec
from msgspec import Struct

from minicondor.atomic import replace_file
from minicondor.dag.files import DagFiles
from minicondor.errors import MinicondorError

FORMAT = 1


class State(IntEnum):
    """A node's state, under its name and number in HTCondor's node status file."""

    NOT_READY = 0
    READY = 1
    PRERUN = 2
    SUBMITTED = 3
    POSTRUN = 4
    DONE = 5
    ERROR = 6
    FUTILE = 7
    """It can never run, because an ancestor has failed."""


class Status(IntEnum):
    """`DAG_Status`."""

    OK = 0
    ERROR = 1
    NODE_FAILED = 2
    ABORTED = 3
    REMOVED = 4
    HALTED = 6


class Step(StrEnum):
    """A part of a node that can fail."""

    PRE = "PRE"
    SUBMIT = "submit"
    JOB = "job"
    POST = "POST"


class Began(Struct, tag=True):
    job: str
    """The GlobalJobId of DAGMan's own job."""
    rescue: int
    """The number of the rescue file that this run would write."""
    format: int = FORMAT
    from_rescue: int = 0
    """The number of the rescue file that it began from."""


class Record(Struct, tag=True, omit_defaults=True):
    """One node's state."""

    name: str
    state: State = State.NOT_READY
    retry: int = 0
    pre_return: int = -1
    cluster: int = -1
    jobs: int = 0
    log_offset: int = 0
    """The size of the nodes' log before the job was submitted."""
    returns: tuple[int | None, ...] = ()
    """How each job ended, by ProcId, while the POST script needs that. None stands for removed."""
    job_return: int = 0
    host: str = ""
    detail: str = ""
    failed_step: Step | None = None
    failed_proc: int = -1
    """The first of its jobs that failed, if the jobs failed as a whole."""
    provisioned: bool = False
    """Whether this is the PROVISIONER node, and it has let the others start."""


class Failure(NamedTuple):
    """Why a node failed."""

    node: str
    cause: Step | None
    """None only in the journal of an older version."""
    job: str | None
    """As 12.3: the job that failed, or else the node's first. None if it had none."""
    reason: str

    @classmethod
    def of(cls, record: Record) -> "Failure":
        had_job = record.jobs > 0 and record.failed_step is not Step.SUBMIT
        job = f"{record.cluster}.{max(record.failed_proc, 0)}" if had_job else None
        return cls(record.name, record.failed_step, job, record.detail)


class Stopped(Struct, tag=True):
    """Nothing more will start, except the FINAL node."""

    status: Status
    exit_code: int


class Ended(Struct, tag=True):
    exit_code: int


Entry = Began | Record | Stopped | Ended


@dataclass
class JournalContents:
    """What a journal says."""

    began: Began
    records: dict[str, Record] = field(default_factory=dict)
    stopped: Stopped | None = None
    ended: Ended | None = None


def read_journal(path: str) -> JournalContents | None:
    try:
        with open(path, "rb") as file:
            # What follows the last line break was being written at a crash.
            lines = file.read().split(b"\n")[:-1]
    except FileNotFoundError:
        return None
    past = None
    for number, line in enumerate(lines, 1):
        try:
            entry = msgspec.convert(json.loads(line), Entry)
        except ValueError:
            entry = None
        match entry:
            case Began(format=written) if written == FORMAT:
                past = JournalContents(entry)
            case Record() if past:
                past.records[entry.name] = entry
            case Stopped() if past:
                past.stopped = entry
            case Ended() if past:
                past.ended = entry
            case _:
                raise MinicondorError(
                    f"{path}, line {number}: this is damaged, or from a newer minicondor; "
                    "delete the file to go on from the latest rescue file, or use -force"
                )
    return past


def read_states(files: DagFiles) -> dict[str, State]:
    """The state of each node in the present or latest run; empty before the first."""
    past = read_journal(files.journal)
    return {name: record.state for name, record in past.records.items()} if past else {}


def read_failures(files: DagFiles) -> list[Failure]:
    """The failed nodes of the present or latest run."""
    past = read_journal(files.journal)
    records = past.records.values() if past else ()
    return [Failure.of(record) for record in records if record.state is State.ERROR]


class Journal:
    def __init__(self, path: str, entries: Iterable[Entry]) -> None:
        replace_file(path, _text(entries), sync=True)
        self._file = os.open(path, os.O_WRONLY)
        weakref.finalize(self, os.close, self._file)
        self._synced = self._written = os.fstat(self._file).st_size
        self._unsynced = bytearray()

    def add(self, entries: Iterable[Entry]) -> None:
        """The next `flush` writes them."""
        self._unsynced += _text(entries).encode()

    def flush(self, *, sync: bool = False) -> None:
        """May be called again after it has failed."""
        try:
            while rest := self._unsynced[self._written - self._synced :]:
                self._written += os.pwrite(self._file, rest, self._written)
            if sync:
                os.fsync(self._file)
        except OSError:
            # NFS reports a full disk late, so any write since the last sync may be lost.
            self._written = self._synced
            raise
        if sync:
            self._synced = self._written
            self._unsynced.clear()


def _text(entries: Iterable[Entry]) -> str:
    # msgspec's own encoder refuses names that are not UTF-8.
    return "".join(f"{json.dumps(msgspec.to_builtins(entry))}\n" for entry in entries)
