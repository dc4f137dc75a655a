"""Every claim that the schedd holds, each with its driver, and the requests of their shadows."""

from typing import Any
from weakref import WeakValueDictionary

import trio

from minicondor.config import Config
from minicondor.model.accounts import Account
from minicondor.model.jobs import HoldCode
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.address import Address
from minicondor.wire.admin_commands import Pace
from minicondor.wire.claims import ClaimLost, RenewLease, ShadowReady
from minicondor.wire.message import Cause, Done, Refused
from minicondor.wire.runs import AwaitNodes, NodesReady, Stop

from ...host.interface import Host
from ...rpc.session import Commands, Exchange
from ...service.daemon_shutdown import exit_without_restart
from ...tasks import Notifier
from ..job_queue import JobQueue
from ..state import effects, events
from ..state.records import Claim, ClaimInfo, Job
from .claim_driver import ClaimDriver
from .claim_reuse import ClaimReuse
from .shadows import Shadows
from .start_throttle import StartThrottle

MAX_CONNECTING = 100
"""Claims at one startd whose starters are being reached at once. Thousands would all time out."""


class ClaimManager:
    def __init__(self, host: Host, config: Config, queue: JobQueue, tasks: trio.Nursery) -> None:
        self.drivers: dict[str, ClaimDriver] = {}
        self.claim_ended = Notifier()
        self.is_closing = False
        """No claim is made, and none is given another job."""
        self.reuse = ClaimReuse(host, config, queue, lambda: self.is_closing)
        self._host = host
        self._config = config
        self._queue = queue
        self._tasks = tasks
        self._throttle = StartThrottle(config)
        self._shadows = Shadows(host, config, tasks)
        self._turns = WeakValueDictionary[Address | None, trio.Semaphore]()
        queue.on(
            effects.OrdersChanged, lambda effect: self.drivers[effect.claim.id].changed.notify()
        )
        for claim in queue.state.claims.values():
            self._start_driver(claim)

    def register(self, commands: Commands) -> None:
        commands.on(ShadowReady, self._shadow_ready).on(ClaimLost, self._claim_lost)
        commands.on(RenewLease, self._renew_lease).on(AwaitNodes, self._await_nodes)
        self._shadows.register(commands)

    def capability(self, level: Level, id: str) -> Capability | None:
        if level is Level.SUPERVISION:
            return self._shadows.capability(id)
        return self.drivers[id].claim.info.capability if id in self.drivers else None

    def turns_at(self, startd: Address | None) -> trio.Semaphore:
        return self._turns.setdefault(startd, trio.Semaphore(MAX_CONNECTING))

    def is_usable_id(self, id: str) -> bool:
        """A startd chooses it, and it goes into the names of processes and files."""
        return id.isalnum() and id not in self.drivers

    def add(self, info: ClaimInfo, job: Job | None) -> ClaimDriver:
        self._queue.apply(events.AddClaim(info))
        driver = self._start_driver(self._queue.state.claims[info.capability.subject])
        if job:
            driver.assign(job)
        return driver

    def account_or_hold(self, job: Job) -> Account | None:
        if not (owner := self._host.accounts.find(job.owner)):
            reason = f"There is no account named {job.owner} on the submit host"
            self._queue.apply(events.Hold(job.id, reason, HoldCode.FAILED_TO_ACCESS_USER_ACCOUNT))
        return owner

    async def turn_off(self, pace: Pace) -> None:
        """`mc_off`: start no more jobs, and exit when the last has stopped."""
        self.is_closing = True
        if pace is not Pace.PEACEFUL:
            for id in self.drivers:
                self._queue.apply(events.StopRun(id, Stop.HARD if pace is Pace.FAST else Stop.SOFT))
        await self.claim_ended.until(lambda: not self.drivers)
        exit_without_restart(self._host, self._config)

    def _start_driver(self, claim: Claim) -> ClaimDriver:
        async def drive() -> None:
            await driver.run()
            del self.drivers[claim.id]
            self.claim_ended.notify()

        shared = self.reuse, self._throttle, self._shadows, self.turns_at(claim.info.startd)
        driver = ClaimDriver(self._host, self._config, self._queue, claim, *shared)
        self.drivers[claim.id] = driver
        self._tasks.start_soon(drive)
        return driver

    async def _shadow_ready(self, request: ShadowReady, shadow: Exchange[Any]) -> Done:
        driver = self._driver_of(shadow)
        driver.shadow, driver.starter = shadow.session, request.starter
        driver.changed.notify()
        return Done()

    async def _claim_lost(self, request: ClaimLost, shadow: Exchange[Any]) -> Done:
        self._driver_of(shadow).end(request.reason)
        return Done()

    async def _renew_lease(self, request: RenewLease, shadow: Exchange[Any]) -> Done:
        driver = self._driver_of(shadow)
        self._queue.apply(events.LeaseRenewed(driver.claim.id))
        driver.extend_lease()
        return Done()

    async def _await_nodes(self, request: AwaitNodes, shadow: Exchange[Any]) -> NodesReady:
        """If the run is stopped first, there is no answer: the starter cancels its request."""
        claim = self._driver_of(shadow).claim
        if not (claim.run and claim.run.id == request.run and (nodes := claim.run.parallel)):
            raise Refused(Cause.INVALID, f"this claim has no node of job {request.run}")
        self._queue.apply(events.NodeReady(claim.id))
        await self._queue.changed.until(lambda: nodes.may_start)
        await self._queue.store.db.saved()
        return NodesReady(nodes.key)

    def _driver_of(self, shadow: Exchange[Any]) -> ClaimDriver:
        driver = self.drivers.get(shadow.peer.name)
        if not driver or driver.has_ended:
            raise Refused(Cause.NOT_FOUND, "the schedd has given up this claim")
        return driver
