"""The state of one simulated process: running, frozen or dead."""

import threading
from collections.abc import Callable
from contextvars import ContextVar

import trio

from ..tasks import Notifier

current_process: ContextVar[str] = ContextVar("current_process", default="")
"""Whose the running task is, such as `submit/schedd` or `worker1/job 1.0`."""
of_thread = threading.local()
"""What applies to the simulation's thread, and to any that it starts: a replay's confinement."""


class ProcessDead(BaseException):
    """A dead process has called its Host. Unlike a cancelled one, it may not clean up."""


class ProcessState:
    def __init__(self) -> None:
        self.alive = True
        self.frozen = False
        self.scope = trio.CancelScope()
        self.changed = Notifier()
        self.on_death: list[Callable[[], None]] = []
        self._on_thaw: list[Callable[[], None]] = []

    async def act(self) -> None:
        """Call before any visible action. Waits while frozen, and raises if dead."""
        while self.frozen and self.alive:
            await self.changed.wait()
        if not self.alive:
            raise ProcessDead

    def act_when_thawed(self, action: Callable[[], None]) -> None:
        """For what cannot wait, such as closing a socket while being cancelled."""
        if self.frozen:
            self._on_thaw.append(action)
        elif self.alive:
            action()

    def thaw(self) -> None:
        self.frozen = False
        while self._on_thaw:
            self.act_when_thawed(self._on_thaw.pop(0))
        self.changed.notify()

    def end(self) -> None:
        if self.alive:
            self.alive = False
            self.scope.cancel()
            for callback in self.on_death:
                callback()
            self.changed.notify()
