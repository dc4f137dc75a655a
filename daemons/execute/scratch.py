"""The folder that a starter is given for its sandboxes."""

import contextlib
import os
import shutil
from pathlib import Path

from minicondor.model.accounts import Account

from ..host.interface import Host

MIN_FREE_BYTES = 1 << 16
"""Bytes without which a disk counts as full: enough for the ads in a sandbox."""


def make_scratch(path: Path, user: Account) -> None:
    path.mkdir(mode=0o700, exist_ok=True)
    if os.geteuid() == 0 != user.uid:  # only root can give a folder away
        os.chown(path, user.uid, user.gid)


def try_writing(folder: str | Path) -> None:
    """Raises OSError if the folder is missing, read-only or full."""
    trial = Path(folder, ".trial")
    try:
        with trial.open("xb") as file:
            file.write(bytes(MIN_FREE_BYTES))
    finally:
        with contextlib.suppress(OSError):
            trial.unlink()


async def remove_scratch(host: Host, path: Path, user: Account) -> None:
    """The user made its contents, so they are removed with the user's rights."""
    await host.disk.run_as_user(user, lambda: remove_tree(path))
    with contextlib.suppress(OSError):
        path.rmdir()


def remove_tree(path: str | Path) -> None:
    """As far as possible, even where a job has made its folders read-only, or very deep."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if os.path.isdir(path) and not os.path.islink(path):
        _flatten(os.fspath(path))
        with contextlib.suppress(RecursionError):
            shutil.rmtree(path, ignore_errors=True)


def _flatten(top: str) -> None:
    """Make every folder writable, and move it up to the top."""
    with contextlib.suppress(OSError):
        os.chmod(top, 0o700)
    unopened, mark = [top], os.urandom(4).hex()
    while unopened:
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(unopened.pop())):
                if entry.is_dir(follow_symlinks=False):
                    with contextlib.suppress(OSError):
                        os.chmod(entry.path, 0o700)
                        os.rename(entry.path, moved := f"{top}/{entry.inode():x}.{mark}")
                        unopened.append(moved)
