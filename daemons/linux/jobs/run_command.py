"""Running one of the host's own programs for its answer."""

import os
import shutil
from collections.abc import Sequence

import trio

from minicondor.model.accounts import Account

from ...host.process_families import (
    NOT_INSTALLED,
    TIMED_OUT,
    CannotStart,
    CommandResult,
    ProcessSpec,
)
from .attached_process import RealAttachedProcess
from .child_process import Child, spawn

_LONGEST = 1 << 22
_LAST_WORDS = 0.5


async def run_command(
    command: Sequence[str], user: Account, seconds: float, sessions: set[int]
) -> CommandResult:
    """Its session is listed in `sessions` meanwhile, so that no family takes it for a member."""
    if not (program := shutil.which(command[0])):
        return CommandResult(NOT_INSTALLED, errors=f"{command[0]} is not installed")
    launch = ProcessSpec(program, command[1:], os.environ, "/", user)
    if user.uid != os.geteuid():
        launch = ProcessSpec(program, command[1:], {"PATH": os.environ.get("PATH", "")}, "/", user)
    guest = RealAttachedProcess(None, user)
    try:
        guest.child = Child(spawn(launch, guest.far_ends))
    except CannotStart as error:
        guest.close_streams()
        return CommandResult(126, errors=str(error))
    finally:
        guest.close_far_ends()
    sessions.add(guest.child.pid)
    try:
        with trio.move_on_after(seconds):
            return await _hear_out(guest)
        return CommandResult(TIMED_OUT, errors=f"{command[0]} did not answer in {seconds:g} s")
    finally:
        await guest.close()
        sessions.discard(guest.child.pid)


async def _hear_out(guest: RealAttachedProcess) -> CommandResult:
    said = {False: bytearray(), True: bytearray()}

    async def listen(errors: bool) -> None:
        while data := await guest.read(errors=errors):
            said[errors] += data[: _LONGEST - len(said[errors])]

    await guest.write(b"")
    async with trio.open_nursery() as listeners:
        for errors in said:
            listeners.start_soon(listen, errors)
        exited = await guest.wait()
        listeners.cancel_scope.relative_deadline = _LAST_WORDS
    return CommandResult(
        exited.shell_status, *(text.decode(errors="replace") for text in said.values())
    )
