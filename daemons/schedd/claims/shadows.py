"""The shadow processes: one for each owner, or more if it has over CLAIMS_PER_PROCESS claims.

A shadow is named after the first claim that it serves.
"""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.accounts import Account
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.claims import ClaimDropped, ServeClaim, ShadowStarted
from minicondor.wire.message import Cause, ConnectionLost, Done, Refused
from minicondor.wire.spawn_args import ScheddChildSpawnArgs

from ...host.interface import Host, Process
from ...host.tracing import record_death
from ...rpc.session import Commands, Exchange, Session
from ...service.supervision import supervise
from ...tasks import Notifier, background_tasks
from ..store.spool_folder import make_owners_folder

LINGER = 10.0
"""Seconds that a shadow with no claim waits for its owner's next."""
DROP_TIMEOUT = 10.0
"""Seconds that a shadow has to drop a claim, before it is killed."""
KILL_TIMEOUT = 5.0
"""A killed process runs no more code, but a dead file server may keep it from going."""


class ShadowEnded(MinicondorError):
    pass


@dataclass(eq=False)
class _Shadow:
    name: str
    owner: Account
    capability: Capability
    claims: dict[str, None] = field(default_factory=dict)
    session: Session | None = None
    why_ending: str = ""
    """Once set, it is killed."""
    is_gone: bool = False
    changed: Notifier = field(default_factory=Notifier)

    def end(self, reason: str) -> None:
        self.why_ending = self.why_ending or reason
        self.changed.notify()


class Shadows:
    def __init__(self, host: Host, config: Config, tasks: trio.Nursery) -> None:
        self._host = host
        self._config = config
        self._tasks = tasks
        self._max_claims = max(1, config.integer("CLAIMS_PER_PROCESS"))
        self._by_name: dict[str, _Shadow] = {}
        self._by_claim: dict[str, _Shadow] = {}
        self._earlier_gone = trio.Event()
        tasks.start_soon(self._kill_earlier)

    def register(self, commands: Commands) -> None:
        commands.on(ShadowStarted, self._shadow_started)

    def capability(self, name: str) -> Capability | None:
        return self._by_name[name].capability if name in self._by_name else None

    @contextlib.asynccontextmanager
    async def serving(self, owner: Account, request: ServeClaim) -> AsyncIterator[None]:
        """Have a shadow serve the claim during the block. If it stops, the block fails.

        Afterwards no shadow writes the claim's files, so an old run's outputs cannot appear late.
        That takes a wait, so a cancel scope that is to end the block belongs inside it.
        """
        await self._earlier_gone.wait()
        shadow = self._assign(request.claim.subject, owner)
        await shadow.changed.until(lambda: shadow.session or shadow.is_gone)
        if not shadow.session or shadow.session.closed.is_set():
            await shadow.changed.until(lambda: shadow.is_gone)
            raise ShadowEnded(shadow.why_ending)
        dropped: ClaimDropped | None = None
        with shadow.session.open(request) as exchange:

            async def fail_when_dropped() -> None:
                nonlocal dropped
                dropped = await exchange.reply()
                raise ConnectionLost(dropped.reason)

            try:
                async with background_tasks(fail_when_dropped):
                    yield
            except MinicondorError:
                if await _stop_writes(shadow, exchange, dropped):
                    raise
                raise ShadowEnded(shadow.why_ending) from None
            except BaseException:
                await _stop_writes(shadow, exchange, dropped)
                raise
            await _stop_writes(shadow, exchange, dropped)

    async def release(self, claim: str) -> None:
        """The claim is over."""
        await self._earlier_gone.wait()
        if shadow := self._by_claim.pop(claim, None):
            del shadow.claims[claim]
            if not shadow.claims:
                shadow.changed.notify()

    def _assign(self, claim: str, owner: Account) -> _Shadow:
        if shadow := self._by_claim.get(claim):
            return shadow
        for shadow in self._by_name.values():
            has_room = len(shadow.claims) < self._max_claims > 1
            if shadow.owner == owner and has_room and not shadow.why_ending:
                break
        else:
            name = f"shadow.{claim}"
            shadow = _Shadow(name, owner, self._host.new_capability(Level.SUPERVISION, name))
            self._by_name[name] = shadow
            self._tasks.start_soon(self._run, shadow)
        if not shadow.claims:
            shadow.changed.notify()
        shadow.claims[claim], self._by_claim[claim] = None, shadow
        return shadow

    async def _run(self, shadow: _Shadow) -> None:
        host = self._host

        async def watch(process: Process) -> None:
            hung = await supervise(host, process)
            shadow.end("The shadow stopped responding" if hung else "The shadow ended")

        try:
            make_owners_folder(self._config, shadow.owner)
            args = ScheddChildSpawnArgs(shadow.capability, host.network.address)
            process = await host.processes.spawn(shadow.name, self._config, args, shadow.owner)
            async with background_tasks(lambda: watch(process), lambda: self._end_if_idle(shadow)):
                await shadow.changed.until(lambda: shadow.why_ending)
        except MinicondorError as error:
            shadow.end(f"The shadow failed ({error})")
        if found := host.processes.find(shadow.name):
            await _kill(found)
        if shadow.session:
            shadow.session.connection.close(shadow.why_ending)
        for claim in shadow.claims:
            record_death(host, f"shadow.{claim}", shadow.why_ending)
            del self._by_claim[claim]
        if not shadow.claims:
            record_death(host, shadow.name, shadow.why_ending, "is dismissed")
        del self._by_name[shadow.name]
        shadow.is_gone = True
        shadow.changed.notify()

    async def _end_if_idle(self, shadow: _Shadow) -> None:
        while shadow.claims:
            await shadow.changed.until(lambda: not shadow.claims)
            with trio.move_on_after(LINGER if self._max_claims > 1 else 0):
                await shadow.changed.until(lambda: shadow.claims)
        shadow.end("it has no claim left")

    async def _kill_earlier(self) -> None:
        """An earlier schedd's shadows end by themselves, unless they are frozen or stalled."""
        async with trio.open_nursery() as nursery:
            for process in self._host.processes.find_all("shadow"):
                nursery.start_soon(_kill, process)
        self._earlier_gone.set()

    async def _shadow_started(self, request: ShadowStarted, caller: Exchange[Any]) -> Done:
        if not (shadow := self._by_name.get(caller.peer.name)) or shadow.session:
            raise Refused(Cause.NOT_FOUND, "the schedd has given up this shadow")

        async def end_when_closed() -> None:
            await caller.session.closed.wait()
            shadow.end("The shadow ended")

        shadow.session = caller.session
        shadow.changed.notify()
        self._tasks.start_soon(end_when_closed)
        return Done()


async def _stop_writes(
    shadow: _Shadow, exchange: Exchange[ClaimDropped], dropped: ClaimDropped | None
) -> bool:
    """False if that took the shadow's death. A thread that is stalled can be ended no other way."""
    with trio.move_on_after(DROP_TIMEOUT), contextlib.suppress(MinicondorError):
        if not dropped:
            await exchange.send(Done())
            dropped = await exchange.reply()
        if not dropped.is_stalled:
            return True
    if exchange.session.closed.is_set():
        shadow.end("The shadow ended")
    shadow.end("The shadow was replaced, since one of its jobs' files stalled")
    await shadow.changed.until(lambda: shadow.is_gone)
    return False


async def _kill(process: Process) -> None:
    with trio.move_on_after(KILL_TIMEOUT):
        await process.kill()
