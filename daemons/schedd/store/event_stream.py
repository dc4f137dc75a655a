"""Every job's events in one order, kept until the event publisher has passed them on.

An event is committed with the change that it reports. Without EVENT_SINK_URL, none is stored.
"""

import math

import trio

from minicondor.config import Config
from minicondor.eventlog.events import render
from minicondor.wire.event_stream import EMPTY_REPLY_AFTER, StoredEvent

from ...host.interface import Host
from ...service.database import Database, Statement
from ...tasks import Notifier
from ..state.effects import LogEvent

EVENTS_PER_REPLY = 100
BYTES_PER_REPLY = 1 << 20


class EventStream:
    def __init__(self, host: Host, config: Config, db: Database) -> None:
        self.is_enabled = bool(config.get("EVENT_SINK_URL"))
        self.problem = ""
        """Why the publisher is stuck, if it is."""
        self._host = host
        self._db = db
        self._published = self._wakes = 0
        self._woken = Notifier()

    def adding(self, effect: LogEvent, now: float) -> Statement:
        id, when = self._host.random.randbytes(16).hex(), effect.time or now
        text = render(effect.event, effect.id, when).encode(errors="surrogateescape")
        row = id, when, effect.ad.text("Owner", ""), text
        return "INSERT INTO event_stream (id, time, owner, text) VALUES (?, ?, ?, ?)", row

    def add(self, effect: LogEvent) -> None:
        sql, parameters = self.adding(effect, self._host.now())
        self._db.write(sql, *parameters)
        self.wake()

    def wake(self) -> None:
        self._wakes += 1
        self._woken.notify()

    def backlog(self) -> int:
        """Serial numbers have no gaps, and counting a long backlog would be slow."""
        first, last = self._db.read(
            "SELECT (SELECT min(serial) FROM event_stream WHERE serial > ?), "
            "(SELECT max(serial) FROM event_stream)",
            self._published,
        ).fetchone()
        return last - first + 1 if first else 0

    async def take(self, published: int) -> list[StoredEvent]:
        if published > self._published:
            self._published = published
            self._db.write_lazily("DELETE FROM event_stream WHERE serial <= ?", published)
        with trio.move_on_after(EMPTY_REPLY_AFTER):
            while True:
                seen = self._wakes
                await self._db.saved(within=math.inf)
                if events := self._oldest():
                    return events
                if seen == self._wakes:
                    await self._woken.wait()
        return self._oldest()

    def _oldest(self) -> list[StoredEvent]:
        events, size = [], 0
        for row in self._db.read(
            "SELECT serial, id, time, owner, text FROM event_stream WHERE serial > ? "
            f"ORDER BY serial LIMIT {EVENTS_PER_REPLY}",
            self._published,
        ).fetchall():
            events.append(StoredEvent(*row))
            if (size := size + len(events[-1].text)) > BYTES_PER_REPLY:
                break
        return events
