"""Starting families, and killing those whose parent has died."""

import contextlib
import errno
import functools
import hashlib
import itertools
import json
import os
import time
from collections.abc import Sequence
from pathlib import Path

import trio

from minicondor.config import Config, PoolFolder
from minicondor.config.process_records import find_process, record_path
from minicondor.model.accounts import Account

from ...host.process_families import CannotPrepare, CgroupSupport, CommandResult, ProcessSpec
from ..accounts import RealAccounts
from ..disk import RealDisk
from ..processes import RealProcess
from . import cgroups
from .attached_process import run_command
from .cgroups import Cgroup
from .child_process import open_streams
from .namespaces import passwd_entry_steps
from .process_family import RealProcessFamily
from .process_trackers import CgroupTracker, Tracker, TreeTracker, kill_descendants, kill_marked

REMOVAL_TIMEOUT = 60.0
REMOVAL_ATTEMPTS = 3
"""Podman's first attempt only notices that the container was killed from outside."""


def watchdog_name(process_name: str) -> str:
    """`starter.CLAIM` has `watchdog.CLAIM`. No other process's watchdog ever exists."""
    return f"watchdog.{process_name.removeprefix('starter.')}"


class RealProcessFamilies:
    """Two files in the pool's `run` folder let a supervisor clear up after this process.

    NAME.families names its cgroup, or is empty if it has none. NAME.container, while there is a
    container, holds the command that removes it.
    """

    def __init__(self, pool: PoolFolder, name: str, config: Config, disk: RealDisk) -> None:
        self._pool = pool
        self._name = name
        self._config = config
        self._disk = disk
        self._numbers = itertools.count(1)
        self._sessions: set[int] = set()
        self._pool_mark = hashlib.sha256(os.fsencode(pool.path)).hexdigest()[:8]

    async def start(self, spec: ProcessSpec) -> RealProcessFamily:
        async def remove_container() -> None:
            if spec.container:
                await self._remove_container(self._name)

        if spec.container:
            self._state_file(self._name, "container").write_text(json.dumps(spec.container.removal))
        with contextlib.ExitStack() as opened:
            if spec.streams_are_local:
                streams = open_streams(spec, opened)
            else:
                streams = await self._disk.run_blocking(lambda: open_streams(spec, opened))
            try:
                tracker, marker = self._new_tracker(spec), self._marker(self._name)
                naming = passwd_entry_steps(spec.user, self._pool.run)
                return RealProcessFamily(spec, streams, tracker, marker, remove_container, naming)
            except OSError as error:
                number = error.errno or errno.EINVAL
                raise CannotPrepare(number, f"cannot set up the job's cgroup: {error}") from None

    async def run_command(
        self, command: Sequence[str], user: Account, seconds: float
    ) -> CommandResult:
        return await run_command(command, user, seconds, self._sessions)

    def cgroup_support(self) -> CgroupSupport:
        return cgroups.cgroup_support(self._config, self._marker("trial"))

    async def set_deadline(self, deadline: float) -> None:
        # In this order, a pause between the two readings can only bring the deadline forward.
        monotonic = time.monotonic() + deadline - trio.current_time()
        with contextlib.suppress(OSError):
            os.utime(record_path(self._pool, watchdog_name(self._name)), (0, monotonic))

    async def kill_orphans(self, process_name: str) -> None:
        state_file, watchdog = (
            self._state_file(process_name, "families"),
            watchdog_name(process_name),
        )
        await self.kill_leftovers(process_name)
        if found := find_process(self._pool, watchdog):
            await RealProcess(self._pool, found).kill()
        with contextlib.suppress(FileNotFoundError):
            if path := state_file.read_text():
                Cgroup(path).remove()
        state_file.unlink(missing_ok=True)
        for name in (process_name, watchdog):
            if "." in name and not find_process(self._pool, name):
                record_path(self._pool, name).unlink(missing_ok=True)

    async def kill_leftovers(self, process_name: str) -> None:
        watchdog = watchdog_name(process_name)
        with contextlib.suppress(FileNotFoundError):
            if path := self._state_file(process_name, "families").read_text():
                await Cgroup(path).empty()
            else:
                if self._name != watchdog and (found := find_process(self._pool, watchdog)):
                    await kill_descendants(found.pid)
                await kill_marked(self._marker(process_name))
        await self._remove_container(process_name)

    def has_container(self, process_name: str) -> bool:
        return self._state_file(process_name, "container").exists()

    async def _remove_container(self, process_name: str) -> None:
        state_file = self._state_file(process_name, "container")
        with contextlib.suppress(FileNotFoundError, ValueError):
            removal = json.loads(state_file.read_text())
            for _ in range(REMOVAL_ATTEMPTS):
                result = await self.run_command(removal, RealAccounts().own, REMOVAL_TIMEOUT)
                if not result.status:
                    break
        state_file.unlink(missing_ok=True)

    def _new_tracker(self, spec: ProcessSpec) -> Tracker:
        if self._branch:
            return CgroupTracker(self._branch, f"family{next(self._numbers)}", spec.limits)
        return TreeTracker(self._sessions, spec.limits)

    @functools.cached_property
    def _branch(self) -> cgroups.Branch | None:
        state_file, name = self._state_file(self._name, "families"), self._marker(self._name)
        with contextlib.suppress(cgroups.NoCgroup):
            state_file.write_text(cgroups.branch_path(self._config, name))
            return cgroups.make_branch(self._config, name)
        state_file.write_text("")
        return None

    def _state_file(self, process_name: str, ending: str) -> Path:
        return self._pool.run / f"{process_name}.{ending}"

    def _marker(self, process_name: str) -> str:
        return f"{self._pool_mark}.{process_name}"


async def clear_all(pool: PoolFolder) -> None:
    """Kill what was left by starters whose supervisors are dead too."""
    families = RealProcessFamilies(pool, "sweep", Config(), RealDisk())
    for state_file in pool.run.glob("*.families"):
        if not find_process(pool, state_file.stem):
            await families.kill_orphans(state_file.stem)
