"""Putting a job's access tokens in `$_CONDOR_CREDS`, and renewing them until its run is over."""

import contextlib
import errno
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NoReturn

import trio

from minicondor.files.plan import is_safe
from minicondor.model.jobs import HoldCode
from minicondor.security.capabilities import Secret
from minicondor.wire.message import Refused
from minicondor.wire.oauth import FetchCredentials, JobCredentials
from minicondor.wire.runs import Failed, RunId

from ..tasks import backoff
from ..transfer.failures import TransferFailed
from ..transfer.user_files import UserFiles
from .shadow_connection import ShadowConnection

MIN_PAUSE = 0.2


class CredentialRefresh:
    def __init__(self, run: RunId, folder: str, files: UserFiles, shadow: ShadowConnection) -> None:
        self._run = run
        self._folder = Path(folder)
        self._files = files
        self._shadow = shadow
        self._has_begun = trio.Event()
        self._renew_in = 0.0
        self._writing = trio.Lock()

    async def install(self, timeout: float) -> None:
        """Raises TransferFailed, which holds the job, unless every credential is there."""
        deadline = trio.current_time() + timeout
        while (reply := await self._fetch()).is_temporary and trio.current_time() < deadline:
            await trio.sleep(self._renew_in)
        if reply.problem:
            reason = f"The job lacks a credential: {reply.problem}. Then run `mc_release"
            failed = Failed(HoldCode.CORRUPTED_CREDENTIAL, 0, f"{reason} {self._run.job}`")
            raise TransferFailed(failed)
        self._has_begun.set()

    def resume(self) -> None:
        """For a sandbox that a dead starter made."""
        self._has_begun.set()

    async def keep_fresh(self, warn: Callable[[str], None]) -> NoReturn:
        """A credential that cannot be renewed leaves the job with the token that it has."""
        await self._has_begun.wait()
        warned = False
        while True:
            await trio.sleep(self._renew_in)
            problem = (await self._fetch()).problem
            if problem and not warned:
                warn(f"The job's credentials were not renewed: {problem}")
            warned = bool(problem)

    async def renew(self) -> None:
        """Before an upload, in case the last renewal fell in a time with no shadow."""
        await self._fetch()

    async def _fetch(self) -> JobCredentials:
        async with self._writing:
            reply = await self._ask()
            self._renew_in = max(reply.renew_in, MIN_PAUSE)
            try:
                await self._files.do(self._write, reply.files)
            except OSError as error:
                return JobCredentials(problem=f"cannot write {self._folder}: {error.strerror}")
            return reply

    async def _ask(self) -> JobCredentials:
        """A schedd that is restarting is no reason for a hold."""
        pauses, request = backoff(MIN_PAUSE, 10), FetchCredentials(self._run)
        while True:
            with contextlib.suppress(Refused):
                return await self._shadow.with_reconnect(lambda shadow: shadow.call(request))
            await trio.sleep(next(pauses))

    def _write(self, files: Mapping[str, Secret]) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for name, content in files.items():
            if "/" in name or not is_safe(name):
                raise OSError(errno.EINVAL, "a credential has a bad name")
            new = self._folder / ".new"
            new.unlink(missing_ok=True)
            with open(os.open(new, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(content.value)
            new.replace(self._folder / name)
