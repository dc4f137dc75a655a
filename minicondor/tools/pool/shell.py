"""minicondor shell: a shell, or one command, with the settings of `minicondor env`."""

import os
import signal
import sys

from minicondor.tools.cli import Arguments, Command
from minicondor.tools.lifecycle.environment import pool_environment
from minicondor.tools.pool.flags import DIR, existing_pool

COMMAND = Command(
    "minicondor shell",
    usage="[FLAG ...] [-- COMMAND ...]",
    summary="Run COMMAND, or else $SHELL, with the pool selected and the condor_ names on PATH.",
    flags=[DIR],
)


@COMMAND.main
def main(args: Arguments) -> int:
    pool = existing_pool(args)
    environment = {**os.environ, **pool_environment(pool, os.environ)}
    command = args.words or [os.environ.get("SHELL") or "/bin/sh"]
    if not args.words and sys.stdin.isatty():
        print(f"This shell uses the pool in {pool.path}. Leave it with `exit`.", flush=True)
    # Python ignores these, and exec would keep that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        print(f"minicondor shell: cannot run {command[0]!r}: {reason}", file=sys.stderr)
        return 127
