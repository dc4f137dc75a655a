"""What keeps mc_wait waiting, where its own log does not say."""

import contextlib
from collections.abc import Iterator

from minicondor.config.pool_folder import PoolFolder
from minicondor.config.process_records import record_path
from minicondor.eventlog.reader import EventLogError, JobEvent, JobEventLog

_DAGMAN_LOG, _NODES_LOG = ".dagman.log", ".nodes.log"


class PoolWatch:
    """The selected pool is spoken of only if its schedd is the one that took the jobs."""

    def __init__(self) -> None:
        self._is_down = False

    def news(self, submit_hosts: set[str]) -> str | None:
        pool = PoolFolder.locate()
        try:
            schedd = record_path(pool, "schedd").read_text(errors="replace").strip()
        except OSError:
            return None
        was_down, self._is_down = self._is_down, schedd in submit_hosts and not pool.is_running()
        if self._is_down and not was_down:
            return f"The pool in {pool.path} is down. Still waiting; `minicondor up` starts it."
        return "The pool is up again." if was_down and not self._is_down else None


class NodeEvents:
    """If a log is a DAGMan job's own, the events of its nodes, which are in a log beside it."""

    def __init__(self, log: str) -> None:
        self._path = log.removesuffix(_DAGMAN_LOG) + _NODES_LOG if log.endswith(_DAGMAN_LOG) else ""
        self._log: JobEventLog | None = None

    def new(self) -> Iterator[JobEvent]:
        if self._path:
            with contextlib.suppress(EventLogError):  # DAGMan has yet to make it
                self._log = self._log or JobEventLog(self._path)
                yield from self._log.events(0)
