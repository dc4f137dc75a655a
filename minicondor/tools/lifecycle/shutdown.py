"""Stopping a pool's processes, in order."""

import contextlib
import signal
import subprocess
import time
from collections.abc import Callable, Iterable

import psutil

from minicondor.config import Config, PoolFolder, load_config
from minicondor.config.process_records import (
    LiveProcess,
    daemons_command,
    live_processes,
    record_path,
    recorded_names,
)
from minicondor.errors import MinicondorError
from minicondor.model.daemons import MANAGED_DAEMONS

EXIT_TIMEOUT = 6.0
POLL_INTERVAL = 0.005
STARTER_POLL_INTERVAL = 0.1
_JOB_SUPERVISORS = ("starter", "watchdog")


def stop_pool(
    pool: PoolFolder, *, fast: bool = False, report: Callable[[int], None] = lambda jobs: None
) -> bool:
    """Stop every process and job, and return whether there were any.

    Jobs get their vacate time, unless `fast`. Meanwhile `report` is told how many are left.
    """
    pool.refuse_if_elsewhere()
    found = live_processes(pool)
    all_processes = _handles(found)
    vacate_deadline = time.monotonic() + (0 if fast else _graceful_timeout(pool))
    for master in _processes_of(pool, "master"):
        with contextlib.suppress(OSError):  # a full disk must not keep a pool up
            pool.stopping.write_text(str(master.pid))

    def jobs_are_vacating() -> bool:
        starters = _processes_of(pool, "starter")
        if fast:
            _signal(starters, signal.SIGUSR1)
        claims = len(list(pool.run.glob("*.claims/" + "[0-9a-f]" * 12)))
        report(max(claims, len(starters)) if starters else 0)
        return bool(starters) and time.monotonic() < vacate_deadline

    # The master stops the rest in this same order, unless it is dead or hung.
    for daemon in ("master", *reversed(MANAGED_DAEMONS), "starter"):
        processes = _processes_of(pool, daemon)
        timeout = EXIT_TIMEOUT * (3 if daemon == "master" else 1)
        _signal(processes, signal.SIGTERM, signal.SIGCONT)
        deadline = time.monotonic() + timeout
        while processes and time.monotonic() < deadline:
            if daemon in ("master", "startd", "schedd", "starter") and jobs_are_vacating():
                deadline = time.monotonic() + timeout
            if _wait(processes, STARTER_POLL_INTERVAL):
                break
        _signal(processes, signal.SIGKILL)
    _kill(pool, sparing=())
    _wait(all_processes, EXIT_TIMEOUT)
    if any(pool.run.glob("*.families")):
        subprocess.run(daemons_command("sweep", pool.path), check=False)
    _remove_stale_records(pool)
    return bool(found)


def _graceful_timeout(pool: PoolFolder) -> float:
    try:
        seconds = load_config(pool).real("SHUTDOWN_GRACEFUL_TIMEOUT")
    except MinicondorError:  # a broken configuration must not keep a pool up
        seconds = Config().real("SHUTDOWN_GRACEFUL_TIMEOUT")
    return 2 * seconds  # the startd's jobs stop first, and then the schedd's own


def _processes_of(pool: PoolFolder, daemon: str) -> list[psutil.Process]:
    return _handles(each for each in live_processes(pool) if each.daemon == daemon)


def kill_daemons(pool: PoolFolder) -> None:
    """A restart uses SIGKILL, since a crash loses nothing. Starters keep their jobs running."""
    _kill(pool, sparing=_JOB_SUPERVISORS)
    _remove_stale_records(pool, only="spawner.")


def _kill(pool: PoolFolder, sparing: tuple[str, ...]) -> None:
    while found := [each for each in live_processes(pool) if each.daemon not in sparing]:
        # The master and the daemons go first, or they would restart the others.
        found.sort(key=lambda each: (each.daemon != "master", "." in each.name))
        targets = _handles(found) + _unrecorded_children(pool, found)
        _signal(targets, signal.SIGKILL)
        if not _wait(targets, 10 * EXIT_TIMEOUT):
            raise MinicondorError("a process of the pool is stuck in the kernel: `minicondor ps`")


def _unrecorded_children(pool: PoolFolder, found: list[LiveProcess]) -> list[psutil.Process]:
    """Stop the spawners from forking, and return their children that have no record yet."""
    _signal(
        spawners := _handles(each for each in found if each.daemon == "spawner"), signal.SIGSTOP
    )
    children = []
    for spawner in spawners:
        with contextlib.suppress(psutil.NoSuchProcess):
            children += spawner.children()
    spared = {each.pid for each in live_processes(pool) if each.daemon in _JOB_SUPERVISORS}
    return [child for child in children if child.pid not in spared]


def _remove_stale_records(pool: PoolFolder, only: str = ".") -> None:
    """A daemon's own record stays, so that it gets the same port again."""
    alive = {each.name for each in live_processes(pool)}
    for name in recorded_names(pool):
        if only in name and name not in alive:
            record_path(pool, name).unlink(missing_ok=True)


def _handles(processes: Iterable[LiveProcess]) -> list[psutil.Process]:
    handles = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            handles.append(psutil.Process(process.pid))
    return handles


def _signal(processes: list[psutil.Process], *numbers: int) -> None:
    for process in processes:
        try:
            for number in numbers:
                process.send_signal(number)
        except psutil.NoSuchProcess:
            pass
        except psutil.AccessDenied:
            raise MinicondorError("only the user who started this pool can stop it") from None


def _wait(processes: list[psutil.Process], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while (processes := list(filter(_is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL)
    return not processes


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        # A zombie keeps its locks until its last thread is done.
        ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return process.is_running() and not ended
    return False
