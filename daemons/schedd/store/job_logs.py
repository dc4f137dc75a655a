"""Getting events into users' logs exactly once.

An event is committed with the change that it reports, and copied from the database to its log by
a task for that log alone, with its owner's rights. A stalled log therefore stalls nothing else.
"""

import functools
import math
import os
from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.eventlog.events import AdInformation, render
from minicondor.eventlog.writer import append
from minicondor.words import split_list

from ...host.interface import Host
from ...service.database import Database, Statement
from ...tasks import Notifier
from ..state.effects import LogEvent

FLUSH_TIMEOUT = 1.0
"""Seconds for which anybody waits for a log. One that takes longer counts as stalled."""
WRITER_LINGER = 5.0
"""Seconds that a log's task outlasts its work. It must remember the offset for longer than
two events can share a time stamp."""
EVENTS_PER_WRITE = 2000
GIVE_UP_AFTER = 7 * 86400
"""Seconds for which the events of a log that cannot be written are kept and tried again."""
MIN_RETRY_PAUSE, MAX_RETRY_PAUSE = 0.5, 600.0


class LogName(NamedTuple):
    path: bytes
    owner: str


def logs_of(ad: ClassAd) -> tuple[LogName, ...]:
    return _log_names(
        ad.text("Owner", ""), ad.text("Iwd", "/"), ad.text("UserLog"), ad.text("DAGManNodesLog")
    )


@functools.lru_cache(maxsize=64)
def _log_names(owner: str, folder: str, *names: str | None) -> tuple[LogName, ...]:
    paths = [os.path.join(folder, name) for name in names if name and "\0" not in name]
    return tuple(LogName(os.fsencode(path), owner) for path in dict.fromkeys(paths))


def event_text(effect: LogEvent, now: float) -> str:
    """With `job_ad_information_attrs`, a second event follows each."""
    ad, event, when = effect.ad, effect.event, effect.time or now
    text = render(event, effect.id, when)
    if "JobAdInformationAttrs" not in ad:
        return text
    names = filter(str.isidentifier, split_list(ad.text("JobAdInformationAttrs", "")))
    values = {name: ad[name] for name in names if name in ad}
    plain = {name: v for name, v in values.items() if type(v) in (bool, int, float, str)}
    return text + render(AdInformation(event.code, plain), effect.id, when)


def adding_event(log: LogName, text: str) -> Statement:
    row = *log, text.encode(errors="surrogateescape")
    return "INSERT INTO events (path, owner, text) VALUES (?, ?, ?)", row


@dataclass
class _Writer:
    wake: Notifier
    unsure_after: int | None = None
    """An offset after which the next events may stand already."""
    end: int = 0
    """The offset after the last write that succeeded."""
    last_serial: int = 0
    asked: int = 0
    """How many times it has been woken. `done` catches up as the events are written."""
    last_change: int = 0
    """The value of `asked` when the last event other than a submission's was added."""
    done: int = 0
    busy_since: float | None = None
    error_text: str | None = None
    is_retry_due: bool = False

    def has_reached(self, goal: int) -> bool:
        """Whether the goal is written, or has been tried in vain."""
        return self.done >= goal or bool(self.error_text and not self.is_retry_due)


