"""The folder in which one host keeps its part of a pool, and the locks that show it is in use."""

import contextlib
import fcntl
import os
import struct
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from minicondor.errors import MinicondorError

# struct flock, and where its type and its pid stand
_FLOCK, _TYPE, _PID = ("qqihh", 3, 2) if sys.platform == "darwin" else ("hhqqi0q", 0, 4)


def write_lock_holder(file: BinaryIO) -> int | None:
    """The pid that holds a POSIX lock; 0 if it is on another host or in another pid namespace.

    Read locks do not count, since anybody who can read the file can take one.
    """
    question = [0] * 5
    question[_TYPE] = fcntl.F_RDLCK
    answer = struct.unpack(_FLOCK, fcntl.fcntl(file, fcntl.F_GETLK, struct.pack(_FLOCK, *question)))
    return None if answer[_TYPE] == fcntl.F_UNLCK else max(0, answer[_PID])


class PoolFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(os.path.abspath(path))
        # Configuration: what `minicondor up --set` was told, kept for the next start.
        self.settings = self.path / "settings.conf"
        # The part of that which other users' tools read.
        self.public_settings = self.path / "public.conf"
        # One record for each live process, and the sockets of local tools.
        self.run = self.path / "run"
        # Locked by a command that is starting or restarting the daemons.
        self.starting = self.run / "starting"
        # The same command holds this one, which only the pool's owner can open.
        self.startup_lock = self.run / "starting.lock"
        # The pid of the last master that was told to stop.
        self.stopping = self.run / "stopping"
        # The name of the host that last started the pool. Several may share the folder.
        self.host = self.run / "host"
        self.tls_identity = self.path / "tls" / "identity.pem"

    @classmethod
    def locate(cls, environ: Mapping[str, str] = os.environ) -> "PoolFolder":
        """The folder that MINICONDOR_POOL names, or else the user's default one."""
        if chosen := environ.get("MINICONDOR_POOL"):
            return cls(chosen)
        import platformdirs  # a tenth of a quick tool's running time

        return cls(platformdirs.user_state_path("minicondor") / "pool")

    def socket(self, daemon: str) -> Path:
        return self.run / f"{daemon}.sock"

    def how_to_start(self) -> str:
        is_default = self.path == self.locate({}).path
        command = "minicondor up" if is_default else f"minicondor up --dir {self.path}"
        return f"Start one with `{command}`, or set MINICONDOR_POOL to the folder of another."

    def is_running(self) -> bool:
        """Whether it has a master, or is about to. The master itself must not ask."""
        try:
            with self.starting.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            pass
        with contextlib.suppress(OSError), (self.run / "master.process").open("rb") as file:
            return write_lock_holder(file) is not None
        return False

    def refuse_if_elsewhere(self) -> None:
        """Raise if the pool runs on another host, as on another login node of a cluster."""
        try:
            host = self.host.read_text(errors="replace")
        except OSError:
            return
        for record in self.run.glob("*.process") if host != os.uname().nodename else ():
            with contextlib.suppress(OSError), record.open("rb") as file:
                if write_lock_holder(file) == 0:
                    raise MinicondorError(
                        f"the pool in {self.path} is running on {host}\n"
                        "Log in there, or set MINICONDOR_POOL to another folder for this host."
                    )


@contextlib.contextmanager
def short_socket_path(socket: Path) -> Iterator[str]:
    """A name for a Unix socket that fits in `sun_path`, however deep its folder lies."""
    if len(os.fsencode(socket)) < 100:
        yield str(socket)
        return
    if sys.platform != "linux":  # which alone has /proc
        import tempfile

        with tempfile.TemporaryDirectory(dir="/tmp") as top:
            os.symlink(socket.parent, f"{top}/run")
            yield f"{top}/run/{socket.name}"
        return
    folder = os.open(socket.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{socket.name}"
    finally:
        os.close(folder)
