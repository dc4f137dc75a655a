"""Keeping a replay file from acting outside its simulation.

Simulated jobs and daemons write real files, at paths that the replay file chooses. So the thread
of such a simulation may change nothing outside its own folder, and may start no program.
"""

import errno
import functools
import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ..process_state import of_thread

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_NEVER = frozenset(
    {"subprocess.Popen", "os.system", "os.exec", "os.fork", "os.posix_spawn", "socket.connect"}
)
_PATH_COUNTS = {
    **dict.fromkeys(("os.rename", "os.link"), 2),
    **dict.fromkeys(("os.mkdir", "os.chmod", "os.chown", "os.utime", "os.truncate"), 1),
    **dict.fromkeys(("os.remove", "os.rmdir", "shutil.rmtree", "os.setxattr"), 1),
}
"""How many of an audit event's first arguments are paths that it changes."""
_WATCHED = frozenset({"open", "os.symlink", "sqlite3.connect", *_NEVER, *_PATH_COUNTS})


class Confinement:
    def __init__(self, folder: Path) -> None:
        self.refused: str | None = None
        """The first thing that was prevented."""
        self._folder = Path(os.path.realpath(folder))

    def confine_this_thread(self) -> None:
        _add_hook()
        of_thread.confinement = self

    def check(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _NEVER:
            self._refuse(f"run or call {arguments[0] if arguments else 'another program'}")
        for path in _changed_paths(event, arguments):
            if not isinstance(path, int):
                real = Path(os.path.realpath(os.fsdecode(path)))
                if not real.is_relative_to(self._folder) and str(real) != os.devnull:
                    self._refuse(f"change {real}")

    def _refuse(self, what: str) -> None:
        # Python caches the bytecode of a module that is imported late, and does without if it must.
        if "__pycache__" not in what:
            self.refused = self.refused or what
        raise PermissionError(errno.EACCES, f"a replay may not {what}")


def _changed_paths(event: str, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    if event == "open":
        return arguments[:1] if arguments[2] & _WRITING else ()
    if event == "os.symlink":
        return arguments[1:2]
    if event == "sqlite3.connect":
        return (unquote(urlsplit(os.fsdecode(arguments[0])).path),)
    if event in ("os.remove", "os.rmdir") and arguments[1] not in (None, -1):
        return (os.path.join(f"/proc/self/fd/{arguments[1]}", os.fsdecode(arguments[0])),)
    return arguments[: _PATH_COUNTS.get(event, 0)]


@functools.cache
def _add_hook() -> None:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _WATCHED and (confinement := getattr(of_thread, "confinement", None)):
            confinement.check(event, arguments)

    sys.addaudithook(audit)
