"""One request and everything that follows it, as either end sees it. There is no I/O here.

Tools drive this state with a blocking socket (`htcondor.connection`), and daemons with trio
(`rpc.session`). A driver passes incoming frames to `deliver`, waits for `can_send` or for a frame
in `inbox`, and writes the frames that it is given.
"""

from collections import deque
from typing import Generic

from minicondor.wire import codec
from minicondor.wire.frames import MAX_PAYLOAD, WINDOW, Frame, Kind
from minicondor.wire.message import Cause, Message, ProtocolError, Refused, Reply

_CREDIT = WINDOW // 2


class MessageTooLarge(Refused):
    """The message does not fit in a frame. Nothing was sent, and the connection is still usable."""


class ExchangeState(Generic[Reply]):
    def __init__(self, number: int, reply_type: type[Reply]) -> None:
        self.number = number
        self.reply_type = reply_type
        self.inbox: deque[Frame] = deque()
        self.ended = False
        # Flow control, in bytes: sent but not credited, in the inbox, and read but not credited.
        self._in_flight = self._unread = self._consumed = 0

    def can_send(self) -> bool:
        """Whether a send can proceed without waiting for credit."""
        return self._in_flight < WINDOW or self.ended

    def frame_for(self, item: Message | bytes | Frame, kind: Kind = Kind.MESSAGE) -> Frame:
        """The frame to write. A Frame comes from another exchange, and is forwarded unchanged."""
        if isinstance(item, Message):
            frame = Frame(kind, self.number, codec.encode(item))
        elif isinstance(item, Frame):
            frame = item._replace(exchange=self.number)
        else:
            frame = Frame(Kind.DATA, self.number, item)
        if len(frame.payload) > MAX_PAYLOAD:
            text = f"{type(item).__name__} is over the limit of {MAX_PAYLOAD >> 20} MiB"
            raise MessageTooLarge(Cause.INVALID, text)
        if kind is not Kind.OPEN:
            self._in_flight += frame.weight
        return frame

    def deliver(self, frame: Frame) -> None:
        if frame.kind is Kind.CREDIT:
            self._in_flight -= _CREDIT
            return
        if frame.kind is Kind.CLOSE:
            self.ended = True
        elif self._unread >= WINDOW:
            raise ProtocolError("the sender ran past its window")
        self._unread += frame.weight
        self.inbox.append(frame)

    def take(self) -> tuple[Frame, int]:
        """The first frame of the inbox, and how many CREDIT frames the driver must now write."""
        frame = self.inbox.popleft()
        weight = frame.weight
        self._unread -= weight
        credits, self._consumed = divmod(self._consumed + weight, _CREDIT)
        return frame, credits

    def check_early_reply(self) -> bool:
        """Whether the other end has replied while this one was sending. A refusal is raised."""
        if not (self.inbox and self.inbox[-1].kind is Kind.CLOSE and self.inbox[-1].payload):
            return False
        codec.decode(self.inbox[-1].payload, [self.reply_type])
        return True


def data_in(frame: Frame) -> bytes:
    if frame.kind is not Kind.DATA:
        codec.decode(frame.payload, [])  # always raises: only a refusal may replace data
    return frame.payload
