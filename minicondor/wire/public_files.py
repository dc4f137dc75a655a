"""Turning a job's `public_input_files` into URLs that a proxy may cache."""

from typing import ClassVar

from minicondor.security.levels import Level
from minicondor.wire.message import Message, Request
from minicondor.wire.runs import RunId


class PublicFile(Message):
    """An input that can be downloaded."""

    name: str
    url: str
    sha256: str
    mode: int


class PublishedInputs(Message):
    """The public inputs that are not listed travel as ordinary ones."""

    files: list[PublicFile]
    warnings: list[str]


class PublishInputs(Request[PublishedInputs]):
    """Starter to shadow: put the job's public inputs, as they are now, on the web server."""

    level: ClassVar = Level.CLAIM
    run: RunId


class PublicFolder(Message):
    """A folder on the submit host, and the URL under which it is served."""

    path: str
    url: str


class MakePublicFolder(Request[PublicFolder]):
    """Shadow to schedd: make the folder for an owner's copies, unless it is there."""

    level: ClassVar = Level.CLAIM
    owner: str
