"""Bugs that can be planted in one simulated pool's daemons, for lessons and to test the search."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

from minicondor.errors import MinicondorError
from minicondor.words import guess_or_list

from ..schedd.job_queue import JobQueue
from ..schedd.state.effects import InsertClaim
from ..schedd.state.events import Event, RunFinished
from ..schedd.store.job_logs import JobLogs, LogName
from ..schedd.store.job_queue_db import JobQueueDatabase
from ..starter.lease import Lease

_Patch = contextlib.AbstractContextManager[object]


def _lease_not_checked() -> _Patch:
    """The starter's lease never runs out."""
    return mock.patch.object(Lease, "expiry", property(lambda lease: lease._renewed_at + 1e9))


def _claim_not_saved() -> _Patch:
    """The schedd keeps its claims in memory only."""
    perform = JobQueueDatabase.perform

    def all_but_claims(store: JobQueueDatabase, effect: Any) -> None:
        if not isinstance(effect, InsertClaim):
            perform(store, effect)

    return mock.patch.object(JobQueueDatabase, "perform", all_but_claims)


def _end_counted_twice() -> _Patch:
    """The schedd logs a job's end before it has saved it, and so again if it hears of it again."""
    apply, add = JobQueue.apply, JobLogs.add

    def write_at_once(logs: JobLogs, log: LogName, text: str) -> None:
        with open(log.path, "r+") as file:
            if "\n022 " in file.read():  # it would overtake the reconnection, which is another bug
                add(logs, log, text)
            else:
                file.write(text)

    def log_ends_at_once(queue: JobQueue, event: Event) -> None:
        is_end = isinstance(event, RunFinished)
        with (
            mock.patch.object(JobLogs, "add", write_at_once) if is_end else contextlib.nullcontext()
        ):
            apply(queue, event)

    return mock.patch.object(JobQueue, "apply", log_ends_at_once)


BUGS: dict[str, Callable[[], _Patch]] = {
    "lease-not-checked": _lease_not_checked,
    "claim-not-saved": _claim_not_saved,
    "end-counted-twice": _end_counted_twice,
}
_UNNAMED = {"mystery": next(iter(BUGS))}
"""For the lab in which a student finds out which it is."""


@contextlib.contextmanager
def planted(names: Iterable[str]) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for name in (_UNNAMED.get(name, name) for name in names):
            if name not in BUGS:
                raise MinicondorError(f"no bug is called {name!r}{guess_or_list(name, BUGS)}")
            undo.enter_context(BUGS[name]())
        yield
