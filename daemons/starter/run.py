"""One run: inputs in, the job's life, outputs out, and the notes that report it all."""

import contextlib
import functools
import math
import signal
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.jobs import HoldCode, JobStatus
from minicondor.model.signals import signal_number
from minicondor.wire.claims import SlotOrders, StarterStatus
from minicondor.wire.runs import (
    Ending,
    Evicted,
    Exited,
    Failed,
    Milestone,
    Note,
    Orders,
    Progress,
    RunEnded,
    RunJob,
    Stop,
)
from minicondor.wire.spawn_args import StarterSpawnArgs

from ..host.interface import Host
from ..host.process_families import CannotStart, Usage
from ..rpc.session import Exchange
from ..tasks import Notifier, background_tasks
from .deferral import wait_for_deferral_time
from .execution import Execution
from .job_process import JobProcess
from .lease import Lease
from .sandbox import NoSandbox, Sandbox, TransferFailed
from .shadow_connection import ShadowConnection
from .shutdown import LONGEST_WAIT, shutdown_wait
from .stalls import PATIENCE, StallTimer

GATHERING = 0.03
"""Seconds that a note waits for others. A very short job is reported in a single message."""
FIRST_SAMPLE = 1.0
NOTABLE_MEMORY_KIB = 32 << 10
"""A job that used this much has its final peak logged, however short it was."""
MOST_UNTOLD = 200
"""A job that is this many notes ahead of its schedd must wait."""
LAST_WORDS = 2.0
"""Seconds that even a job which was killed has for what it left to go home."""


class _Step(NamedTuple):
    scope: trio.CancelScope
    saving: bool
    patience: float = PATIENCE


