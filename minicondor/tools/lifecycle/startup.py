"""Starting a pool: its settings, its folders, its master, and the wait until it can work."""

import contextlib
import fcntl
import os
import subprocess
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from minicondor.atomic import locked, replace_file, replace_locked
from minicondor.config import Config, PoolFolder, load_config
from minicondor.config.loader import CONFIG_VARIABLE
from minicondor.config.log_files import log_file
from minicondor.config.process_records import daemons_command, find_process
from minicondor.config.public_settings import publish_settings
from minicondor.config.settings import read_settings, rollback_on_error, save_settings
from minicondor.config.validation import check_knobs
from minicondor.errors import MinicondorError
from minicondor.model.daemons import MANAGED_DAEMONS
from minicondor.security.authorization import check_lists
from minicondor.tools.lifecycle.environment import link_condor_names
from minicondor.tools.lifecycle.systemd_scope import scope_prefix
from minicondor.wire.address import COLLECTOR_PORT, Address
from minicondor.wire.methods import server_methods, unmet_wishes


def start_pool(
    pool: PoolFolder,
    settings: Mapping[str, str],
    warn: Callable[[str], None],
    *,
    unset: Collection[str] = (),
    restart: bool = False,
    environ: Mapping[str, str] = os.environ,
) -> None:
    """Start what is not running. With `restart` or new settings, replace the daemons that are."""
    make_pool_folder(pool)
    environ = {**environ, **_config_file_setting(environ)}  # the master runs elsewhere
    with _startup_lock(pool):
        before = read_settings(pool)
        with rollback_on_error(pool):
            save_settings(pool, {**_config_file_setting(environ), **settings}, unset)
            config = load_config(pool, subsystem="MASTER", environ=environ)
            for warning in check_config(config):
                warn(warning)
            daemons = _daemons_of(config)
            _make_folders(config, daemons)
            link_condor_names(pool)
            publish_settings(pool, config)
        _finish_stopping(pool)
        adopting = any(find_process(pool, name) for name in ("master", *daemons))
        if adopting and (restart or read_settings(pool) != before):
            from minicondor.tools.lifecycle.shutdown import kill_daemons

            kill_daemons(pool)
        with _spawn_master(pool, config, environ) as master:
            # These are slow to import, and the master is meanwhile importing its own.
            from minicondor.tools.lifecycle.credentials import (
                make_key_and_tokens,
                make_tls_identity,
            )
            from minicondor.tools.lifecycle.readiness import Readiness

            make_tls_identity(pool)
            make_key_and_tokens(config, daemons)
            readiness = Readiness(pool, config, daemons)
        try:
            readiness.wait(lambda: master is None or master.is_alive(), warn)
        except BaseException:
            if not adopting:
                from minicondor.tools.lifecycle.shutdown import stop_pool

                # A master that is still importing has no record yet, and would be missed.
                while master and master.is_alive() and not find_process(pool, "master"):
                    master.join(0.01)
                stop_pool(pool)
            raise


def _finish_stopping(pool: PoolFolder) -> None:
    """A master that was told to stop may wait for minutes yet, and must not be taken for up."""
    master = find_process(pool, "master")
    if master and pool.stopping.exists() and pool.stopping.read_text() == str(master.pid):
        from minicondor.tools.lifecycle.shutdown import stop_pool
        from minicondor.tools.lifecycle.stop_progress import StopProgress

        stop_pool(pool, report=StopProgress(pool))


def make_pool_folder(pool: PoolFolder) -> None:
    try:
        # Root's pool serves other users, who must reach its sockets and their sandboxes.
        for folder in (pool.path, pool.run):
            _make_folder(folder, 0o755 if os.geteuid() == 0 else 0o700)
        owner = pool.run.stat().st_uid
    except OSError as error:
        text = f"cannot make the pool's folder {pool.path}: {error.strerror}"
        raise MinicondorError(f"{text}; choose another with --dir") from None
    if owner != os.geteuid():
        raise MinicondorError(f"the pool in {pool.path} is another user's; choose one with --dir")


