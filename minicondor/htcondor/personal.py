"""A pool that a program starts and stops, in the shape of `htcondor2.personal`."""

import enum
import os
import subprocess
import sys
import warnings
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from minicondor.classad import ClassAd, parseOne
from minicondor.config import PoolFolder, load_config
from minicondor.config.loader import CONFIG_VARIABLE
from minicondor.config.process_records import find_process
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import Collector
from minicondor.htcondor.knobs import reload_config
from minicondor.htcondor.schedd import Schedd
from minicondor.macros.source import assignment

_VARIABLES = "MINICONDOR_POOL", CONFIG_VARIABLE, "PATH"


class PersonalPoolState(enum.StrEnum):
    UNINITIALIZED = "UNINITIALIZED"
    INITIALIZED = "INITIALIZED"
    STARTING = "STARTING"
    READY = "READY"
    STOPPING = "STOPPING"
    STOPPED = "STOPPED"


class PoolSelection:
    """While it is set, `Schedd()`, `param` and the tools find one pool. The latest one counts."""

    _active: ClassVar[list["PoolSelection"]] = []
    _original: ClassVar[dict[str, str]] = {}

    def __init__(self, folder: PoolFolder) -> None:
        self._folder = folder

    def __enter__(self) -> Self:
        self.set()
        return self

    def __exit__(self, *_: object) -> None:
        self.unset()

    def set(self) -> None:
        if not self._active:
            PoolSelection._original = {n: os.environ[n] for n in _VARIABLES if n in os.environ}
        if self not in self._active:
            self._active.append(self)
        self._apply()

    def unset(self) -> None:
        if self in self._active:
            self._active.remove(self)
            self._apply()

    def _apply(self) -> None:
        for name in _VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(self._original)
        if self._active:
            os.environ.update(_environment(self._active[-1]._folder))
        reload_config()


class PersonalPool:
    """`local_dir` is the pool's folder. Unless detached, the pool stops when this object goes."""

    def __init__(
        self,
        local_dir: str | os.PathLike[str] | None = None,
        config: Mapping[str, object] | None = None,
        raw_config: str | None = None,
        detach: bool = False,
        use_config: bool = True,
    ) -> None:
        self._folder = folder = _folder(local_dir)
        self.local_dir, self.run_dir, self.config_file = folder.path, folder.run, _file(folder)
        self.log_dir, self.spool_dir = folder.path / "log", folder.path / "spool"
        self.execute_dir = folder.path / "execute"
        self.schedd, self.collector = Schedd(pool=folder), Collector(folder)
        self.state = PersonalPoolState.UNINITIALIZED
        knobs = (assignment(k, "" if v is None else str(v)) for k, v in (config or {}).items())
        self._config_text = "\n".join([*knobs, raw_config or "", ""])
        self._is_detached = detach
        self._finalizer: weakref.finalize[..., Self] | None = None
        self._selection = self.use_config()
        if use_config:
            if not folder.is_running():
                self.initialize()
            self._selection.set()

    @classmethod
    def attach(cls, local_dir: str | os.PathLike[str] | None = None) -> Self:
        """Take over a pool that is running."""
        if not (folder := _folder(local_dir)).is_running():
            raise MinicondorError(f"no pool is running in {folder.path}")
        return cls(local_dir)._now_running()

    def __repr__(self) -> str:
        return f"PersonalPool(local_dir={self.local_dir}, state={self.state})"

    def __enter__(self) -> Self:
        self.start()._selection.set()
        return self

    def __exit__(self, *_: object) -> None:
        self._selection.unset()
        self.stop()

    def initialize(self, overwrite_config: bool = True) -> Self:
        # Root's pool serves other users, who must reach its sockets.
        self.local_dir.mkdir(0o755 if os.geteuid() == 0 else 0o700, parents=True, exist_ok=True)
        if overwrite_config or not self.config_file.exists():
            self.config_file.touch(0o600)  # as private as the pool's settings
            self.config_file.write_text(self._config_text, "utf-8")
        self.state = PersonalPoolState.INITIALIZED
        return self

    def start(self) -> Self:
        if self._folder.is_running() and self.state is PersonalPoolState.READY:
            return self
        try:
            if self._folder.is_running():
                raise MinicondorError(f"a pool runs in {self.local_dir}; use PersonalPool.attach")
            if self.state is PersonalPoolState.UNINITIALIZED:
                self.initialize()
            for line in _command(self._folder, "up").stderr.splitlines():
                warnings.warn(line.removeprefix("WARNING: "), stacklevel=2)
        except MinicondorError:
            self._selection.unset()
            raise
        return self._now_running()

    def stop(self) -> Self:
        """Leaves a detached pool running. The queue is kept, for the next start in this folder."""
        if not self._is_detached:
            if self.state is PersonalPoolState.READY:
                self.state = PersonalPoolState.STOPPING
                _command(self._folder, "down")
            self.state = PersonalPoolState.STOPPED
            self._selection.unset()
        return self

    def detach(self) -> Self:
        self._is_detached = True
        if self._finalizer:
            self._finalizer.detach()
        return self

    def use_config(self) -> PoolSelection:
        return PoolSelection(self._folder)

    def run_command(
        self, args: Sequence[object], **options: Any
    ) -> "subprocess.CompletedProcess[str]":
        """As `subprocess.run`, with the output captured as text and stripped at its end."""
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "universal_newlines": True}
        options = piped | {"env": _environment(self._folder)} | options
        done = subprocess.run([str(word) for word in args], **options)
        done.stdout, done.stderr = (text and text.rstrip() for text in (done.stdout, done.stderr))
        return done

    def get_config_val(self, macro: str, default: str | None = None) -> str:
        value = load_config(self._folder, environ=_environment(self._folder)).get(macro) or default
        if value is None:
            raise KeyError(macro)
        return value

    def who(self) -> ClassAd:
        """The daemons' states and process ids. It is empty while the pool is down."""
        if not self._folder.is_running():
            return ClassAd()
        return parseOne(self.run_command(["condor_who", "-quickdaemons"]).stdout)

    def _now_running(self) -> Self:
        self.state = PersonalPoolState.READY
        if not self._is_detached and (master := _master(self._folder)):
            self._finalizer = weakref.finalize(self, _stop_own, self._folder, master, os.getpid())
        return self


def _folder(local_dir: str | os.PathLike[str] | None) -> PoolFolder:
    return PoolFolder(local_dir or PoolFolder.locate({}).path.with_name("personal"))


def _file(folder: PoolFolder) -> Path:
    return folder.path / "condor_config"


def _environment(folder: PoolFolder) -> dict[str, str]:
    """A pool that `minicondor up` made has no file of ours, and has saved the name of its own."""
    file = _file(folder) if _file(folder).exists() else ""
    path = os.pathsep.join([str(folder.path / "bin"), *os.get_exec_path()])
    return os.environ | dict(zip(_VARIABLES, (str(folder.path), str(file), path), strict=True))


def _command(folder: PoolFolder, word: str) -> "subprocess.CompletedProcess[str]":
    """Run `minicondor`: the tools are built on this package, so it cannot import them."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "minicondor", word],
        env=_environment(folder),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="surrogateescape",
    )
    if done.returncode:
        raise MinicondorError(done.stderr.strip())
    return done


def _master(folder: PoolFolder) -> int | None:
    master = find_process(folder, "master")
    return master.pid if master else None


def _stop_own(folder: PoolFolder, master: int, program: int) -> None:
    """Not from a forked child, and not a later pool in the same folder."""
    if os.getpid() == program and _master(folder) == master:
        _command(folder, "down")
