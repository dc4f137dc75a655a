"""Starting families, and clearing away those whose parent has died."""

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
from ..daemon.processes import RealProcess
from ..disk import RealDisk
from . import cgroup_delegation, run_command
from .cgroups import Cgroup
from .child_process import open_streams
from .passwd_entries import passwd_entry_steps
from .process_family import RealProcessFamily
from .process_trackers import CgroupTracker, Tracker, TreeTracker, kill_descendants, kill_strays

REMOVAL_PATIENCE = 60.0
REMOVAL_ATTEMPTS = 3
"""Podman spends the first on finding out that a container was killed behind its back."""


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

    async def start(self, launch: ProcessSpec) -> RealProcessFamily:
        async def remove_container() -> None:
            if launch.container:
                await self._remove_container(self._name)

        if launch.container:
            self._note(self._name, "container").write_text(json.dumps(launch.container.removal))
        with contextlib.ExitStack() as opened:
            if launch.streams_are_local:
                streams = open_streams(launch, opened)
            else:
                streams = await self._disk.run_blocking(lambda: open_streams(launch, opened))
            try:
                tracker, marker = self._new_tracker(launch), self._marker(self._name)
                naming = passwd_entry_steps(launch.user, self._pool.run)
                return RealProcessFamily(launch, streams, tracker, marker, remove_container, naming)
            except OSError as error:
                number = error.errno or errno.EINVAL
                raise CannotPrepare(number, f"cannot set up the job's cgroup: {error}") from None

    async def run_command(
        self, command: Sequence[str], user: Account, seconds: float
    ) -> CommandResult:
        return await run_command.run_command(command, user, seconds, self._sessions)

    def cgroup_support(self) -> CgroupSupport:
        return cgroup_delegation.cgroup_support(self._config, self._marker("trial"))

    async def set_deadline(self, deadline: float) -> None:
        # In this order, a pause between the two readings can only bring the deadline forward.
        monotonic = time.monotonic() + deadline - trio.current_time()
        with contextlib.suppress(OSError):
            os.utime(record_path(self._pool, watchdog_name(self._name)), (0, monotonic))

    async def kill_orphans(self, process_name: str) -> None:
        note, watchdog = self._note(process_name, "families"), watchdog_name(process_name)
        await self.kill_leftovers(process_name)
        if found := find_process(self._pool, watchdog):
            await RealProcess(self._pool, found).kill()
        with contextlib.suppress(FileNotFoundError):
            if path := note.read_text():
                Cgroup(path).remove()
        note.unlink(missing_ok=True)
        for name in (process_name, watchdog):
            if "." in name and not find_process(self._pool, name):
                record_path(self._pool, name).unlink(missing_ok=True)

    async def kill_leftovers(self, process_name: str) -> None:
        watchdog = watchdog_name(process_name)
        with contextlib.suppress(FileNotFoundError):
            if path := self._note(process_name, "families").read_text():
                await Cgroup(path).empty()
            else:
                if self._name != watchdog and (found := find_process(self._pool, watchdog)):
                    await kill_descendants(found.pid)
                await kill_strays(self._marker(process_name))
        await self._remove_container(process_name)

    def has_container(self, process_name: str) -> bool:
        return self._note(process_name, "container").exists()

    async def _remove_container(self, process_name: str) -> None:
        note = self._note(process_name, "container")
        with contextlib.suppress(FileNotFoundError, ValueError):
            removal = json.loads(note.read_text())
            for _ in range(REMOVAL_ATTEMPTS):
                if not (
                    await self.run_command(removal, RealAccounts().own, REMOVAL_PATIENCE)
                ).status:
                    break
        note.unlink(missing_ok=True)

    def _new_tracker(self, launch: ProcessSpec) -> Tracker:
        if self._branch:
            return CgroupTracker(self._branch, f"family{next(self._numbers)}", launch.limits)
        return TreeTracker(self._sessions, launch.limits)

    @functools.cached_property
    def _branch(self) -> cgroup_delegation.Branch | None:
        note, name = self._note(self._name, "families"), self._marker(self._name)
        with contextlib.suppress(cgroup_delegation.NoCgroup):
            note.write_text(cgroup_delegation.branch_path(self._config, name))
            return cgroup_delegation.make_branch(self._config, name)
        note.write_text("")
        return None

    def _note(self, process_name: str, ending: str) -> Path:
        return self._pool.run / f"{process_name}.{ending}"

    def _marker(self, process_name: str) -> str:
        return f"{self._pool_mark}.{process_name}"


async def clear_all(pool: PoolFolder) -> None:
    """Kill what was left by starters whose supervisors are dead too."""
    families = RealProcessFamilies(pool, "sweep", Config(), RealDisk())
    for note in pool.run.glob("*.families"):
        if not find_process(pool, note.stem):
            await families.kill_orphans(note.stem)