class JobLogs:
    def __init__(self, host: Host, config: Config, db: Database, tasks: trio.Nursery) -> None:
        self._host = host
        self._db = db
        self._tasks = tasks
        self._sync = config.boolean("ENABLE_USERLOG_FSYNC")
        self._writers: dict[LogName, _Writer] = {}
        self._progress = Notifier()
        for path, owner, offset in db.read(
            "SELECT DISTINCT path, owner, coalesce(offset, 0) "
            "FROM events LEFT JOIN log_ends USING (path, owner)"
        ).fetchall():
            writer = self.wake(LogName(path, owner))
            writer.unsure_after, writer.last_change = offset, writer.asked

    def add(self, log: LogName, text: str) -> None:
        sql, parameters = adding_event(log, text)
        self._db.write(sql, *parameters)
        writer = self.wake(log)
        writer.last_change = writer.asked

    def wake(self, log: LogName) -> _Writer:
        if not (writer := self._writers.get(log)):
            writer = self._writers[log] = _Writer(Notifier())
            self._tasks.start_soon(self._keep_writing, log, writer)
        elif writer.error_text:  # it is tried again at once, and `flushed` waits for that
            writer.busy_since, writer.is_retry_due = trio.current_time(), True
        writer.asked += 1
        writer.wake.notify()
        return writer

    def why_unwritable(self, log: LogName) -> str | None:
        return self._writers[log].error_text if log in self._writers else None

    async def flushed(self, submitted_to: Container[LogName] = ()) -> None:
        """Wait until the events so far can be read, in every log that is not stalled.

        A submission's events may be very many, so only its own submitter waits for those.
        """
        now = trio.current_time()
        awaited = [
            (writer, goal)
            for log, writer in self._writers.items()
            if writer.done < (goal := writer.asked if log in submitted_to else writer.last_change)
            and now - (writer.busy_since or now) < FLUSH_TIMEOUT
        ]
        with trio.move_on_after(FLUSH_TIMEOUT):
            for writer, goal in awaited:
                await self._progress.until(functools.partial(writer.has_reached, goal))

    async def _keep_writing(self, log: LogName, writer: _Writer) -> None:
        while writer.done < writer.asked:
            goal = writer.asked
            await self._db.saved(within=math.inf)
            writer.busy_since = trio.current_time()
            while await self._write_some(log, writer) == EVENTS_PER_WRITE:
                pass
            writer.done, writer.busy_since = goal, None
            self._progress.notify()
            if writer.done == writer.asked:
                with trio.move_on_after(WRITER_LINGER):
                    await writer.wake.until(lambda: writer.done < writer.asked)
        del self._writers[log]
        self._db.write_lazily("DELETE FROM log_ends WHERE path = ? AND owner = ?", *log)

    async def _write_some(self, log: LogName, writer: _Writer) -> int:
        rows = self._db.read(
            "SELECT serial, text FROM events WHERE path = ? AND owner = ? AND serial > ? "
            f"ORDER BY serial LIMIT {EVENTS_PER_WRITE}",
            *log,
            writer.last_serial,
        ).fetchall()
        if rows:
            texts = [text.decode(errors="surrogateescape") for _, text in rows]
            end = await self._append(log, writer, texts)
            writer.last_serial = rows[-1][0]
            delete = "DELETE FROM events WHERE path = ? AND owner = ? AND serial <= ?"
            self._db.write_lazily(delete, *log, writer.last_serial)
            self._db.write_lazily("REPLACE INTO log_ends VALUES (?, ?, ?)", *log, end)
        return len(rows)

    async def _append(self, log: LogName, writer: _Writer, texts: list[str]) -> int:
        """Any failure may pass: a disk fills, a mount drops, a user changes a folder's mode."""
        path, began = os.fsdecode(log.path), trio.current_time()
        while True:
            try:
                writer.end = await self._append_once(log, writer, texts)
            except OSError as error:
                error_text = f"cannot write the job log {path}: {error.strerror}"
            else:
                # After a crash, more than one write's worth of events may stand there already.
                if len(texts) < EVENTS_PER_WRITE:
                    writer.unsure_after = None
                writer.error_text = None
                return writer.end if writer.unsure_after is None else writer.unsure_after
            if not writer.error_text:
                self._host.log.info(f"{error_text}; its events are kept until it can be")
            writer.error_text, writer.is_retry_due = error_text, False
            self._progress.notify()
            if writer.unsure_after is None:
                writer.unsure_after = writer.end
            if (waited := trio.current_time() - began) > GIVE_UP_AFTER:
                self._host.log.info(f"{error_text}; giving up {len(texts)} events after a week")
                return 0
            with trio.move_on_after(min(max(waited / 4, MIN_RETRY_PAUSE), MAX_RETRY_PAUSE)):
                await writer.wake.until(lambda: writer.is_retry_due)

    async def _append_once(self, log: LogName, writer: _Writer, texts: list[str]) -> int:
        if not (owner := self._host.accounts.find(log.owner)):
            raise OSError(0, f"there is no account named {log.owner}")
        path, after = os.fsdecode(log.path), writer.unsure_after
        work = functools.partial(append, path, texts, maybe_written_after=after, sync=self._sync)
        return await self._host.disk.run_as_user(owner, work)
