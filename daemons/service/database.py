"""A SQLite file with a format version, synced commits, and many changes to a commit.

A daemon changes its memory, calls `write`, and sends no reply until `saved` returns. Writes that
are made with no `await` between them are committed together.
"""

import contextlib
import math
import os
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import trio

from minicondor.errors import MinicondorError
from minicondor.sqlite_file import connect
from minicondor.wire.message import Cause, Refused

from ..host.interface import Host
from ..tasks import Notifier

Statement = tuple[str, Sequence[object]]
RETRY_PAUSE = 1.0
MAX_COMMIT_DELAY = 0.02
"""Seconds for which a write waits for others to share its commit, if nobody needs it sooner."""
LAZY_COMMIT_DELAY = 1.0
STATEMENTS_PER_CHECKPOINT = 250


@dataclass
class _Proposal:
    statements: list[Statement]
    on_commit: Callable[[], None]
    over: trio.Event = field(default_factory=trio.Event)
    failed: bool = False


class Database:
    def __init__(self, host: Host, path: Path, migrations: Sequence[str]) -> None:
        """`migrations[n]` is the script that turns format n into format n + 1."""
        self.write_error: str | None = None
        """Why the last commit failed, if it did."""
        self._host = host
        self._path = path
        self._pending: list[Statement] = []
        self._proposals: list[_Proposal] = []
        self._written = self._committing = self._saved = self._proposals_open = 0
        self._due = math.inf
        self._due_changed = Notifier()
        self._changed = Notifier()
        try:
            with contextlib.suppress(FileExistsError):  # closing it would drop this process's lock
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            self._writer = connect(path)
            self._migrate(migrations)
            self._reader = connect(path)
        except (OSError, sqlite3.Error) as error:
            raise MinicondorError(f"cannot open {path}: {error}") from None

    def read(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        """Sees only what is committed."""
        return self._reader.execute(sql, parameters)

    def write(self, sql: str, *parameters: object) -> None:
        self._pending.append((sql, parameters))
        self._written += 1
        if self._written == self._committing + 1:
            self._commit_by(trio.current_time() + MAX_COMMIT_DELAY)

    def write_lazily(self, sql: str, *parameters: object) -> None:
        """For housekeeping that nobody waits for, and that is not worth a sync of its own."""
        self._pending.append((sql, parameters))
        self._commit_by(trio.current_time() + LAZY_COMMIT_DELAY)

    def commit_within(self, seconds: float) -> None:
        if self._written > self._committing:
            self._commit_by(trio.current_time() + seconds)

    async def saved(self, within: float = 0) -> None:
        """Wait until what has been written is on disk, however long the disk stays full.

        The commit may be put off for `within` seconds, so that more writes can share it.
        """
        goal = self._written
        self.commit_within(within)
        await self._changed.until(lambda: self._saved >= goal)

    async def saved_or_failing(self) -> bool:
        goal = self._written
        self.commit_within(0)
        await self._changed.until(lambda: self._saved >= goal or self.write_error)
        return self._saved >= goal

    async def propose(
        self, statements: list[Statement], on_commit: Callable[[], None] = lambda: None
    ) -> None:
        """Commit a change that is not in memory yet, and so can be refused if there is no room.

        `on_commit` puts it there, even if the caller has been cancelled meanwhile.
        """
        proposal = _Proposal(statements, on_commit)
        self._proposals.append(proposal)
        self._proposals_open += 1
        self._commit_by(-math.inf)
        await proposal.over.wait()
        if proposal.failed:
            raise Refused(Cause.UNAVAILABLE, f"{self.write_error}; nothing was changed")

    async def proposals_over(self) -> None:
        await self._changed.until(lambda: not self._proposals_open)

    async def run(self) -> NoReturn:
        try:
            while True:
                # After a failure even an empty commit is tried, since only that clears the error.
                while self._due > trio.current_time() and not self.write_error:
                    with trio.move_on_at(self._due):
                        await self._due_changed.wait()
                await self._commit_batch()
        finally:
            self._reader.close()
            self._writer.close()

    def _commit_by(self, deadline: float) -> None:
        if deadline < self._due:
            self._due = deadline
            self._due_changed.notify()

    async def _commit_batch(self) -> None:
        batch, proposals, goal = self._pending, self._proposals, self._written
        self._pending, self._proposals, self._committing, self._due = [], [], goal, math.inf
        try:
            await self._commit(batch + [s for proposal in proposals for s in proposal.statements])
        except sqlite3.OperationalError as error:
            with contextlib.suppress(sqlite3.OperationalError):
                self._writer.rollback()
            if not self.write_error:
                self._host.log.info(f"cannot write {self._path}: {error}")
            self.write_error = f"the {self._host.name} cannot write {self._path}: {error}"
            self._pending[:0] = batch
        else:
            self._saved, self.write_error = goal, None
        for proposal in proposals:
            proposal.failed = bool(self.write_error)
            if not proposal.failed:
                proposal.on_commit()
            proposal.over.set()
            self._proposals_open -= 1
        self._changed.notify()
        if self.write_error:
            await trio.sleep(RETRY_PAUSE)

    async def _commit(self, statements: list[Statement]) -> None:
        # Only the sync goes to a thread: there, each statement would queue for the GIL.
        self._writer.execute("BEGIN IMMEDIATE")
        for count, (sql, parameters) in enumerate(statements, 1):
            self._writer.execute(sql, parameters)
            if count % STATEMENTS_PER_CHECKPOINT == 0:
                await trio.lowlevel.checkpoint()
        await self._host.disk.run_blocking(self._writer.commit)

    def _migrate(self, migrations: Sequence[str]) -> None:
        self._writer.execute("PRAGMA journal_mode = WAL")
        self._writer.execute("PRAGMA synchronous = FULL")
        (version,) = self._writer.execute("PRAGMA user_version").fetchone()
        if version > len(migrations):
            raise MinicondorError(
                f"{self._path} is in format {version}, and this minicondor knows formats up to "
                f"{len(migrations)}; upgrade minicondor"
            )
        for reached, script in enumerate(migrations[version:], version + 1):
            self._writer.executescript(f"BEGIN; {script}; PRAGMA user_version = {reached}; COMMIT")