def _make_folder(path: Path, mode: int) -> None:
    if not path.is_dir():
        path.mkdir(parents=True, exist_ok=True)
        path.chmod(mode)


def _make_folders(config: Config, daemons: list[str]) -> None:
    for knob in ("LOG", "SPOOL", *["EXECUTE"] * ("startd" in daemons)):
        try:
            _make_folder(config.path(knob), 0o700 if knob == "LOG" else 0o755)
        except OSError as error:
            problem = f"cannot make {knob}, {config.path(knob)}: {error.strerror}"
            raise config.error(knob, problem) from None
    # Release 0.1.0 let others read LOG. A LOG outside the pool's folder may serve other programs.
    if (log := config.path("LOG")).parent == config.path("MINICONDOR_POOL"):
        log.chmod(log.stat().st_mode & 0o7700)


def _config_file_setting(environ: Mapping[str, str]) -> dict[str, str]:
    """The main configuration file is saved as a setting, so later commands need no variable."""
    name = environ.get(CONFIG_VARIABLE, "")
    return {CONFIG_VARIABLE: os.path.abspath(name)} if os.path.isfile(name) else {}


def check_config(config: Config) -> list[str]:
    """Raise for a mistake, and return the warnings."""
    warnings = check_knobs(config)
    check_lists(config)
    _check_addresses(config)
    warnings += unmet_wishes(config)
    serves_users = {"collector", "schedd"} & set(config.daemon_list())
    if serves_users and (methods := server_methods(config)):
        from minicondor.logins.validation import login_warnings

        warnings += login_warnings(config, methods)
    return warnings


def _check_addresses(config: Config) -> None:
    for knob in ("COLLECTOR_HOST", "FLOCK_TO", "CCB_ADDRESS"):
        try:
            named = [Address.parse(word, COLLECTOR_PORT) for word in config.words(knob)]
        except MinicondorError as error:
            raise config.error(knob, f"{knob}: {error}") from None
        if knob == "COLLECTOR_HOST":
            collectors = named
        elif knob == "CCB_ADDRESS" and named not in ([], collectors):
            problem = "only the pool's own collector passes calls on; set it to $(COLLECTOR_HOST)"
            raise config.error(knob, f"CCB_ADDRESS: {problem}")


def _daemons_of(config: Config) -> list[str]:
    names = config.daemon_list()
    for name in names:
        if name not in ("master", "shared_port", "job_router", *MANAGED_DAEMONS):
            known = ", ".join(MANAGED_DAEMONS).upper()
            problem = f"DAEMON_LIST names {name.upper()}; minicondor has MASTER, {known}"
            raise config.error("DAEMON_LIST", problem)
    return [name for name in MANAGED_DAEMONS if name in names]


@contextlib.contextmanager
def _startup_lock(pool: PoolFolder) -> Iterator[None]:
    """One command at a time starts the pool, and tools meanwhile wait for its daemons."""
    with locked(pool.startup_lock):
        pool.refuse_if_elsewhere()
        replace_file(pool.host, os.uname().nodename, mode=0o644)
        marker = replace_locked(pool.starting, lambda file: fcntl.flock(file, fcntl.LOCK_EX))
        try:
            yield
        finally:
            os.close(marker)


@contextlib.contextmanager
def _spawn_master(
    pool: PoolFolder, config: Config, environ: Mapping[str, str]
) -> Iterator[threading.Thread | None]:
    """Unless one runs, start a master that waits for this block to end. Yields its reaper."""
    if find_process(pool, "master"):
        yield None
        return
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    with open(os.open(config.path("LOG") / log_file("master"), flags, 0o600), "ab") as log:
        process = subprocess.Popen(
            [*scope_prefix(config, environ), *daemons_command("master", pool.path)],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=environ,
            start_new_session=True,
        )
    assert process.stdin
    reaper = threading.Thread(target=process.wait, daemon=True)
    reaper.start()
    with contextlib.suppress(BrokenPipeError), process.stdin:
        yield reaper
        process.stdin.write(b"go")
