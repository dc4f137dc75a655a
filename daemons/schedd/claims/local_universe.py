"""Local and scheduler universe jobs: claims with no startd, whose starters the schedd spawns."""

from collections import Counter
from typing import NoReturn

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.jobs import Universe
from minicondor.security.levels import Level
from minicondor.wire.address import Address
from minicondor.wire.spawn_args import ClaimSpec

from ...execute.scratch import remove_scratch
from ...execute.starter_supervisor import StarterSupervisor
from ...host.interface import Host
from ...service.supervision import shutdown_timeout
from ..job_queue import JobQueue
from ..state.autoclusters import AutoCluster
from ..state.records import ClaimInfo, Run
from .claim_driver import ClaimDriver
from .claim_manager import ClaimManager

VACATE_TIME = 600
START_TIMEOUT = 2.0


class LocalUniverse:
    def __init__(
        self, host: Host, config: Config, queue: JobQueue, claims: ClaimManager, tasks: trio.Nursery
    ) -> None:
        self._host = host
        self._config = config
        self._queue = queue
        self._claims = claims
        self._tasks = tasks
        self._starters = StarterSupervisor(host, config, "schedd", tasks)
        self._limit = config.integer("MAX_RUNNING_LOCAL_JOBS")
        self._running: dict[str, int] = {}
        """The universe of each claim."""
        for driver in claims.drivers.values():
            if not driver.claim.info.startd:
                self._watch(driver, is_new=False)

    async def start_jobs(self) -> NoReturn:
        previous: Run | None = None
        while True:
            await self._queue.jobs_arrived.until(self._startable)
            if not (autocluster := self._startable()):
                continue
            job = autocluster.first()
            if autocluster.universe != Universe.SCHEDULER:
                self._start(autocluster)
            elif previous:
                await self._wait_for_start(previous)
                previous = None
            else:
                self._start(autocluster)
                previous = job.run
            await trio.lowlevel.checkpoint()

    async def _wait_for_start(self, run: Run) -> None:
        """Scheduler universe jobs begin one after the other, so that their priorities show."""
        with trio.move_on_after(START_TIMEOUT):
            await self._queue.changed.until(lambda: run.executed or not run.claims)

    async def stop(self) -> None:
        await self._starters.stop_all()
        with trio.move_on_after(shutdown_timeout(self._config)):
            await self._queue.jobs_arrived.until(lambda: not self._running)

    def _startable(self) -> AutoCluster | None:
        """The one with the highest priority, and then the oldest job."""
        waiting = self._queue.state.autoclusters.local.values()
        if not waiting or self._claims.is_closing:
            return None
        running = Counter(self._running.values())
        allowed = (each for each in waiting if running[each.universe] < self._limit)
        return min(allowed, key=lambda each: (-each.priority, each.first().id), default=None)

    def _start(self, autocluster: AutoCluster) -> None:
        job = autocluster.first()
        if not (owner := self._claims.account_or_hold(job)):
            return
        slot = ClassAd(
            {
                "Name": self._config.text("SCHEDD_NAME"),
                "MyAddress": str(self._host.network.address),
                "JobUniverse": autocluster.universe,
                "FileSystemDomain": self._config.text("FILESYSTEM_DOMAIN"),
                "MachineMaxVacateTime": VACATE_TIME,
            }
        )
        capability = self._host.new_capability(Level.CLAIM, self._host.random.randbytes(6).hex())
        info = ClaimInfo(capability, slot, None, owner, job.submitter, "", self._host.now())
        self._watch(self._claims.add(info, job), is_new=True)

    def _watch(self, driver: ClaimDriver, *, is_new: bool) -> None:
        self._running[driver.claim.id] = driver.claim.info.slot.integer("JobUniverse", 0)
        self._tasks.start_soon(self._run_claim, driver, is_new)

    async def _run_claim(self, driver: ClaimDriver, is_new: bool) -> None:
        """Do for this claim what a startd would."""
        claim = driver.claim
        scratch = self._config.path("SPOOL") / "local" / claim.id

        async def prepare() -> ClaimSpec:
            await self._queue.store.db.saved()
            scratch.parent.mkdir(exist_ok=True)
            info = claim.info
            return ClaimSpec(info.capability, None, info.slot, info.owner, str(scratch))

        async def tell_driver(starter: Address) -> None:
            driver.starter = starter
            driver.changed.notify()

        result = await self._starters.run(claim.id, prepare if is_new else None, tell_driver)
        if result.spawn_failed:  # the job is tried again at once, so this paces the attempts
            await trio.sleep(1)
        driver.end(result.reason)
        await self._claims.claim_ended.until(lambda: claim.id not in self._claims.drivers)
        await remove_scratch(self._host, scratch, claim.info.owner)
        del self._running[claim.id]
        self._queue.jobs_arrived.notify()
