"""Messages as bytes: the type's name, a blank, and its fields as JSON."""

import functools
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from minicondor.classad import ClassAd, ClassAdException
from minicondor.classad.wire import from_wire, to_wire
from minicondor.security.capabilities import Secret
from minicondor.wire.frames import Frame, Kind
from minicondor.wire.message import Message, ProtocolError, Refusal, Refused, message_types

T = TypeVar("T")
M = TypeVar("M", bound=Message)


def _flatten(value: object) -> object:
    if isinstance(value, ClassAd):
        return to_wire(value)
    if isinstance(value, Secret):
        return value.value.hex()
    raise TypeError(f"{type(value).__name__} cannot be part of a message")


def _rebuild(kind: type, value: Any) -> object:
    if kind is Secret:
        return Secret(bytes.fromhex(value))
    if not isinstance(value, dict):
        raise TypeError("expected an ad")
    return from_wire(value)


_ENCODER = msgspec.json.Encoder(enc_hook=_flatten)


@functools.cache
def _decoder(kind: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, dec_hook=_rebuild)


def to_json(value: object) -> bytes:
    try:
        return _ENCODER.encode(value)
    except UnicodeEncodeError:
        # A file name that is not UTF-8 holds lone surrogates, which only `json` can escape.
        import json

        return json.dumps(msgspec.to_builtins(value, enc_hook=_flatten)).encode()


def from_json(data: bytes, kind: type[T]) -> T:
    try:
        value: T = _decoder(kind).decode(data)  # type: ignore[arg-type]
    except msgspec.DecodeError:
        if b"\\udc" not in data:
            raise
        import json

        return msgspec.convert(json.loads(data), kind, dec_hook=_rebuild)
    return value


def encode(message: Message) -> bytes:
    return b"%s %s" % (type(message).__name__.encode(), to_json(message))


def handshake_frame(message: Message) -> bytes:
    return Frame(Kind.MESSAGE, 0, encode(message)).pack()


def name_of(payload: bytes) -> str:
    return payload[:64].partition(b" ")[0].decode("ascii", "replace")


def decode(payload: bytes, expected: Iterable[type[M]]) -> M:
    """The message, if it is of an expected type. A refusal is raised as `Refused`."""
    name = name_of(payload)
    kinds: dict[str, Any] = {kind.__name__: kind for kind in expected}
    kinds["Refusal"] = Refusal
    if name not in kinds:
        raise ProtocolError(f"the message {name!r} came out of turn")
    try:
        message: M = from_json(payload[len(name) + 1 :], kinds[name])
    except (msgspec.MsgspecError, ValueError, RecursionError, ClassAdException) as error:
        raise ProtocolError(f"malformed {name}: {error}") from None
    if isinstance(message, Refusal):
        raise Refused(message.cause, message.text)
    return message


def prepare_decoders() -> None:
    """Build every decoder now, so that the processes forked from this one need not."""
    for kind in message_types():
        _decoder(kind)
