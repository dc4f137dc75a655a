"""The job as it runs directly on the host. Subclasses run it in a container."""

import dataclasses
import os

from minicondor.wire.job_access import Shell
from minicondor.wire.runs import Exited, Failed

from ..host.interface import Host
from ..host.process_families import AttachedProcess, ClaimFamilies, ProcessFamily, ProcessSpec

SHELL_COMMAND = "if command -v bash >/dev/null; then exec bash -i; else exec /bin/sh -i; fi"
DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class JobProcess:
    family: ProcessFamily

    def __init__(self, host: Host, spec: ProcessSpec) -> None:
        self.host = host
        self.spec = spec
        self.failure: Failed | None = None
        """Set by `wait`, if it turns out that the job never ran."""
        self.out_of_memory = False
        """Set by `wait`, if a runtime knows what the family's usage does not show."""

    async def start(self) -> None:
        self.family = await self.host.families.start(self.spec)

    async def adopt(self, families: ClaimFamilies) -> bool:
        """In place of `start`. False if the dead starter had not started the job."""
        if family := await families.adopt(self.spec):
            self.family = family
        return bool(family)

    async def wait(self) -> Exited:
        return await self.family.wait()

    async def signal(self, number: int) -> None:
        await self.family.signal(number)

    async def freeze(self, frozen: bool) -> None:
        await self.family.freeze(frozen)

    async def attach(self, shell: Shell) -> AttachedProcess:
        # The job may run in its owner's project, where a shell's history does not belong.
        home = self.spec.environment.get("_CONDOR_SCRATCH_DIR", self.spec.folder)
        usual = {"PATH": DEFAULT_PATH, "HOME": home, "USER": self.spec.user.name}
        environment = {**usual, **self.spec.environment, **terminal_variables(shell)}
        spec = dataclasses.replace(
            self.spec,
            executable="/bin/sh",
            arguments=shell_arguments(shell),
            environment=environment,
        )
        return await self.family.attach(spec, shell.terminal, nested=False)


def shell_arguments(shell: Shell) -> list[str]:
    if shell.command is not None:
        return ["-c", os.fsdecode(shell.command)]
    return ["-c", SHELL_COMMAND if shell.terminal else SHELL_COMMAND.replace(" -i", "")]


def terminal_variables(shell: Shell) -> dict[str, str]:
    return {"TERM": shell.terminal_type} if shell.terminal and shell.terminal_type else {}
