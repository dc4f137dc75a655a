"""`mc_ssh_to_job`: running a shell or a command inside the job."""

import errno
import math
import signal
from typing import Any

import trio

from minicondor.wire.job_access import Admitted, Printed, Resized, Shell, Typed
from minicondor.wire.message import Cause, Refused

from ..host.process_families import AttachedProcess, CannotStart
from ..rpc.session import Exchange
from ..tasks import background_tasks
from .run import Run

DRAIN_TIMEOUT = 0.25
"""Seconds of silence after which output is not waited for, once the command has ended."""
JOB_END_TIMEOUT = 1.0
"""If the job ends this soon after the command was killed, that is reported as the cause."""


async def shell(run: Run, request: Shell, client: Exchange[Any]) -> None:
    execution = run.execution
    rule = execution.config.expression("ENABLE_SSH_TO_JOB")
    if rule is None or not rule.holds(execution.slot, run.ad):
        raise Refused(Cause.PERMISSION, f"ENABLE_SSH_TO_JOB is false for job {run.id.job}")
    await run.changed.until(lambda: run.process or run.report)
    if not (process := run.process):
        raise Refused(Cause.UNAVAILABLE, f"job {run.id.job} is not running any more")
    try:
        attached = await process.attach(request)
    except CannotStart as error:
        cause = Cause.UNAVAILABLE if error.errno == errno.EAGAIN else Cause.INVALID
        raise Refused(cause, f"cannot join job {run.id.job}: {error}") from None
    with execution.ssh_session():
        try:
            await client.send(Admitted(execution.slot.text("Name", "")))
            async with background_tasks(lambda: _pass_input(client, attached)):
                await _pass_output(attached, client)
            if (exited := await attached.wait()).signal == signal.SIGKILL:
                with trio.move_on_after(JOB_END_TIMEOUT):
                    await run.changed.until(lambda: run.process is not process)
                    raise Refused(Cause.UNAVAILABLE, f"job {run.id.job} has ended")
            await client.send(exited)
        finally:
            await attached.close()


async def _pass_input(client: Exchange[Any], attached: AttachedProcess) -> None:
    while True:
        message: Typed | Resized = await client.receive(Typed, Resized)
        if isinstance(message, Typed):
            await attached.write(message.data)
        else:
            attached.resize(message.terminal)


async def _pass_output(attached: AttachedProcess, client: Exchange[Any]) -> None:
    """What the command left in the background may hold its output open for ever."""
    reading: dict[bool, trio.CancelScope] = {}
    timeout = math.inf

    async def pass_on(errors: bool) -> None:
        while True:
            data = b""
            with trio.move_on_after(timeout) as reading[errors]:
                data = await attached.read(errors=errors)
            if not data:
                return
            await client.send(Printed(data, errors))

    async with background_tasks(), trio.open_nursery() as streams:  # the first unwraps error groups
        for errors in (False, True):
            streams.start_soon(pass_on, errors)
        await attached.wait()
        timeout = DRAIN_TIMEOUT
        for scope in reading.values():
            scope.deadline = trio.current_time() + DRAIN_TIMEOUT
