"""Starting families, adopting a dead starter's, and killing those that nobody will adopt."""

import contextlib
import errno
import functools
import hashlib
import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import trio

from minicondor.config import Config, PoolFolder
from minicondor.config.process_records import LiveProcess, find_process, record_path
from minicondor.model.accounts import Account

from ...host.interface import kind_of
from ...host.process_families import (
    CannotPrepare,
    CgroupSupport,
    ClaimJournal,
    CommandResult,
    ProcessSpec,
)
from ..accounts import RealAccounts
from ..disk import RealDisk
from ..processes import RealProcess
from . import cgroups
from .adoption import AdoptedChild, find_leader
from .attached_process import run_command
from .cgroups import Cgroup
from .child_process import open_streams, touch_program
from .claim_file import ClaimFile, JobRecord, claims_folder, claims_in
from .idle_families import IdleFamilies
from .namespaces import passwd_entry_steps
from .process_family import RealProcessFamily
from .process_trackers import (
    CgroupTracker,
    Tracker,
    TreeTracker,
    kill_descendants,
    kill_marked,
    kill_tagged,
)

REMOVAL_TIMEOUT = 60.0
REMOVAL_ATTEMPTS = 3
"""Podman's first attempt only notices that the container was killed from outside."""
PROGRAM_CHECK_INTERVAL = 1.0
_FAMILY_BITS = 24
"""The low bits of a tag tell a claim's families apart. The others are the claim's."""


def watchdog_name(process_name: str) -> str:
    """Each process that has been `starter.ID` has a `watchdog.ID.PID`."""
    return f"watchdog.{process_name.removeprefix('starter.')}"


class RealProcessFamilies:
    """Files in the pool's `run` folder let others clear up after this process.

    NAME.families names its cgroup, or is empty if it has none. NAME.claims holds a starter's
    journals. starter.CLAIM.container, while there is one, holds the command that removes it.
    """

    def __init__(self, pool: PoolFolder, name: str, config: Config, disk: RealDisk) -> None:
        self.pool = pool
        self.folder = claims_folder(pool, name)
        self.disk = disk
        self.idle = IdleFamilies()
        self.sessions: set[int] = set()
        """The pid of each process that we have started or adopted, and not yet finished with."""
        self._name = name
        self._config = config
        self._pool_mark = hashlib.sha256(os.fsencode(pool.path)).hexdigest()[:8]
        self._checked_program = ("", "", 0.0)

    async def start(self, spec: ProcessSpec) -> RealProcessFamily:
        return await ClaimFamilies(self, None).start(spec)

    async def run_command(
        self, command: Sequence[str], user: Account, seconds: float
    ) -> CommandResult:
        return await run_command(command, user, seconds, self.sessions)

    def cgroup_support(self) -> CgroupSupport:
        return cgroups.cgroup_support(self._config, self.marker("trial"))

    def claims_of(self, starter: str) -> list[str]:
        return claims_in(claims_folder(self.pool, starter))

    def journal(self, starter: str, claim: str) -> ClaimFile:
        return ClaimFile(claims_folder(self.pool, starter), claim)

    def for_claim(self, journal: ClaimJournal) -> "ClaimFamilies":
        assert isinstance(journal, ClaimFile)
        return ClaimFamilies(self, journal)

    async def kill_orphans(self, process_name: str) -> None:
        watchdogs = self.watchdogs_of(process_name)
        with contextlib.suppress(FileNotFoundError):
            if parent := self.cgroup_of(process_name):
                await parent.empty()
                parent.remove()
            elif self._state_file(process_name, "families").exists():
                for watchdog in watchdogs:
                    await kill_descendants(watchdog.pid)
                await kill_marked(self.marker(process_name))
        if kind_of(process_name) == "starter":
            for claim in {process_name.partition(".")[2], *self.claims_of(process_name)}:
                await self.remove_container(claim)
            shutil.rmtree(claims_folder(self.pool, process_name), ignore_errors=True)
        for watchdog in watchdogs:
            await RealProcess(self.pool, watchdog).kill()
        self._state_file(process_name, "families").unlink(missing_ok=True)
        for name in (process_name, *(watchdog.name for watchdog in watchdogs)):
            if "." in name and not find_process(self.pool, name):
                record_path(self.pool, name).unlink(missing_ok=True)

    def watchdogs_of(self, process_name: str) -> list[LiveProcess]:
        if kind_of(process_name) != "starter":
            return []
        records = self.pool.run.glob(f"{watchdog_name(process_name)}.*")
        return [found for path in records if (found := find_process(self.pool, path.stem))]

    def cgroup_of(self, process_name: str) -> Cgroup | None:
        with contextlib.suppress(FileNotFoundError):
            if path := self._state_file(process_name, "families").read_text():
                return Cgroup(path)
        return None

    def container_file(self, claim: str) -> Path:
        return self._state_file(f"starter.{claim}", "container")

    def has_container(self, claim: str) -> bool:
        return self.container_file(claim).exists()

    async def remove_container(self, claim: str) -> None:
        with contextlib.suppress(FileNotFoundError, ValueError):
            removal = json.loads(self.container_file(claim).read_text())
            for _ in range(REMOVAL_ATTEMPTS):
                result = await self.run_command(removal, RealAccounts().own, REMOVAL_TIMEOUT)
                if not result.status:
                    break
            self.container_file(claim).unlink()

    async def check_program(self, spec: ProcessSpec) -> None:
        """`exec` blocks this whole process, so a stalled file server is met in a thread first."""
        *checked, when = self._checked_program
        now = trio.current_time()
        if checked != [spec.executable, spec.user.name] or now > when + PROGRAM_CHECK_INTERVAL:
            await self.disk.run_as_user(RealAccounts().own, lambda: touch_program(spec))
            self._checked_program = spec.executable, spec.user.name, now

    def new_tracker(self, spec: ProcessSpec, tag: int, reapers: Sequence[int] = ()) -> Tracker:
        if self._parent_cgroup:
            return CgroupTracker(self._parent_cgroup, _leaf_name(tag), spec.limits)
        return TreeTracker(self.sessions, tag, spec.limits, reapers)

    def marker(self, process_name: str = "") -> str:
        return f"{self._pool_mark}.{process_name or self._name}"

    @functools.cached_property
    def _parent_cgroup(self) -> cgroups.ParentCgroup | None:
        state_file, name = self._state_file(self._name, "families"), self.marker()
        with contextlib.suppress(cgroups.NoCgroup):
            if not self.cgroup_of(self._name):
                state_file.write_text(cgroups.parent_cgroup_path(self._config, name))
            return cgroups.make_parent_cgroup(self._config, name, self.cgroup_of(self._name))
        state_file.write_text("")
        return None

    def _state_file(self, process_name: str, ending: str) -> Path:
        return self.pool.run / f"{process_name}.{ending}"


