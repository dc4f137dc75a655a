"""The virtual clock. When every task waits, it takes one step: to the next delivery or timer."""

import heapq
import itertools
import math
from collections.abc import Callable
from typing import Protocol

import trio


class Alarm:
    """Something that the simulated world does at a set time, such as delivering a message."""

    __slots__ = ("action", "is_blocked", "is_cancelled", "subject")

    def __init__(
        self, action: Callable[[], None], is_blocked: Callable[[], bool], subject: object
    ) -> None:
        self.action = action
        self.is_blocked = is_blocked
        """While this is true, the alarm waits beyond its time."""
        self.is_cancelled = False
        self.subject = subject


class StepObserver(Protocol):
    def step_begins(self, alarm: Alarm | None) -> None: ...

    def step_ends(self) -> None: ...


class Clock(trio.abc.Clock):
    """Pausing between two steps runs no task and draws no random number, so it changes nothing."""

    def __init__(self) -> None:
        self.now = 0.0
        self.steps = 0
        self.next_alarm: Alarm | None = None
        """What the next step does. None if it is a timer of trio's."""
        self.observer: StepObserver | None = None
        self._alarms: list[tuple[float, int, Alarm]] = []
        self._blocked: list[tuple[float, int, Alarm]] = []
        self._serials = itertools.count()
        self._pause: tuple[trio.lowlevel.Task, Callable[[], object], float] | None = None
        self._error: Exception | None = None

    def start_clock(self) -> None:
        pass

    def current_time(self) -> float:
        return self.now

    def set_alarm(self, time: float, alarm: Alarm) -> None:
        heapq.heappush(self._alarms, (max(time, self.now), next(self._serials), alarm))

    async def run_until(self, stop: Callable[[], object], limit: float) -> None:
        """Take steps until `stop()`, which is asked between them, or until the time `limit`."""
        self._pause = trio.lowlevel.current_task(), stop, limit
        await trio.lowlevel.wait_task_rescheduled(lambda _: trio.lowlevel.Abort.FAILED)
        if error := self._error:
            self._error = None
            raise error

    def deadline_to_sleep_time(self, deadline: float) -> float:
        """Trio calls this when no task can run."""
        if deadline <= self.now:
            return 0
        if self.observer:
            self.observer.step_ends()
        alarm_time = self._next_alarm_time()
        due = min(deadline, alarm_time)
        alarm = self.next_alarm = self._alarms[0][2] if alarm_time == due < math.inf else None
        if self._pause and self._pauses_before(due):
            trio.lowlevel.reschedule(self._pause[0])
            self._pause = None
            return 0
        if due == math.inf:
            return due
        self.now = due
        self.steps += 1
        if self.observer:
            self.observer.step_begins(alarm)
        if alarm:
            heapq.heappop(self._alarms)
            alarm.action()
        return 0

    def _pauses_before(self, due: float) -> bool:
        assert self._pause
        _, stop, limit = self._pause
        try:
            if stop():
                return True
        except Exception as error:  # trio would take it for a fault of its own
            self._error = error
            return True
        if due > limit:
            self.now = max(self.now, limit)
        return due > limit or due == math.inf

    def _next_alarm_time(self) -> float:
        if self._blocked:
            waiting, self._blocked = self._blocked, []
            for time, serial, alarm in waiting:
                if not alarm.is_cancelled and alarm.is_blocked():
                    self._blocked.append((time, serial, alarm))
                else:
                    heapq.heappush(self._alarms, (max(time, self.now), serial, alarm))
        alarms = self._alarms
        while alarms:
            time, _, alarm = alarms[0]
            if not alarm.is_cancelled:
                if not alarm.is_blocked():
                    return time
                self._blocked.append(alarms[0])
            heapq.heappop(alarms)
        return math.inf
