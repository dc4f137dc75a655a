"""Passing a whole exchange on to another daemon."""

import contextlib
from typing import Any

from minicondor.errors import MinicondorError
from minicondor.wire import codec
from minicondor.wire.frames import Kind
from minicondor.wire.message import ConnectionLost, Reply, Request, reply_type

from .session import Exchange, Session


async def relay(request: Request[Reply], asker: Exchange[Any], onward: Session) -> Reply:
    """Send the request to `onward`, and forward frames both ways, undecoded, until the reply.

    Flow control and cancellation pass through as well.
    """
    with onward.open(request, asker.changed) as answerer:

        def can_pass(source: Exchange[Any], sink: Exchange[Any]) -> bool:
            return source.can_receive() and sink.can_send()

        while True:
            await asker.changed.until(
                lambda: can_pass(answerer, asker) or can_pass(asker, answerer)
            )
            if can_pass(asker, answerer):
                frame = await asker.next_frame()
                if frame.kind is Kind.CLOSE:
                    raise ConnectionLost("the request was cancelled")
                # A frame that arrives after the far end has finished must not hide its reply.
                with contextlib.suppress(MinicondorError):
                    await answerer.send(frame)
            elif (frame := await answerer.next_frame()).kind is Kind.CLOSE:
                break
            else:
                await asker.send(frame)
    reply: Reply = codec.decode(frame.payload, [reply_type(type(request))])
    return reply
