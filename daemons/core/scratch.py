"""The folder that a starter is given for its sandboxes."""

import contextlib
import os
import shutil
from pathlib import Path

from minicondor.model.accounts import Account

from .host import Host

LEAST_ROOM = 1 << 16
"""Bytes without which a disk counts as full: enough for the ads in a sandbox."""


def make_scratch(path: Path, user: Account) -> None:
    path.mkdir(mode=0o700, exist_ok=True)
    if user.uid != os.geteuid():
        os.chown(path, user.uid, user.gid)


def try_writing(folder: str | Path) -> None:
    """Raises OSError if the folder is missing, read-only or full."""
    trial = Path(folder, ".trial")
    try:
        with trial.open("xb") as file:
            file.write(bytes(LEAST_ROOM))
    finally:
        with contextlib.suppress(OSError):
            trial.unlink()


async def remove_scratch(host: Host, path: Path, user: Account) -> None:
    """What is inside is the user's doing, so it is removed with the user's rights."""
    await host.disk.work_as(user, lambda: remove_tree(path))
    with contextlib.suppress(OSError):
        path.rmdir()


def remove_tree(path: str | Path) -> None:
    """As far as possible, even where a job has made its folders read-only."""
    shutil.rmtree(path, ignore_errors=True)
    if os.path.isdir(path) and not os.path.islink(path):
        for folder, children, _ in os.walk(path):
            for child in (os.path.join(folder, name) for name in (".", *children)):
                if not os.path.islink(child):
                    with contextlib.suppress(OSError):
                        os.chmod(child, 0o700)
        shutil.rmtree(path, ignore_errors=True)
