"""One run of a job: transfer its input, execute it, and transfer its output."""

import errno
import os
import signal
from typing import NamedTuple

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.jobs import HoldCode, Universe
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
    RunEnded,
    Stop,
)

from ..host.interface import Host
from ..host.process_families import CannotStart, ClaimFamilies, ExitStatusLost, Usage
from ..tasks import Notifier, background_tasks
from ..transfer.failures import TransferFailed
from . import parallel_node
from .checkpoints import Checkpoints
from .execution import Execution
from .job_hooks import JobHooks, NotStarted
from .job_process import JobProcess
from .journal import DelayedAttributes, EarlierRun, Executed, Executing, Journal, RunBegan
from .lease import Lease
from .run_control import RunControl
from .run_reporter import RunReporter, usage_attributes
from .sandbox import NoSandbox, Sandbox
from .shadow_connection import ShadowConnection
from .waits import MAX_SHUTDOWN_WAIT, shutdown_wait, wait_for_deferral_time

WATCH_DELAY = 0.05
FIRST_UPDATE_DELAY = 1.0
HOST_SHORTAGES = errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE
"""A job that cannot start for lack of processes, memory or open files is not at fault."""
SHORTAGE_PAUSE = 1.0
NOTABLE_MEMORY_KIB = 32 << 10
"""A job that used this much has its final peak logged, however short it was."""


class RunContext(NamedTuple):
    """What the runs of one claim share."""

    host: Host
    config: Config
    families: ClaimFamilies
    journal: Journal
    shadow: ShadowConnection
    lease: Lease
    changed: Notifier
    stall: trio.CancelScope


