"""What the event publisher needs of a message bus."""

from typing import NamedTuple, Protocol


class BusMessage(NamedTuple):
    id: str
    """The same each time that this event is published."""
    type: str
    owner: str
    time: float
    body: bytes
    """JSON."""


class EventSink(Protocol):
    """One connection. Every call may block. After a MinicondorError, only `close` is called."""

    def publish(self, message: BusMessage) -> None:
        """Return once the bus has taken responsibility for the message."""

    def keep_alive(self) -> None:
        """Called every few seconds while there is nothing to publish."""

    def close(self) -> None:
        """Never raises."""
