"""From the items that a job names to every file and folder in them. Links are followed."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from minicondor.files.errors import TransferError, read_error
from minicondor.files.plan import TransferItem, is_safe

MAX_DEPTH = 256


class Entry(NamedTuple):
    path: str
    name: str
    mode: int

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


Listing = Iterator[Entry | TransferError]
"""A problem stands in the place of what could not be listed, so that the rest can still go."""


def walk(items: Iterable[TransferItem], start: str) -> Listing:
    for source, name in items:
        if name and not is_safe(name):
            text = f"{source} would arrive outside the job's folder; name it by its absolute path"
            yield TransferError(errno.EPERM, text)
        else:
            yield from _visit(os.path.join(start, source), name, {})


def _visit(path: str, name: str, above: dict[tuple[int, int], str]) -> Listing:
    try:
        status = os.stat(path)
        children = sorted(os.listdir(path)) if stat.S_ISDIR(status.st_mode) else None
    except OSError as error:
        yield read_error(path, error)
        return
    identity = status.st_dev, status.st_ino
    if children is None:
        if stat.S_ISREG(status.st_mode) or path == os.devnull:
            yield Entry(path, name, stat.S_IFREG | stat.S_IMODE(status.st_mode))
        elif not above:  # a socket or pipe inside a folder is left behind
            yield TransferError(errno.EINVAL, f"{path} is neither a file nor a folder")
    elif identity in above:
        yield TransferError(errno.ELOOP, f"{path} is a loop: it leads back to {above[identity]}")
    elif len(above) >= MAX_DEPTH:
        yield TransferError(errno.ELOOP, f"{path} is more than {MAX_DEPTH} folders deep")
    else:
        if name:
            yield Entry(path, name, status.st_mode)
        above, folder, prefix = {**above, identity: path}, path.rstrip("/"), name and f"{name}/"
        for child in children:
            yield from _visit(f"{folder}/{child}", prefix + child, above)
