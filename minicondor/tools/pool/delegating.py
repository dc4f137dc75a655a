"""Asking systemd for a cgroup of the pool's own."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from minicondor.config import Config
from minicondor.config.own_cgroup import own_places

_PATIENCE = 5.0


def scope_prefix(config: Config, environ: Mapping[str, str]) -> list[str]:
    """What to put before the master's command, if anything.

    Only a login session is left for a scope. In a service, a container or a batch job, or under
    a limit of the session's own, the pool stays where it was put.
    """
    place, program = own_places().get(""), shutil.which("systemd-run", path=environ.get("PATH"))
    if not (place and program and config.text("BASE_CGROUP")):
        return []
    in_session = place.name.startswith("/user.slice/") and place.name.endswith(".scope")
    if not in_session or _is_limited(place.path):
        return []
    user = ["--user"] if os.geteuid() else []
    prefix = [program, *user, "--scope", "--quiet", "--collect", "--property=Delegate=yes", "--"]
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        trial = [*prefix, "true"]
        subprocess.run(
            trial, env=environ, input=b"", capture_output=True, timeout=_PATIENCE, check=True
        )
        return prefix
    return []


def _is_limited(cgroup: str) -> bool:
    files = (Path(cgroup, name) for name in ("memory.max", "cpu.max"))
    return any(file.exists() and not file.read_text().startswith("max") for file in files)
