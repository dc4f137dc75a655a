"""Spawning, replacing and stopping starters, for the startd and for the schedd's local universe.

A starter is named after the first claim that it was given. If it dies, another of the same name
is spawned, which adopts the claims that have a valid journal.
"""

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address
from minicondor.wire.codec import encode
from minicondor.wire.spawn_args import ClaimSpec

from ..host.interface import Host, Process
from ..host.process_families import ClaimJournal
from ..host.tracing import record_death
from ..service.supervision import wait_or_kill
from ..tasks import Notifier, background_tasks
from .leases import UNUSED_CLAIM_LEASE
from .scratch import make_scratch

STARTER_FILES, FILES_PER_CLAIM = 64, 16
QUICK_DEATH = 2.0
"""A starter that keeps dying within this many seconds is replaced ever more slowly."""
PROMPT_RESTARTS = 5
MAX_RESTART_PAUSE = 5.0


def claims_per_starter(host: Host, config: Config) -> int:
    allowed = (host.processes.open_files_limit() - STARTER_FILES) // FILES_PER_CLAIM
    return max(1, min(config.integer("CLAIMS_PER_PROCESS"), allowed))


class StarterExit(NamedTuple):
    reason: str
    spawn_failed: bool = False


@dataclass(eq=False)
class _Claim:
    journal: ClaimJournal
    is_ready: bool
    """Whether a starter should be serving it."""
    is_shared: bool
    """Whether its starter may live on after it."""
    exit: StarterExit | None = None
    changed: Notifier = field(default_factory=Notifier)

    def end(self, exit: StarterExit) -> None:
        self.journal.invalidate()
        self.exit = self.exit or exit
        self.changed.notify()


@dataclass(eq=False)
class _Starter:
    name: str
    sharing_key: Hashable
    claims: dict[str, _Claim] = field(default_factory=dict)
    process: Process | None = None
    changed: Notifier = field(default_factory=Notifier)
    is_clearing: bool = False

    def ready_claims(self) -> list[_Claim]:
        return [claim for claim in self.claims.values() if claim.is_ready and not claim.exit]


