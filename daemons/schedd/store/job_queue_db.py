"""`job_queue.sqlite`: the queue, history, claims, and the events not yet in their logs."""

from collections.abc import AsyncIterator

import msgspec
import trio

from minicondor.classad import ClassAd, ExprTree
from minicondor.config import Config
from minicondor.history.reader import HistoryReader
from minicondor.model.jobs import JobId
from minicondor.wire.codec import from_json, to_json
from minicondor.wire.runs import Orders, RunEnded, RunId

from ...host.interface import Host
from ...service.database import Database, Statement
from ..state import effects
from ..state.events import AddCluster
from ..state.records import Claim, ClaimInfo, Cluster, Job, JobCounts, ParallelRun, Postponed, Run

# Ads are JSON in the wire's form. A job's row holds only what differs from its cluster's, whose
# row stays for as long as the queue or the history has one of its jobs. A "dormant" job is not
# materialized yet, a claim's "terms" are its ClaimInfo, and "letters" are unsent emails. The run
# with which a job left the queue has no ad, because the history has it. `minicondor.history`
# reads these tables too.
MIGRATIONS = [
    """
    CREATE TABLE reservations (
        cluster INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL, made REAL NOT NULL);
    CREATE TABLE clusters (id INTEGER PRIMARY KEY, ad BLOB NOT NULL);
    CREATE TABLE jobs (
        cluster INTEGER, proc INTEGER, ad BLOB NOT NULL, dormant INTEGER NOT NULL,
        PRIMARY KEY (cluster, proc)) WITHOUT ROWID;
    CREATE TABLE history (
        serial INTEGER PRIMARY KEY, cluster INTEGER NOT NULL, proc INTEGER NOT NULL,
        ad BLOB NOT NULL);
    CREATE INDEX history_by_id ON history (cluster, proc);
    CREATE TABLE claims (id TEXT PRIMARY KEY, terms BLOB NOT NULL, run BLOB);
    CREATE TABLE events (
        serial INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL, owner TEXT NOT NULL,
        text BLOB NOT NULL);
    CREATE INDEX events_by_log ON events (path, owner, serial);
    CREATE TABLE letters (serial INTEGER PRIMARY KEY AUTOINCREMENT, letter BLOB NOT NULL);
    CREATE TABLE log_ends (
        path BLOB, owner TEXT, offset INTEGER NOT NULL, PRIMARY KEY (path, owner))
    """,
    """
    CREATE TABLE runs (
        serial INTEGER PRIMARY KEY, cluster INTEGER NOT NULL, proc INTEGER NOT NULL,
        ended REAL NOT NULL, ad BLOB)
    """,
    """
    CREATE TABLE grid_attempts (
        cluster INTEGER, proc INTEGER, ad BLOB NOT NULL, changed REAL NOT NULL,
        PRIMARY KEY (cluster, proc)) WITHOUT ROWID;
    CREATE TABLE event_stream (
        serial INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, time REAL NOT NULL,
        owner TEXT NOT NULL, text BLOB NOT NULL)
    """,
]
RESERVATION_LIFETIME = 7 * 86400
LOADING_PAGE = 2000
PRUNING_STRIDE = 100
_JOBS_OF_CLUSTER = """
    SELECT proc, ad, dormant, CAST(ad AS TEXT) LIKE '%"JobStatus":%'
        OR CAST(ad AS TEXT) LIKE '%"JobUniverse":%' OR CAST(ad AS TEXT) LIKE '%"AccountingGroup":%'
    FROM jobs WHERE cluster = ? ORDER BY proc
"""