class Run:
    def __init__(
        self,
        host: Host,
        config: Config,
        spawn_args: StarterSpawnArgs,
        request: RunJob,
        serial: int,
        changed: Notifier,
        stall: StallTimer,
    ) -> None:
        self.id = request.run
        self.ad = request.ad
        self.report: RunEnded | None = None
        self.has_started = False
        self.delayed = ClassAd()
        """Attributes from chirp that wait for the next update."""
        self._arrived = host.now()
        self._host = host
        self._config = config
        self._spawn_args = spawn_args
        self.changed = changed
        self.sandbox = Sandbox(host, config, spawn_args, request, serial)
        self.execution = Execution(host, config, spawn_args, self.sandbox)
        self.payload: JobProcess | None = None
        self._notes: list[Note] = []
        self._told = 0
        self._usage = Usage()
        self._results = ClassAd()
        self._orders = Orders()
        self._slot_orders = SlotOrders()
        self._frozen = False
        self._was_held = False
        self._is_claim_spent = False
        self._current_step: _Step | None = None
        self._stall = stall

    @property
    def revision(self) -> object:
        """Changes whenever `status` may have."""
        return self.id, len(self._notes), bool(self.report), id(self.ad)

    def status(self) -> StarterStatus:
        if self.report:
            return StarterStatus()
        return StarterStatus(self.ad, self._frozen, self._arrived, self._slot_orders)

    def obey(self, orders: Orders) -> None:
        self._orders = orders
        if orders.ad is not None:
            self.ad = orders.ad
            self._was_held |= self.ad.integer("JobStatus") == JobStatus.HELD
        self._react()

    def obey_slot(self, orders: SlotOrders, *, already: bool = False) -> None:
        """A slot that was retiring before this run came does not let it begin."""
        if self._slot_orders.kill or (self._slot_orders.vacate and not orders.kill):
            return  # there is no way back from a signal
        self._slot_orders = orders
        if already and orders.retire:
            self._slot_orders = SlotOrders(orders.reason, retire=True, kill=True)
        self._react()

    def note(
        self, milestone: Milestone, changes: dict[str, Any] | None = None, text: str = ""
    ) -> None:
        attributes = ClassAd(changes) if changes else None
        self.ad.update(changes or {})
        self._notes.append(
            Note(len(self._notes) + 1, milestone, self._host.now(), attributes, text)
        )
        self.changed.notify()

    async def catch_up(self) -> None:
        await self.changed.until(lambda: len(self._notes) - self._told < MOST_UNTOLD or self.report)

    async def tell(self, schedd: Exchange[Any], seen: int) -> RunEnded:
        """Send the notes after the first `seen` as they come, and return the report."""
        while True:
            await self.changed.until(lambda: self.report or len(self._notes) > seen)  # noqa: B023
            with trio.move_on_after(GATHERING):
                await self.changed.until(lambda: self.report)
            unseen, seen = self._notes[seen:], len(self._notes)
            if report := self.report:
                spent = report.claim_is_spent or self._slot_orders.retire
                return RunEnded(self.id, report.ending, report.attributes, unseen, spent)
            await schedd.send(Progress(self.id, unseen))
            self._told = seen
            self.changed.notify()

    async def carry_out(self, shadow: ShadowConnection, lease: Lease, chirp: str) -> None:
        try:
            ending = await self._stage_and_execute(shadow, lease, chirp)
        except CannotStart as error:
            ending = Failed(error.code, error.errno, str(error))
        except TransferFailed as error:
            ending = error.ending
            is_signalled = ending.subcode == signal.SIGTERM  # a plugin's subcode is its signal
            if is_signalled and await self._is_stopped_within(LONGEST_WAIT):
                ending = self._stopped()
        except NoSandbox as error:
            ending, self._is_claim_spent = Evicted(str(error)), True
        except Exception as error:
            self._host.log.bug(f"running job {self.id}", error)
            await self.abandon()
            ending = Failed(HoldCode.UNSPECIFIED, 0, f"The starter failed: {error!r}")
        self._host.log.info(f"job {self.id} ended: {ending}")
        self._results.update(self.delayed, **self.sandbox.statistics())
        self.report = RunEnded(self.id, ending, self._results, claim_is_spent=self._is_claim_spent)
        self.changed.notify()

    async def abandon(self) -> None:
        if self.payload:
            await self.payload.family.kill()

    async def clean_up(self) -> None:
        await self.sandbox.remove()

    async def _stage_and_execute(
        self, shadow: ShadowConnection, lease: Lease, chirp: str
    ) -> Ending:
        with self._step():
            await self.sandbox.prepare(self.ad, chirp, shadow, self.note)
            await self.execution.prepare(self.ad)
            await wait_for_deferral_time(self._host, self.ad)
            await lease.confirmed()
        try:
            ending = await self._execute_to_the_end(shadow)
        except (CannotStart, TransferFailed):
            await self._last_words(shadow, held=True)
            raise
        if isinstance(ending, Exited):
            with self._step():
                await self.sandbox.deliver(ending, shadow, self.note)
                return ending
            ending = self._stopped()
        await self._last_words(shadow, held=isinstance(ending, Failed) or self._was_held)
        return ending

    async def _execute_to_the_end(self, shadow: ShadowConnection) -> Ending:
        """A job that exits with its checkpoint code is started again."""
        while not self._stop():
            exited, stopped = await self._execute(shadow)
            if isinstance(exited, Failed):
                return exited
            if self._is_checkpoint(exited):
                await self._checkpoint(shadow, evicted=False)
            elif not stopped:
                return exited
            elif self.sandbox.plan.when == "ON_EXIT_OR_EVICT" and exited.signal != signal.SIGKILL:
                await self._checkpoint(shadow, evicted=True)
        return self._stopped()

    @contextlib.contextmanager
    def _step(self, *, saving: bool = False) -> Iterator[None]:
        """Work on files that an order to stop cancels, unless it is saving what the job left."""
        step = _Step(trio.CancelScope(), saving)
        with self._watching(step), step.scope:
            yield
        # The shadow may be stuck in its half of a transfer. It is killed with its claim.
        self._is_claim_spent |= step.scope.cancelled_caught

    @contextlib.contextmanager
    def _watching(self, step: _Step) -> Iterator[None]:
        self._current_step = step
        if self._stop() and not step.saving:
            self._cancel_step()
        try:
            yield
        finally:
            self._current_step = None
            self._stall.reset()

    def _cancel_step(self) -> None:
        if step := self._current_step:
            step.scope.cancel()
            self._stall.start(step.patience)

    async def _save(self, work: Callable[[], Awaitable[None]], *, unhurried: bool) -> bool:
        """Whether it was done in time. If `unhurried`, a soft stop leaves it the vacate time."""

        async def cut_short() -> None:
            if unhurried:
                await self.changed.until(self._stop)
                await self._allow_vacate_time(or_until=self._is_removed)
            await trio.sleep(LAST_WORDS)
            self._cancel_step()

        async with background_tasks(cut_short):
            with self._step(saving=True):
                await work()
                return True
        return False

    async def _last_words(self, shadow: ShadowConnection, *, held: bool) -> None:
        """A held job's stdout and stderr may explain the hold, so they go home."""
        if self.has_started:
            work = self.sandbox.deliver_streams if held else self.sandbox.finish_streams
            await self._save(lambda: work(shadow), unhurried=held)

    async def _checkpoint(self, shadow: ShadowConnection, *, evicted: bool) -> None:
        saving = functools.partial(self.sandbox.save_checkpoint, shadow, evicted=evicted)
        if not self._is_removed() and await self._save(saving, unhurried=True):
            now, number = int(self._host.now()), self.ad.integer("CheckpointNumber", -1) + 1
            times = {"JobLastCheckpointTime": now, "JobCurrentStartExecutingDate": now}
            self.note(Milestone.UPDATE, {"CheckpointNumber": number, **times})

    async def _execute(self, shadow: ShadowConnection) -> tuple[Exited | Failed, bool]:
        """How the job ended, and whether it had been told to stop."""
        # The scope is not entered: a start that was cancelled could leave a container behind.
        with self._watching(_Step(trio.CancelScope(), False, self.execution.starting_patience)):
            payload = self.payload = await self.execution.start(self.ad, self.id)
        self.changed.notify()
        began = self._host.now()
        if not self.has_started:
            self.has_started = True
            self.note(Milestone.EXECUTING, text=self.sandbox.path)
        tasks = (lambda: self._enforce_orders(payload)), (lambda: self._sample(payload))
        watchers = self.execution.watchers(self.ad, payload)
        async with background_tasks(*tasks, *watchers, *self.sandbox.streaming(shadow)):
            exited = await payload.wait()
        stopped, self.payload = bool(self._stop()), None
        self.changed.notify()
        self._usage = self._usage.plus(await payload.family.close())
        await self.sandbox.after_execution()
        ending = await self.execution.judge(self.ad, payload, exited, self._usage)
        self._results.update(_usage_attributes(self._usage), **self.execution.disk_attributes)
        if self._usage.peak_memory_kib >= NOTABLE_MEMORY_KIB:
            self.note(Milestone.UPDATE, _usage_attributes(self._usage))
        before = self._results.integer("ActivationExecutionDuration", 0)
        self._results["ActivationExecutionDuration"] = before + int(self._host.now() - began)
        self._frozen = False
        if isinstance(ending, Exited) and not (stopped or self._is_checkpoint(ending)):
            ran, handles = self._host.now() - began, self._usage.handles_sigterm
            wait = shutdown_wait(ending, ran, handles_sigterm=handles)
            stopped = await self._is_stopped_within(wait)
        return ending, stopped

    def _is_checkpoint(self, exited: Exited) -> bool:
        return exited.code is not None and exited.code == self.sandbox.plan.checkpoint_code

    async def _is_stopped_within(self, seconds: float) -> bool:
        if seconds:
            with trio.move_on_after(seconds):
                await self.changed.until(self._stop)
        return bool(self._stop())

    async def _enforce_orders(self, payload: JobProcess) -> None:
        while not self._stop():
            await self.changed.until(lambda: self._stop() or self._wants_frozen() != self._frozen)
            await self._set_frozen(payload, self._wants_frozen())
        if self._stop() is Stop.SOFT:
            name = self._orders.signal or self.ad.text("KillSig", "")
            await payload.signal(signal_number(name) or signal.SIGTERM)
            await self._allow_vacate_time()
        await payload.family.kill()

    async def _allow_vacate_time(self, or_until: Callable[[], bool] = bool) -> None:
        most = self._spawn_args.slot.real("MachineMaxVacateTime", math.inf, target=self.ad)
        asked = self.ad.real("JobMaxVacateTime", self.ad.real("KillSigTimeout", most))
        with trio.move_on_after(max(0, min(most, asked))):
            await self.changed.until(lambda: self._stop() is Stop.HARD or or_until())

    async def _set_frozen(self, payload: JobProcess, frozen: bool) -> None:
        if frozen != self._frozen:
            self._frozen = frozen
            await payload.freeze(frozen)
            members = str((await payload.family.usage()).processes)
            self.note(Milestone.SUSPENDED if frozen else Milestone.CONTINUED, text=members)

    async def _sample(self, payload: JobProcess) -> None:
        interval = self._config.real("STARTER_UPDATE_INTERVAL")
        await trio.sleep(min(FIRST_SAMPLE, interval))
        while True:
            used = _usage_attributes(self._usage.plus(await payload.family.usage()))
            used |= await self.execution.measure_disk()
            self.note(Milestone.UPDATE, {**self.delayed, **used})
            await trio.sleep(interval)

    def _stop(self) -> Stop:
        slot = self._slot_orders
        return max(self._orders.stop, Stop.HARD if slot.kill else Stop(slot.vacate))

    def _is_removed(self) -> bool:
        return self.ad.integer("JobStatus") == JobStatus.REMOVED

    def _wants_frozen(self) -> bool:
        return (self._orders.suspend or self._slot_orders.suspend) and not self._stop()

    def _stopped(self) -> Ending:
        slot = self._slot_orders
        if slot.hold_subcode is not None:
            return Failed(HoldCode.STARTD_HELD_JOB, slot.hold_subcode, slot.reason)
        return Evicted(slot.reason if slot.vacate or slot.kill else "")

    def _react(self) -> None:
        if self._stop() and self._current_step and not self._current_step.saving:
            self._cancel_step()
        self.changed.notify()


def _usage_attributes(usage: Usage) -> dict[str, Any]:
    attributes: dict[str, Any] = {
        "RemoteUserCpu": round(usage.user_seconds, 3),
        "RemoteSysCpu": round(usage.system_seconds, 3),
    }
    if peak := usage.peak_memory_kib:
        attributes |= {"ResidentSetSize": peak, "ImageSize": peak, "MemoryUsage": -(-peak // 1024)}
    return attributes
