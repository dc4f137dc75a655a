"""mc_ssh_to_job: a terminal, or one command, inside a running job."""

import os
import sys
from contextlib import nullcontext

from minicondor.htcondor.selection import is_id, one_job
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.jobs.job_shell import enter_job, removing_on_interrupt
from minicondor.tools.jobs.sources import SCHEDD_FLAGS, chosen_schedd

COMMAND = Command(
    "mc_ssh_to_job",
    usage="[FLAG ...] CLUSTER[.PROC] [COMMAND ...]",
    summary="Run a shell, or COMMAND, inside a running job: its folder, environment and limits.",
    flags=[
        Flag("au|to-retry", "wait for a job that is not running yet"),
        Flag("remove-on-interrupt", "remove the job if this tool is interrupted"),
        Flag("t|ty", "give COMMAND a terminal too"),
        *SCHEDD_FLAGS,
    ],
    lacks="debug ssh keygen-options shells X",
    epilogue="As with ssh, the words of COMMAND are joined by blanks and read by a shell, and the "
    "exit status is the command's.",
)


@COMMAND.main
def _main(args: Arguments) -> int:
    if not (args.words and is_id(args.words[0])):
        raise UsageError("name a job, such as 12.0")
    word, *words = args.words
    job = one_job(word)
    schedd, command = chosen_schedd(args), os.fsencode(" ".join(words)) if words else None
    terminal = "tty" in args or (not words and os.isatty(0))
    with removing_on_interrupt(schedd, job) if "remove-on-interrupt" in args else nullcontext():
        return enter_job(schedd, job, command, terminal=terminal, patient="auto-retry" in args)


def main(argv: list[str] | None = None, /) -> int:
    """Whatever follows the job is the command's, flags included."""
    words = sys.argv[1:] if argv is None else argv
    place = next((at for at, word in enumerate(words) if is_id(word) or word == "--"), len(words))
    rest = [word for at, word in enumerate(words[place:]) if at > 1 or word != "--"]
    return _main([*words[:place], "--", *rest])
