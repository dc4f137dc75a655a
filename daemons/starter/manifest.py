"""`manifest`: a folder that lists the sandbox before and after the job, and its environment."""

import contextlib
import os
from collections.abc import Mapping

from minicondor.files.plan import TransferItem
from minicondor.files.walk import Entry, walk


def write_manifest(
    folder: str, name: str, sandbox: str, environment: Mapping[str, str] | None = None
) -> None:
    """It blocks. A manifest that cannot be written is no reason to stop the job."""
    entries = (each for each in walk([TransferItem(sandbox, "")], "/") if isinstance(each, Entry))
    texts = {name: "".join(f"./{entry.name}\n" for entry in entries)}
    if environment is not None:
        texts["environment"] = "".join(f"{key}={text}\n" for key, text in environment.items())
    with contextlib.suppress(OSError):
        os.makedirs(folder, 0o700, exist_ok=True)  # an environment may hold secrets
        for file_name, text in texts.items():
            with open(f"{folder}/{file_name}", "w", errors="surrogateescape") as file:
                file.write(text)