class StarterSupervisor:
    def __init__(self, host: Host, config: Config, daemon: str, tasks: trio.Nursery) -> None:
        self._host = host
        self._config = config
        self._daemon = daemon
        self._tasks = tasks
        self._starters: dict[str, _Starter] = {}
        self._starter_of: dict[str, _Starter] = {}
        self._is_stopping = False
        self._starter_ended = Notifier()

    def choose_starter(self, claim_id: str, sharing_key: Hashable) -> str:
        """The id of the starter for a new claim. Only claims with equal keys share one.

        A starter that an earlier daemon left gets no more, since its code or knobs may be old.
        """
        limit = claims_per_starter(self._host, self._config)
        if limit <= 1:
            return ""
        for id, starter in self._starters.items():
            if starter.sharing_key == sharing_key and len(starter.claims) < limit:
                return id
        self._new_starter(claim_id, sharing_key)
        return claim_id

    def assign(self, claim_id: str, starter_id: str, *, is_recovered: bool) -> None:
        """With no `starter_id`, the claim has a starter to itself, and ends when that exits."""
        id = starter_id or claim_id
        starter = self._starters.get(id) or self._new_starter(id, None)
        journal = self._host.recovery.journal(starter.name, claim_id)
        starter.claims[claim_id] = _Claim(journal, is_recovered, bool(starter_id))
        self._starter_of[claim_id] = starter

    def name_of(self, claim_id: str) -> str:
        return self._starter_of[claim_id].name

    async def run(
        self,
        claim_id: str,
        prepare: Callable[[], Awaitable[ClaimSpec]] | None,
        while_running: Callable[[Address], Awaitable[None]],
    ) -> StarterExit:
        """Returns when the claim is over, and all that it ran is gone.

        With no `prepare`, the claim is one that an earlier daemon left. `while_running` is run anew
        for each process that serves it. A claim that was not assigned gets a starter of its own.
        """
        if claim_id not in self._starter_of:
            self.assign(claim_id, "", is_recovered=not prepare)
        starter = self._starter_of[claim_id]
        claim = starter.claims[claim_id]
        if prepare:
            await self._create_journal(starter, claim, prepare)
        while not claim.exit:
            process = starter.process
            async with background_tasks() as tasks:
                if process and process.address:
                    tasks.start_soon(while_running, process.address)
                await claim.changed.until(lambda: claim.exit or starter.process is not process)  # noqa: B023
        if claim.journal.exists():
            await self._host.recovery.for_claim(claim.journal).kill_all()
            claim.journal.remove()
        del starter.claims[claim_id], self._starter_of[claim_id]
        starter.changed.notify()
        return claim.exit

    def check(self, claim_id: str, *, was_refused: bool) -> None:
        """Call this when the starter drops or refuses the claim's session: it may be over."""
        claim = self._starter_of[claim_id].claims[claim_id]
        is_abandoned = was_refused and not claim.journal.can_resume()
        if claim.is_shared and (is_abandoned or not claim.journal.exists()):
            claim.end(StarterExit("The starter ended the claim"))

    async def kill(self, claim_id: str) -> None:
        """End a claim that its starter does not. The starter's other claims are adopted."""
        if starter := self._starter_of.get(claim_id):
            starter.claims[claim_id].journal.invalidate()
            if starter.process:
                await starter.process.kill()

    async def stop_all(self) -> None:
        """Ask each starter to evict its jobs and exit, also those that are still being spawned."""
        self._is_stopping = True
        for starter in list(self._starters.values()):
            if starter.process:
                await starter.process.ask_to_stop()

    async def wait_for_starters(self) -> None:
        await self._starter_ended.until(lambda: not self._starters)

    def _new_starter(self, id: str, sharing_key: Hashable) -> _Starter:
        starter = self._starters[id] = _Starter(f"starter.{id}", sharing_key)
        self._tasks.start_soon(self._supervise, id, starter)
        return starter

    async def _create_journal(
        self, starter: _Starter, claim: _Claim, prepare: Callable[[], Awaitable[ClaimSpec]]
    ) -> None:
        try:
            spec = await prepare()
            await starter.changed.until(lambda: not starter.is_clearing)
            make_scratch(Path(spec.scratch), spec.account)
            claim.journal.create(encode(spec), trio.current_time() + UNUSED_CLAIM_LEASE)
            claim.is_ready = True
            starter.changed.notify()
        except (OSError, MinicondorError) as error:
            claim.end(StarterExit(f"The claim got no starter: {error}", spawn_failed=True))

    async def _supervise(self, id: str, starter: _Starter) -> None:
        """Keep a process on the starter's claims for as long as it has any."""
        host, quick_deaths = self._host, 0
        exit = StarterExit(
            f"The starter was gone when the {self._daemon} came back; the host may have rebooted"
        )
        process = host.processes.find(starter.name)
        may_have_jobs = any(claim.is_ready for claim in starter.claims.values())
        while True:
            if process:
                may_have_jobs = True
                began = trio.current_time()
                exit = await self._watch(starter, process)
                is_quick = starter.ready_claims() and trio.current_time() < began + QUICK_DEATH
                quick_deaths = quick_deaths + 1 if is_quick else 0
            # If no starter lasts long enough to renew them, the leases end this.
            if quick_deaths > PROMPT_RESTARTS:
                await trio.sleep(min(0.1 * (quick_deaths - PROMPT_RESTARTS), MAX_RESTART_PAUSE))
            give_up = exit.spawn_failed and not may_have_jobs
            await self._end_lost_claims(starter, exit, all_of_them=give_up)
            await starter.changed.until(lambda: starter.ready_claims() or not starter.claims)
            if not starter.claims:
                break
            try:
                process = await host.processes.spawn(starter.name, self._config)
            except (OSError, MinicondorError) as error:
                exit = StarterExit(f"The claim got no starter: {error}", spawn_failed=True)
                process, quick_deaths = host.processes.find(starter.name), quick_deaths + 1
        del self._starters[id]
        self._starter_ended.notify()

    async def _watch(self, starter: _Starter, process: Process) -> StarterExit:
        self._set_process(starter, process)
        if self._is_stopping:
            await process.ask_to_stop()
        hung = await wait_or_kill(self._host, process)
        self._set_process(starter, None)
        for id in starter.claims.keys() - {starter.name.partition(".")[2]}:
            record_death(self._host, starter.name, "", claim=id)
        return StarterExit("The starter stopped responding" if hung else "The starter ended")

    def _set_process(self, starter: _Starter, process: Process | None) -> None:
        starter.process = process
        for claim in starter.claims.values():
            claim.changed.notify()

    async def _end_lost_claims(
        self, starter: _Starter, exit: StarterExit, *, all_of_them: bool
    ) -> None:
        ready = starter.ready_claims()
        lost = [claim for claim in ready if all_of_them or not claim.journal.can_resume()]
        if len(lost) == len(ready):
            starter.is_clearing = True
            await self._host.recovery.kill_orphans(starter.name)
            starter.is_clearing = False
            starter.changed.notify()
        for claim in lost:
            claim.end(exit)
