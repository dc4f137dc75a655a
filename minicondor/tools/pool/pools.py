"""minicondor pools: the pools that this user has running on this host."""

import json
import os
import shlex
import time

import psutil

from minicondor.config.pool_folder import PoolFolder
from minicondor.tools.cli import Arguments, Command, Flag
from minicondor.tools.views.table import Column, duration, print_lines, table

COMMAND = Command(
    "minicondor pools",
    summary="List your pools that run on this host, and your usual one if it is down.",
    flags=[Flag("j|son", "print a JSON list")],
)
_TITLE = "minicondor: "
"""Each process of a pool shows this, its name and the pool's folder in `ps`."""


@COMMAND.main
def main(args: Arguments) -> None:
    args.expect_no_words()
    started = _running()
    for pool in (PoolFolder.locate(), PoolFolder.locate({})):
        if os.path.isdir(pool.run):
            started.setdefault(str(pool.path), None)
    pools, selected = sorted(started), str(PoolFolder.locate().path)
    if "json" in args:
        rows = [
            {"dir": pool, "started": started[pool], "selected": pool == selected} for pool in pools
        ]
        print(json.dumps(rows, indent=2))
    elif not pools:
        print("You have no pool on this host. `minicondor up` starts one.")
    else:
        ages = {pool: duration(time.time() - at) if at else "down" for pool, at in started.items()}
        columns = [
            Column[str]("", -1, lambda pool: "*" * (pool == selected)),
            Column[str]("UP FOR", -11, ages.__getitem__),
            Column[str]("FOLDER", 0, shlex.quote),
        ]
        print_lines(table(columns, pools))
        print("\n* marks the one that tools use. To stop one: minicondor down --dir FOLDER")


def _running() -> dict[str, float | None]:
    """By folder, when its oldest process began. One whose master has died is listed too."""
    found: dict[str, float | None] = {}
    for process in psutil.process_iter(["cmdline", "uids", "create_time"]):
        title, uids = " ".join(process.info["cmdline"] or ()).rstrip(), process.info["uids"]
        if title.startswith(_TITLE) and uids and uids.real == os.getuid():
            folder = title.removeprefix(_TITLE).partition(" ")[2]
            began = process.info["create_time"]
            if os.path.isabs(folder):
                found[folder] = round(min(began, found.get(folder) or began), 2)
    return found