class StoredRun(msgspec.Struct):
    """A run, as each of its claims' rows holds it. The field names are a stored format."""

    id: RunId
    lease: float
    began: float
    orders: Orders = msgspec.field(default_factory=Orders)
    executed: bool = False
    stopped_by_policy: bool = False
    postponed: list[Postponed] = msgspec.field(default_factory=list)
    report: RunEnded | None = None
    node: int = 0
    seen: int = 0
    disconnected: bool = False
    next: "StoredRun | None" = None
    """The run that was sent ahead to the claim."""
    parallel: ParallelRun | None = None

    @classmethod
    def of(cls, run: Run) -> "StoredRun":
        shared = run.orders, run.executed, run.stopped_by_policy, run.postponed, run.report
        return cls(run.id, run.lease, run.began, *shared, parallel=run.parallel)

    def restore(self) -> Run:
        shared = self.orders, self.executed, self.stopped_by_policy, self.postponed, self.report
        return Run(self.id, self.lease, self.began, [], *shared, self.parallel)


class JobQueueDatabase:
    EFFECTS = (
        *(effects.SaveJob, effects.ArchiveJob, effects.RecordRun, effects.DropUnmaterialized),
        *(effects.InsertClaim, effects.SaveRun, effects.DeleteClaim),
    )

    def __init__(self, host: Host, config: Config) -> None:
        self.db = Database(host, config.path("SPOOL") / "job_queue.sqlite", MIGRATIONS)
        self._host = host
        self._history_limit = max(0, config.integer("MAX_HISTORY_JOBS"))
        self.history = HistoryReader(self.db.read, self._history_limit)
        sequence = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'reservations'"
        self.last_cluster: int = self.db.read(sequence).fetchone()[0]
        self._last_serial = self.db.read("SELECT max(serial) FROM history").fetchone()[0] or 0
        self._last_run = self.db.read("SELECT max(serial) FROM runs").fetchone()[0] or 0

    def perform(self, effect: effects.Effect) -> None:
        match effect:
            case effects.SaveJob():
                sql, parameters = self.saving_job(effect)
                self.db.write(sql, *parameters)
            case effects.SaveRun(claim):
                self.db.write("UPDATE claims SET run = ? WHERE id = ?", _run_of(claim), claim.id)
            case effects.ArchiveJob(job):
                self._archive(job)
            case effects.RecordRun(job, is_archived):
                self._record_run(job, is_archived)
            case effects.DropUnmaterialized(cluster):
                self.db.write("DELETE FROM jobs WHERE cluster = ? AND dormant", cluster)
            case effects.InsertClaim(claim):
                self.db.write(
                    "INSERT INTO claims VALUES (?, ?, NULL)", claim.id, to_json(claim.info)
                )
            case effects.DeleteClaim(claim):
                self.db.write("DELETE FROM claims WHERE id = ?", claim.id)

    # Submitting

    async def reserve_cluster(self, user: str, count: int) -> int:
        clusters = range(self.last_cluster + 1, self.last_cluster + 1 + count)
        self.last_cluster = clusters[-1]
        now = self._host.now()
        statements: list[Statement] = [
            ("DELETE FROM reservations WHERE made < ?", [now - RESERVATION_LIFETIME]),
            *(("INSERT INTO reservations VALUES (?, ?, ?)", (id, user, now)) for id in clusters),
        ]
        await self.db.propose(statements)
        return clusters[0]

    def reserved_by(self, cluster: int) -> str | None:
        row = self.db.read("SELECT user FROM reservations WHERE cluster = ?", cluster).fetchone()
        return row[0] if row else None

    def has_cluster(self, cluster: int) -> bool:
        return bool(self.db.read("SELECT 1 FROM clusters WHERE id = ?", cluster).fetchone())

    @staticmethod
    def adding_cluster(cluster: int, ad: ClassAd) -> list[Statement]:
        return [
            ("DELETE FROM reservations WHERE cluster = ?", [cluster]),
            ("INSERT INTO clusters VALUES (?, ?)", (cluster, to_json(ad))),
        ]

    @staticmethod
    def saving_job(job: effects.SaveJob) -> Statement:
        row = *job.id, to_json(job.ad.own()), job.unmaterialized
        return "REPLACE INTO jobs VALUES (?, ?, ?, ?)", row

    # Loading

    async def clusters(self) -> AsyncIterator[AddCluster]:
        queued = "SELECT id, ad FROM clusters WHERE EXISTS (SELECT 1 FROM jobs WHERE cluster = id)"
        for id, shared in self.db.read(queued).fetchall():
            yield await self._load_cluster(Cluster(id, from_json(shared, ClassAd)))

    async def _load_cluster(self, cluster: Cluster) -> AddCluster:
        """Of the jobs that take what is counted from their cluster, only the first is decoded."""
        counts, jobs, first, alike = JobCounts(), cluster.jobs, None, 0
        may_vary = isinstance(cluster.ad.get("AccountingGroup"), ExprTree)
        rows = self.db.read(_JOBS_OF_CLUSTER, cluster.id)
        while page := rows.fetchmany(LOADING_PAGE):
            for proc, own, unmaterialized, differs in page:
                if first and not (differs or unmaterialized):
                    facts = first.status, first.owner, first.submitter
                    jobs[proc] = Job(JobId(cluster.id, proc), own, cluster, *facts)
                    alike += 1
                    continue
                ad = from_json(own, ClassAd).chained_to(cluster.ad)
                if unmaterialized:
                    cluster.unmaterialized.append(ad)
                else:
                    job = jobs[proc] = Job.from_ad(cluster, ad)
                    counts.count(job, +1)
                    first = first if differs or may_vary else job
            await trio.lowlevel.checkpoint()
        if first and alike:
            counts.count(first, alike)
        return AddCluster(cluster, counts)

    def claims(self) -> list[Claim]:
        claims, runs = [], dict[RunId, Run]()
        for info, stored in self.db.read("SELECT terms, run FROM claims ORDER BY rowid").fetchall():
            claims.append(claim := Claim(from_json(info, ClaimInfo)))
            if stored:
                row = from_json(stored, StoredRun)
                claim.run = runs.setdefault(row.id, row.restore())
                claim.node, claim.seen, claim.disconnected = row.node, row.seen, row.disconnected
                claim.run.claims.append(claim)
                if row.next:
                    claim.next_run = row.next.restore()
                    claim.next_run.claims.append(claim)
        for run in runs.values():
            run.claims.sort(key=lambda claim: claim.node)
        return claims

    # History

    def _archive(self, job: Job) -> None:
        self._last_serial += 1
        row = self._last_serial, *job.id, to_json(job.ad.own())
        self.db.write("DELETE FROM jobs WHERE cluster = ? AND proc = ?", *job.id)
        self.db.write("INSERT INTO history VALUES (?, ?, ?, ?)", *row)
        if self._last_serial % PRUNING_STRIDE == 0 and self._last_serial > self._history_limit:
            self._prune_history(self._last_serial - self._history_limit)

    def _record_run(self, job: Job, is_archived: bool) -> None:
        self._last_run += 1
        ad = None if is_archived else to_json(job.ad.own())
        row = self._last_run, *job.id, self._host.now(), ad
        self.db.write("INSERT INTO runs VALUES (?, ?, ?, ?, ?)", *row)
        if self._last_run % PRUNING_STRIDE == 0 and self._last_run > self._history_limit:
            oldest = self._last_run - self._history_limit
            self.db.write("DELETE FROM runs WHERE serial <= ?", oldest)

    def _prune_history(self, up_to: int) -> None:
        self.db.write(
            "DELETE FROM clusters WHERE id IN (SELECT cluster FROM history WHERE serial <= ?1) "
            "AND NOT EXISTS (SELECT 1 FROM history WHERE cluster = id AND serial > ?1) "
            "AND NOT EXISTS (SELECT 1 FROM jobs WHERE cluster = id)",
            up_to,
        )
        self.db.write("DELETE FROM history WHERE serial <= ?", up_to)


def _run_of(claim: Claim) -> bytes | None:
    if not claim.run:
        return None
    row = StoredRun.of(claim.run)
    row.node, row.seen, row.disconnected = claim.node, claim.seen, claim.disconnected
    row.next = StoredRun.of(claim.next_run) if claim.next_run else None
    return to_json(row)
