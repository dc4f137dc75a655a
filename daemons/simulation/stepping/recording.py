"""Replay files: a seed and a list of actions, as JSON."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any

import msgspec

from minicondor import __version__
from minicondor.errors import MinicondorError

from ..stand_ins import StandIn
from .actions import Action

FORMAT = 1
MAX_FILE_SIZE = 256 << 20
_Folder = Annotated[str, msgspec.Meta(pattern="^/.")]


class Entry(msgspec.Struct, frozen=True):
    step: int
    """How many steps had been taken."""
    time: float
    checksum: int
    """Of those steps, so that a replay which goes another way is noticed."""
    action: Action


class Recording(msgspec.Struct, kw_only=True):
    minicondor_replay: int = FORMAT
    version: str = __version__
    note: str = ""
    seed: int = 0
    bugs: list[str] = []
    knobs: dict[str, str] = {}
    nat: list[str] = []
    """These two are for the hosts that may yet be added."""
    folder: _Folder = "/unset/work"
    top: _Folder = "/unset"
    """Paths in the actions begin with these two, which each replay replaces with its own."""
    stand_in_results: list[StandIn] = []
    entries: list[Entry] = []

    def moved(self, top: Path, folder: Path) -> "Recording":
        new = {self.top: str(top), self.folder: str(folder)}
        old = re.compile(rf"(?:{re.escape(self.folder)}|{re.escape(self.top)})(?![\w.-])")

        def move(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: move(item) for key, item in value.items()}
            if isinstance(value, list | tuple):
                return list(map(move, value))
            return old.sub(lambda found: new[found[0]], value) if type(value) is str else value

        return msgspec.convert(move(msgspec.to_builtins(self)), Recording)

    def text(self) -> str:
        """One action to a line."""
        fields = msgspec.to_builtins(self)
        entries = ",\n".join(map(json.dumps, fields.pop("entries")))
        return f'{json.dumps(fields)[:-1]}, "entries": [\n{entries}\n]}}\n'


def read_recording(path: str | os.PathLike[str]) -> Recording:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise MinicondorError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE_SIZE:
        raise MinicondorError(f"{path} is over {MAX_FILE_SIZE >> 20} MiB, too large for a replay")
    try:
        fields = json.loads(data)
        if not (isinstance(fields, dict) and "minicondor_replay" in fields):
            raise ValueError("`pool.save` did not write it")
        if fields["minicondor_replay"] != FORMAT:
            raise MinicondorError(f"{path} was saved by a newer minicondor; upgrade this one")
        return msgspec.convert(fields, Recording)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise MinicondorError(f"{path} is not a replay file: {error}") from None
