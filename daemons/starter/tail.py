"""`mc_tail`: sending the ends of a running job's files."""

import contextlib
import errno
import math
import os
from typing import Any

import trio

from minicondor.files.errors import TransferError
from minicondor.files.growing_file import CHUNK, GrowingFile
from minicondor.files.plan import is_safe
from minicondor.wire.job_access import Excerpt, Tail
from minicondor.wire.message import Cause, Refused

from ..rpc.session import Exchange
from .run import Run
from .sandbox import JobPaths

POLL_INTERVAL = 0.2
KEEPALIVE_INTERVAL = 60.0


async def tail(run: Run, request: Tail, client: Exchange[Any]) -> None:
    max_bytes = max(0, request.max_bytes)
    files = [GrowingFile(path, last_bytes=max_bytes) for path in _paths(request, run.sandbox.paths)]
    last_sent = trio.current_time()

    async def show(file: GrowingFile, left: float) -> None:
        nonlocal last_sent
        try:
            while data := await run.sandbox.files.do(file.read, int(min(left, CHUNK))):
                await client.send(Excerpt(data))
                left, last_sent = left - len(data), trio.current_time()
        except TransferError as problem:
            if not (request.follow and problem.subcode == errno.ENOENT):
                raise

    await run.changed.until(lambda: run.has_started or run.report)
    with contextlib.ExitStack() as opened:
        for file in files:
            opened.callback(file.close)
            await show(file, max_bytes)
        following = request.follow
        while following:
            with trio.move_on_after(POLL_INTERVAL):
                await run.changed.until(lambda: run.report)
            following = not run.report
            for file in files:
                await show(file, math.inf)
            if trio.current_time() > last_sent + KEEPALIVE_INTERVAL:
                await client.send(Excerpt())
                last_sent = trio.current_time()


def _paths(request: Tail, paths: JobPaths) -> list[str]:
    found = []
    for wanted, path, command in (
        (request.stdout, paths.stdout, "output"),
        (request.stderr, paths.stderr, "error"),
    ):
        if wanted and path != os.devnull:
            found.append(path)
        elif wanted and not (request.files or (request.stdout and request.stderr)):
            text = f"the job keeps no standard {command}; its submit file needs `{command} = FILE`"
            raise Refused(Cause.NOT_FOUND, text)
    for name in map(os.path.normpath, request.files):
        if not is_safe(name):
            raise Refused(Cause.INVALID, f"{name} is not inside the job's folder")
        found.append(f"{paths.folder}/{name}")
    return list(dict.fromkeys(found))
