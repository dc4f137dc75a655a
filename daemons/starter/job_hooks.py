"""The hooks of one run, and the submit host's say before it."""

from typing import Any

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.jobs import HoldCode
from minicondor.wire.files import PrepareRun
from minicondor.wire.runs import Ending, Exited, Failed, Milestone, RunId

from ..host.interface import Host
from ..transfer.hooks import STARTER_HOOKS, HookResult, HookRunner, configured_hooks
from ..transfer.plugins import plugin_environment
from .run_control import RunControl
from .run_reporter import RunReporter
from .sandbox import Sandbox
from .shadow_connection import ShadowConnection


class NotStarted(Exception):
    """The run is over before its job has started."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class JobHooks:
    def __init__(
        self,
        host: Host,
        config: Config,
        sandbox: Sandbox,
        control: RunControl,
        reporter: RunReporter,
    ) -> None:
        self.programs = configured_hooks(config, control.ad, "STARTER", STARTER_HOOKS)
        self._host = host
        self._config = config
        self._sandbox = sandbox
        self._control = control
        self._reporter = reporter

    async def ask_shadow(self, shadow: ShadowConnection, run: RunId) -> None:
        job = self._control.ad
        if not ("HasShadowHooks" in job or "SkipIfDataflow" in job):
            return
        prepared = await shadow.with_reconnect(lambda session: session.call(PrepareRun(run)))
        is_skipped = isinstance(prepared.ending, Exited)
        if is_skipped:
            self._reporter.update(Milestone.SKIPPED, {"DataflowJobSkipped": True}, prepared.remark)
        elif job.boolean("SkipIfDataflow"):
            self._reporter.update(Milestone.UPDATE, {"DataflowJobSkipped": False})
        self._obey(prepared.changes, prepared.ending, prepared.remark)

    async def prepare(self, name: str) -> None:
        if name in self.programs:
            result = await self._run(name, {})
            if "Cmd" in result.changes and name == "PREPARE_JOB":
                result.changes["TransferExecutable"] = False  # it is too late for that
            ending = result.ending(HoldCode.HOOK_PREPARE_JOB_FAILURE)
            self._obey(result.changes, ending, result.message)

    async def update(self, facts: dict[str, Any]) -> None:
        await self._run("UPDATE_JOB_INFO", facts)

    async def job_exited(self, ending: Ending, exited: Exited | None, results: ClassAd) -> None:
        control = self._control
        is_held = control.was_held or isinstance(ending, Failed)
        how = "exit" if isinstance(ending, Exited) else "hold" if is_held else "evict"
        how = "remove" if control.is_removed() else how
        facts = {**results, "JobDuration": results.integer("ActivationExecutionDuration", 0)}
        if exited:
            by_signal = exited.code is None
            name, number = ("Signal", exited.signal) if by_signal else ("Code", exited.code)
            facts |= {"ExitBySignal": by_signal, f"Exit{name}": number}
            facts["ExitReason"] = f"{'died on signal' if by_signal else 'exited with'} {number}"

        async def work() -> None:
            await self._run("JOB_EXIT", facts, how)

        await control.save(work, use_vacate_time=True)

    def _obey(self, changes: ClassAd, ending: Ending | None, remark: str) -> None:
        if ending:
            raise NotStarted(ending)
        if remark:
            self._reporter.update(Milestone.WARNING, text=remark)
        if changes:
            self._control.override(changes)
            self._sandbox.replan(changes)

    async def _run(self, name: str, facts: dict[str, Any], *arguments: str) -> HookResult:
        sandbox, job = self._sandbox, self._control.ad.copy()
        job.update(facts)
        environment = plugin_environment(self._host, sandbox.files.user) | sandbox.variables
        runner = HookRunner(self._host, self._config, sandbox.files, sandbox.path, environment)
        return await runner.run(name, self.programs[name], job, *arguments)
