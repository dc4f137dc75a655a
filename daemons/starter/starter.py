"""A starter's whole life: run the jobs that come, until the claim is released or its lease ends.

It outlives its shadow and its startd. Each new one calls in and carries on where the last left off.
"""

from typing import Any

import trio
from msgspec.structs import replace

from minicondor.config import Config
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.claims import Ping, ReleaseClaim, SlotOrders, StarterStatus, SuperviseStarter
from minicondor.wire.codec import from_json
from minicondor.wire.job_access import VisitRun
from minicondor.wire.message import Cause, Done, Refused
from minicondor.wire.runs import Orders, RunEnded, RunJob
from minicondor.wire.spawn_args import StarterSpawnArgs

from ..auth.authenticator import Authenticator
from ..host.interface import Host
from ..rpc.server import serve
from ..rpc.session import Commands, Exchange
from ..tasks import Notifier, background_tasks
from .chirp.server import ChirpServer
from .job_access import JobAccess
from .lease import Lease
from .run import Run
from .shadow_connection import ShadowConnection
from .stalls import StallTimer

STATUS_INTERVAL = 0.25
"""The startd hears of changes no more often than this."""
FAREWELL = 2.0
"""Seconds that a starter which must stop waits for the schedd to take its last report."""


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    async with background_tasks() as tasks:
        starter = Starter(host, config, from_json(spawn_args, StarterSpawnArgs), tasks)
        await starter.chirp.start(tasks)
        tasks.start_soon(serve, host, Authenticator(host, starter.capability), starter.commands())
        tasks.start_soon(starter.hold_lease)
        tasks.start_soon(starter.stop_on_request)
        tasks.start_soon(starter.end_when_stalled)
        await starter.over.wait()
        await starter.abandon_run()


class Starter:
    def __init__(
        self, host: Host, config: Config, spawn_args: StarterSpawnArgs, tasks: trio.Nursery
    ):
        self.over = trio.Event()
        self._host = host
        self._config = config
        self._spawn_args = spawn_args
        self._tasks = tasks
        self._changed = Notifier()
        self._shadow = ShadowConnection()
        self.chirp = ChirpServer(host, config, self._shadow)
        self._lease = Lease(host, config, self._shadow)
        self._slot_orders = SlotOrders()
        self._run: Run | None = None
        self._runs_begun = 0
        self._stall = StallTimer()
        self._visits = JobAccess(lambda: self._run, self._changed)

    def capability(self, purpose: Level, subject: str) -> Capability | None:
        held = (self._spawn_args.claim, self._spawn_args.supervision)
        return next((c for c in held if c and (c.purpose, c.subject) == (purpose, subject)), None)

    def commands(self) -> Commands:
        commands = Commands().on(RunJob, self._run_job).on(ReleaseClaim, self._release)
        commands.on(VisitRun, self._visits.receive)
        return commands.on(Ping, self._ping).on(SuperviseStarter, self._be_supervised)

    async def hold_lease(self) -> None:
        self._host.log.info(f"ending: {await self._lease.hold()}")
        self.over.set()

    async def stop_on_request(self) -> None:
        await self._host.processes.stop_requested()
        self._obey_slot(SlotOrders("the pool was stopped", retire=True, vacate=True))

        async def kill_if_asked() -> None:
            await self._host.processes.fast_stop_requested()
            vacating.cancel()

        with trio.move_on_after(self._config.real("SHUTDOWN_GRACEFUL_TIMEOUT")) as vacating:
            async with background_tasks(kill_if_asked):
                await self._changed.until(lambda: not self._run or self._run.report)
        self._obey_slot(SlotOrders("the pool was stopped", retire=True, kill=True))
        await trio.sleep(FAREWELL if self._run else 0)
        self.over.set()

    async def end_when_stalled(self) -> None:
        await self._stall.expiry()
        self._host.log.info("ending: the job was told to stop, but one of its files blocks")
        self.over.set()

    async def abandon_run(self) -> None:
        if self._run:
            await self._run.abandon()
        if self._stall.has_expired:
            await self._host.processes.keep_alive(0)

    async def _run_job(self, request: RunJob, exchange: Exchange[Any]) -> RunEnded:
        self._shadow.attach(exchange.session)
        run = self._run if self._run and self._run.id == request.run else self._begin(request)
        # If the run was stopped while no shadow was there, only this ad says why.
        run.obey(replace(request.orders, ad=request.ad) if request.orders.stop else request.orders)

        async def take_orders() -> None:
            while True:
                run.obey(await exchange.receive(Orders))

        async with background_tasks(take_orders):
            return await run.tell(exchange, request.seen)

    def _begin(self, request: RunJob) -> Run:
        if self._run and not self._run.report:
            raise Refused(Cause.INVALID, f"job {self._run.id} has not ended")
        if self._run:
            self._tasks.start_soon(self._run.clean_up)
        self._runs_begun += 1
        self._lease.cover(request.ad, self._spawn_args.slot)
        run = self._run = Run(
            self._host,
            self._config,
            self._spawn_args,
            request,
            self._runs_begun,
            self._changed,
            self._stall,
        )
        run.obey_slot(self._slot_orders, already=True)
        self._tasks.start_soon(run.carry_out, self._shadow, self._lease, self.chirp.invite(run))
        return run

    async def _release(self, request: ReleaseClaim, exchange: Exchange[Any]) -> Done:
        async def end_after_answering() -> None:
            with trio.move_on_after(FAREWELL):
                await exchange.session.closed.wait()
            self.over.set()

        with trio.move_on_after(FAREWELL):
            await self._visits.over()
        self._tasks.start_soon(end_after_answering)
        return Done()

    async def _ping(self, request: Ping, exchange: Exchange[Any]) -> Done:
        self._shadow.attach(exchange.session)
        return Done()

    async def _be_supervised(self, request: SuperviseStarter, startd: Exchange[Any]) -> Done:
        async def take_orders() -> None:
            while True:
                self._obey_slot(await startd.receive(SlotOrders))

        async with background_tasks(take_orders):
            while True:
                told = self._run and self._run.revision
                status = self._run.status() if self._run else StarterStatus()
                begun = self._runs_begun
                await startd.send(replace(status, runs_begun=begun))
                await trio.sleep(STATUS_INTERVAL)
                if self._runs_begun > begun + 2:  # any news of such jobs is stale as it arrives
                    await trio.sleep(3 * STATUS_INTERVAL)
                await self._changed.until(lambda: (self._run and self._run.revision) != told)  # noqa: B023

    def _obey_slot(self, orders: SlotOrders) -> None:
        self._slot_orders = orders
        if self._run:
            self._run.obey_slot(orders)
        elif orders.kill:
            self.over.set()
