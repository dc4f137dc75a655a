"""Asking systemd for a cgroup of the pool's own."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from minicondor.config import Config
from minicondor.config.cgroup_limits import own_cgroups

_COMMAND_TIMEOUT = 5.0


def scope_prefix(config: Config, environ: Mapping[str, str]) -> list[str]:
    """What to put before the master's command, if anything.

    The pool moves to a new scope only from a login session. It stays in the cgroup of a service,
    a container, a batch job or a session that has limits. It also stays if a logout would end
    the new scope but not the session's own processes.
    """
    place, program = own_cgroups().get(""), shutil.which("systemd-run", path=environ.get("PATH"))
    if not (place and program and config.text("BASE_CGROUP")):
        return []
    in_session = place.name.startswith("/user.slice/") and place.name.endswith(".scope")
    if not in_session or _is_limited(place.path):
        return []
    user = ["--user"] if os.geteuid() else []
    if user and "/user@" not in place.name and not _lingers(environ):
        return []
    properties = "--property=Delegate=yes", "--property=TasksMax=infinity"
    prefix = [program, *user, "--scope", "--quiet", "--collect", *properties, "--"]
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        trial = [*prefix, "true"]
        subprocess.run(
            trial, env=environ, input=b"", capture_output=True, timeout=_COMMAND_TIMEOUT, check=True
        )
        return prefix
    return []


def _lingers(environ: Mapping[str, str]) -> bool:
    """Without lingering, systemd stops a user's own units after their last logout."""
    question = ["loginctl", "show-user", str(os.geteuid()), "--property=Linger"]
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        answer = subprocess.run(
            question, env=environ, input=b"", capture_output=True, timeout=_COMMAND_TIMEOUT
        )
        return answer.stdout.strip() == b"Linger=yes"
    return False


def _is_limited(cgroup: str) -> bool:
    files = (Path(cgroup, name) for name in ("memory.max", "cpu.max"))
    return any(file.exists() and not file.read_text().startswith("max") for file in files)
