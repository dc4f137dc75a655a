"""minicondor logs: the daemons' logs, merged by time."""

import contextlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from minicondor.config import load_config
from minicondor.config.log_files import LOGGING_DAEMONS, log_file
from minicondor.errors import MinicondorError
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, did_you_mean
from minicondor.tools.pool.dir_flag import DIR, existing_pool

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
POLL_INTERVAL = 0.1
_ENTRY_START = re.compile(r"^(?=\d{4}-\d\d-\d\d )", re.MULTILINE)


class LogReader:
    """Reads each entry once, also across a rotation."""

    def __init__(self, folder: Path, daemons: list[str], *, from_end: bool = False) -> None:
        self._paths = [folder / log_file(daemon) for daemon in daemons or LOGGING_DAEMONS]
        self._offsets: dict[int, int] = {}
        """How much has been read of each inode."""
        if from_end:
            self.new_entries()

    def new_entries(self) -> list[str]:
        entries: list[str] = []
        reached = {}
        for path in (name for log in self._paths for name in (f"{log}.old", log)):
            with (
                contextlib.suppress(FileNotFoundError, NotADirectoryError),
                open(path, "rb") as file,
            ):
                inode = os.fstat(file.fileno()).st_ino
                start = file.seek(self._offsets.get(inode, 0))
                data = file.read()
                whole = data[: data.rfind(b"\n") + 1]
                reached[inode] = start + len(whole)
                entries += filter(None, _ENTRY_START.split(whole.decode(errors="replace")))
        self._offsets = reached
        return sorted(entries, key=lambda entry: entry[: len("2000-01-01 00:00:00.000")])


@COMMAND.main
def main(args: Arguments) -> int:
    daemons = [word.lower() for word in args.words]
    for name in daemons:
        if name not in LOGGING_DAEMONS:
            guess = (
                did_you_mean(name, LOGGING_DAEMONS) or f"; there are {' '.join(LOGGING_DAEMONS)}"
            )
            raise UsageError(f"no daemon is called {name!r}{guess}")
    reader = LogReader(load_config(existing_pool(args)).path("LOG"), daemons)
    try:
        entries, wanted = reader.new_entries(), args.integer("n", least=0)
    except PermissionError:
        raise MinicondorError("only the pool's owner can read its logs") from None
    print(*entries[0 if wanted is None else max(0, len(entries) - wanted) :], sep="", end="")
    if "follow" in args:
        follow(reader, lambda: True)
    return 0


def follow(reader: LogReader, goes_on: Callable[[], bool]) -> None:
    while True:
        more_to_come = goes_on()
        print(*reader.new_entries(), sep="", end="", flush=True)
        if not more_to_come:
            return
        time.sleep(POLL_INTERVAL)
