"""mc_version: the version, in the form that HTCondor's clients read."""

import os

from minicondor.htcondor import platform, version
from minicondor.tools.cli import Arguments, Command, Flag

COMMAND = Command(
    "mc_version",
    summary="Show minicondor's version and the HTCondor release that it follows.",
    flags=[
        Flag("arch", "show only the architecture"),
        Flag("opsys", "show only the operating system"),
    ],
    unsupported="syscall",
)


@COMMAND.main
def main(args: Arguments) -> None:
    args.expect_no_words()
    system = os.uname()
    facts = {"arch": system.machine.upper(), "opsys": system.sysname.upper()}
    print(*[facts[use.name] for use in args.uses] or [version(), platform()], sep="\n")
