"""Opening a SQLite file in the one way that is safe wherever a pool's folder lies."""

import os
import sqlite3
from pathlib import Path


def connect(path: str | os.PathLike[str]) -> sqlite3.Connection:
    """`unix-excl` locks other processes out, and keeps the write-ahead log's index in memory.

    By default that index is a memory-mapped file, which is unsafe on NFS.
    """
    name = f"{Path(path).absolute().as_uri()}?vfs=unix-excl"
    return sqlite3.connect(name, uri=True, isolation_level=None, check_same_thread=False)
