"""Whether `minicondor up` leaves a login session for a scope, against stand-ins for systemd."""

import os
from pathlib import Path

import pytest

from minicondor.config import Config
from minicondor.config.cgroup_limits import Cgroup
from minicondor.tools.lifecycle import systemd_scope

LOGIN = "/user.slice/user-1000.slice/session-3.scope"
DESKTOP = "/user.slice/user-1000.slice/user@1000.service/app.slice/terminal.scope"


@pytest.mark.parametrize(
    ("uid", "cgroup", "linger", "leaves"),
    [
        (1000, LOGIN, "no", False),
        (1000, LOGIN, "yes", True),
        (1000, DESKTOP, "no", True),
        (0, LOGIN, "no", True),
    ],
)
def test_no_scope_ends_sooner_than_the_session(uid, cgroup, linger, leaves, tmp_path, monkeypatch):
    for name, text in (("systemd-run", ""), ("loginctl", f"echo Linger={linger}")):
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setattr(os, "geteuid", lambda: uid)
    monkeypatch.setattr(systemd_scope, "own_cgroups", lambda: {"": Cgroup(str(tmp_path), cgroup)})
    prefix = systemd_scope.scope_prefix(Config(), {"PATH": str(tmp_path)})
    assert bool(prefix) == ("--property=TasksMax=infinity" in prefix) == leaves


def test_the_manuals_unit_limits_no_tasks_and_gives_jobs_their_vacate_time():
    manual = (Path(__file__).parents[2] / "docs" / "lab.md").read_text("utf-8")
    service = manual.partition("[Service]")[2].partition("[Install]")[0]
    unit = dict(line.split("=", 1) for line in service.splitlines() if "=" in line)
    assert unit["TasksMax"] == "infinity"
    patience = 60 * int(unit["TimeoutStopSec"].removesuffix("min"))
    assert patience > Config().real("SHUTDOWN_GRACEFUL_TIMEOUT")
