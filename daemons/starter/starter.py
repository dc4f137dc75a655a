"""A starter's whole life: run the jobs that come, until the claim is released or its lease ends.

It outlives its shadow and its startd. A replacement reconnects, and the job keeps running.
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

STATUS_INTERVAL = 0.25
"""Minimum seconds between status updates to the startd."""
EXIT_TIMEOUT = 2.0
"""Seconds that a starter which must stop waits for the schedd to take its last report."""


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    async with background_tasks() as tasks:
        starter = Starter(host, config, from_json(spawn_args, StarterSpawnArgs), tasks)
        await starter.chirp.start(tasks)
        tasks.start_soon(serve, host, Authenticator(host, starter.capability), starter.commands())
        tasks.start_soon(starter.keep_lease)
        tasks.start_soon(starter.stop_on_request)
        tasks.start_soon(starter.end_when_stalled)
        await starter.done.wait()
        await starter.kill_run()


class Starter:
    def __init__(
        self, host: Host, config: Config, spawn_args: StarterSpawnArgs, tasks: trio.Nursery
    ):
        self.done = trio.Event()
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
        self._stall = trio.CancelScope()
        self._job_access = JobAccess(lambda: self._run, self._changed)

    def capability(self, purpose: Level, subject: str) -> Capability | None:
        held = (self._spawn_args.claim, self._spawn_args.supervision)
        return next((c for c in held if c and (c.purpose, c.subject) == (purpose, subject)), None)

    def commands(self) -> Commands:
        commands = Commands().on(RunJob, self._run_job).on(ReleaseClaim, self._release)
        commands.on(VisitRun, self._job_access.serve)
        return commands.on(Ping, self._ping).on(SuperviseStarter, self._supervise)

    async def keep_lease(self) -> None:
        self._host.log.info(f"ending: {await self._lease.keep_until_expired()}")
        self.done.set()

    async def stop_on_request(self) -> None:
        await self._host.processes.stop_requested()
        self._set_slot_orders(SlotOrders("the pool was stopped", retire=True, vacate=True))

        async def kill_if_asked() -> None:
            await self._host.processes.fast_stop_requested()
            vacating.cancel()

        with trio.move_on_after(self._config.real("SHUTDOWN_GRACEFUL_TIMEOUT")) as vacating:
            async with background_tasks(kill_if_asked):
                await self._changed.until(lambda: not self._run or self._run.report)
        self._set_slot_orders(SlotOrders("the pool was stopped", retire=True, kill=True))
        await trio.sleep(EXIT_TIMEOUT if self._run else 0)
        self.done.set()

    async def end_when_stalled(self) -> None:
        with self._stall:  # `RunControl` sets its deadline
            await trio.sleep_forever()
        self._host.log.info("ending: the job was told to stop, but one of its files blocks")
        self.done.set()

    async def kill_run(self) -> None:
        if self._run:
            await self._run.kill()
        if self._stall.cancelled_caught:
            await self._host.processes.keep_alive(0)

    async def _run_job(self, request: RunJob, exchange: Exchange[Any]) -> RunEnded:
        self._shadow.attach(exchange.session)
        run = self._run if self._run and self._run.id == request.run else self._start_run(request)
        # If the run was stopped while no shadow was there, only this ad says why.
        orders = replace(request.orders, ad=request.ad) if request.orders.stop else request.orders
        run.control.set_orders(orders)

        async def receive_orders() -> None:
            while True:
                run.control.set_orders(await exchange.receive(Orders))

        async with background_tasks(receive_orders):
            return await run.reporter.send(exchange, request.seen)

    def _start_run(self, request: RunJob) -> Run:
        if self._run and not self._run.report:
            raise Refused(Cause.INVALID, f"job {self._run.id} has not ended")
        if self._run:
            self._tasks.start_soon(self._run.sandbox.remove)
        self._runs_begun += 1
        self._lease.set_duration(request.ad, self._spawn_args.slot)
        shared = self._shadow, self._changed, self._stall
        run = self._run = Run(
            self._host, self._config, self._spawn_args, request, self._runs_begun, *shared
        )
        run.control.set_slot_orders(self._slot_orders, before_start=True)
        self._tasks.start_soon(run.run, self._lease, self.chirp.set_run(run))
        return run

    async def _release(self, request: ReleaseClaim, exchange: Exchange[Any]) -> Done:
        async def end_after_answering() -> None:
            with trio.move_on_after(EXIT_TIMEOUT):
                await exchange.session.closed.wait()
            self.done.set()

        with trio.move_on_after(EXIT_TIMEOUT):
            await self._job_access.wait_until_idle()
        self._tasks.start_soon(end_after_answering)
        return Done()

    async def _ping(self, request: Ping, exchange: Exchange[Any]) -> Done:
        self._shadow.attach(exchange.session)
        return Done()

    async def _supervise(self, request: SuperviseStarter, startd: Exchange[Any]) -> Done:
        async def receive_orders() -> None:
            while True:
                self._set_slot_orders(await startd.receive(SlotOrders))

        async with background_tasks(receive_orders):
            while True:
                revision = self._run and self._run.revision
                status = self._run.status() if self._run else StarterStatus()
                begun = self._runs_begun
                await startd.send(replace(status, runs_begun=begun))
                await trio.sleep(STATUS_INTERVAL)
                if self._runs_begun > begun + 2:  # updates on such short jobs arrive stale
                    await trio.sleep(3 * STATUS_INTERVAL)
                await self._changed.until(lambda: (self._run and self._run.revision) != revision)  # noqa: B023

    def _set_slot_orders(self, orders: SlotOrders) -> None:
        self._slot_orders = orders
        if self._run:
            self._run.control.set_slot_orders(orders)
        elif orders.kill:
            self.done.set()
