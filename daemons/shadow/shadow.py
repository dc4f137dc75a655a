"""A shadow's whole life: reach the starter, then pass messages and serve files until a link breaks.

It keeps no state. On any failure it exits, and the schedd starts another.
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
        self._args = spawn_args
        self._files = JobFiles(host, config, lambda: self._schedd)

    async def serve(self) -> None:
        """Ends only by raising."""
        args = self._args
        from_schedd = (
            Commands().on(RunJob, self._relay_run).on(ReleaseClaim, self._forward_to_starter)
        )
        from_schedd.on(VisitRun, lambda request, schedd: relay(request, schedd, self._starter))
        from_starter = self._files.commands().on(RenewLease, self._forward_to_schedd)
        async with (
            dial(self._host, args.schedd, args.claim, from_schedd) as self._schedd,
            background_tasks(lambda: _fail_when_closed(self._schedd)),
        ):
            address = args.starter or await self._activate()
            async with (
                dial(self._host, address, args.claim, from_starter) as self._starter,
                background_tasks(self._keep_pinging),
            ):
                await self._schedd.call(ShadowReady(address))
                await _fail_when_closed(self._starter)

    async def _activate(self) -> Address:
        """Activate the claim, with retries. The schedd kills us if the lease expires first."""
        address, claim = self._args.startd, self._args.claim
        assert address
        for pause in backoff(0.05, self._config.real("RECONNECT_BACKOFF_CEILING")):
            try:
                async with dial(self._host, address, claim) as startd:
                    with trio.fail_after(self._config.real("NOT_RESPONDING_TIMEOUT")):
                        starter = (await startd.call(ActivateClaim())).starter
                if address.route:
                    return address.beside(f"starter.{claim.subject}")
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
                while isinstance(message := await starter.receive(Progress, RunEnded), Progress):
                    await schedd.send(message)
                assert isinstance(message, RunEnded)
                return message

    async def _forward_to_starter(self, request: Request[Any], _: Exchange[Any]) -> Message:
        reply: Message = await self._starter.call(request)
        return reply

    async def _forward_to_schedd(self, request: Request[Any], _: Exchange[Any]) -> Message:
        reply: Message = await self._schedd.call(request)
        return reply


async def _fail_when_closed(session: Session) -> None:
    await session.closed.wait()
    raise session.lost()
