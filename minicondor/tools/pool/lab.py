"""minicondor lab: the course's graded exercises."""

from minicondor.tools.cli import Arguments, Command, Flag
from minicondor.tools.pool.delegation import run_with_daemons

COMMAND = Command(
    "minicondor lab",
    usage="list | start NAME [FOLDER] | run [WORD ...] | check [FLAG ...] [FOLDER]",
    summary="List the course's labs, copy one's handout and starter code, or check your answer.",
    flags=[
        Flag("j|son", "print the list, or the result of each check, as JSON"),
        Flag("l|ab", "check the folder as an answer to this lab, whatever it says itself", "NAME"),
    ],
    epilogue="`run` runs answer.py with minicondor's own Python. `check` runs the folder's code "
    "too, and its exit status is 0 if every check passed.",
)


@COMMAND.main
def main(args: Arguments) -> int:
    run_with_daemons("course", args)
