"""One run of a job: transfer its input, execute it, and transfer its output."""

import functools
import signal

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.jobs import HoldCode
from minicondor.model.signals import signal_number
from minicondor.wire.claims import StarterStatus
from minicondor.wire.runs import Ending, Evicted, Exited, Failed, Milestone, RunEnded, RunJob, Stop
from minicondor.wire.spawn_args import StarterSpawnArgs

from ..host.interface import Host
from ..host.process_families import CannotStart, Usage
from ..tasks import Notifier, background_tasks
from ..transfer.failures import TransferFailed
from .execution import Execution
from .job_process import JobProcess
from .lease import Lease
from .run_control import RunControl
from .run_reporter import RunReporter, usage_attributes
from .sandbox import NoSandbox, Sandbox
from .shadow_connection import ShadowConnection
from .waits import MAX_SHUTDOWN_WAIT, shutdown_wait, wait_for_deferral_time

FIRST_UPDATE_DELAY = 1.0
NOTABLE_MEMORY_KIB = 32 << 10
"""A job that used this much has its final peak logged, however short it was."""


class Run:
    def __init__(
        self,
        host: Host,
        config: Config,
        spawn_args: StarterSpawnArgs,
        request: RunJob,
        serial: int,
        shadow: ShadowConnection,
        changed: Notifier,
        stall: trio.CancelScope,
    ) -> None:
        self.id = request.run
        self.changed = changed
        self.control = RunControl(request.ad, spawn_args.slot, changed, stall)
        self.reporter = RunReporter(host, self.id, self.control, changed)
        self.sandbox = Sandbox(host, config, spawn_args, request, serial, shadow)
        self.execution = Execution(host, config, spawn_args, self.sandbox)
        self.process: JobProcess | None = None
        self.has_started = False
        self.delayed = ClassAd()
        """Attributes from chirp that wait for the next update."""
        self._arrived = host.now()
        self._host = host
        self._config = config
        self._usage = Usage()
        self._results = ClassAd()
        self._suspended = False

    @property
    def ad(self) -> ClassAd:
        return self.control.ad

    @property
    def report(self) -> RunEnded | None:
        return self.reporter.report

    @property
    def revision(self) -> object:
        """Changes whenever `status` may have."""
        return self.id, len(self.reporter.updates), bool(self.report), id(self.ad)

    def status(self) -> StarterStatus:
        if self.report:
            return StarterStatus()
        return StarterStatus(self.ad, self._suspended, self._arrived, self.control.slot_orders)

    async def run(self, lease: Lease, chirp_config: str) -> None:
        control = self.control
        try:
            ending = await self._transfer_and_execute(lease, chirp_config)
        except CannotStart as error:
            ending = Failed(error.code, error.errno, str(error))
        except TransferFailed as error:
            ending = error.ending
            is_signalled = ending.subcode == signal.SIGTERM  # a plugin's subcode is its signal
            if is_signalled and await control.is_stopped_within(MAX_SHUTDOWN_WAIT):
                ending = control.stopped_ending()
        except NoSandbox as error:
            ending, control.is_claim_spent = Evicted(str(error)), True
        except Exception as error:
            self._host.log.bug(f"running job {self.id}", error)
            await self.kill()
            ending = Failed(HoldCode.UNSPECIFIED, 0, f"The starter failed: {error!r}")
        self._host.log.info(f"job {self.id} ended: {ending}")
        self._results.update(self.delayed, **self.sandbox.statistics())
        spent = control.is_claim_spent
        self.reporter.report = RunEnded(self.id, ending, self._results, claim_is_spent=spent)
        self.changed.notify()

    async def kill(self) -> None:
        if self.process:
            await self.process.family.kill()

    async def _transfer_and_execute(self, lease: Lease, chirp_config: str) -> Ending:
        with self.control.step():
            await self.sandbox.prepare(self.ad, chirp_config, self.reporter.update)
            await self.execution.prepare(self.ad)
            await wait_for_deferral_time(self._host, self.ad)
            await lease.confirmed()
        try:
            ending = await self._execute_with_checkpoints()
        except (CannotStart, TransferFailed):
            await self._save_streams(held=True)
            raise
        if isinstance(ending, Exited):
            with self.control.step():
                await self.sandbox.transfer_output(ending, self.reporter.update)
                return ending
            ending = self.control.stopped_ending()
        await self._save_streams(held=isinstance(ending, Failed) or self.control.was_held)
        return ending

    async def _execute_with_checkpoints(self) -> Ending:
        """A job that exits with its checkpoint code is started again."""
        while not self.control.stop():
            exited, stopped = await self._execute()
            if isinstance(exited, Failed):
                return exited
            if self._is_checkpoint(exited):
                await self._checkpoint(evicted=False)
            elif not stopped:
                return exited
            elif self.sandbox.plan.when == "ON_EXIT_OR_EVICT" and exited.signal != signal.SIGKILL:
                await self._checkpoint(evicted=True)
        return self.control.stopped_ending()

    async def _save_streams(self, *, held: bool) -> None:
        """A held job's stdout and stderr may explain the hold, so they are sent back."""
        if self.has_started:
            work = self.sandbox.transfer_streams if held else self.sandbox.finish_streams
            await self.control.save(work, use_vacate_time=held)

    async def _checkpoint(self, *, evicted: bool) -> None:
        work = functools.partial(self.sandbox.save_checkpoint, evicted=evicted)
        if not self.control.is_removed() and await self.control.save(work, use_vacate_time=True):
            now, number = int(self._host.now()), self.ad.integer("CheckpointNumber", -1) + 1
            times = {"JobLastCheckpointTime": now, "JobCurrentStartExecutingDate": now}
            self.reporter.update(Milestone.UPDATE, {"CheckpointNumber": number, **times})

    async def _execute(self) -> tuple[Exited | Failed, bool]:
        """How the job ended, and whether it had been told to stop."""
        # Not a `step`: a start that was cancelled could leave a container behind.
        with self.control.stall_guard(self.execution.start_timeout):
            process = self.process = await self.execution.start(self.ad, self.id)
        self.changed.notify()
        began = self._host.now()
        if not self.has_started:
            self.has_started = True
            self.reporter.update(Milestone.EXECUTING, text=self.sandbox.path)
        tasks = (lambda: self._enforce_orders(process)), (lambda: self._report_usage(process))
        watchers = self.execution.watchers(self.ad, process)
        async with background_tasks(*tasks, *watchers, *self.sandbox.streaming_tasks()):
            exited = await process.wait()
        stopped, self.process = bool(self.control.stop()), None
        self.changed.notify()
        self._usage = self._usage.plus(await process.family.close())
        await self.sandbox.after_execution()
        ending = await self.execution.ending(self.ad, process, exited, self._usage)
        self._results.update(usage_attributes(self._usage), **self.execution.disk_attributes)
        if self._usage.peak_memory_kib >= NOTABLE_MEMORY_KIB:
            self.reporter.update(Milestone.UPDATE, usage_attributes(self._usage))
        before = self._results.integer("ActivationExecutionDuration", 0)
        self._results["ActivationExecutionDuration"] = before + int(self._host.now() - began)
        self._suspended = False
        if isinstance(ending, Exited) and not (stopped or self._is_checkpoint(ending)):
            ran, handles = self._host.now() - began, self._usage.handles_sigterm
            wait = shutdown_wait(ending, ran, handles_sigterm=handles)
            stopped = await self.control.is_stopped_within(wait)
        return ending, stopped

    def _is_checkpoint(self, exited: Exited) -> bool:
        return exited.code is not None and exited.code == self.sandbox.plan.checkpoint_code

    async def _enforce_orders(self, process: JobProcess) -> None:
        """Suspend and continue the job as ordered. Vacate or kill it when it is to stop."""
        control = self.control
        while not control.stop():
            await self.changed.until(
                lambda: control.stop() or control.should_suspend() != self._suspended
            )
            if (suspend := control.should_suspend()) != self._suspended:
                self._suspended = suspend
                await process.freeze(suspend)
                count = str((await process.family.usage()).processes)
                milestone = Milestone.SUSPENDED if suspend else Milestone.CONTINUED
                self.reporter.update(milestone, text=count)
        if control.stop() is Stop.SOFT:
            name = control.orders.signal or self.ad.text("KillSig", "")
            await process.signal(signal_number(name) or signal.SIGTERM)
            await control.wait_vacate_time()
        await process.family.kill()

    async def _report_usage(self, process: JobProcess) -> None:
        interval = self._config.real("STARTER_UPDATE_INTERVAL")
        await trio.sleep(min(FIRST_UPDATE_DELAY, interval))
        while True:
            used = usage_attributes(self._usage.plus(await process.family.usage()))
            used |= await self.execution.measure_disk()
            self.reporter.update(Milestone.UPDATE, {**self.delayed, **used})
            await trio.sleep(interval)
