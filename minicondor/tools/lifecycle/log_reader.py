"""Reading the daemons' logs, merged by time."""

import contextlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from minicondor.config.log_files import LOGGING_DAEMONS, log_file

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


def follow(reader: LogReader, should_continue: Callable[[], bool]) -> None:
    while True:
        more_to_come = should_continue()
        print(*reader.new_entries(), sep="", end="", flush=True)
        if not more_to_come:
            return
        time.sleep(POLL_INTERVAL)
