"""Calling a policy in a thread, for a simulated pool. Every method blocks."""

import ctypes
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

import outcome

from .loading import PolicyLost, PolicySource, load_policy
from .runner import LOADING_TIMEOUT, job_attributes
from .snapshot import Decisions, Snapshot, decide

T = TypeVar("T")


class PolicyThread:
    """Runs a policy's code in this process, where a debugger can reach it, within a time limit."""

    def __init__(self) -> None:
        self._work: queue.SimpleQueue[Callable[[], Any] | None] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[outcome.Outcome[Any]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def call(
        self, work: Callable[[], T], seconds: float, progress: Callable[[], object] = int
    ) -> T:
        """It may take longer than `seconds` while the value of `progress` keeps changing."""
        self._work.put(work)
        while True:
            before = progress()
            try:
                result = self._results.get(timeout=seconds)
            except queue.Empty:
                if progress() == before:
                    raise PolicyLost(
                        f"it did not answer within {seconds:g} s{self._end()}"
                    ) from None
            else:
                value: T = result.unwrap()
                return value

    def stop(self) -> None:
        self._work.put(None)

    def _end(self) -> str:
        """Says where it was. A thread cannot be killed, but an exception ends a loop."""
        id = self._thread.ident or 0
        frame = traceback.extract_stack(sys._current_frames()[id])
        own = [each for each in frame if each.name == "negotiate"] or frame
        self.stop()
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(id), ctypes.py_object(SystemExit))
        return f", at {own[-1].filename}, line {own[-1].lineno}"

    def _serve(self) -> None:
        while work := self._work.get():
            self._results.put(outcome.capture(work))


class ThreadRunner:
    """For a simulated pool, where the policy may be a class from a test or a notebook."""

    def __init__(self, source: PolicySource, timeout: float) -> None:
        self._source = source
        self._timeout = timeout
        self._thread = PolicyThread()

    def start(self) -> list[str]:
        seconds = max(self._timeout, LOADING_TIMEOUT)
        self._policy = self._thread.call(lambda: load_policy(self._source), seconds)
        return job_attributes(self._policy)

    def decide(self, snapshot: Snapshot) -> Decisions:
        return self._thread.call(lambda: decide(self._policy, snapshot), self._timeout)

    def take_output(self) -> str:
        return ""

    def stop(self) -> None:
        self._thread.stop()
