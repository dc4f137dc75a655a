"""The job as it runs under Apptainer."""

import dataclasses
import errno

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.jobs import HoldCode
from minicondor.wire.job_access import Shell
from minicondor.wire.runs import Exited, Failed
from minicondor.words import split_list

from ..execute.apptainer import APPTAINER_ERROR_STATUS, COMMAND_TIMEOUT, Apptainer
from ..execute.container_spec import ContainerSpec, Mount
from ..host.interface import Host
from ..host.process_families import AttachedProcess, ProcessSpec
from .job_command import wrapped
from .job_process import JobProcess, shell_arguments, terminal_variables


class ApptainerJob(JobProcess):
    def __init__(
        self,
        host: Host,
        config: Config,
        runtime: Apptainer,
        spec: ProcessSpec,
        container: ContainerSpec,
        sandbox: str,
    ) -> None:
        self._runtime = runtime
        self._contents = container
        self._extra = config.text("SINGULARITY_EXTRA_ARGUMENTS").split()
        self._sandbox = sandbox
        outside = dataclasses.replace(
            spec,
            executable=runtime.program,
            arguments=runtime.arguments(container, self._extra),
            environment=runtime.environment(container, sandbox),
            private=None,
        )
        super().__init__(host, wrapped(outside, config, sandbox))

    async def wait(self) -> Exited:
        exited = await self.family.wait()
        if exited.code == APPTAINER_ERROR_STATUS and (why := await self._start_error()):
            reason = f"Apptainer cannot run the job in {self._contents.image}: {why}"
            self.failure = Failed(HoldCode.FAILED_TO_CREATE_PROCESS, errno.ENOEXEC, reason)
        return exited

    async def attach(self, shell: Shell) -> AttachedProcess:
        container = self._contents
        environment = {**container.environment, **terminal_variables(shell)}
        spec = ProcessSpec(
            "/bin/sh", shell_arguments(shell), environment, container.folder, self.spec.user
        )
        return await self.family.attach(spec, shell.terminal, nested=True)

    async def _start_error(self) -> str:
        """A job may exit with Apptainer's own status too. A second container tells them apart."""
        test = 'test -x "$(command -v "$0")" || { echo "it has no program $0" >&2; exit 1; }'
        program = self._contents.program or "/bin/sh"
        trial = dataclasses.replace(
            self._contents, program="/bin/sh", arguments=["-c", test, program]
        )
        # `ps` shows these to all, so of the job's variables there is only what finds its program.
        path = {name: text for name, text in trial.environment.items() if name == "PATH"}
        own = self._runtime.environment(dataclasses.replace(trial, environment=path), self._sandbox)
        settings = [f"{name}={text}" for name, text in own.items()]
        command = [self._runtime.program, *self._runtime.arguments(trial, self._extra)]
        answer = await self.host.families.run_command(
            ["env", "-i", "--", *settings, *command], self.spec.user, COMMAND_TIMEOUT
        )
        has_no_shell = "/bin/sh" in answer.error_line and program != "/bin/sh"
        return answer.error_line if answer.status and not has_no_shell else ""


def configured_mounts(config: Config, job: ClassAd, slot: ClassAd) -> list[Mount]:
    if (expression := config.expression("SINGULARITY_BIND_EXPR")) is None:
        return []
    text = expression.eval(slot, job)
    binds = (word.split(":") for word in split_list(text if isinstance(text, str) else ""))
    return [Mount(parts[0], parts[:2][-1], parts[2:] == ["ro"]) for parts in binds]
