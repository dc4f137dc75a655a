"""Following a job event log from any offset, in the shape of `htcondor2.JobEventLog`."""

import math
import os
import re
import stat
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, BinaryIO, Self

from minicondor.errors import MinicondorError
from minicondor.eventlog.event_types import JobEventType
from minicondor.eventlog.file_watch import FileWatch

_CHUNK = 1 << 18
_END = re.compile(rb"\n\.\.\.\r?\n")
_HEADER = re.compile(
    r"\s*(\d{3}) \((\d{1,10})\.(-?\d{1,10})\.(-?\d{1,10})\) "
    r"((?:\d{4}-\d\d-\d\d[ T]|\d\d/\d\d )\d\d:\d\d:\d\d(?:\.\d+)?Z?) "
)
_TYPES = {kind.value: kind for kind in JobEventType}


class EventLogError(MinicondorError):
    """A log cannot be opened, or holds something that is not an event."""


class JobEvent(Mapping[str, Any]):
    """One event: a case-insensitive mapping of its details, which are parsed on first use."""

    def __init__(self, header: re.Match[str]) -> None:
        self._header = header
        self.type = _TYPES.get(int(header[1]), JobEventType.NONE)
        self.cluster = int(header[2])
        self.proc = int(header[3])

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read one event, as `events.render` gives it."""
        if header := _HEADER.match(text.removesuffix("...\n")):
            return cls(header)
        raise EventLogError(f"this is not a job event: {text[:60]!r}")

    @property
    def subproc(self) -> int:
        return int(self._header[4])

    @property
    def timestamp(self) -> int:
        from datetime import datetime

        return int(datetime.fromisoformat(self._iso_time()).timestamp())

    def __getitem__(self, name: str) -> Any:
        try:
            return self._fields[name.lower()][1]
        except KeyError:
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self._fields.values())

    def __len__(self) -> int:
        return len(self._fields)

    def __str__(self) -> str:
        return self._header.string.lstrip()

    def __repr__(self) -> str:
        return (
            f"JobEvent(type={self.type}, cluster={self.cluster}, proc={self.proc}, "
            f"timestamp={self.timestamp})"
        )

    @cached_property
    def _fields(self) -> dict[str, tuple[str, Any]]:
        from minicondor.eventlog.fields import read_fields  # the header is often enough

        code = int(self._header[1])
        fields = read_fields(code, self._header.string[self._header.end() :])
        fields.update(EventTypeNumber=code, EventTime=self._iso_time(), Cluster=self.cluster)
        fields.update(Subproc=self.subproc, **{"Proc": self.proc} if self.proc >= 0 else {})
        return {name.lower(): (name, value) for name, value in fields.items()}

    def _iso_time(self) -> str:
        stamp = self._header[5].replace(" ", "T")
        if "/" in stamp:  # the old form has no year
            return f"{time.localtime().tm_year}-{stamp.replace('/', '-')}"
        return stamp


class JobEventLog:
    """An iterator over a log's events, which can go on after it has stopped.

    `offset` is where the next event starts. Giving it to a new reader, or pickling this one,
    resumes there. A log that is replaced or emptied is read again from its start. Damage raises
    EventLogError once, and reading can then go on behind it.
    """

    def __init__(self, filename: str | os.PathLike[str], offset: int = 0) -> None:
        self._path = os.path.abspath(filename)
        self._deadline = math.inf
        self._watch: FileWatch | None = None
        self._records: deque[bytes] = deque()
        self._unfinished = b""
        self.offset = offset
        try:
            self._file = _open(self._path)
        except OSError as error:
            raise EventLogError(f"cannot read the log {filename}: {error.strerror}") from None
        self._file.seek(offset)

    def events(self, stop_after: float | None = None) -> Self:
        """Iterate, waiting for new events until `stop_after` seconds from now; None is for ever."""
        self._deadline = math.inf if stop_after is None else time.monotonic() + stop_after
        return self

    def close(self) -> None:
        self._file.close()
        self._records.clear()
        self._watch = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> JobEvent:
        while not self._records:
            if self._file.closed or not (self._read() or self._start_over() or self._wait()):
                raise StopIteration
        record = self._records.popleft()
        self.offset += len(record)
        text = record[: record.rindex(b"...")].decode(errors="surrogateescape")
        if header := _HEADER.match(text.replace("\r\n", "\n")):
            return JobEvent(header)
        start = self.offset - len(record)
        line = os.pread(self._file.fileno(), start, 0).count(b"\n") + 1
        raise EventLogError(f"{self._path}, line {line}: this is not a job event: {text[:60]!r}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def __reduce__(self) -> tuple[type[Self], tuple[str, int]]:
        return type(self), (self._path, self.offset)

    def _read(self) -> bool:
        more = self._file.read(_CHUNK)
        data = self._unfinished + more
        start = 0
        for end in _END.finditer(data):
            self._records.append(data[start : end.end()])
            start = end.end()
        self._unfinished = data[start:]
        if len(more) == _CHUNK:
            return True
        # The next writer may replace a torn event at the end, so that is read again.
        self._file.seek(-len(self._unfinished), os.SEEK_CUR)
        self._unfinished = b""
        return start > 0

    def _start_over(self) -> bool:
        try:
            now = os.stat(self._path)
            same = os.path.samestat(now, os.fstat(self._file.fileno()))
            if same and now.st_size >= self._file.tell():
                return False
            replacement = _open(self._path)
        except OSError:
            return False  # its writer will make it again
        self.close()
        self._file, self._unfinished, self.offset = replacement, b"", 0
        return True

    def _wait(self) -> bool:
        left = self._deadline - time.monotonic()
        if left <= 0:
            return False
        if self._watch is None:
            self._watch = FileWatch(self._path)  # then look again: a write may just have come
        else:
            self._watch.wait(left)
        return True


def new_events(log: JobEventLog, warn: Callable[[str], object]) -> Iterator[JobEvent]:
    """Those that are in the log now. Damage is reported and skipped."""
    while True:
        try:
            yield from log.events(0)
            return
        except EventLogError as damage:
            warn(str(damage))


def _open(path: str) -> BinaryIO:
    mode = os.stat(path).st_mode
    if not (stat.S_ISREG(mode) or path == os.devnull):
        raise OSError(0, "it is not an ordinary file")
    return open(path, "rb", buffering=0)
