"""A pool that a program starts and stops, in the shape of `htcondor2.personal`."""

import contextlib
import enum
import json
import os
import subprocess
import sys
import warnings
import weakref
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from minicondor.classad import ClassAd, parseOne
from minicondor.config import PoolFolder, load_config
from minicondor.config.loader import CONFIG_VARIABLE
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import Collector
from minicondor.htcondor.knobs import reload_config
from minicondor.htcondor.schedd import Schedd
from minicondor.macros.source import assignment


class PersonalPoolState(enum.StrEnum):
    UNINITIALIZED = "UNINITIALIZED"
    INITIALIZED = "INITIALIZED"
    STARTING = "STARTING"
    READY = "READY"
    STOPPING = "STOPPING"
    STOPPED = "STOPPED"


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
        self._folder = PoolFolder(local_dir or PoolFolder.locate({}).path.with_name("personal"))
        self.local_dir = self._folder.path
        self.config_file = self.local_dir / "condor_config"
        self.state = PersonalPoolState.UNINITIALIZED
        knobs = [assignment(name, str(value)) for name, value in (config or {}).items()]
        self._config_text = "\n".join([*knobs, raw_config or "", ""])
        self._is_detached = detach
        self._finalizer: weakref.finalize[..., Self] | None = None
        self._selects_itself = use_config
        self._selection = contextlib.ExitStack()
        self.schedd, self.collector = Schedd(pool=self._folder), Collector(self._folder)

    @classmethod
    def attach(cls, local_dir: str | os.PathLike[str] | None = None) -> Self:
        """Take over a pool that is running."""
        pool = cls(local_dir)
        if not pool._folder.is_running():
            raise MinicondorError(f"no pool is running in {pool.local_dir}")
        return pool._now_running()

    def __repr__(self) -> str:
        return f"PersonalPool(local_dir={self.local_dir}, state={self.state})"

    def __enter__(self) -> Self:
        self.start()
        if self._selects_itself:
            self._selection.enter_context(self.use_config())
        return self

    def __exit__(self, *_: object) -> None:
        with self._selection:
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
        if self.state is PersonalPoolState.READY:
            return self
        if self._folder.is_running():
            raise MinicondorError(f"a pool runs in {self.local_dir}; use PersonalPool.attach")
        if self.state is PersonalPoolState.UNINITIALIZED:
            self.initialize()
        self.state = PersonalPoolState.STARTING
        try:
            file = self.config_file if self.config_file.exists() else ""  # none, if attached
            for line in _command(self._folder, "up", file=file).stderr.splitlines():
                warnings.warn(line.removeprefix("WARNING: "), stacklevel=2)
        except BaseException:
            with contextlib.suppress(MinicondorError):  # the first error is the one to show
                self.stop()
            self.state = PersonalPoolState.INITIALIZED
            raise
        return self._now_running()

    def stop(self) -> Self:
        """The queue is kept, for the next start in this folder."""
        if self.state in (PersonalPoolState.STARTING, PersonalPoolState.READY):
            self.state = PersonalPoolState.STOPPING
            _command(self._folder, "down")
            if self._finalizer:
                self._finalizer.detach()
        self.state = PersonalPoolState.STOPPED
        return self

    def detach(self) -> Self:
        self._is_detached = True
        if self._finalizer:
            self._finalizer.detach()
        return self

    @contextlib.contextmanager
    def use_config(self) -> Iterator[None]:
        """Within the block, `Schedd()`, `param` and the tools find this pool."""
        variables = self._variables()
        before = {name: os.environ[name] for name in variables if name in os.environ}
        os.environ.update(variables)
        reload_config()
        try:
            yield
        finally:
            for name in variables:
                os.environ.pop(name, None)
            os.environ.update(before)
            reload_config()

    def run_command(
        self, args: Sequence[object], **options: Any
    ) -> "subprocess.CompletedProcess[str]":
        """As `subprocess.run`, with the output captured as text."""
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "universal_newlines": True}
        options = piped | {"env": os.environ | self._variables()} | options
        return subprocess.run([str(word) for word in args], **options)

    def get_config_val(self, macro: str, default: str | None = None) -> str:
        config = load_config(self._folder, environ=os.environ | {CONFIG_VARIABLE: ""})
        value = config.get(macro) or default
        if value is None:
            raise KeyError(macro)
        return value

    def who(self) -> ClassAd:
        """The daemons' states and process ids."""
        return parseOne(self.run_command(["mc_who", "-quickdaemons"]).stdout)

    def _variables(self) -> dict[str, str]:
        """The pool has saved its configuration file's name, which another's must not override."""
        return {CONFIG_VARIABLE: "", **json.loads(_command(self._folder, "env", "--json").stdout)}

    def _now_running(self) -> Self:
        self.state = PersonalPoolState.READY
        if not self._is_detached:
            self._finalizer = weakref.finalize(self, _stop_if_own, self._folder, os.getpid())
        return self


def _command(
    folder: PoolFolder, *words: str, file: str | Path = ""
) -> "subprocess.CompletedProcess[str]":
    """Run `minicondor`: the tools are built on this package, so it cannot import them."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "minicondor", *words, "--dir", folder.path],
        env=os.environ | {CONFIG_VARIABLE: str(file)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="surrogateescape",
    )
    if done.returncode:
        raise MinicondorError(done.stderr.strip())
    return done


def _stop_if_own(folder: PoolFolder, pid: int) -> None:
    if os.getpid() == pid:  # not in a forked child
        _command(folder, "down")
