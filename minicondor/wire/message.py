"""Messages, and the ways in which a request can fail.

A *request* opens an exchange. Either side may then send further messages or raw bytes, and the
side that was asked ends it with the request's reply or with a refusal.
"""

import functools
from collections.abc import Iterator
from enum import StrEnum
from typing import Any, ClassVar, Generic, TypeVar, get_args

import msgspec

from minicondor.errors import MinicondorError
from minicondor.security.levels import Level


class Message(msgspec.Struct, omit_defaults=True):
    pass


Reply = TypeVar("Reply", bound=Message)


class Request(Message, Generic[Reply]):
    level: ClassVar[Level]
    """The authorization level that the sender needs."""


@functools.cache
def reply_type(request: type[Request[Any]]) -> Any:
    return get_args(vars(request)["__orig_bases__"][0])[0]


class Done(Message):
    """The request succeeded, and has no result."""


class Cause(StrEnum):
    AUTHENTICATION = "authentication"
    PERMISSION = "permission"
    INVALID = "invalid"
    NOT_FOUND = "not found"
    UNAVAILABLE = "unavailable"
    INTERNAL = "internal"


class Refusal(Message):
    """The request was not carried out. `text` says why, for a person."""

    cause: Cause
    text: str


class Refused(MinicondorError):
    """Raised by a handler to send a Refusal, and raised again where that arrives."""

    def __init__(self, cause: Cause, text: str) -> None:
        super().__init__(text)
        self.cause = cause


class ConnectionLost(MinicondorError):
    """The other end could not be reached, or went away. It may or may not have acted."""


class ProtocolError(ConnectionLost):
    """The other end sent something that this protocol does not allow."""


def message_types(base: type[Message] = Message) -> Iterator[type[Message]]:
    """All that have been imported."""
    for kind in base.__subclasses__():
        yield kind
        yield from message_types(kind)
