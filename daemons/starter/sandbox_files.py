"""Blocking work on a run's scratch folder."""

import contextlib
import errno
import itertools
import os
import stat
import sys
import time

from minicondor.files.errors import TransferError, read_error
from minicondor.files.plan import (
    CREDENTIALS,
    STDERR,
    STDOUT,
    TransferItem,
    TransferPlan,
    is_safe,
)
from minicondor.files.walk import Entry, Listing, walk
from minicondor.model.parallel import MPI_FOLDER
from minicondor.model.url_schemes import SHIPPED_SCHEMES, scheme_of

from ..execute.scratch import remove_tree, try_writing
from ..host.process_families import PrivateFolders

JOB_AD, MACHINE_AD, CHIRP_CONFIG = ".job.ad", ".machine.ad", ".chirp.config"
WRAPPER_ERRORS = ".job_wrapper_failure"
OWN_FILES = frozenset({JOB_AD, MACHINE_AD, CHIRP_CONFIG, WRAPPER_ERRORS})
_MAX_REUSED_BYTES = 1 << 20
_RECENT_NS = 2 * 10**9
Stamps = dict[str, tuple[int, int]]
"""The time and size of each file at the top of the sandbox."""


class SandboxFiles:
    def __init__(self, path: str, plan: TransferPlan) -> None:
        self.path = path
        self.exists = False
        self.private: PrivateFolders | None = None
        self._plan = plan
        self._own: dict[str, str] = {}
        self.inputs: Stamps = {}
        self.at_start: Stamps = {}
        self._disk_full: TransferError | None = None

    def make(self, files: dict[str, str], untouched: str | None) -> None:
        """Renaming an `untouched` sandbox costs a fraction of removing it and making another."""
        if untouched:
            try:
                os.rename(untouched, self.path)
                self.exists, self._own = True, files
                for name, text in files.items():
                    self._write(name, text, os.O_NOFOLLOW)
                return
            except OSError:
                remove_tree(untouched)
                remove_tree(self.path)
        os.mkdir(self.path, 0o700)
        self.exists, self._own = True, files
        for name, text in files.items():
            self._write(name, text)

    def is_untouched(self) -> bool:
        """Whether it is as `make` left it, apart from what is written in our own files."""
        try:
            with os.scandir(self.path) as listing:
                entries = list(itertools.islice(listing, len(self._own) + 1))
            return (
                {entry.name for entry in entries} == self._own.keys()
                and os.lstat(self.path).st_mode == stat.S_IFDIR | 0o700
                and not (sys.platform == "linux" and _has_user_attributes(self.path))
                and all(_is_plain(entry.stat(follow_symlinks=False)) for entry in entries)
            )
        except OSError:
            return False

    def stream_path(self, name: str) -> str:
        """Stdout and stderr lie beside the sandbox, so they survive a job that empties it."""
        return f"{self.path}.{name}"

    def link_streams(self) -> None:
        """Give them their usual names in the sandbox too, if its file system has hard links."""
        for name in self._plan.streams:
            os.close(os.open(self.stream_path(name), os.O_WRONLY | os.O_CREAT, 0o644))
            with contextlib.suppress(OSError):
                os.unlink(f"{self.path}/{name}")
            with contextlib.suppress(OSError):
                os.link(self.stream_path(name), f"{self.path}/{name}")

    def after_execution(self) -> None:
        """Undo a `chmod` that would lock us out, and check whether the disk has filled up."""
        streams = dict.fromkeys(map(self.stream_path, self._plan.streams), 0o600)
        for path, needed in {self.path: 0o700, **streams}.items():
            with contextlib.suppress(OSError):
                if (mode := os.stat(path).st_mode) & needed != needed:
                    os.chmod(path, stat.S_IMODE(mode) | needed)
        try:
            if streams:
                try_writing(os.path.dirname(self.path))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                text = (
                    f"the execute folder is full ({error.strerror}), so the job's standard output"
                    " or error may be cut short; free some room there, or raise request_disk"
                )
                self._disk_full = TransferError(error.errno, text)

    def restore_own_files(self) -> None:
        """A plugin that fetches a folder's content may have brought others of the same names."""
        for name, text in self._own.items():
            remove_tree(f"{self.path}/{name}")
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{self.path}/{name}")
            self._write(name, text)

    def _write(self, name: str, text: str, flags: int = os.O_CREAT | os.O_EXCL) -> None:
        file = os.open(f"{self.path}/{name}", os.O_WRONLY | flags, 0o600)
        try:
            rest = memoryview(data := os.fsencode(text))
            while rest:
                rest = rest[os.write(file, rest) :]
            if os.lseek(file, 0, os.SEEK_END) > len(data):  # O_TRUNC would make ext4 flush it
                os.ftruncate(file, len(data))
        finally:
            os.close(file)

    def _make_executable(self) -> None:
        """The job's executable and plugins, as far as they have arrived."""
        for item in filter(None, (self._plan.executable, *self._plan.plugins.values())):
            with contextlib.suppress(OSError):
                os.chmod(f"{self.path}/{item.name}", 0o755)

    def remember_inputs(self) -> None:
        self._make_executable()
        self.inputs = self.at_start = self._stamps(self.inputs)

    def remember_checkpoint(self) -> None:
        """As in HTCondor, what an eviction saved is sent back only if this run changes it."""
        stamps = self._stamps(self.inputs)
        if self._plan.checkpoint_code is None:
            self.at_start = stamps
        for name in self._plan.streams if self._plan.checkpoints_streams else ():
            with contextlib.suppress(FileNotFoundError):
                os.replace(f"{self.path}/{name}", self.stream_path(name))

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
        if self._disk_full:
            yield self._disk_full
        unsent = (name for name in plan.streams if name not in plan.streamed)
        yield from walk((TransferItem(self.stream_path(name), name) for name in unsent), self.path)
        yield from self._named(list(filter(self._has, plan.manifest)))
        if streams_only:
            yield from self._named(list(filter(self._has, plan.failure_files)))
            return
        listed = plan.outputs and list(map(self._as_job_saw, plan.outputs))
        items = self._changed(self.at_start) if listed is None else listed
        others = [item for item in items if os.path.normpath(item.source) not in plan.streams]
        left_to_plugins = list(filter(self._is_left_to_plugin, others)) if plan.has_uploads else []
        for item in left_to_plugins:
            others.remove(item)
            yield Entry(os.path.join(self.path, item.source), item.name, stat.S_IFREG)
        yield from self._in_place_of_empty_streams(self._named(others))

    def _is_left_to_plugin(self, item: TransferItem) -> bool:
        """As in HTCondor, a plugin is asked even for a missing file. Ours cannot make one."""
        url = is_safe(item.name) and is_safe(item.source) and self._plan.target(item.name).url
        if not url or item.source in self._plan.streams.values() or self._has(item):
            return False
        return scheme_of(url) in self._plan.plugins or scheme_of(url) not in SHIPPED_SCHEMES

    def _in_place_of_empty_streams(self, listing: Listing) -> Listing:
        """A job that prints nothing may write the file that `output` names by itself."""

        def place(name: str) -> str:
            return os.path.normpath(self._plan.target(name).path)

        streams = {place(name): name for name in self._plan.streams}
        for entry in listing:
            if streams and isinstance(entry, Entry) and not entry.is_folder:
                name = streams.get(place(entry.name))
                if name and _is_empty(self.stream_path(name)):
                    entry = entry._replace(name=name)
            yield entry

    def checkpoint(self, *, evicted: bool) -> Listing:
        """Each file keeps its place in the sandbox. Only a list made for this must be complete."""
        plan = self._plan
        listed = plan.outputs if plan.checkpoint_files is None else plan.checkpoint_files
        items = [_in_place(self._as_job_saw(item), self.path) for item in listed or ()]
        if listed is None:
            items = self._changed(self.inputs)
        if evicted or plan.checkpoint_files is None:
            items = [item for item in items if self._has(item)]
        if plan.checkpoints_streams:
            items = [item for item in items if item.name not in plan.streams]
            items += (TransferItem(self.stream_path(name), name) for name in plan.streams)
        yield from self._named(items)

    def _as_job_saw(self, item: TransferItem) -> TransferItem:
        return item._replace(source=self.private.locate(item.source)) if self.private else item

    def _named(self, items: list[TransferItem]) -> Listing:
        for item in items:
            if os.path.normpath(item.source).partition("/")[0] == "..":
                yield TransferError(errno.EPERM, f"the output {item.source} is outside the sandbox")
            elif item.source not in self._plan.streams.values() or self._has(item):
                yield from self._without_own_files(item)

    def remove(self) -> None:
        remove_tree(self.path)
        for name in self._plan.streams:
            with contextlib.suppress(OSError):
                os.unlink(self.stream_path(name))
        self.exists = False

    def _has(self, item: TransferItem) -> bool:
        return os.path.lexists(os.path.join(self.path, item.source))

    def _without_own_files(self, item: TransferItem) -> Listing:
        """An output of `.` stands for what the job has there, not for what we put there."""
        whole = os.path.normpath(item.source) == "."
        for entry in walk([item], self.path):
            if isinstance(entry, TransferError) or not (whole and _is_own(entry.name)):
                yield entry

    def _changed(self, since: Stamps) -> list[TransferItem]:
        job, program, proxy = self._plan.job, self._plan.executable, self._plan.proxy
        staying = {program and program.name, proxy and proxy.name}
        staying |= {job.text(s) for s in ("Out", "Err") if not job.boolean(f"Transfer{s}", True)}
        return [
            TransferItem(name, name)
            for name, status in self._top_files().items()
            if name not in staying and since.get(name) != (status.st_mtime_ns, status.st_size)
        ]

    def _top_files(self) -> dict[str, os.stat_result]:
        found = {}
        try:
            names = sorted(os.listdir(self.path))
        except FileNotFoundError:
            names = []
        except OSError as error:
            raise read_error(self.path, error) from None
        for name in names:
            if not _is_own(name):
                with contextlib.suppress(OSError):
                    if stat.S_ISREG((status := os.stat(f"{self.path}/{name}")).st_mode):
                        found[name] = status
        return found


def _is_plain(status: os.stat_result) -> bool:
    is_small = status.st_size <= _MAX_REUSED_BYTES
    return (status.st_mode, status.st_nlink) == (stat.S_IFREG | 0o600, 1) and is_small


def _has_user_attributes(path: str) -> bool:
    return any(not name.startswith("security.") for name in os.listxattr(path))


def _is_empty(path: str) -> bool:
    return os.path.isfile(path) and not os.path.getsize(path)


def _in_place(item: TransferItem, sandbox: str) -> TransferItem:
    name = os.path.relpath(os.path.join(sandbox, item.source), sandbox)
    return TransferItem(item.source, "" if name == "." else name) if name[:3] != "../" else item


def _is_own(name: str) -> bool:
    return name in OWN_FILES or name.partition("/")[0] in (STDOUT, STDERR, CREDENTIALS, MPI_FOLDER)
