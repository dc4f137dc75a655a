"""The job as it runs under Docker or Podman. The family's first process is their client."""

import dataclasses
import errno
import json
import math
import os
import tempfile
from pathlib import Path
from typing import Any

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.jobs import HoldCode
from minicondor.wire.job_access import Shell
from minicondor.wire.runs import Exited, Failed

from ..execute.container_spec import ContainerSpec
from ..execute.docker import COMMAND_TIMEOUT, Engine, extra_flags, fits_env_file, is_reference
from ..host.interface import Host
from ..host.process_families import (
    TIMED_OUT,
    AttachedProcess,
    CannotPrepare,
    CannotStart,
    ClaimFamilies,
    CommandResult,
    Container,
    ProcessSpec,
    run_with_timeout,
)
from .job_process import JobProcess, shell_arguments, terminal_variables

START_TIMEOUT = 30.0
_SIGNALLED = 128
_NOT_STARTED = ("created", "configured", "initialized")


async def fetch_image(host: Host, engine: Engine, job: ClassAd, image: str) -> None:
    if not is_reference(image):
        raise _invalid(f"{image!r} is not the name of an image, such as debian:12")
    policy = job.text("DockerPullPolicy", "missing").lower()
    if policy not in ("always", "missing", "never"):
        raise _invalid(f"docker_pull_policy is {policy!r}; it must be always, missing or never")
    if policy == "always" or (answer := await engine.run(host, "image", "inspect", image)).status:
        if policy != "never":
            answer = await engine.run(host, "pull", "--quiet", image, seconds=math.inf)
        if answer.status:
            raise _invalid(f"Cannot get the image {image}: {answer.error_line}")


class DockerJob(JobProcess):
    def __init__(
        self,
        host: Host,
        config: Config,
        engine: Engine,
        job: ClassAd,
        spec: ProcessSpec,
        container: ContainerSpec,
    ) -> None:
        super().__init__(host, spec)
        self._engine = engine
        self._id = ""
        self._signals_sent: set[int] = set()
        flags = engine.create_flags(container, spec.user, spec.limits, host.accounts.own.uid == 0)
        flags += ("--interactive", "--pull=never", *_network(job, config), *extra_flags(config))
        command = [*filter(None, [container.program]), *container.arguments]
        if container.program and (
            job.boolean("DockerOverrideEntrypoint") or job.boolean("InteractiveJob")
        ):
            flags.append(f"--entrypoint={command.pop(0)}")
        self._creation = [*flags, container.image, *command]
        self._environment = container.environment
        self._spool = config.path("SPOOL")

    async def start(self) -> None:
        answer = await self._create()
        if answer.status:
            raise _invalid(f"Cannot create the container: {answer.error_line}")
        self._id = answer.output.split()[-1]
        handle = Container(self._id, self._engine.remove_command(self._id))
        client = self._client("start", "--attach", "--interactive", self._id)
        self.family = await self.host.families.start(
            dataclasses.replace(client, container=handle, streams_owner=self.spec.user)
        )

    async def adopt(self, families: ClaimFamilies) -> bool:
        if family := await families.adopt(self._client()):
            self.family, self._id = family, family.container_id
        return bool(family)

    async def wait(self) -> Exited:
        exited = await self.family.wait()
        if exited.signal:
            return exited
        state = await self._state()
        self.out_of_memory = bool(state.get("OOMKilled"))
        if state.get("Status") in _NOT_STARTED:
            why = state.get("Error") or "the job's standard error may say why"
            reason = f"The container did not start: {why}"
            self.failure = Failed(HoldCode.FAILED_TO_CREATE_PROCESS, errno.ENOEXEC, reason)
        number = (exited.code or 0) - _SIGNALLED
        return Exited(None, number) if number in self._signals_sent else exited

    async def signal(self, number: int) -> None:
        self._signals_sent.add(number)
        await self._engine.run(self.host, "kill", f"--signal={int(number)}", self._id)

    async def freeze(self, frozen: bool) -> None:
        await self.family.freeze(frozen)
        if not self._engine.is_podman:
            await self._engine.run(self.host, "pause" if frozen else "unpause", self._id)

    async def attach(self, shell: Shell) -> AttachedProcess:
        with trio.move_on_after(START_TIMEOUT):
            while (await self._state()).get("Status") in _NOT_STARTED:
                await trio.sleep(0.1)
        flags = [f"--env={name}={text}" for name, text in terminal_variables(shell).items()]
        flags += ["--interactive", *["--tty"] * bool(shell.terminal)]
        client = self._client("exec", *flags, self._id, "/bin/sh", *shell_arguments(shell))
        return await self.family.attach(client, shell.terminal, nested=False)

    async def _create(self) -> CommandResult:
        """The job's variables reach the engine in a private file, or else in the client's own."""
        own, lines, flags, inherited = self.host.accounts.own, [], [], dict(os.environ)
        for name, text in self._environment.items():
            if fits_env_file(name, text):
                lines.append(f"{name}={text}\n")
            elif self.spec.user.uid == own.uid:  # or the job could steer a client that is root
                inherited[name] = text
                flags.append(f"--env={name}")
            elif not name.startswith("BASH_FUNC_"):  # the submit host's shell functions
                reason = (
                    f"The variable {name} holds a line break, is not UTF-8 or is over 64 KB. In a"
                    " pool of several users, a Docker job cannot be given that; send it as a file"
                )
                raise CannotPrepare(errno.EINVAL, reason)
        with tempfile.TemporaryDirectory(prefix="container.", dir=self._spool) as folder:
            variables, output, errors = (Path(folder, name) for name in ("env", "out", "err"))
            variables.write_bytes("".join(lines).encode())
            arguments = ["create", f"--env-file={variables}", *flags, *self._creation]
            streams = os.devnull, str(output), str(errors)
            client = ProcessSpec(self._engine.program, arguments, inherited, "/", own, *streams)
            if not (exited := await run_with_timeout(self.host.families, client, COMMAND_TIMEOUT)):
                return CommandResult(TIMED_OUT, errors=f"{client.executable} did not answer")
            texts = (path.read_text(errors="replace") for path in (output, errors))
            return CommandResult(exited.shell_status, *texts)

    async def _state(self) -> dict[str, Any]:
        answer = await self._engine.run(self.host, "inspect", "--format={{json .State}}", self._id)
        return {} if answer.status else dict(json.loads(answer.output))

    def _client(self, *arguments: str) -> ProcessSpec:
        """It may be root, so neither its environment nor its folder is the job's."""
        return dataclasses.replace(
            self.spec,
            executable=self._engine.program,
            arguments=arguments,
            environment=os.environ,
            folder="/",
            user=self.host.accounts.own,
            private=None,
            program_is_local=True,
        )


def _network(job: ClassAd, config: Config) -> list[str]:
    known = ["nat", "none", "host", *config.words("DOCKER_NETWORKS")]
    if (name := job.text("DockerNetworkType", "nat")) not in known:
        reason = f"docker_network_type is {name!r}; this host has {', '.join(known)}"
        raise CannotPrepare(errno.EINVAL, reason)
    return [] if name == "nat" else [f"--network={name}"]


def _invalid(reason: str) -> CannotStart:
    return CannotStart(HoldCode.INVALID_DOCKER_IMAGE, 0, reason)
