"""The life of one simulated process: running, frozen or dead."""

from collections.abc import Callable

import trio

from ..tasks import Notifier


class ProcessDead(BaseException):
    """A dead process has reached for its Host. Unlike a cancelled one, it gets no last word."""


class ProcessState:
    def __init__(self) -> None:
        self.alive = True
        self.frozen = False
        self.scope = trio.CancelScope()
        self.changed = Notifier()
        self.at_death: list[Callable[[], None]] = []
        self._at_thaw: list[Callable[[], None]] = []

    async def act(self) -> None:
        """Whatever another process could notice waits here for its turn."""
        while self.frozen and self.alive:
            await self.changed.wait()
        if not self.alive:
            raise ProcessDead

    def act_when_able(self, action: Callable[[], None]) -> None:
        """For what cannot wait, such as closing a socket while being cancelled."""
        if self.frozen:
            self._at_thaw.append(action)
        elif self.alive:
            action()

    def thaw(self) -> None:
        self.frozen = False
        while self._at_thaw:
            self.act_when_able(self._at_thaw.pop(0))
        self.changed.notify()

    def end(self) -> None:
        if self.alive:
            self.alive = False
            self.scope.cancel()
            for consequence in self.at_death:
                consequence()
            self.changed.notify()
