"""Passing a whole exchange on to another daemon."""

import contextlib
from typing import Any

from minicondor.errors import MinicondorError
from minicondor.wire import codec
from minicondor.wire.frames import Kind
from minicondor.wire.message import Reply, Request, reply_type

from ..tasks import background_tasks
from .session import Exchange, Session


async def relay(request: Request[Reply], asker: Exchange[Any], onward: Session) -> Reply:
    """Send the request to `onward`, and forward frames both ways, undecoded, until the reply.

    Flow control and cancellation pass through as well.
    """
    with onward.open(request) as answerer:

        async def carry_onward() -> None:
            while True:
                frame = await asker.next_frame()
                # A frame that arrives after the far end has finished must not hide its reply.
                with contextlib.suppress(MinicondorError):
                    await answerer.send(frame)

        async with background_tasks(carry_onward):
            while (frame := await answerer.next_frame()).kind is not Kind.CLOSE:
                await asker.send(frame)
    reply: Reply = codec.decode(frame.payload, [reply_type(type(request))])
    return reply
