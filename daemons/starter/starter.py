"""A starter's whole life: serve the claims that have a journal under its name, until none is left.

It is told nothing else, so a new claim and one that a dead starter left take the same path. It
outlives its shadows and its startd: a replacement reconnects, and the jobs keep running.
"""

import math
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import trio

from minicondor.config import Config
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.claims import Ping, ReleaseClaim, SuperviseStarter
from minicondor.wire.job_access import VisitRun
from minicondor.wire.message import ConnectionLost, Message, Request
from minicondor.wire.runs import RunJob

from ..auth.authenticator import Authenticator
from ..execute.leases import WATCHDOG_GRACE
from ..host.interface import Host
from ..rpc.server import serve
from ..rpc.session import Commands, Exchange
from ..tasks import Notifier, background_tasks
from .claim import Claim
from .journal import Journal

R = TypeVar("R", bound=Request[Any])
IDLE_TIMEOUT = 5.0
"""Seconds for which a starter that may be given more claims waits for one."""
MIN_KEEP_ALIVE_INTERVAL = 0.25


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    async with background_tasks() as tasks:
        starter = Starter(host, config, tasks)
        starter.load_claims()
        tasks.start_soon(serve, host, Authenticator(host, starter.capability), starter.commands())
        async with background_tasks(starter.send_keep_alives):
            await starter.wait_until_unused()
        if starter.stalled_claims:  # a thread cannot be interrupted, so have our supervisor kill us
            await host.processes.keep_alive(0)


class Starter:
    def __init__(self, host: Host, config: Config, tasks: trio.Nursery) -> None:
        self.stalled_claims = 0
        self._host = host
        self._config = config
        self._tasks = tasks
        self._claims: dict[str, Claim] = {}
        self._claims_changed = Notifier()
        self._idle_timeout = 0.0
        self._alive_until = math.inf
        self._lease_shortened = Notifier()

    def load_claims(self) -> None:
        for id in self._host.recovery.claims_of(self._host.name):
            self._load(id)

    def capability(self, purpose: Level, subject: str) -> Capability | None:
        claim = self._load(subject) if subject.isascii() and subject.isalnum() else None
        held = (claim.spec.capability, claim.spec.supervision) if claim else ()
        return next((each for each in held if each and each.purpose is purpose), None)

    def commands(self) -> Commands:
        commands = Commands().on(RunJob, self._for_claim(Claim.run_job))
        commands.on(ReleaseClaim, self._for_claim(Claim.release))
        commands.on(VisitRun, self._for_claim(Claim.visit)).on(Ping, self._for_claim(Claim.ping))
        return commands.on(SuperviseStarter, self._for_claim(Claim.report_to_startd))

    async def wait_until_unused(self) -> None:
        async def stop_waiting_on_request() -> None:
            await self._host.processes.stop_requested()
            idle.cancel()

        while True:
            await self._claims_changed.until(lambda: not self._claims)
            with trio.move_on_after(0 if self.stalled_claims else self._idle_timeout) as idle:
                async with background_tasks(stop_waiting_on_request):
                    await self._claims_changed.until(lambda: self._claims)
            self.load_claims()
            if not self._claims:
                return

    async def send_keep_alives(self) -> None:
        """Never beyond a lease: if we hang, the startd ends the job before it can run elsewhere."""
        timeout = self._config.real("NOT_RESPONDING_TIMEOUT")
        while True:
            expiry = min((each.lease.expiry for each in self._claims.values()), default=math.inf)
            now = trio.current_time()
            seconds = min(timeout, max(0, expiry - now) + WATCHDOG_GRACE)
            self._alive_until = now + seconds
            await self._host.processes.keep_alive(seconds)
            with trio.move_on_after(max(seconds / 3, min(MIN_KEEP_ALIVE_INTERVAL, timeout / 3))):
                await self._lease_shortened.until(lambda: not self._alive_until)

    def _on_new_expiry(self, expiry: float) -> None:
        if expiry + WATCHDOG_GRACE < self._alive_until:
            self._alive_until = 0
            self._lease_shortened.notify()

    def _for_claim(
        self, handler: Callable[[Claim, R, Exchange[Any]], Awaitable[Message]]
    ) -> Callable[[R, Exchange[Any]], Awaitable[Message]]:
        """A request is for the claim whose capability its sender has proved."""

        async def answer(request: R, exchange: Exchange[Any]) -> Message:
            claim = self._claims.get(exchange.peer.name)
            if not claim or claim.done.is_set():
                exchange.session.close(reason := "the claim is over")
                raise ConnectionLost(reason)
            return await handler(claim, request, exchange)

        return answer

    def _load(self, id: str) -> Claim | None:
        host = self._host
        if id not in self._claims and (journal := Journal.open(host, id)):
            claim = self._claims[id] = Claim(host, self._config, journal, self._on_new_expiry)
            if claim.spec.supervision and self._config.integer("CLAIMS_PER_PROCESS") > 1:
                self._idle_timeout = IDLE_TIMEOUT
            self._tasks.start_soon(self._serve, id, claim)
            self._claims_changed.notify()
        return self._claims.get(id)

    async def _serve(self, id: str, claim: Claim) -> None:
        """The claim's own tasks run outside this one, so that a stalled one cannot hold it up."""
        self._tasks.start_soon(claim.run)
        await claim.done.wait()
        self.stalled_claims += not await claim.close()
        del self._claims[id]
        self._claims_changed.notify()
