"""One run: inputs in, the job's life, outputs out, and the notes that report it all."""

import math
import signal
from typing import Any

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.jobs import HoldCode, JobStatus
from minicondor.model.signals import signal_number
from minicondor.wire.briefs import StarterBrief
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

from ..core.families import CannotStart, Usage
from ..core.host import Host
from ..core.session import Exchange
from ..core.tasks import Bell, alongside
from .deferral import wait_for_deferral_time
from .execution import Execution
from .lease import Lease
from .payload import Payload
from .sandbox import NoSandbox, Sandbox, TransferFailed
from .shadow_line import ShadowLine
from .shutdown import LONGEST_WAIT, shutdown_wait

GATHERING = 0.03
"""Seconds that a note waits for others. A very short job is reported in a single message."""
FIRST_SAMPLE = 1.0
NOTABLE_MEMORY_KIB = 32 << 10
"""A job that used this much has its final peak logged, however short it was."""
MOST_UNTOLD = 200
"""A job that is this many notes ahead of its schedd must wait."""
LAST_WORDS = 2.0
"""Seconds for the streams of a job that was stopped to catch up."""


class Run:
    def __init__(
        self,
        host: Host,
        config: Config,
        brief: StarterBrief,
        request: RunJob,
        serial: int,
        changed: Bell,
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
        self._brief = brief
        self.changed = changed
        self.sandbox = Sandbox(host, config, brief, request, serial)
        self.execution = Execution(host, config, brief, self.sandbox)
        self.payload: Payload | None = None
        self._notes: list[Note] = []
        self._told = 0
        self._usage = Usage()
        self._results = ClassAd()
        self._orders = Orders()
        self._slot_orders = SlotOrders()
        self._frozen = False
        self._staging = trio.CancelScope()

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
        self.changed.ring()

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
            self.changed.ring()

    async def carry_out(self, shadow: ShadowLine, lease: Lease, chirp: str) -> None:
        spent = False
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
            ending, spent = Evicted(str(error)), True
        except Exception as error:
            self._host.log.bug(f"running job {self.id}", error)
            await self.abandon()
            ending = Failed(HoldCode.UNSPECIFIED, 0, f"The starter failed: {error!r}")
        self._host.log.note(f"job {self.id} ended: {ending}")
        self._results.update(self.delayed, **self.sandbox.statistics())
        self.report = RunEnded(self.id, ending, self._results, claim_is_spent=spent)
        self.changed.ring()

    async def abandon(self) -> None:
        if self.payload:
            await self.payload.family.kill()

    async def clean_up(self) -> None:
        await self.sandbox.remove()

    async def _stage_and_execute(self, shadow: ShadowLine, lease: Lease, chirp: str) -> Ending:
        with self._staging:
            await self.sandbox.prepare(self.ad, chirp, shadow, self.note)
            await self.execution.prepare(self.ad)
            await wait_for_deferral_time(self._host, self.ad)
            await lease.confirmed()
        plan = self.sandbox.plan
        while not self._stop():
            exited, stopped = await self._execute(shadow)
            if isinstance(exited, Failed):
                await self._last_words(shadow)
                return exited
            if self._is_checkpoint(exited):
                await self._checkpoint(shadow, evicted=False)
            elif not stopped:
                with trio.CancelScope() as self._staging:
                    await self.sandbox.deliver(exited, shadow, self.note)
                    return exited
            elif plan.when == "ON_EXIT_OR_EVICT" and exited.signal != signal.SIGKILL:
                await self._checkpoint(shadow, evicted=True)
        if self.has_started:
            await self._last_words(shadow)
        return self._stopped()

    async def _last_words(self, shadow: ShadowLine) -> None:
        with trio.move_on_after(LAST_WORDS):
            await self.sandbox.finish_streams(shadow)

    async def _checkpoint(self, shadow: ShadowLine, *, evicted: bool) -> None:
        """A soft stop leaves the job's vacate time for this."""

        async def cut_short() -> None:
            await self.changed.until(self._stop)
            await self._allow_vacate_time()
            saving.cancel()

        if self.ad.integer("JobStatus") == JobStatus.REMOVED:
            return
        with trio.CancelScope() as saving:
            async with alongside(cut_short):
                await self.sandbox.save_checkpoint(shadow, evicted=evicted)
            now, number = int(self._host.now()), self.ad.integer("CheckpointNumber", -1) + 1
            times = {"JobLastCheckpointTime": now, "JobCurrentStartExecutingDate": now}
            self.note(Milestone.UPDATE, {"CheckpointNumber": number, **times})

    async def _execute(self, shadow: ShadowLine) -> tuple[Exited | Failed, bool]:
        """How the job ended, and whether it had been told to stop."""
        payload = self.payload = await self.execution.start(self.ad, self.id)
        self.changed.ring()
        began = self._host.now()
        if not self.has_started:
            self.has_started = True
            self.note(Milestone.EXECUTING, text=self.sandbox.path)
        tasks = (lambda: self._enforce_orders(payload)), (lambda: self._sample(payload))
        watchers = self.execution.watchers(self.ad, payload)
        async with alongside(*tasks, *watchers, *self.sandbox.streaming(shadow)):
            exited = await payload.wait()
        stopped, self.payload = bool(self._stop()), None
        self.changed.ring()
        self._usage = self._usage.then(await payload.family.close())
        ending = await self.execution.judge(self.ad, payload, exited, self._usage)
        self._results.update(_usage_attributes(self._usage), **self.execution.disk_attributes)
        if self._usage.peak_memory_kib >= NOTABLE_MEMORY_KIB:
            self.note(Milestone.UPDATE, _usage_attributes(self._usage))
        before = self._results.integer("ActivationExecutionDuration", 0)
        self._results["ActivationExecutionDuration"] = before + int(self._host.now() - began)
        self._frozen = False
        if isinstance(ending, Exited) and not (stopped or self._is_checkpoint(ending)):
            wait = shutdown_wait(ending, self._host.now() - began, handles_sigterm=False)
            stopped = await self._is_stopped_within(wait)
        return ending, stopped

    def _is_checkpoint(self, exited: Exited) -> bool:
        return exited.code is not None and exited.code == self.sandbox.plan.checkpoint_code

    async def _is_stopped_within(self, seconds: float) -> bool:
        if seconds:
            with trio.move_on_after(seconds):
                await self.changed.until(self._stop)
        return bool(self._stop())

    async def _enforce_orders(self, payload: Payload) -> None:
        while not self._stop():
            await self.changed.until(lambda: self._stop() or self._wants_frozen() != self._frozen)
            await self._set_frozen(payload, self._wants_frozen())
        if self._stop() is Stop.SOFT:
            name = self._orders.signal or self.ad.text("KillSig", "")
            await payload.signal(signal_number(name) or signal.SIGTERM)
            await self._allow_vacate_time()
        await payload.family.kill()

    async def _allow_vacate_time(self) -> None:
        most = self._brief.slot.real("MachineMaxVacateTime", math.inf, target=self.ad)
        asked = self.ad.real("JobMaxVacateTime", self.ad.real("KillSigTimeout", most))
        with trio.move_on_after(max(0, min(most, asked))):
            await self.changed.until(lambda: self._stop() is Stop.HARD)

    async def _set_frozen(self, payload: Payload, frozen: bool) -> None:
        if frozen != self._frozen:
            self._frozen = frozen
            await payload.freeze(frozen)
            members = str((await payload.family.usage()).processes)
            self.note(Milestone.SUSPENDED if frozen else Milestone.CONTINUED, text=members)

    async def _sample(self, payload: Payload) -> None:
        interval = self._config.real("STARTER_UPDATE_INTERVAL")
        await trio.sleep(min(FIRST_SAMPLE, interval))
        while True:
            used = _usage_attributes(self._usage.then(await payload.family.usage()))
            used |= await self.execution.measure_disk()
            self.note(Milestone.UPDATE, {**self.delayed, **used})
            await trio.sleep(interval)

    def _stop(self) -> Stop:
        slot = self._slot_orders
        return max(self._orders.stop, Stop.HARD if slot.kill else Stop(slot.vacate))

    def _wants_frozen(self) -> bool:
        return (self._orders.suspend or self._slot_orders.suspend) and not self._stop()

    def _stopped(self) -> Ending:
        slot = self._slot_orders
        if slot.hold_subcode is not None:
            return Failed(HoldCode.STARTD_HELD_JOB, slot.hold_subcode, slot.reason)
        return Evicted(slot.reason if slot.vacate or slot.kill else "")

    def _react(self) -> None:
        if self._stop():
            self._staging.cancel()
        self.changed.ring()


def _usage_attributes(usage: Usage) -> dict[str, Any]:
    attributes: dict[str, Any] = {
        "RemoteUserCpu": round(usage.user_seconds, 3),
        "RemoteSysCpu": round(usage.system_seconds, 3),
    }
    if peak := usage.peak_memory_kib:
        attributes |= {"ResidentSetSize": peak, "ImageSize": peak, "MemoryUsage": -(-peak // 1024)}
    return attributes
