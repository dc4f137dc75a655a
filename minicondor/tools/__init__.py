"""The command-line tools. Each folder's `__init__` names its files.

    jobs/        mc_submit, mc_q, mc_rm and the other tools for jobs
    admin/       mc_status, mc_userprio, mc_drain and the other tools for the pool
    tokens/      the mc_token_ tools, and mc_ping
    annex/       mc_annex
    mpi/         mc_mpirun
    pool/        the `minicondor` command, with a module for each subcommand

They share:

    lifecycle/   starting and stopping a pool
    glidein/     the factory that submits pilots to another batch system
    views/       ads as tables and text
    sources      which schedd to ask, or which file of ads to read
    cli          flags, help and errors
    stop_signals Ctrl-C and its kin, for tools that must clean up

A tool imports what it seldom needs inside a function, so that it starts quickly.
"""

import gc
import os
import sys
from types import TracebackType


def _quiet_on_ctrl_c(
    kind: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    # Python 3.11 wraps an interrupt that comes while it builds a class.
    if not any(isinstance(each, KeyboardInterrupt) for each in (error, error.__cause__)):
        sys.__excepthook__(kind, error, traceback)


# `cli.run` handles Ctrl-C, but a tool's imports come before it. Other programs are left alone.
_program = os.path.basename(sys.argv[0])
if "." not in _program and _program.startswith(("mc_", "condor_", "minicondor")):
    sys.excepthook = _quiet_on_ctrl_c
    gc.set_threshold(100_000)  # importing makes many objects, and next to no garbage
