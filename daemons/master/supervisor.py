"""Keeping each of the master's daemons running, unless `mc_off` turned it off."""

from typing import NoReturn

import msgspec
import trio

from minicondor.config import Config
from minicondor.config.daemon_off_files import clean_exit_file, off_command_file, reconfig_file
from minicondor.errors import MinicondorError
from minicondor.model.daemons import MANAGED_DAEMONS
from minicondor.security.private_files import write_private
from minicondor.wire.admin_commands import DaemonOffSpawnArgs
from minicondor.wire.codec import from_json, to_json

from ..host.interface import Host
from ..service.supervision import supervise
from ..tasks import Notifier
from .configuration import Configuration

STOP_TIMEOUT = 5.0
OFF_COMMAND_FORMAT = 1
DAEMONS_WITH_JOBS = ("schedd", "startd")
"""After `mc_off` these are still started: they let their jobs end, and then exit cleanly."""


class Supervisor:
    def __init__(self, host: Host, configuration: Configuration) -> None:
        self._configuration, config = configuration, configuration.current
        wanted = config.daemon_list()
        self.names = [name for name in MANAGED_DAEMONS if name in wanted]
        self.started_with = dict.fromkeys(self.names, config)
        self._host = host
        self._changed = Notifier()
        self._starts = dict.fromkeys(self.names, 0)
        self._restarting: set[str] = set()
        for name in self.names:
            clean_exit_file(config, name).unlink(missing_ok=True)

    @property
    def config(self) -> Config:
        return self._configuration.current

    async def keep_running(self, name: str) -> NoReturn:
        """A daemon that an earlier master left running is adopted, not replaced."""
        host, recent_exits = self._host, 0
        while True:
            began = trio.current_time()
            await self._run_once(name)
            if self.has_exited_cleanly(name):
                host.log.info(f"the {name} is off; `mc_on` starts it again")
                await self._changed.until(lambda: not self.has_exited_cleanly(name))
            elif name not in self._restarting:
                if trio.current_time() - began > self.config.real("MASTER_RECOVER_FACTOR"):
                    recent_exits = 0
                pause = restart_backoff(self.config, recent_exits)
                recent_exits += 1
                host.log.info(f"the {name} has ended; starting it again in {pause:.1f} s")
                with trio.move_on_after(pause):
                    await self._changed.until(lambda: name in self._restarting)

    async def _run_once(self, name: str) -> None:
        host = self._host
        try:
            if not (process := host.processes.find(name)):
                await host.recovery.kill_orphans(name)
                self._restarting.discard(name)
                if (order := self.off_command(name)) and name not in DAEMONS_WITH_JOBS:
                    clean_exit_file(self.config, name).touch()
                    self._count_start(name)
                    return
                self._reread_if_asked(name)
                self.started_with[name] = self.config
                process = await host.processes.spawn(name, self.config, order)
            if name in self._restarting:  # the order came while it was starting
                await process.kill()
                return
            host.log.info(f"the {name} is running at {process.address}")
            self._count_start(name)
            await supervise(host, process)
        except (OSError, MinicondorError) as error:
            host.log.info(str(error))

    def _reread_if_asked(self, name: str) -> None:
        if (request := reconfig_file(self.config, name)).exists():
            request.unlink()
            try:
                self._configuration.reread()
            except MinicondorError as error:
                self._host.log.info(f"the {name} keeps its old configuration: {error}")

    def _count_start(self, name: str) -> None:
        self._starts[name] += 1
        self._changed.notify()

    async def restart(self, name: str) -> None:
        """No job is affected, because every daemon recovers its state after SIGKILL."""
        starts = self._starts[name]
        self._restarting.add(name)
        if process := self._host.processes.find(name):
            await process.kill()
        clean_exit_file(self.config, name).unlink(missing_ok=True)
        self._changed.notify()
        await self._changed.until(lambda: self._starts[name] > starts)

    async def stop(self, name: str) -> None:
        if process := self._host.processes.find(name):
            await process.ask_to_stop()
            for_jobs = (
                self.config.real("SHUTDOWN_GRACEFUL_TIMEOUT") if name in DAEMONS_WITH_JOBS else 0
            )
            with trio.move_on_after(for_jobs + STOP_TIMEOUT):
                await supervise(self._host, process)
            await process.kill()
            await self._host.recovery.kill_orphans(name)

    def has_exited_cleanly(self, name: str) -> bool:
        return clean_exit_file(self.config, name).exists()

    def off_command(self, name: str) -> DaemonOffSpawnArgs | None:
        path = off_command_file(self.config, name)
        try:
            format, _, order = path.read_bytes().partition(b" ")
            if int(format) > OFF_COMMAND_FORMAT:
                raise ValueError("a newer minicondor wrote it")
            return from_json(order, DaemonOffSpawnArgs)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, msgspec.MsgspecError) as error:
            raise MinicondorError(f"cannot read {path}: {error}; `mc_on` removes it") from None

    def set_off_command(self, name: str, order: DaemonOffSpawnArgs | None) -> None:
        path = off_command_file(self.config, name)
        try:
            if order:
                write_private(path, b"%d %s" % (OFF_COMMAND_FORMAT, to_json(order)))
            else:
                path.unlink(missing_ok=True)
        except OSError as error:
            raise MinicondorError(f"cannot write {path}: {error.strerror}") from None

    def is_off(self, name: str) -> bool:
        return self.has_exited_cleanly(name) or off_command_file(self.config, name).exists()


def restart_backoff(config: Config, recent_exits: int) -> float:
    growth = config.real("MASTER_BACKOFF_FACTOR") ** min(recent_exits, 64) - 1
    pause = config.real("MASTER_BACKOFF_CONSTANT") + 0.1 * growth
    return float(min(pause, config.real("MASTER_BACKOFF_CEILING")))
