"""Copies of public input files, each named by the SHA-256 of its content.

An owner's folder holds the copies, and for each original a hidden note of which copy it equals.
All of it can be made again. Everything here blocks, and is done with the owner's rights.
"""

import contextlib
import fcntl
import hashlib
import os
import re
import stat
import time
from pathlib import Path
from typing import BinaryIO, NamedTuple

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.safe_open import safe_open_nonblocking

FOLDER_PREFIX = "inputs."
SETTLE_TIME = 2.0
"""Seconds for which a changed file may change again and keep its time stamp."""
CHUNK_SIZE = 1 << 20
_OUR_NAMES = re.compile(r"\.?[0-9a-f]{64}(\.partial)?")


class NotPublished(MinicondorError):
    """The file must travel as an ordinary input."""


class Copy(NamedTuple):
    sha256: str
    mode: int
    """The original's permissions."""


def root_folder(config: Config) -> Path:
    if config.get("HTTP_PUBLIC_FILES_ROOT_DIR"):
        return config.path("HTTP_PUBLIC_FILES_ROOT_DIR")
    return config.path("SPOOL") / "public"


def publish(path: str, folder: Path) -> Copy:
    """Reads the file only if it has changed. Raises BlockingIOError while another job does that."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise NotPublished("it is not a plain file")
    if os.geteuid() not in (0, folder.lstat().st_uid):
        raise NotPublished(f"{folder} belongs to another user")
    note_path = folder / f".{hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()}"
    with (
        open(os.open(note_path, os.O_RDWR | os.O_CREAT, 0o600), "r+", errors="replace") as note,
        open(path, "rb", opener=safe_open_nonblocking) as original,
    ):
        fcntl.flock(note, fcntl.LOCK_EX | fcntl.LOCK_NB)
        now, status = time.time(), os.fstat(original.fileno())
        if not status.st_mode & stat.S_IROTH:
            raise NotPublished("not everybody may read it; run chmod a+r on it")
        earlier, _, stamp = note.read().partition(" ")
        os.utime(note.fileno())
        if stamp == _stamp(status):
            with contextlib.suppress(FileNotFoundError):
                (folder / earlier).chmod(0o644)  # moves its ctime, which `remove_stale` goes by
                return Copy(earlier, status.st_mode & 0o777)
        sha256 = _copy(original, status, Path(f"{note_path}.partial"))
        if earlier != sha256 and _OUR_NAMES.fullmatch(earlier):
            (folder / earlier).unlink(missing_ok=True)
        note.seek(0)
        note.truncate()
        note.write(f"{sha256} {_stamp(status) if now - status.st_ctime > SETTLE_TIME else ''}")
        return Copy(sha256, status.st_mode & 0o777)


def _stamp(status: os.stat_result) -> str:
    """No program can set the ctime, so it shows a change even if the mtime is put back."""
    return str(
        (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    )


def _copy(original: BinaryIO, status: os.stat_result, draft: Path) -> str:
    digest = hashlib.sha256()
    try:
        with draft.open("wb") as copy:
            while copy.tell() <= status.st_size and (chunk := original.read(CHUNK_SIZE)):
                digest.update(chunk)
                copy.write(chunk)
            copy.flush()
            os.fsync(copy.fileno())  # a proxy would keep a copy that a power cut had damaged
        if _stamp(os.fstat(original.fileno())) != _stamp(status):
            raise NotPublished("it is being changed")
        draft.chmod(0o644)
        draft.replace(draft.with_name(digest.hexdigest()))
    finally:
        draft.unlink(missing_ok=True)
    return digest.hexdigest()


def open_copy(path: Path) -> BinaryIO:
    """Raises OSError for a link, or for anything else that `publish` would not have made."""
    file = open(  # noqa: SIM115
        path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
    )
    mode = os.fstat(file.fileno()).st_mode
    if not (stat.S_ISREG(mode) and mode & stat.S_IROTH):
        file.close()
        raise FileNotFoundError(path)
    return file


def accept_download(path: str, copy: Copy) -> bool:
    """Give a downloaded file its permissions or, if its content is wrong, remove it."""
    with contextlib.suppress(OSError):
        with open(path, "rb", opener=safe_open_nonblocking) as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == copy.sha256:
                os.fchmod(file.fileno(), copy.mode & 0o777)
                return True
        os.unlink(path)
    return False


def remove_stale(folder: Path, unused_since: float) -> None:
    for name in filter(_OUR_NAMES.fullmatch, os.listdir(folder)):
        with contextlib.suppress(OSError):
            if (folder / name).lstat().st_ctime < unused_since:
                (folder / name).unlink()
