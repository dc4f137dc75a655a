"""minicondor logs: the daemons' logs, merged by time."""

from minicondor.config import load_config
from minicondor.config.log_files import LOGGING_DAEMONS
from minicondor.errors import MinicondorError
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.lifecycle.log_reader import LogReader, follow
from minicondor.tools.pool.flags import DIR, existing_pool
from minicondor.words import guess_or_list

COMMAND = Command(
    "minicondor logs",
    usage="[FLAG ...] [DAEMON ...]",
    summary="Show the logs of some daemons, or of all, in the order of time.",
    flags=[
        DIR,
        Flag("f|ollow", "go on showing entries as they are written"),
        Flag("n lines", "begin with only the last N entries", "N"),
    ],
)


@COMMAND.main
def main(args: Arguments) -> None:
    daemons = [word.lower() for word in args.words]
    for name in daemons:
        if name not in LOGGING_DAEMONS:
            raise UsageError(f"no daemon is called {name!r}{guess_or_list(name, LOGGING_DAEMONS)}")
    reader = LogReader(load_config(existing_pool(args)).path("LOG"), daemons)
    try:
        entries, wanted = reader.new_entries(), args.integer("n", minimum=0)
    except PermissionError:
        raise MinicondorError("only the pool's owner can read its logs") from None
    print(*entries[0 if wanted is None else max(0, len(entries) - wanted) :], sep="", end="")
    if "follow" in args:
        follow(reader, lambda: True)
