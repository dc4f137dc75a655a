"""Spawning, finding and stopping starters, for the startd and for the schedd's local universe.

Callers name a claim. Only this file knows which process serves it.
"""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address
from minicondor.wire.spawn_args import StarterSpawnArgs

from ..host.interface import Host, Process
from ..service.supervision import supervise
from ..tasks import background_tasks
from .scratch import make_scratch


class StarterExit(NamedTuple):
    reason: str
    spawn_failed: bool = False


class StarterSupervisor:
    def __init__(self, host: Host, config: Config, daemon: str) -> None:
        self._host = host
        self._config = config
        self._daemon = daemon
        self._starters: dict[str, Process] = {}
        self._is_stopping = False

    async def run(
        self,
        claim_id: str,
        prepare: Callable[[], Awaitable[StarterSpawnArgs]] | None,
        while_running: Callable[[Address], Awaitable[None]],
    ) -> StarterExit:
        """Returns when the claim's starter and all that it ran are gone.

        With no `prepare`, nothing is spawned: a starter that an earlier daemon left is adopted.
        """
        host, name, starter = self._host, f"starter.{claim_id}", None
        result = StarterExit(
            f"The starter was gone when the {self._daemon} came back; the host may have rebooted"
        )
        try:
            if prepare:
                arguments = await prepare()
                make_scratch(Path(arguments.scratch), arguments.account)
                starter = await host.processes.spawn(name, self._config, arguments)
        except (OSError, MinicondorError) as error:
            result = StarterExit(f"The claim got no starter: {error}", spawn_failed=True)
        if starter := starter or host.processes.find(name):
            self._starters[claim_id] = starter
            if self._is_stopping:
                await starter.ask_to_stop()
            async with background_tasks() as tasks:
                if starter.address:
                    tasks.start_soon(while_running, starter.address)
                hung = await supervise(host, starter)
            del self._starters[claim_id]
            return StarterExit("The starter stopped responding" if hung else "The starter ended")
        await host.families.kill_orphans(name)
        return result

    async def kill(self, claim_id: str) -> None:
        if starter := self._starters.get(claim_id):
            await starter.kill()

    async def stop_all(self) -> None:
        """Ask each starter to evict its job and exit, also those that are still being spawned."""
        self._is_stopping = True
        for starter in list(self._starters.values()):
            await starter.ask_to_stop()
