"""The command-line tools, one module each.

`mc_X` is the module X, but for those that come in families:

    act           mc_rm, mc_hold, mc_release, mc_suspend, mc_continue, mc_vacate_job
    administer    mc_drain, mc_off, mc_on, mc_restart, mc_reconfig
    tokens/       the mc_token_ commands, and mc_ping
    pool/         the `minicondor` command

They stand on `cli` (flags and errors), `sources` (whom to ask) and `views/` (ads as text).
`analyze` is part of mc_q, `hopeless` of mc_submit, and `job_shell` of mc_submit and mc_ssh_to_job;
`wait_notices` is part of mc_wait, and `glidein/` is the factory behind `minicondor glidein`.
"""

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
