"""The ads in `job_queue.sqlite`. The schedd's `job_queue_db` defines the tables, and writes them.

Everything is read by pages, so the caller may pause between two items while the schedd writes.
"""

from collections.abc import Callable, Iterator
from sqlite3 import Cursor

from minicondor.classad import REAL_WORLD, ClassAd, ExprTree, World
from minicondor.model.epochs import epoch_ad
from minicondor.model.jobs import JobId
from minicondor.wire.codec import from_json
from minicondor.wire.queue import QueryHistory, Selection

FORMAT = 3
"""The newest `user_version` that this module reads."""
PAGE = 250
_SOURCES = {
    "history": "SELECT serial, cluster, ad, 0 FROM history",
    "runs": """
        SELECT serial, cluster, coalesce(ad, (
            SELECT ad FROM history WHERE cluster = runs.cluster AND proc = runs.proc)), ended
        FROM runs WHERE EXISTS (SELECT 1 FROM clusters WHERE id = runs.cluster)
    """,
}


class HistoryReader:
    def __init__(self, read: Callable[..., Cursor], limit: int) -> None:
        """`read` takes a statement and its parameters. `limit` is MAX_HISTORY_JOBS."""
        self.read = read
        self._limit = max(0, limit)

    def query(
        self,
        request: QueryHistory,
        view: Callable[[ClassAd], ClassAd] = lambda ad: ad,
        world: World = REAL_WORLD,
    ) -> Iterator[ClassAd | None]:
        """Each matching ad, as `view` shows it, and a None for each that does not match."""
        selection, text = request.selection, request.selection.constraint
        constraint = None if text is None else ExprTree(text)
        since = None if request.since is None else ExprTree(request.since)
        scope = selection if since is None else Selection()
        table = "runs" if request.epochs else "history"
        for whole, ended in self._pages(table, scope, request.forwards):
            ad = view(epoch_ad(whole, ended) if request.epochs else whole)
            if since is not None and since.holds(ad, world=world):
                return
            matches = _is_named(selection, ad) and (
                constraint is None or constraint.holds(ad, world=world)
            )
            yield ad if matches else None

    def job(self, id: JobId) -> tuple[ClassAd, ClassAd] | None:
        """A job's own attributes and its cluster's, from the queue or else from the history."""
        for table in ("jobs", "history"):
            sql = f"SELECT ad FROM {table} WHERE cluster = ? AND proc = ?"
            if (row := self.read(sql, *id).fetchone()) and (shared := self.cluster_ad(id.cluster)):
                return from_json(row[0], ClassAd), shared
        return None

    def cluster_ad(self, cluster: int) -> ClassAd | None:
        row = self.read("SELECT ad FROM clusters WHERE id = ?", cluster).fetchone()
        return from_json(row[0], ClassAd) if row else None

    def _pages(
        self, table: str, scope: Selection, forwards: bool
    ) -> Iterator[tuple[ClassAd, float]]:
        if not self.read("SELECT 1 FROM sqlite_master WHERE name = ?", table).fetchone():
            return  # format 1 has no runs, and only a schedd migrates the file
        named = sorted({*scope.clusters, *(job.cluster for job in scope.jobs)})
        narrowing = f"AND cluster IN ({','.join(map(str, named))})" * (
            bool(named) and not scope.owners
        )
        last = self.read(f"SELECT max(serial) FROM {table}").fetchone()[0] or 0
        low, high = last - self._limit, last + 1
        while rows := self.read(
            f"SELECT * FROM ({_SOURCES[table]}) WHERE serial > ? AND serial < ? "
            f"{narrowing} ORDER BY serial {'ASC' if forwards else 'DESC'} LIMIT {PAGE}",
            *(low, high),
        ).fetchall():
            clusters = {id: self.cluster_ad(id) for id in {row[1] for row in rows}}
            for _, id, ad, ended in rows:
                if ad is not None and (shared := clusters[id]):
                    yield from_json(ad, ClassAd).chained_to(shared), ended
            low, high = (rows[-1][0], high) if forwards else (low, rows[-1][0])


def _is_named(selection: Selection, ad: ClassAd) -> bool:
    if not (selection.jobs or selection.clusters or selection.owners):
        return True
    cluster = ad.integer("ClusterId")
    return (
        cluster in selection.clusters
        or (cluster, ad.integer("ProcId")) in selection.jobs
        or ad.text("Owner") in selection.owners
    )
