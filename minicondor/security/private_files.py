"""Files that hold secrets: written so that only their owner ever can read them."""

import os
import tempfile
from pathlib import Path

from minicondor.errors import MinicondorError


def write_private(path: Path, content: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)


def check_private(path: Path, status: os.stat_result) -> None:
    if status.st_mode & 0o077:
        raise MinicondorError(f"other users can reach {path}; run: chmod 600 {path}")


def read_private(path: Path) -> bytes:
    with path.open("rb") as file:
        check_private(path, os.fstat(file.fileno()))
        return file.read()
