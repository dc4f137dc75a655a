"""minicondor ps: the processes of a pool on this host."""

import contextlib
import json
import sys
import time
from typing import Any

import psutil

from minicondor.config.process_records import LiveProcess, live_processes
from minicondor.tools.cli import Arguments, Command, Flag
from minicondor.tools.pool.flags import DIR, chosen_pool, expect_no_words
from minicondor.words import rough_duration

COMMAND = Command(
    "minicondor ps",
    summary="List the pool's processes on this host, other than jobs.",
    flags=[DIR, Flag("j|son", "print a JSON list")],
)
_ORDER = (
    "master",
    "spawner",
    "collector",
    "negotiator",
    "schedd",
    "shadow",
    "gridmanager",
    "job_router",
    "event_publisher",
    "public_files",
    "startd",
    "watchdog",
    "starter",
)


@COMMAND.main
def main(args: Arguments) -> int:
    expect_no_words(args)
    pool, rows = chosen_pool(args), []
    pool.refuse_if_elsewhere()
    for process in sorted(live_processes(pool), key=_sort_key):
        with contextlib.suppress(psutil.NoSuchProcess):
            rows.append(_row(process))
    if "json" in args:
        print(json.dumps(rows, indent=2))
    elif not rows:
        print(f"no pool is running in {pool.path}\n{pool.how_to_start()}", file=sys.stderr)
        return 1
    else:
        print(f"{'PROCESS':22}{'PID':>8}  {'STATE':10}{'UP':>8}  ADDRESS")
        for row in rows:
            up = rough_duration(time.time() - row["started"])
            line = f"{row['name']:22}{row['pid']:8}  {row['state']:10}{up:>8}  {row['address']}"
            print(line.rstrip())
    return 0


def _sort_key(process: LiveProcess) -> tuple[int, int]:
    return _ORDER.index(process.daemon) if process.daemon in _ORDER else len(_ORDER), process.pid


def _row(process: LiveProcess) -> dict[str, Any]:
    seen = psutil.Process(process.pid)
    return {
        "daemon": process.daemon,
        "name": process.name,
        "pid": process.pid,
        "address": process.address,
        "state": seen.status(),
        "started": round(seen.create_time(), 2),
    }
