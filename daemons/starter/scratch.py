"""Blocking work on a run's scratch folder."""

import contextlib
import errno
import os
import stat
import time

from minicondor.files.plan import CREDENTIALS, STDERR, STDOUT, Item, Plan
from minicondor.files.problems import FileProblem
from minicondor.files.walking import Listing, walk

from ..core.families import PrivateFolders
from ..core.scratch import remove_tree

JOB_AD, MACHINE_AD, CHIRP_CONFIG = ".job.ad", ".machine.ad", ".chirp.config"
WRAPPER_ERRORS = ".job_wrapper_failure"
OWN_FILES = frozenset({JOB_AD, MACHINE_AD, CHIRP_CONFIG, WRAPPER_ERRORS})
_RECENT_NS = 2 * 10**9
Stamps = dict[str, tuple[int, int]]
"""The time and size of each file at the top of the sandbox."""


class Scratch:
    def __init__(self, path: str, plan: Plan) -> None:
        self.path = path
        self.exists = False
        self.private: PrivateFolders | None = None
        self._plan = plan
        self._own: dict[str, str] = {}
        self._inputs: Stamps = {}
        self._at_start: Stamps = {}

    def make(self, files: dict[str, str]) -> None:
        os.mkdir(self.path, 0o700)
        self.exists, self._own = True, files
        for name, text in files.items():
            self._write(name, text)

    def restore_own_files(self) -> None:
        """A plugin that fetches a folder's content may have brought others of the same names."""
        for name, text in self._own.items():
            remove_tree(f"{self.path}/{name}")
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{self.path}/{name}")
            self._write(name, text)

    def _write(self, name: str, text: str) -> None:
        file = os.open(f"{self.path}/{name}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            data = memoryview(os.fsencode(text))
            while data:
                data = data[os.write(file, data) :]
        finally:
            os.close(file)

    def _make_runnable(self) -> None:
        """Whichever of the job's programs have arrived."""
        for item in filter(None, (self._plan.executable, *self._plan.plugins.values())):
            with contextlib.suppress(OSError):
                os.chmod(f"{self.path}/{item.name}", 0o755)

    def remember_inputs(self) -> None:
        self._make_runnable()
        self._inputs = self._at_start = self._stamps(self._inputs)

    def remember_checkpoint(self) -> None:
        """As in HTCondor, what an eviction saved goes home only if this run changes it."""
        stamps = self._stamps(self._inputs)
        if self._plan.checkpoint_code is None:
            self._at_start = stamps

    def _stamps(self, earlier: Stamps) -> Stamps:
        stamps = {}
        for name, status in self._top_files().items():
            is_new = earlier.get(name) != (status.st_mtime_ns, status.st_size)
            if is_new and time.time_ns() - status.st_mtime_ns < _RECENT_NS:
                # File times tick coarsely; a write in this same tick must still show.
                with contextlib.suppress(OSError):
                    os.utime(f"{self.path}/{name}", ns=(status.st_atime_ns, status.st_mtime_ns - 1))
                    status = os.stat(f"{self.path}/{name}")
            stamps[name] = status.st_mtime_ns, status.st_size
        return stamps

    def outputs(self, *, streams_only: bool) -> Listing:
        plan = self._plan
        streams = [Item(name, name) for name in plan.streams if name not in plan.streamed]
        yield from walk((item for item in streams if self._has(item)), self.path)
        if streams_only:
            return
        listed = plan.outputs and list(map(self._as_job_saw, plan.outputs))
        yield from self._named(self._changed(self._at_start) if listed is None else listed)

    def checkpoint(self, *, evicted: bool) -> Listing:
        """Each file keeps its place in the sandbox. Only a list made for this must be complete."""
        plan = self._plan
        listed = plan.outputs if plan.checkpoint_files is None else plan.checkpoint_files
        items = [_in_place(self._as_job_saw(item), self.path) for item in listed or ()]
        if listed is None:
            items = self._changed(self._inputs)
        if evicted or plan.checkpoint_files is None:
            items = [item for item in items if self._has(item)]
        if plan.checkpoint_code is not None:
            items += filter(self._has, (Item(name, name) for name in plan.streams))
        yield from self._named(items)

    def _as_job_saw(self, item: Item) -> Item:
        return item._replace(source=self.private.locate(item.source)) if self.private else item

    def _named(self, items: list[Item]) -> Listing:
        for item in items:
            if os.path.normpath(item.source).partition("/")[0] == "..":
                yield FileProblem(errno.EPERM, f"the output {item.source} is outside the sandbox")
            elif item.source not in self._plan.streams.values() or self._has(item):
                yield from self._without_own_files(item)

    def remove(self) -> None:
        remove_tree(self.path)
        self.exists = False

    def _has(self, item: Item) -> bool:
        return os.path.lexists(os.path.join(self.path, item.source))

    def _without_own_files(self, item: Item) -> Listing:
        """An output of `.` stands for what the job has there, not for what we put there."""
        whole = os.path.normpath(item.source) == "."
        for entry in walk([item], self.path):
            if isinstance(entry, FileProblem) or not (whole and _is_own(entry.name)):
                yield entry

    def _changed(self, since: Stamps) -> list[Item]:
        job, program = self._plan.job, self._plan.executable
        staying = {program and program.name}
        staying |= {job.text(s) for s in ("Out", "Err") if not job.boolean(f"Transfer{s}", True)}
        return [
            Item(name, name)
            for name, status in self._top_files().items()
            if name not in staying and since.get(name) != (status.st_mtime_ns, status.st_size)
        ]

    def _top_files(self) -> dict[str, os.stat_result]:
        found = {}
        with contextlib.suppress(FileNotFoundError):
            for name in sorted(os.listdir(self.path)):
                if not _is_own(name):
                    with contextlib.suppress(OSError):
                        if stat.S_ISREG((status := os.stat(f"{self.path}/{name}")).st_mode):
                            found[name] = status
        return found


def _in_place(item: Item, sandbox: str) -> Item:
    name = os.path.relpath(os.path.join(sandbox, item.source), sandbox)
    return Item(item.source, "" if name == "." else name) if name[:3] != "../" else item


def _is_own(name: str) -> bool:
    return name in OWN_FILES or name.partition("/")[0] in (STDOUT, STDERR, CREDENTIALS)
