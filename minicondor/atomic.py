"""Replacing a file so that a reader, or a crash, finds either the old text or the new."""

import os


def replace_file(
    path: str | os.PathLike[str], text: str, *, sync: bool = False, mode: int | None = None
) -> None:
    """Not for secrets, which `security.private_files` keeps from others all the while."""
    draft = f"{os.fspath(path)}.new"
    with open(draft, "w", encoding="utf-8", errors="surrogateescape") as file:
        file.write(text)
        if mode is not None:
            os.fchmod(file.fileno(), mode)
        if sync:
            file.flush()
            os.fsync(file.fileno())
    os.replace(draft, path)
