"""The pool, as the views ask about it. Every call blocks, so each runs in a thread."""

from minicondor.classad import ClassAd
from minicondor.config import PoolFolder
from minicondor.htcondor.collector import Collector
from minicondor.htcondor.schedd import Schedd
from minicondor.wire.collector import QueryAds
from minicondor.wire.queue import QueryHistory, QueryJobs, QueueTotals, Selection

PATIENCE = 2.0


class Source:
    def __init__(self, pool: PoolFolder) -> None:
        self.pool = pool
        self.schedd, self.collector = Schedd(pool=pool), Collector(pool)
        self.schedd.peer.restart_timeout = self.collector.peer.restart_timeout = PATIENCE

    def totals(self) -> QueueTotals:
        return self.schedd.peer.ads(QueryJobs(Selection(), limit=0))[1]

    def queued(self, chosen: Selection, names: list[str] | None, most: int) -> list[ClassAd]:
        return self.schedd.peer.ads(QueryJobs(chosen, names, most))[0]

    def finished(self, chosen: Selection, names: list[str] | None, most: int) -> list[ClassAd]:
        return self.schedd.peer.ads(QueryHistory(chosen, names, most))[0]

    def ads(
        self, type: str | None, names: list[str] | None = None, constraint: str | None = None
    ) -> list[ClassAd]:
        return self.collector.peer.ads(QueryAds(type, constraint, names))[0]
