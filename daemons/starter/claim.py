"""One claim in a starter: run the jobs that come, until it is released or its lease ends."""

import dataclasses
from collections.abc import Callable
from typing import Any

import trio
from msgspec.structs import replace

from minicondor.config import Config
from minicondor.wire.claims import Ping, ReleaseClaim, SlotOrders, StarterStatus, SuperviseStarter
from minicondor.wire.job_access import VisitRun
from minicondor.wire.message import Cause, ConnectionLost, Done, Refused
from minicondor.wire.runs import NextWithdrawn, Orders, RunEnded, RunJob, WithdrawNext

from ..host.interface import Host
from ..rpc.session import Exchange, Session
from ..tasks import Notifier, background_tasks
from .chirp.server import ChirpServer
from .job_access import JobAccess
from .journal import Journal, RunBegan
from .lease import Lease
from .next_run import SentAhead
from .run import Run, RunContext
from .run_control import STALL_TIMEOUT
from .shadow_connection import ShadowConnection

STATUS_INTERVAL = 0.25
"""Minimum seconds between status updates to the startd."""
EXIT_TIMEOUT = 2.0
"""Seconds that a claim which must end waits for the schedd to take its last report."""


class Claim:
    def __init__(
        self, host: Host, config: Config, journal: Journal, on_new_expiry: Callable[[float], None]
    ) -> None:
        self.spec = journal.spec
        self.done = trio.Event()
        families = host.recovery.for_claim(journal.file)
        self._host = host = dataclasses.replace(host, families=families)
        self._config = config
        self._journal = journal
        self._changed = Notifier()
        self._shadow = ShadowConnection()
        self._startd: Session | None = None
        self.lease = Lease(config, self._shadow, journal, on_new_expiry)
        self._chirp = ChirpServer(host, config, self._shadow)
        self._stall = trio.CancelScope()
        self._context = RunContext(
            host, config, families, journal, self._shadow, self.lease, self._changed, self._stall
        )
        self._slot_orders = SlotOrders()
        self._run: Run | None = None
        self._previous: RunEnded | None = None
        self._next = SentAhead()
        self._runs_begun = 0
        self._job_access = JobAccess(lambda: self._run, self._changed)
        self._scope = trio.CancelScope()
        self._tasks: trio.Nursery | None = None
        self._tasks_ended = trio.Event()

    async def run(self) -> None:
        """An unexpected error ends this claim and no other."""
        earlier = self._journal.earlier_run
        try:
            with self._scope:
                async with background_tasks() as tasks:
                    await self._chirp.start(tasks, earlier.began.chirp.port if earlier else 0)
                    self._tasks = tasks
                    if earlier:
                        self._host.log.info(f"adopting job {earlier.began.request.run}")
                        self._begin_run(earlier.began).resume(earlier)
                    else:
                        self._context.families.assume_empty()
                    self._changed.notify()
                    tasks.start_soon(self._stop_on_request)
                    tasks.start_soon(self._end_when_stalled)
                    self._end(await self.lease.keep_until_expired())
        except Exception as error:
            self._host.log.bug(f"serving claim {self.spec.capability.subject}", error)
        finally:
            self.done.set()
            self._tasks_ended.set()

    async def close(self) -> bool:
        """Kill what is left. False if one of the claim's tasks is stuck, and stays behind."""
        file = self._journal.file
        file.invalidate()
        self._scope.cancel()
        try:
            if self._run:
                await self._run.kill()
            with trio.move_on_after(0 if self._stall.cancelled_caught else STALL_TIMEOUT):
                await self._tasks_ended.wait()
            await self._context.families.kill_all()
            file.remove()
        except Exception as error:  # the journal stays, and the supervisor clears up later
            self._host.log.bug(f"ending claim {self.spec.capability.subject}", error)
        self._chirp.close()
        self._shadow.close()
        if self._startd:
            self._startd.close("the claim is over")
        return self._tasks_ended.is_set()

    async def run_job(self, request: RunJob, exchange: Exchange[Any]) -> RunEnded:
        self._shadow.attach(exchange.session)
        await self._changed.until(lambda: self._tasks)
        self._next.receive(request)
        if (previous := self._previous) and previous.run == request.run:
            return replace(previous, notes=previous.notes[request.seen :])
        run = self._run if self._run and self._run.id == request.run else self._start_run(request)
        # If the run was stopped while no shadow was there, only this ad says why.
        orders = replace(request.orders, ad=request.ad) if request.orders.stop else request.orders
        run.control.set_orders(orders)

        async def withdraw_next() -> None:
            self._next.withdraw(run.id)
            await exchange.send(NextWithdrawn())

        async def receive_orders() -> None:
            while True:
                message = await exchange.receive(Orders, WithdrawNext)
                if isinstance(message, Orders):
                    run.control.set_orders(message)
                else:
                    await withdraw_next()

        if request.withdraws_next:
            await withdraw_next()
        async with background_tasks(receive_orders):
            report = await run.reporter.send(exchange, request.seen)
        if run is not self._run:
            raise ConnectionLost("a newer shadow has called")
        self._begin_next(request, run, report)
        return report

    def _begin_next(self, request: RunJob, ended: Run, report: RunEnded) -> None:
        """Begin the run that was sent ahead, if there is one, and say so in the report."""
        is_free = self._slot_orders == SlotOrders() and not self.done.is_set()
        report.takes_next = is_free and not (report.claim_is_spent or ended.control.stop())
        if (following := self._next.take(request)) and report.takes_next:
            report.next_began = True
            self._start_run(following, replace(report, notes=ended.reporter.updates))

    async def release(self, request: ReleaseClaim, exchange: Exchange[Any]) -> Done:
        async def end_after_answering() -> None:
            with trio.move_on_after(EXIT_TIMEOUT):
                await exchange.session.closed.wait()
            self.done.set()

        await self._changed.until(lambda: self._tasks)
        with trio.move_on_after(EXIT_TIMEOUT):
            await self._job_access.wait_until_idle()
        self._start_task(end_after_answering)
        return Done()

    async def visit(self, request: VisitRun, exchange: Exchange[Any]) -> Done:
        return await self._job_access.serve(request, exchange)

    async def ping(self, request: Ping, exchange: Exchange[Any]) -> Done:
        self._shadow.attach(exchange.session)
        return Done()

    async def report_to_startd(self, request: SuperviseStarter, startd: Exchange[Any]) -> Done:
        async def receive_orders() -> None:
            while True:
                self._set_slot_orders(await startd.receive(SlotOrders))

        self._startd = startd.session
        await self._changed.until(lambda: self._tasks)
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

    def _start_run(self, request: RunJob, previous: RunEnded | None = None) -> Run:
        if self._run and not self._run.report:
            raise Refused(Cause.INVALID, f"job {self._run.id} has not ended")
        if self._run and self._run.sandbox.exists:
            self._start_task(self._run.sandbox.remove)
        serial, chirp = self._runs_begun + 1, self._chirp.new_access()
        began = RunBegan(replace(request, next=None), serial, self._host.now(), chirp, previous)
        self._journal.add(began)
        run = self._begin_run(began)
        run.control.set_slot_orders(self._slot_orders, before_start=True)
        return run

    def _begin_run(self, began: RunBegan) -> Run:
        self._runs_begun, self._previous = began.serial, began.previous
        self.lease.set_duration(began.request.ad, self.spec.slot)
        run = Run(self._context, began)
        if self._run:
            run.sandbox.reuse(self._run.sandbox)
        self._run = run
        self._chirp.set_run(run, began.chirp)
        self._start_task(run.run)
        return run

    def _start_task(self, task: Callable[[], Any]) -> None:
        if not self._tasks or self._tasks_ended.is_set():
            raise Refused(Cause.UNAVAILABLE, "the claim is over")
        self._tasks.start_soon(task)

    async def _stop_on_request(self) -> None:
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

    async def _end_when_stalled(self) -> None:
        with self._stall:  # `RunControl` sets its deadline
            await trio.sleep_forever()
        self._end("the job was told to stop, but one of its files blocks")

    def _set_slot_orders(self, orders: SlotOrders) -> None:
        self._slot_orders = orders
        if self._run:
            self._run.control.set_slot_orders(orders)
        elif orders.kill:
            self.done.set()

    def _end(self, why: str) -> None:
        self._host.log.info(f"ending claim {self.spec.capability.subject}: {why}")
        self.done.set()