class ClaimFamilies:
    """The families of one claim or, with no journal, those that a daemon starts for itself."""

    def __init__(self, shared: RealProcessFamilies, journal: ClaimFile | None) -> None:
        self._shared = shared
        self._journal = journal
        self._claim = journal.claim if journal else ""
        self._starter = journal.folder.stem if journal else ""
        self._marker = f"{shared.marker(self._starter)}.{self._claim}"
        digest = hashlib.sha256(self._marker.encode()).digest()
        self._claim_tag = int.from_bytes(digest[:5]) >> 2
        self._open: set[RealProcessFamily] = set()
        self._is_known_whole = False
        """Whether `_open` holds all that the claim has, so that no search is needed."""

    async def start(self, spec: ProcessSpec) -> RealProcessFamily:
        shared, journal = self._shared, self._journal if spec.run else None
        if spec.container:
            shared.container_file(self._claim).write_text(json.dumps(spec.container.removal))
        with contextlib.ExitStack() as opened:

            def open_and_touch() -> list[int]:
                touch_program(spec)
                return open_streams(spec, opened)

            if spec.streams_are_local and spec.program_is_local:
                streams = open_streams(spec, opened)
            elif spec.streams_are_local:
                await shared.check_program(spec)
                streams = open_streams(spec, opened)
            else:
                streams = await shared.disk.run_as_user(RealAccounts().own, open_and_touch)
            await trio.lowlevel.checkpoint_if_cancelled()  # the claim may have ended meanwhile
            tag = self._claim_tag << _FAMILY_BITS | int.from_bytes(os.urandom(_FAMILY_BITS // 8))
            try:
                family = self._new_family(spec, tag, ())
                family.start(spec, streams, passwd_entry_steps(spec.user, shared.pool.run), journal)
            except OSError as error:
                number = error.errno or errno.EINVAL
                raise CannotPrepare(number, f"cannot set up the job's cgroup: {error}") from None
        self._open.add(family)
        return family

    async def adopt(self, spec: ProcessSpec) -> RealProcessFamily | None:
        journal = self._journal
        assert journal
        watchdogs = [each.pid for each in self._shared.watchdogs_of(self._starter)]
        job: JobRecord | None = journal.job()
        if job and not job.pid:
            job = find_leader(journal.folder, job.tag, watchdogs) if job.tag else None
        if not (found := job):
            return None
        journal.set_job(found)
        family = self._new_family(spec, found.tag, watchdogs)
        with contextlib.suppress(FileNotFoundError, ValueError):
            removal = json.loads(self._shared.container_file(self._claim).read_text())
            family.container_id = removal[-1]

        def save_status(status: int) -> None:
            journal.set_job(found._replace(status=status))

        family.adopt(AdoptedChild(found, journal.folder, watchdogs, save_status))
        self._open.add(family)
        return family

    async def run_command(
        self, command: Sequence[str], user: Account, seconds: float
    ) -> CommandResult:
        return await self._shared.run_command(command, user, seconds)

    def cgroup_support(self) -> CgroupSupport:
        return self._shared.cgroup_support()

    def assume_empty(self) -> None:
        self._is_known_whole = True

    async def kill_all(self) -> None:
        for family in list(self._open):
            await family.close()
        if self._is_known_whole:
            pass
        elif parent := self._shared.cgroup_of(self._starter):
            for path in Path(parent.path).glob(f"{self._claim_tag:x}.*"):
                with contextlib.suppress(OSError):  # somebody else has removed it
                    await Cgroup(str(path)).empty()
                    Cgroup(str(path)).remove()
        else:
            await kill_tagged(lambda tag: tag >> _FAMILY_BITS == self._claim_tag, self._marker)
        await self._shared.remove_container(self._claim)

    def _new_family(self, spec: ProcessSpec, tag: int, reapers: Sequence[int]) -> RealProcessFamily:
        async def on_close() -> None:
            if family.container_id:
                await shared.remove_container(self._claim)
            self._open.discard(family)

        shared = self._shared
        tracker = shared.new_tracker(spec, tag, reapers)
        family = RealProcessFamily(
            spec, tracker, tag, self._marker, shared.sessions, shared.idle, on_close
        )
        return family


def _leaf_name(tag: int) -> str:
    return f"{tag >> _FAMILY_BITS:x}.{tag & (1 << _FAMILY_BITS) - 1:x}"


async def clear_all(pool: PoolFolder) -> None:
    """Kill what was left by starters whose supervisors are dead too."""
    families = RealProcessFamilies(pool, "sweep", Config(), RealDisk())
    for state_file in pool.run.glob("*.families"):
        if not find_process(pool, state_file.stem):
            await families.kill_orphans(state_file.stem)
