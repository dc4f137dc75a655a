"""Local and scheduler universe jobs: claims with no startd, whose starters the schedd spawns."""

from pathlib import Path
from typing import NoReturn

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import Level
from minicondor.wire.briefs import StarterBrief

from ..core.host import Host, Process
from ..core.scratch import make_scratch, remove_scratch
from ..core.supervision import supervise, time_to_stop
from . import lifecycle
from .claim import Claim, Terms
from .claims import Claims
from .idle import Group
from .queue import Queue

VACATE_TIME = 600


class LocalJobs:
    def __init__(
        self, host: Host, config: Config, queue: Queue, claims: Claims, tasks: trio.Nursery
    ) -> None:
        self._host = host
        self._config = config
        self._queue = queue
        self._claims = claims
        self._tasks = tasks
        self._most = config.integer("MAX_RUNNING_LOCAL_JOBS")
        self._running: dict[str, int] = {}
        """The universe of each claim."""
        for claim in claims.held.values():
            if not claim.terms.startd:
                self._watch(claim, first_time=False)

    async def start_as_they_come(self) -> NoReturn:
        while True:
            await self._queue.idle.changed.until(self._startable)
            if group := self._startable():
                self._start(group)
            await trio.lowlevel.checkpoint()

    async def stop(self) -> None:
        for id in list(self._running):
            if starter := self._host.processes.find(f"starter.{id}"):
                await starter.ask_to_stop()
        with trio.move_on_after(time_to_stop(self._config)):
            await self._queue.idle.changed.until(lambda: not self._running)

    def _startable(self) -> Group | None:
        for group in self._queue.idle.groups.values():
            if not (group.needs_slot or self._claims.closing):
                alike = sum(universe == group.universe for universe in self._running.values())
                if alike < self._most:
                    return group
        return None

    def _start(self, group: Group) -> None:
        job, dice = group.first(), self._host.random
        if not (owner := lifecycle.account_or_hold(self._queue, job)):
            return
        slot = ClassAd(
            {
                "Name": self._config.text("SCHEDD_NAME"),
                "MyAddress": str(self._host.network.address),
                "JobUniverse": group.universe,
                "FileSystemDomain": self._config.text("FILESYSTEM_DOMAIN"),
                "MachineMaxVacateTime": VACATE_TIME,
            }
        )
        capability = Capability(Level.CLAIM, dice.randbytes(6).hex(), Secret(dice.randbytes(32)))
        terms = Terms(capability, slot, None, owner, job.submitter, "", self._host.now())
        self._watch(self._claims.add(terms, job), first_time=True)

    def _watch(self, claim: Claim, *, first_time: bool) -> None:
        self._running[claim.id] = claim.terms.slot.integer("JobUniverse", 0)
        self._tasks.start_soon(self._keep_starter, claim, first_time)

    async def _keep_starter(self, claim: Claim, first_time: bool) -> None:
        """Do for this claim what a startd would."""
        name, why = f"starter.{claim.id}", "The starter ended"
        scratch = self._config.path("SPOOL") / "local" / claim.id
        try:
            starter = await self._spawn(claim, scratch) if first_time else None
        except (OSError, MinicondorError) as error:
            starter, why = None, f"The starter could not be started: {error}"
            await trio.sleep(1)
        if starter := starter or self._host.processes.find(name):
            claim.starter = starter.address
            claim.changed.ring()
            await supervise(self._host, starter)
        await self._host.families.clear(name)
        self._claims.end(claim, why)
        await self._claims.changed.until(lambda: claim.id not in self._claims.held)
        await remove_scratch(self._host, scratch, claim.terms.owner)
        del self._running[claim.id]
        self._queue.idle.changed.ring()

    async def _spawn(self, claim: Claim, scratch: Path) -> Process:
        terms = claim.terms
        await self._queue.store.db.saved()
        scratch.parent.mkdir(exist_ok=True)
        make_scratch(scratch, terms.owner)
        brief = StarterBrief(terms.capability, None, terms.slot, terms.owner, str(scratch))
        return await self._host.processes.spawn(f"starter.{claim.id}", self._config, brief)
