"""The event publisher's whole life: take the oldest events from the schedd, and publish them.

It keeps no state. The schedd forgets an event only when told that the bus has it, so a crash
anywhere repeats events and loses none.
"""

import functools
import json
from collections.abc import Callable
from typing import NoReturn, TypeVar

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.eventlog.reader import JobEvent
from minicondor.extras import require
from minicondor.trace.events import details
from minicondor.wire.codec import from_json
from minicondor.wire.event_stream import ReportSinkProblem, StoredEvent, TakeEvents
from minicondor.wire.message import ConnectionLost
from minicondor.wire.spawn_args import ScheddChildSpawnArgs

from ..host.interface import Host
from ..rpc.client import dial
from ..rpc.session import Session
from ..service.supervision import keep_alive
from ..tasks import background_tasks, backoff
from .sink import BusMessage, EventSink

T = TypeVar("T")
FIRST_RETRY_PAUSE, MAX_RETRY_PAUSE = 0.1, 5.0
STALL_TIME = 5.0
"""Seconds after which a call that the bus has not answered is reported."""


def _amqp(config: Config) -> EventSink:
    require("pika", "amqp", "publishing events to AMQP")
    from .amqp import AmqpSink

    return AmqpSink(config)


SINKS: dict[str, Callable[[Config], EventSink]] = {"amqp": _amqp, "amqps": _amqp}
"""For each scheme of EVENT_SINK_URL, what connects."""


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    args = from_json(spawn_args, ScheddChildSpawnArgs)

    async def publish() -> None:
        async with (
            dial(host, args.schedd, args.capability) as schedd,
            background_tasks(schedd.fail_when_closed),
        ):
            await Publisher(host, config, schedd).run()

    async with background_tasks(lambda: keep_alive(host, config), publish):
        await host.processes.stop_requested()


def check(config: Config) -> None:
    if _scheme(config) not in SINKS:
        known = " or ".join(f"{scheme}://" for scheme in SINKS)
        raise config.error("EVENT_SINK_URL", f"EVENT_SINK_URL must begin with {known}")


def _scheme(config: Config) -> str:
    return config.text("EVENT_SINK_URL").partition("://")[0].lower()


class Publisher:
    def __init__(self, host: Host, config: Config, schedd: Session) -> None:
        self._host = host
        self._config = config
        self._schedd = schedd
        self._thread = trio.CapacityLimiter(1)
        self._published = 0
        self._problem: str | None = None
        """The last one reported. An earlier publisher may have left its own."""

    async def run(self) -> NoReturn:
        connect = functools.partial(SINKS[_scheme(self._config)], self._config)
        pauses = backoff(FIRST_RETRY_PAUSE, MAX_RETRY_PAUSE)
        while True:
            sink, before = None, self._published
            try:
                sink = await self._call(connect)
                while True:
                    await self._publish_some(sink)
                    pauses = backoff(FIRST_RETRY_PAUSE, MAX_RETRY_PAUSE)
            except ConnectionLost:  # to the schedd
                raise
            except MinicondorError as error:
                await self._report(f"{self._config.text('EVENT_SINK_URL')}: {error}")
            if sink:
                await self._host.disk.run_abandonable(sink.close, self._thread)
            if self._published > before:  # as when a full queue is being read
                pauses = backoff(FIRST_RETRY_PAUSE, MAX_RETRY_PAUSE)
            await trio.sleep(next(pauses))

    async def _publish_some(self, sink: EventSink) -> None:
        events = (await self._schedd.call(TakeEvents(self._published))).events

        def publish() -> None:
            for event in events:
                sink.publish(self._message(event))
                self._published = event.serial

        await self._call(publish if events else sink.keep_alive)
        await self._report("")

    async def _call(self, work: Callable[[], T]) -> T:
        async def report_stall() -> None:
            seen = None
            while seen != self._published:
                seen = self._published
                await trio.sleep(STALL_TIME)
            why = "no answer; it may be hung, or short of memory or disk space"
            await self._report(f"{self._config.text('EVENT_SINK_URL')}: {why}")

        async with background_tasks(report_stall):
            return await self._host.disk.run_abandonable(work, self._thread)

    async def _report(self, problem: str) -> None:
        if problem != self._problem:
            self._problem = problem
            self._host.log.info(f"events wait for {problem}" if problem else "publishing events")
            await self._schedd.call(ReportSinkProblem(problem))

    def _message(self, event: StoredEvent) -> BusMessage:
        fields = details(JobEvent.parse(event.text.decode(errors="replace")))
        fields.update(EventId=event.id, EventSerial=event.serial, EventTimestamp=event.time)
        fields.update(Owner=event.owner, ScheddName=self._config.text("SCHEDD_NAME"))
        body = json.dumps(fields, default=str).encode()
        return BusMessage(event.id, str(fields["MyType"]), event.owner, event.time, body)
