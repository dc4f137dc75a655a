"""The pool, as the views ask about it. Every call blocks, so each runs in a thread."""

from minicondor.classad import ClassAd
from minicondor.config import PoolFolder
from minicondor.htcondor.collector import Collector
from minicondor.htcondor.schedd import Schedd
from minicondor.wire.collector import QueryAds
from minicondor.wire.queue import QueryHistory, QueryJobs, QueueTotals, Selection

TIMEOUT = 2.0
HANDSHAKE_TIMEOUT = 4.0
"""A frozen daemon accepts a connection, and then says nothing."""


class PoolClient:
    def __init__(self, pool: PoolFolder) -> None:
        self.schedd, self.collector = Schedd(pool=pool), Collector(pool)
        for peer in (self.schedd.peer, self.collector.peer):
            peer.restart_timeout, peer.handshake_timeout = TIMEOUT, HANDSHAKE_TIMEOUT

    def totals(self) -> QueueTotals:
        return self.schedd.peer.ads(QueryJobs(Selection(), limit=0))[1]

    def count(self, selection: Selection) -> int:
        return self.schedd.peer.ads(QueryJobs(selection, skip=1 << 31))[1].skipped

    def queued(self, selection: Selection, names: list[str] | None, limit: int) -> list[ClassAd]:
        return self.schedd.peer.ads(QueryJobs(selection, names, limit))[0]

    def finished(self, selection: Selection, names: list[str] | None, limit: int) -> list[ClassAd]:
        return self.schedd.peer.ads(QueryHistory(selection, names, limit))[0]

    def ads(
        self, type: str | None, names: list[str] | None = None, constraint: str | None = None
    ) -> list[ClassAd]:
        return self.collector.peer.ads(QueryAds(type, constraint, names))[0]
