"""The plugin for file:// URLs, which name files and folders on the execute host."""

import os
from pathlib import Path
from urllib.parse import unquote

from minicondor.files.pack import pack
from minicondor.files.plan import Target, TransferItem
from minicondor.files.unpack import AtomicUnpacker, Destinations, Unpacker
from minicondor.files.walk import walk
from minicondor.plugins import Plugin


class FilePlugin(Plugin):
    schemes = ("file",)
    takes_folders = True

    def download(self, url: str, path: Path) -> None:
        _copy(_path_in(url), Unpacker(_at(str(path))))

    def upload(self, path: Path, url: str) -> None:
        target = _path_in(url)
        if target.endswith("/"):
            target += path.name
        # Jobs on many hosts may write to one folder at once.
        _copy(str(path), AtomicUnpacker(_at(target), os.urandom(4).hex()))


def _path_in(url: str) -> str:
    path = url.partition("://")[2].partition("?")[0].removeprefix("localhost")
    if not path.startswith("/"):
        raise ValueError("a file URL has three slashes and an absolute path: file:///data/x")
    return unquote(path, errors="surrogateescape")


def _at(target: str) -> Destinations:
    return lambda name: Target(target, name.partition("/")[2])


def _copy(source: str, unpacker: Unpacker) -> None:
    try:
        for load in pack(walk([TransferItem(source, "top")], "/")):
            unpacker.write(*load)
    finally:
        unpacker.abandon()


if __name__ == "__main__":
    FilePlugin().main()
