"""Whether a job could start here at all. A host that fails takes none until it passes again."""

import contextlib
import os
import shutil
from typing import NoReturn

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.accounts import Account

from ..execute.job_isolation import mount_under_scratch
from ..execute.scratch import make_scratch, remove_scratch, try_writing
from ..host.interface import Host
from ..host.process_families import CannotStart, PrivateFolders, ProcessSpec
from ..tasks import Notifier, backoff
from .machine_attributes import MachineAttributes

MIN_INTERVAL, MAX_INTERVAL, RETRY_INTERVAL = 1.0, 60.0, 2.0
RETRY_AS_USER_DURATION = 60.0
"""Seconds for which a failure as one user is tried again as that user."""


class HealthCheck:
    def __init__(self, host: Host, config: Config, attributes: MachineAttributes) -> None:
        self._host = host
        self._config = config
        self._attributes = attributes
        self._execute = config.path("EXECUTE")
        self._private_folders = mount_under_scratch(config, ClassAd())
        self._user, self._user_until = host.accounts.own, 0.0
        self._disk_is_unmeasured = False
        self._checks_begun = 0
        self._last_check: tuple[int, Account | None] = 0, None
        self._lock = trio.Lock()
        self._changed = Notifier()

    async def check(self, user: Account | None = None) -> None:
        """Also after each claim, which may have ended because its starter could make no sandbox."""
        if user and self._attributes.out_of_order:
            return
        asked = self._checks_begun
        async with self._lock:
            if user and self._last_check[0] > asked and self._last_check[1] == user:
                return  # claims that end together share one check
            self._checks_begun += 1
            self._last_check = self._checks_begun, user
            failed_user = self._user if trio.current_time() < self._user_until else None
            fault = await self._find_fault(user or failed_user or self._host.accounts.own)
            if fault and user:
                self._user, self._user_until = user, trio.current_time() + RETRY_AS_USER_DURATION
            if self._disk_is_unmeasured and not fault:
                raise MinicondorError("the execute folder is repaired; restarting to measure it")
            if fault != self._attributes.out_of_order:
                self._host.log.info(f"out of order: {fault}" if fault else "in order again")
                self._attributes.out_of_order = fault
                self._attributes.changed.notify()
                self._changed.notify()

    async def run(self) -> NoReturn:
        self._disk_is_unmeasured = str(self._execute) in self._attributes.out_of_order
        async with self._lock:
            await self._host.disk.run_blocking(self._remove_stale_trials)
        pauses = backoff(MIN_INTERVAL, MAX_INTERVAL)
        while True:
            longest = RETRY_INTERVAL if self._attributes.out_of_order else MAX_INTERVAL
            with trio.move_on_after(min(next(pauses), longest)):
                await self._changed.wait()
            await self.check()

    def _remove_stale_trials(self) -> None:
        """A killed startd leaves these. `rmtree` follows no link that a user has planted."""
        with contextlib.suppress(OSError, RecursionError):
            for stale in list(self._execute.glob("trial_*")):
                shutil.rmtree(stale, ignore_errors=True)

    async def _find_fault(self, user: Account) -> str:
        host = self._host
        trial = self._execute / f"trial_{host.random.randbytes(6).hex()}"
        wrapper = self._config.text("USER_JOB_WRAPPER")
        if wrapper and not (os.path.isabs(wrapper) and shutil.which(wrapper)):
            return f"USER_JOB_WRAPPER, {wrapper}, is not the absolute path of a program"
        try:
            make_scratch(trial, user)
            await host.disk.run_as_user(user, lambda: try_writing(trial))
            if self._private_folders:
                await self._try_private_folders(user, str(trial))
        except OSError as error:
            who = "" if user == host.accounts.own else f" for {user.name}"
            return f"cannot make a sandbox{who} in {self._execute} (EXECUTE): {error.strerror}"
        except CannotStart as error:
            return f"{error}; allow user namespaces on this host, or unset MOUNT_UNDER_SCRATCH"
        finally:
            await remove_scratch(host, trial, user)
        return ""

    async def _try_private_folders(self, user: Account, store: str) -> None:
        program = shutil.which("true", path=os.defpath) or "/bin/true"
        private = PrivateFolders(store, self._private_folders, [store])
        family = await self._host.families.start(
            ProcessSpec(program, [], {}, store, user, private=private)
        )
        await family.close()