class Run:
    def __init__(self, context: RunContext, began: RunBegan) -> None:
        host, config, families, journal, shadow, self._lease, changed, stall = context
        request = began.request
        self.id = request.run
        self.changed = changed
        self.control = RunControl(request.ad, journal, changed, stall)
        self.reporter = RunReporter(host, self.id, self.control, journal, changed)
        self.sandbox = Sandbox(host, config, journal.spec, request, began.serial, shadow)
        self.execution = Execution(host, config, journal.spec, self.sandbox)
        self._checkpoints = Checkpoints(host, config, self.sandbox, self.control, self.reporter)
        self._hooks = JobHooks(host, config, self.sandbox, self.control, self.reporter)
        self._shadow = shadow
        self._exited: Exited | None = None
        self.process: JobProcess | None = None
        self.has_started = False
        self.delayed = ClassAd()
        """Attributes from chirp that wait for the next update."""
        self._began = began
        self._earlier: EarlierRun | None = None
        self._families = families
        self._journal = journal
        self._host = host
        self._config = config
        self._usage = Usage()
        self._results = ClassAd()
        self._suspended = False
        self._is_node = request.ad.get("JobUniverse") == Universe.PARALLEL

    @property
    def ad(self) -> ClassAd:
        return self.control.ad

    @property
    def report(self) -> RunEnded | None:
        return self.reporter.report

    @property
    def revision(self) -> object:
        """Changes whenever `status` may have."""
        return self.id, self.reporter.ad_changes, self._suspended, bool(self.report), id(self.ad)

    def status(self) -> StarterStatus:
        if self.report:
            return StarterStatus()
        return StarterStatus(self.ad, self._suspended, self._began.time, self.control.slot_orders)

    def delay(self, attributes: ClassAd) -> None:
        self._journal.add(DelayedAttributes(attributes))
        self.delayed.update(attributes)

    def resume(self, earlier: EarlierRun) -> None:
        """Take up where a dead starter was. Call this before `run`."""
        self._earlier = earlier
        for change in earlier.changes:
            match change:
                case Note():
                    self.reporter.restore(change)
                    if change.milestone in (Milestone.SUSPENDED, Milestone.CONTINUED):
                        self._suspended = change.milestone is Milestone.SUSPENDED
                    for name in change.attributes or ():
                        self.delayed.pop(name, None)
                case Orders():
                    self.control.restore_orders(change)
                case SlotOrders():
                    self.control.slot_orders = change
                case DelayedAttributes():
                    self.delayed.update(change.attributes)
        self.sandbox.restore(earlier.executing.sandbox if earlier.executing else None)
        if overrides := earlier.executing and earlier.executing.overrides:
            self._override(overrides)
        if executed := earlier.executed:
            self.has_started, self._usage, self._results = True, executed.usage, executed.results
        self.reporter.report = earlier.report

    async def run(self) -> None:
        control = self.control
        if self.report:
            return
        try:
            async with self.sandbox.renewing_credentials(self.reporter.update):
                ending = await self._transfer_and_execute()
        except ExitStatusLost:
            await self._families.kill_all()
            ending, self.process = Evicted("Its starter and the starter's watchdog both died"), None
        except NotStarted as error:
            ending = error.ending
        except CannotStart as error:
            ending = Failed(error.code, error.errno, str(error))
            if error.errno in HOST_SHORTAGES:
                ending, control.is_claim_spent = Evicted(str(error)), True
                await control.is_stopped_within(SHORTAGE_PAUSE)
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
        self._results.update(self.delayed)
        if (measured := control.slot_orders.usage) and measured[0] == self._began.time:
            self._results.update(measured[1])
        self._results.update(self.sandbox.statistics())
        spent = control.is_claim_spent
        self.reporter.finish(RunEnded(self.id, ending, self._results, claim_is_spent=spent))

    async def kill(self) -> None:
        if self.process:
            await self.process.family.kill()

    async def _transfer_and_execute(self) -> Ending:
        earlier, executed = self._earlier, None
        if earlier and not earlier.is_executing:
            await self._families.kill_all()  # such as a plugin, whose work is done again
        try:
            if earlier and earlier.executing:
                await self.execution.prepare(self.ad, has_image=True)
                executed = await self._adopt(earlier.executing, earlier)
            else:
                await self._prepare()
            ending = await self._execute_with_checkpoints(executed)
        except (CannotStart, TransferFailed):
            await self._save_streams(held=True)
            raise
        if self.has_started and "JOB_EXIT" in self._hooks.programs:
            await self._hooks.job_exited(ending, self._exited, self._results)
            await self.sandbox.after_execution()  # the hook may have made files
        if isinstance(ending, Exited):
            with self.control.step():
                await self.sandbox.transfer_output(ending, self.reporter.update)
                return ending
            ending = self.control.stopped_ending()
        if self.has_started and self.control.is_removed() and "TransferOnRemove" in self.ad:
            await self.control.save(self.sandbox.transfer_output_so_far, use_vacate_time=True)
        else:
            await self._save_streams(held=isinstance(ending, Failed) or self.control.was_held)
        return ending

    async def _prepare(self) -> None:
        with self.control.step():
            if self._earlier:
                await self.sandbox.remove()
            chirp_config = " ".join(map(str, self._began.chirp)) + "\n"
            await self._hooks.ask_shadow(self._shadow, self.id)
            await self.sandbox.make(self.ad, chirp_config)
            await self._hooks.prepare("PREPARE_JOB_BEFORE_TRANSFER")
            await self.sandbox.transfer_input(self.reporter.update)
            if "PythonEnvironment" in self.ad:
                await self._prefer_installed_python()
            await self._hooks.prepare("PREPARE_JOB")
            await self.execution.prepare(self.ad)
            await wait_for_deferral_time(self._host, self.ad)
            await self._wait_for_permission()

    async def _wait_for_permission(self) -> None:
        """To start the job: from the other nodes of a parallel job, and from the lease."""
        if self._is_node:
            variables = await parallel_node.wait_for_all_nodes(self._shadow, self.id, self.ad)
            self.execution.node_variables = variables
        await self._lease.confirmed()

    async def _prefer_installed_python(self) -> None:
        """A copy of a virtual environment's Python does not find its packages."""
        sandbox, program = self.sandbox, self.ad.text("Cmd", "")
        if not (sandbox.transfers and sandbox.plan.executable):
            return
        if await sandbox.files.do(os.path.isfile, program):
            self._override(ClassAd({"TransferExecutable": False}))
        else:
            text = f"This host has no {program}, so the job runs a copy that lacks its packages"
            self.reporter.update(Milestone.WARNING, text=text)

    def _override(self, changes: ClassAd) -> None:
        self.control.override(changes)
        self.sandbox.replan(changes)

    async def _adopt(self, executing: Executing, earlier: EarlierRun) -> Executed | None:
        """Follow the job that a dead starter left to its end. None if it had not been started."""
        if not earlier.is_executing:
            return earlier.executed
        process = await self.execution.process_for(self.ad, self.id)
        if await process.adopt(self._families):
            if self._suspended:
                await process.freeze(True)
            return await self._follow(process, executing.time)
        await self._families.kill_all()
        with self.control.step():
            await self._wait_for_permission()
        return None

    async def _execute_with_checkpoints(self, executed: Executed | None) -> Ending:
        """A job that exits with its checkpoint code is started again."""
        while executed or not self.control.stop():
            executed = executed or await self._execute()
            exited, stopped, executed = executed.ending, executed.stopped, None
            if isinstance(exited, Failed):
                return exited
            seconds = self._results.integer("ActivationExecutionDuration", 0)
            if self._is_checkpoint(exited):
                await self._checkpoints.save(seconds, evicted=False)
                if ending := self._checkpoints.why_not_restart(seconds):
                    return ending
            elif not stopped:
                return exited
            elif self.sandbox.plan.when == "ON_EXIT_OR_EVICT" and exited.signal != signal.SIGKILL:
                await self._checkpoints.save(seconds, evicted=True)
        return self.control.stopped_ending()

    async def _save_streams(self, *, held: bool) -> None:
        """A held job's stdout and stderr may explain the hold, so they are sent back."""
        if self.has_started:
            work = self.sandbox.transfer_streams if held else self.sandbox.finish_streams
            await self.control.save(work, use_vacate_time=held)

    async def _execute(self) -> Executed:
        # Not a `step`: a start that was cancelled could leave a container behind.
        with self.control.stall_guard(self.execution.start_timeout):
            process = await self.execution.process_for(self.ad, self.id)
            if not self.has_started:
                await self.sandbox.write_manifest("in", process.spec.environment)
            sandbox, overrides = self.sandbox.state(), self.control.overrides
            self._journal.add(Executing(sandbox, self._host.now(), overrides))
            await process.start()
        return await self._follow(process, self._host.now())

    async def _follow(self, process: JobProcess, began: float) -> Executed:
        self.process, self.has_started = process, True
        self.reporter.update(Milestone.EXECUTING, text=self.sandbox.path)
        self.changed.notify()
        exited = self._exited = await self._wait_for(process)
        stopped, self.process = bool(self.control.stop()), None
        self.changed.notify()
        self._usage = self._usage.plus(await process.family.close())
        await self.sandbox.write_manifest("out")
        await self.sandbox.after_execution()
        ending = await self.execution.ending(self.ad, process, exited, self._usage)
        self._results.update(usage_attributes(self._usage), **self.execution.disk_attributes)
        if self._usage.peak_memory_kib >= NOTABLE_MEMORY_KIB:
            self.reporter.update(Milestone.UPDATE, usage_attributes(self._usage))
        self._results["ActivationExecutionDuration"] = int(self._host.now() - began)
        self._suspended = False
        was_told = stopped or self.control.orders.finish
        if isinstance(ending, Exited) and not (was_told or self._is_checkpoint(ending)):
            ran, handles = self._host.now() - began, self._usage.handles_sigterm
            wait = shutdown_wait(ending, ran, handles_sigterm=handles)
            stopped = await self.control.is_stopped_within(wait)
        self._journal.add(executed := Executed(ending, stopped, self._usage, self._results))
        return executed

    async def _wait_for(self, process: JobProcess) -> Exited:
        """The tasks beside a job cost as much as starting it, so they begin a moment later."""
        if not await process.family.ends_within(WATCH_DELAY):
            async with background_tasks() as tasks:
                tasks.start_soon(self._suspend_or_stop_when_ordered, process)
                tasks.start_soon(self._report_usage, process)
                for watcher in self.execution.watchers(self.ad):
                    tasks.start_soon(watcher, process)
                if self._is_node:
                    end = parallel_node.end_with_first_node
                    tasks.start_soon(end, self.control, self.changed, process)
                for transfer in self.sandbox.background_transfers(self.reporter.update):
                    tasks.start_soon(transfer)
                return await process.wait()
        return await process.wait()

    def _is_checkpoint(self, exited: Exited) -> bool:
        return exited.code is not None and exited.code == self.sandbox.plan.checkpoint_code

    async def _suspend_or_stop_when_ordered(self, process: JobProcess) -> None:
        """Suspend and continue the job as ordered. Vacate or kill it when it is to stop.

        This is where a hold, a removal or an eviction stops a running job. The schedd's orders
        carry `HoldKillSig` or `RemoveKillSig`.
        """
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
            if "UPDATE_JOB_INFO" in self._hooks.programs:
                state = "Suspended" if self._suspended else "Running"
                processes = (await process.family.usage()).processes
                await self._hooks.update({"JobState": state, "NumPids": processes})
            await trio.sleep(interval)
