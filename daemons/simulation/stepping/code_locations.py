"""Where in a daemon's code a task is."""

import contextlib
import functools
import inspect
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

import trio

from ...rpc.session import Commands

_DAEMONS = Path(__file__).parents[2]
_SHARED = ("rpc", "host", "simulation")
"""Code that only carries messages or waits, on behalf of the function that called it."""


class CodeLocation(NamedTuple):
    function: str
    path: str
    line: int

    @property
    def file(self) -> str:
        """From the top of the source tree, such as `daemons/schedd/schedd.py`."""
        path = Path(self.path)
        return f"daemons/{path.relative_to(_DAEMONS)}" if _rank(self.path) else self.path

    @property
    def is_shared(self) -> bool:
        return _rank(self.path) < 2

    def __str__(self) -> str:
        return f"{self.function} ({self.file}:{self.line})"


@functools.cache
def _rank(path: str) -> int:
    if not Path(path).is_relative_to(_DAEMONS) or Path(path) == _DAEMONS / "tasks.py":
        return 0
    return 1 if Path(path).relative_to(_DAEMONS).parts[0] in _SHARED else 2


def frames_of(task: trio.lowlevel.Task) -> Iterator[FrameType]:
    """Outermost first."""
    coroutine: Any = task.coro
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


def all_tasks(task: trio.lowlevel.Task | None = None) -> Iterator[trio.lowlevel.Task]:
    """Parents come before their children, and the order is repeatable."""
    if task := task or trio.lowlevel.current_root_task():
        yield task
        for nursery in task.child_nurseries:
            for child in sorted(nursery.child_tasks, key=lambda each: each._counter):
                yield from all_tasks(child)


def where_waiting(task: trio.lowlevel.Task) -> CodeLocation | None:
    """The innermost function of the daemon's own or, failing that, of the shared code."""
    best, best_rank = None, 1
    for frame in frames_of(task):
        if (rank := _rank(frame.f_code.co_filename)) >= best_rank:
            best, best_rank = frame, rank
    return _location(best.f_code, best.f_lineno) if best else None


def request_handler(task: trio.lowlevel.Task, request: str) -> CodeLocation | None:
    """If the task has just been made to answer a request: the function that it will call."""
    coroutine: Any = task.coro
    if inspect.iscoroutine(coroutine) and not coroutine.cr_suspended and coroutine.cr_frame:
        arguments = coroutine.cr_frame.f_locals
        for value in (
            *arguments.values(),
            *getattr(arguments.get("self"), "__dict__", {}).values(),
        ):
            row = value.table.get(request) if isinstance(value, Commands) else None
            if row and (code := _code_behind(row[1])):
                return _location(code, code.co_firstlineno)
    return None


def _code_behind(handler: Any) -> CodeType | None:
    """A nested function that holds just one coroutine function is taken for its wrapper."""
    handler = getattr(handler, "func", handler)
    held = []
    for cell in getattr(handler, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # not assigned yet
            held.append(cell.cell_contents)
    if len(wrapped := list(filter(inspect.iscoroutinefunction, held))) == 1:
        handler = getattr(wrapped[0], "func", wrapped[0])
    return getattr(handler, "__code__", None)


def _location(code: CodeType, line: int) -> CodeLocation:
    return CodeLocation(code.co_qualname.replace(".<locals>", ""), code.co_filename, line)
