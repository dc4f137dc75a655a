"""The pool, as the views ask about it. Every call blocks, so each runs in a thread."""

from minicondor.classad import ClassAd
from minicondor.config import PoolFolder
from minicondor.htcondor.collector import Collector
from minicondor.htcondor.schedd import Schedd
from minicondor.wire.collector import QueryAds
from minicondor.wire.queue import QueryHistory, QueryJobs, QueueTotals, Selection

TIMEOUT = 2.0


class PoolClient:
    def __init__(self, pool: PoolFolder) -> None:
        self.schedd, self.collector = Schedd(pool=pool), Collector(pool)
        self.schedd.peer.restart_timeout = self.collector.peer.restart_timeout = TIMEOUT

    def totals(self) -> QueueTotals:
        return self.schedd.peer.ads(QueryJobs(Selection(), limit=0))[1]

    def queued(self, selection: Selection, names: list[str] | None, limit: int) -> list[ClassAd]:
        return self.schedd.peer.ads(QueryJobs(selection, names, limit))[0]

    def finished(self, selection: Selection, names: list[str] | None, limit: int) -> list[ClassAd]:
        return self.schedd.peer.ads(QueryHistory(selection, names, limit))[0]

    def ads(
        self, type: str | None, names: list[str] | None = None, constraint: str | None = None
    ) -> list[ClassAd]:
        return self.collector.peer.ads(QueryAds(type, constraint, names))[0]
