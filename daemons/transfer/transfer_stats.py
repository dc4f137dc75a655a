"""How much was moved in one direction, and which files took longest."""

import heapq
import stat
from collections import Counter
from typing import Any, NamedTuple

import trio

from minicondor.classad import ClassAd
from minicondor.wire.files import Batch

from .failures import Direction

MAX_FILE_STATS = 100
MAX_REPORT_BYTES = 1 << 15
"""Of plugins' results and calls, which a job's ad keeps."""
CEDAR_PROTOCOL = "cedar"
"""HTCondor's name, in statistics, for files that no plugin moved."""
_PIECE_COST = 4096
"""A batch's time is shared out by bytes, with this many added for opening and closing."""


class FileStats(NamedTuple):
    seconds: float
    size: int
    name: str
    protocol: str


class TransferStats:
    def __init__(self, direction: Direction) -> None:
        self._direction = direction
        self._files: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()
        self._slowest: list[FileStats] = []
        self._since = self._seconds = 0.0
        self._size = 0
        self._reports: dict[str, list[ClassAd]] = {}
        self._report_bytes = 0

    @property
    def total_bytes(self) -> int:
        return self._bytes.total()

    def record(self, record: FileStats) -> None:
        self._files[record.protocol] += 1
        self._bytes[record.protocol] += record.size
        keep = heapq.heappush if len(self._slowest) < MAX_FILE_STATS else heapq.heappushpop
        keep(self._slowest, record)

    def record_call(self, invocation: dict[str, object], results: list[ClassAd]) -> None:
        """Failures come first, since there may be room for only some results."""
        invocation["TransferClass"] = list(Direction).index(self._direction) + 1
        results = sorted(results, key=lambda result: result.boolean("TransferSuccess", True))
        for name, ads in (("Invocations", [ClassAd(invocation)]), ("ResultList", results)):
            kept = self._reports.setdefault(f"{self._direction.value}Plugin{name}", [])
            for ad in ads[:MAX_FILE_STATS]:
                if (size := self._report_bytes + len(repr(ad))) <= MAX_REPORT_BYTES:
                    self._report_bytes = size
                    kept.append(ad)

    def restart(self) -> None:
        """Batches are about to come, from the first, whatever came in an earlier attempt."""
        self._slowest = sorted(each for each in self._slowest if each.protocol != CEDAR_PROTOCOL)
        del self._files[CEDAR_PROTOCOL], self._bytes[CEDAR_PROTOCOL]
        self._since, self._seconds, self._size = trio.current_time(), 0.0, 0

    async def watch(self, batch: Batch) -> None:
        files = [piece for piece in batch.pieces if not stat.S_ISDIR(piece.mode)]
        began, self._since = self._since, trio.current_time()
        cost = sum(piece.length + _PIECE_COST for piece in files)
        for piece in files:
            self._seconds += (self._since - began) * (piece.length + _PIECE_COST) / cost
            self._size += piece.length
            if not piece.more:
                self.record(FileStats(self._seconds, self._size, piece.name, CEDAR_PROTOCOL))
                self._seconds, self._size = 0.0, 0

    def attributes(self, job: ClassAd, names: dict[str, str]) -> dict[str, Any]:
        """Totals go on from those in the job's ad. `names` renames files for the user."""
        if not self._files:
            return dict(self._reports)
        prefix = f"Transfer{self._direction.value}"
        earlier = job.get(f"{prefix}Stats")
        earlier = earlier if isinstance(earlier, ClassAd) else ClassAd()
        stats = {name: earlier.integer(name, 0) for name in earlier if name.endswith("Total")}
        for protocol in self._files:
            for what, counts in (("FilesCount", self._files), ("SizeBytes", self._bytes)):
                name = "".join(filter(str.isalnum, protocol.capitalize())) + what
                stats[f"{name}LastRun"] = counts[protocol]
                stats[f"{name}Total"] = stats.get(f"{name}Total", 0) + counts[protocol]
        files = [
            {
                "Name": names.get(name, name),
                "Protocol": protocol,
                "Bytes": size,
                "Seconds": round(seconds, 6),
            }
            for seconds, size, name, protocol in sorted(self._slowest, reverse=True)
        ]
        return {f"{prefix}Stats": stats, f"{prefix}FileStats": files, **self._reports}
