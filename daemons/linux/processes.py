"""Spawning and finding the other processes of the pool on this host."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time

import msgspec
import trio

from minicondor.config import Config, PoolFolder, load_config
from minicondor.config.process_records import (
    LiveProcess,
    ProcessRecord,
    daemons_command,
    find_process,
    record_path,
    recorded_names,
)
from minicondor.errors import MinicondorError
from minicondor.model.accounts import Account
from minicondor.wire.address import Address
from minicondor.wire.codec import to_json
from minicondor.wire.message import Message

from ..host.interface import Headroom, Process, kind_of
from .headroom import measure_headroom, open_files_limit
from .process_exit import wait_for_exit

READY = b"ready"
WARM_SPAWN_TIMEOUT = 5.0
COLD_SPAWN_TIMEOUT = 120.0
RECORD_CHECK_INTERVAL = 5.0


class SpawnRequest(msgspec.Struct):
    """What a freshly forked process is to become. The spawner itself never sees it."""

    name: str
    config: dict[str, str]
    spawn_args: bytes = b""
    user: Account | None = None


def set_title(name: str, pool: PoolFolder) -> None:
    """What `ps` shows. On macOS this goes through CoreFoundation, which crashes after a fork."""
    if sys.platform != "darwin":
        from setproctitle import setproctitle  # on macOS, even the import calls it

        setproctitle(f"minicondor: {name} {pool.path}")


class RealProcess:
    def __init__(self, pool: PoolFolder, found: LiveProcess) -> None:
        self.name = found.name
        self.address = Address.parse(found.address) if found.address else None
        self._pool = pool
        self._pid = found.pid

    def time_left(self) -> float:
        try:
            return record_path(self._pool, self.name).stat().st_mtime - time.monotonic()
        except FileNotFoundError:
            return 0

    async def wait(self) -> None:
        await wait_for_exit(self._pid, self._has_ended)

    async def ask_to_stop(self) -> None:
        self._signal(signal.SIGTERM)
        self._signal(signal.SIGCONT)

    async def kill(self) -> None:
        self._signal(signal.SIGKILL)
        await self.wait()

    def _has_ended(self) -> bool:
        found = find_process(self._pool, self.name)
        return found is None or found.pid != self._pid

    def _signal(self, number: int) -> None:
        if not self._has_ended():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, number)


class RealProcesses:
    def __init__(
        self, pool: PoolFolder, record: ProcessRecord, spawner: socket.socket | None
    ) -> None:
        self.stop = trio.Event()
        self.fast_stop = trio.Event()
        self._pool = pool
        self._record = record
        self._spawner = spawner
        self._timeout = WARM_SPAWN_TIMEOUT

    def find(self, name: str) -> RealProcess | None:
        found = find_process(self._pool, name)
        return RealProcess(self._pool, found) if found else None

    def find_all(self, kind: str) -> list[Process]:
        names = (name for name in recorded_names(self._pool) if kind_of(name) == kind)
        return [process for name in names if (process := self.find(name))]

    def load_average(self) -> float:
        return os.getloadavg()[0]

    def headroom(self) -> list[Headroom]:
        return measure_headroom()

    def open_files_limit(self) -> int:
        return open_files_limit()

    def reread_config(self) -> Config:
        return load_config(self._pool, subsystem="MASTER")

    async def keep_alive(self, seconds: float) -> None:
        with contextlib.suppress(OSError):
            self._record.promise(seconds)

    async def folder_deleted(self) -> None:
        while not self._record.is_deleted():
            await trio.sleep(RECORD_CHECK_INTERVAL)

    def request_stop(self) -> None:
        self.stop.set()

    async def stop_requested(self) -> None:
        await self.stop.wait()

    async def fast_stop_requested(self) -> None:
        await self.fast_stop.wait()

    async def spawn(
        self,
        name: str,
        config: Config,
        spawn_args: Message | None = None,
        user: Account | None = None,
    ) -> RealProcess:
        request = SpawnRequest(
            name, config.snapshot(), to_json(spawn_args) if spawn_args else b"", user
        )
        answer = b""
        async with await self._fork() or await self._fork() or _no_spawner() as child:
            with (
                contextlib.suppress(trio.BrokenResourceError),
                trio.move_on_after(COLD_SPAWN_TIMEOUT),
            ):
                await child.send_all(to_json(request))
                await child.send_eof()
                async for data in child:
                    answer += data
        if answer == READY and (process := self.find(name)):
            return process
        why = "it ended at once" if answer in (READY, b"") else answer.decode(errors="replace")
        raise MinicondorError(f"cannot start the {name}: {why}")

    async def _fork(self) -> trio.SocketStream | None:
        """A socket to a new blank process; or None, having replaced a dead or hung spawner."""
        spawner = self._spawner
        assert spawner, "this kind of daemon was not given a spawner"
        ours, theirs = socket.socketpair()
        channel = trio.SocketStream(trio.socket.from_stdlib_socket(ours))
        with contextlib.suppress(OSError, trio.BrokenResourceError):
            with theirs:
                handed = [theirs.fileno(), spawner.fileno()]
                socket.send_fds(spawner, [b"+"], handed)
            with trio.move_on_after(self._timeout):
                if await channel.receive_some(1):
                    self._timeout = WARM_SPAWN_TIMEOUT
                    return channel
        await channel.aclose()
        if self._spawner is spawner:
            spawner.close()
            self._spawner, self._timeout = self._new_spawner(), COLD_SPAWN_TIMEOUT
        return None

    def _new_spawner(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        command = daemons_command("spawner", self._pool.path)
        with theirs:
            subprocess.Popen(command, stdin=theirs.fileno(), start_new_session=True)
        return ours


def _no_spawner() -> trio.SocketStream:
    raise MinicondorError("cannot fork: this host may be out of memory or processes")
