"""Running a visitor's command inside the job."""

import errno
import math
import signal
from typing import Any

import trio

from minicondor.classad import ClassAd
from minicondor.wire.job_access import Admitted, Printed, Resized, Shell, Typed
from minicondor.wire.message import Cause, Refused

from ..host.process_families import AttachedProcess, CannotStart
from ..rpc.session import Exchange
from ..tasks import background_tasks
from .run import Run

LAST_WORDS = 0.25
"""Seconds of silence after which output is not waited for, once the command has ended."""
ENDING = 1.0
"""Seconds within which the end of the job explains a command's being killed."""


async def shell(run: Run, request: Shell, visitor: Exchange[Any]) -> None:
    execution = run.execution
    rule = ClassAd({"Enabled": execution.config.expression("ENABLE_SSH_TO_JOB")})
    if not rule.chained_to(execution.slot).boolean("Enabled", False, target=run.ad):
        raise Refused(Cause.PERMISSION, f"ENABLE_SSH_TO_JOB is false for job {run.id.job}")
    await run.changed.until(lambda: run.payload or run.report)
    if not (payload := run.payload):
        raise Refused(Cause.UNAVAILABLE, f"job {run.id.job} is not running any more")
    try:
        guest = await payload.admit(request)
    except CannotStart as error:
        cause = Cause.UNAVAILABLE if error.errno == errno.EAGAIN else Cause.INVALID
        raise Refused(cause, f"cannot join job {run.id.job}: {error}") from None
    with execution.hosting():
        try:
            await visitor.send(Admitted(execution.slot.text("Name", "")))
            async with background_tasks(lambda: _pass_input(visitor, guest)):
                await _pass_output(guest, visitor)
            if (exited := await guest.wait()).signal == signal.SIGKILL:
                with trio.move_on_after(ENDING):
                    await run.changed.until(lambda: run.payload is not payload)
                    raise Refused(Cause.UNAVAILABLE, f"job {run.id.job} has ended")
            await visitor.send(exited)
        finally:
            await guest.close()


async def _pass_input(visitor: Exchange[Any], guest: AttachedProcess) -> None:
    while True:
        message: Typed | Resized = await visitor.receive(Typed, Resized)
        if isinstance(message, Typed):
            await guest.write(message.data)
        else:
            guest.resize(message.terminal)


async def _pass_output(guest: AttachedProcess, visitor: Exchange[Any]) -> None:
    """What the command left in the background may hold its output open for good."""
    reading: dict[bool, trio.CancelScope] = {}
    patience = math.inf

    async def pass_on(errors: bool) -> None:
        while True:
            data = b""
            with trio.move_on_after(patience) as reading[errors]:
                data = await guest.read(errors=errors)
            if not data:
                return
            await visitor.send(Printed(data, errors))

    async with background_tasks(), trio.open_nursery() as streams:  # the first unwraps error groups
        for errors in (False, True):
            streams.start_soon(pass_on, errors)
        await guest.wait()
        patience = LAST_WORDS
        for scope in reading.values():
            scope.deadline = trio.current_time() + LAST_WORDS
