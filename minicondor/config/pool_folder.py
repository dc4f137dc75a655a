"""The folder in which one host keeps its part of a pool, and how commands find it."""

import os
from collections.abc import Mapping
from pathlib import Path


class PoolFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(os.path.abspath(path))
        # Configuration: what `minicondor up --set` was told, kept for the next start.
        self.settings = self.path / "settings.conf"
        # One record for each live process, and the sockets of local tools.
        self.run = self.path / "run"

    @classmethod
    def locate(cls, environ: Mapping[str, str] = os.environ) -> "PoolFolder":
        """The folder that MINICONDOR_POOL names, or else the user's default one."""
        if chosen := environ.get("MINICONDOR_POOL"):
            return cls(chosen)
        import platformdirs  # a tenth of a quick tool's running time

        return cls(platformdirs.user_state_path("minicondor") / "pool")

    def socket(self, daemon: str) -> Path:
        return self.run / f"{daemon}.sock"
