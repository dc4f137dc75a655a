"""A shadow's whole life: reach the starter, then pass messages and serve files until a link breaks.

It remembers nothing that matters. Whatever goes wrong, it ends, and the schedd starts another.
"""

from typing import Any

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address
from minicondor.wire.claims import (
    ActivateClaim,
    ClaimLost,
    Ping,
    ReleaseClaim,
    RenewLease,
    ShadowReady,
)
from minicondor.wire.codec import from_json
from minicondor.wire.job_access import VisitRun
from minicondor.wire.message import Cause, Message, Refused, Request
from minicondor.wire.runs import Orders, Progress, RunEnded, RunJob
from minicondor.wire.spawn_args import ShadowSpawnArgs

from ..host.interface import Host
from ..rpc.client import dial
from ..rpc.relay import relay
from ..rpc.session import Commands, Exchange, Session
from ..service.supervision import keep_alive
from ..tasks import background_tasks, backoff
from .files import JobFiles


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    shadow = Shadow(host, config, from_json(spawn_args, ShadowSpawnArgs))
    async with background_tasks(lambda: keep_alive(host, config), shadow.serve):
        await host.processes.stop_requested()


class Shadow:
    _schedd: Session
    _starter: Session

    def __init__(self, host: Host, config: Config, spawn_args: ShadowSpawnArgs) -> None:
        self._host = host
        self._config = config
        self._spawn_args = spawn_args
        self._files = JobFiles(host, config, lambda: self._schedd)

    async def serve(self) -> None:
        """Ends only by raising."""
        spawn_args = self._spawn_args
        from_schedd = Commands().on(RunJob, self._relay_run).on(ReleaseClaim, self._ask_starter)
        from_schedd.on(VisitRun, lambda request, schedd: relay(request, schedd, self._starter))
        from_starter = self._files.commands().on(RenewLease, self._ask_schedd)
        async with (
            dial(self._host, spawn_args.schedd, spawn_args.claim, from_schedd) as self._schedd,
            background_tasks(lambda: _fail_when_closed(self._schedd)),
        ):
            address = spawn_args.starter or await self._activate()
            async with (
                dial(self._host, address, spawn_args.claim, from_starter) as self._starter,
                background_tasks(self._keep_pinging),
            ):
                await self._schedd.call(ShadowReady(address))
                await _fail_when_closed(self._starter)

    async def _activate(self) -> Address:
        """Keep asking the startd. The schedd ends us if the lease runs out first."""
        assert self._spawn_args.startd
        for pause in backoff(0.05, self._config.real("RECONNECT_BACKOFF_CEILING")):
            try:
                async with dial(
                    self._host, self._spawn_args.startd, self._spawn_args.claim
                ) as startd:
                    with trio.fail_after(self._config.real("NOT_RESPONDING_TIMEOUT")):
                        starter = (await startd.call(ActivateClaim())).starter
                if self._spawn_args.startd.route:
                    return self._spawn_args.startd.beside(
                        f"starter.{self._spawn_args.claim.subject}"
                    )
                return starter
            except (MinicondorError, trio.TooSlowError) as error:
                if isinstance(error, Refused) and error.cause is Cause.NOT_FOUND:
                    await self._schedd.call(ClaimLost(str(error)))
                    raise
                self._host.log.info(f"no answer from the startd: {error}")
            await trio.sleep(pause)
        raise AssertionError("backoff never ends")

    async def _keep_pinging(self) -> None:
        while True:
            await trio.sleep(self._config.real("ALIVE_INTERVAL"))
            await self._starter.call_within(self._config.real("NOT_RESPONDING_TIMEOUT"), Ping())

    async def _relay_run(self, request: RunJob, schedd: Exchange[Any]) -> RunEnded:
        self._files.begin(request.run, request.ad)
        with self._starter.open(request) as starter:

            async def relay_orders() -> None:
                while True:
                    await starter.send(await schedd.receive(Orders))

            async with background_tasks(relay_orders):
                while isinstance(news := await starter.receive(Progress, RunEnded), Progress):
                    await schedd.send(news)
                assert isinstance(news, RunEnded)
                return news

    async def _ask_starter(self, request: Request[Any], _: Exchange[Any]) -> Message:
        reply: Message = await self._starter.call(request)
        return reply

    async def _ask_schedd(self, request: Request[Any], _: Exchange[Any]) -> Message:
        reply: Message = await self._schedd.call(request)
        return reply


async def _fail_when_closed(session: Session) -> None:
    await session.closed.wait()
    raise session.lost()
