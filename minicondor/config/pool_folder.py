"""The folder in which one host keeps its part of a pool, and how commands find it."""

import contextlib
import fcntl
import os
from collections.abc import Iterator, Mapping
from pathlib import Path


class PoolFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(os.path.abspath(path))
        # Configuration: what `minicondor up --set` was told, kept for the next start.
        self.settings = self.path / "settings.conf"
        # One record for each live process, and the sockets of local tools.
        self.run = self.path / "run"
        # Locked by the master, and by a command that is about to start one.
        self.presence = self.run / "presence"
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
        try:
            with self.presence.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False


@contextlib.contextmanager
def short_name(socket: Path) -> Iterator[str]:
    """A name for a Unix socket that fits in `sun_path`, however deep its folder lies."""
    if len(os.fsencode(socket)) < 100:
        yield str(socket)
        return
    folder = os.open(socket.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{socket.name}"
    finally:
        os.close(folder)
