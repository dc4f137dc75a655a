"""minicondor up: start a pool, or whatever part of it is not running."""

import os
import shlex
import signal

from minicondor.config import PoolFolder, load_config
from minicondor.config.process_records import find_process
from minicondor.tools.cli import Arguments, Command, Flag, warn
from minicondor.tools.lifecycle.environment import with_gateway
from minicondor.tools.lifecycle.startup import start_pool
from minicondor.tools.pool.flags import DIR, SET, chosen_pool, chosen_settings, expect_no_words
from minicondor.tools.stop_signals import interruptible

COMMAND = Command(
    "minicondor up",
    summary="Start a pool, and return once it could run a job.",
    flags=[
        DIR,
        SET,
        Flag("u|nset", "forget what an earlier --set gave this knob", "KNOB"),
        Flag("c|edar", "also serve HTCondor's own tools and bindings, from now on"),
        Flag("f|oreground", "stay and show the logs; Ctrl-C stops the pool"),
    ],
    epilogue="On a running pool, new settings restart the daemons. Jobs carry on meanwhile.",
)


@COMMAND.main
def main(args: Arguments) -> int:
    expect_no_words(args)
    pool, settings = chosen_pool(args), chosen_settings(args)
    if "cedar" in args:
        settings = with_gateway(pool, settings)
    if "foreground" in args:
        return _run_in_foreground(pool, settings, args.values("unset"))
    _start(pool, settings, args.values("unset"))
    return 0


def _start(pool: PoolFolder, settings: dict[str, str], unset: list[str]) -> None:
    start_pool(pool, settings, warn, unset=unset)
    print(f"The pool in {pool.path} is up.")
    print_how_to_select(pool)


def print_how_to_select(pool: PoolFolder) -> None:
    if pool.path != PoolFolder.locate().path:
        print(f"To use it: export MINICONDOR_POOL={shlex.quote(os.fspath(pool.path))}")


def _run_in_foreground(pool: PoolFolder, settings: dict[str, str], unset: list[str]) -> int:
    from minicondor.tools.lifecycle.log_reader import LogReader, follow

    reader = LogReader(load_config(pool).path("LOG"), [], from_end=True)
    started = False
    try:
        with interruptible():
            _start(pool, settings, unset)
            started = True
            follow(reader, pool.is_running)
    except KeyboardInterrupt:
        if not started:  # start_pool has stopped what it began
            raise
        _stop(pool)
        return 0
    except BrokenPipeError:
        _stop(pool)
        raise
    # A master that was killed leaves its daemons for the next one to adopt.
    return 1 if any(find_process(pool, name) for name in ("schedd", "startd")) else 0


def _stop(pool: PoolFolder) -> None:
    from minicondor.tools.lifecycle.shutdown import stop_pool
    from minicondor.tools.lifecycle.stop_progress import StopProgress

    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stop_pool(pool, report=StopProgress(pool, "Ctrl-C"))
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        stop_pool(pool, fast=True)
