"""The record that each host keeps of the messages its daemons exchange."""

import contextlib
from pathlib import Path
from typing import NamedTuple

import msgspec

from minicondor.model.jobs import JobId


class Sent(NamedTuple):
    time: float
    sender: str
    receiver: str
    type: str
    job: JobId | None


def read_trace(path: Path) -> list[Sent]:
    """One JSON list a line, beginning in the file that was rotated away."""
    decoder, found = msgspec.json.Decoder(Sent), []
    for part in (Path(f"{path}.old"), path):
        with contextlib.suppress(FileNotFoundError):
            for line in part.read_bytes().splitlines():
                with contextlib.suppress(msgspec.DecodeError):  # cut short by a full disk
                    found.append(decoder.decode(line))
    return sorted(found, key=lambda message: message.time)
