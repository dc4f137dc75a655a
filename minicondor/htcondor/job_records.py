"""Reading about jobs from the schedd or, while its pool is down, from the schedd's files."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from minicondor.classad import ClassAd, ClassAdException
from minicondor.classad.wire import projector
from minicondor.errors import MinicondorError
from minicondor.htcondor.connection import Connection, NoPool
from minicondor.htcondor.daemon_client import DaemonClient
from minicondor.model.jobs import JobId
from minicondor.wire.queue import QueryHistory, QueryJobs, Selection

if TYPE_CHECKING:
    from minicondor.config import Config
    from minicondor.history.reader import HistoryReader
    from minicondor.wire.results import JobResult, QueryResults
    from minicondor.wire.trace import ReadTrace, TracePart

T = TypeVar("T")


class JobRecords:
    def __init__(self, schedd: DaemonClient) -> None:
        self._schedd = schedd
        self.pool_is_down = False
        """Whether the last answer came from the files."""

    def history(self, request: QueryHistory) -> list[ClassAd]:
        def stored(reader: "HistoryReader") -> list[ClassAd]:
            found = (ad for ad in reader.query(request) if ad is not None)
            return list(map(projector(request.projection), itertools.islice(found, request.limit)))

        return self._ask(lambda: self._schedd.ads(request)[0], stored)

    def ad(self, job: JobId, projection: list[str] | None = None) -> ClassAd:
        """From the queue, or else from the history."""

        def served() -> list[ClassAd]:
            chosen = Selection(jobs=[job])
            queued = self._schedd.ads(QueryJobs(chosen, projection))[0]
            return queued or self._schedd.ads(QueryHistory(chosen, projection, limit=1))[0]

        def stored(reader: "HistoryReader") -> list[ClassAd]:
            parts = reader.job(job)
            return [projector(projection)(parts[0].chained_to(parts[1]))] if parts else []

        if ads := self._ask(served, stored):
            return ads[0]
        problem = f"job {job} is neither in the queue nor in the history; see `mc_q -all`"
        raise MinicondorError(problem)

    def results(self, request: "QueryResults") -> "list[JobResult]":
        from minicondor.wire.results import Results

        def served(connection: Connection) -> "list[JobResult]":
            exchange = connection.open(request)
            jobs = [job for part in exchange.stream(Results) for job in part.jobs]
            exchange.reply()
            return jobs

        def stored(reader: "HistoryReader") -> "list[JobResult]":
            from minicondor.history.results import results

            return [job for page in results(reader, request, None, sees_all=True) for job in page]

        return self._ask(lambda: self._schedd.with_connection(served), stored)

    def trace(self, request: "ReadTrace") -> "TracePart":
        def stored(_: "HistoryReader") -> "TracePart":
            import time

            from minicondor.trace.ring_buffer import RingBuffer
            from minicondor.trace.selection import select_steps

            if not (ring := RingBuffer.of(self._config)):
                raise MinicondorError("this host keeps no trace, since MAX_TRACE_LOG is 0")
            return select_steps(ring, request.wanted, time.time())

        return self._ask(lambda: self._schedd.call(request), stored)

    def _ask(self, served: Callable[[], T], stored: "Callable[[HistoryReader], T]") -> T:
        pool = self._schedd.pool
        while True:
            try:
                self.pool_is_down = False
                return served()
            except NoPool:
                if not self._owns_stopped_pool():
                    raise
            from minicondor.atomic import locked

            # `minicondor up` takes the same lock, so no schedd starts while its file is open here.
            with locked(pool.startup_lock):
                if not pool.is_running():
                    self.pool_is_down = True
                    with self._open() as reader:
                        return stored(reader)

    def _owns_stopped_pool(self) -> bool:
        pool = self._schedd.pool
        try:
            is_own = pool.run.stat().st_uid == os.geteuid()
        except OSError:
            return False
        return is_own and not pool.is_running() and os.path.isfile(self._file())

    @functools.cached_property
    def _config(self) -> "Config":
        from minicondor.config import load_config

        return load_config(self._schedd.pool, subsystem="SCHEDD")

    def _file(self) -> str:
        return str(self._config.path("SPOOL") / "job_queue.sqlite")

    @contextlib.contextmanager
    def _open(self) -> "Iterator[HistoryReader]":
        import sqlite3

        from minicondor.history.reader import FORMAT, HistoryReader
        from minicondor.sqlite_file import connect

        path = self._file()
        try:
            with contextlib.closing(connect(path)) as db:
                (version,) = db.execute("PRAGMA user_version").fetchone()
                if version > FORMAT:
                    raise MinicondorError(f"{path} is in format {version}; upgrade minicondor")
                limit = self._config.integer("MAX_HISTORY_JOBS")
                yield HistoryReader(lambda sql, *values: db.execute(sql, values), limit)
        except sqlite3.Error as error:
            raise MinicondorError(f"the pool is down, and {path} cannot be read: {error}") from None
        except ClassAdException as error:
            raise MinicondorError(f"the constraint is not an expression: {error}") from None
