"""The table of daemons, and the program that the `minicondor` command runs to start them."""

import sys

import trio

from minicondor.config import PoolFolder

from .collector import collector
from .core.host import Program
from .linux import families, spawner
from .master import master
from .negotiator import negotiator
from .schedd import schedd
from .shadow import shadow
from .startd import startd
from .starter import starter

PROGRAMS = {
    "master": Program(master.main, spawns=True),
    "collector": Program(collector.main, serves_tools=True),
    "negotiator": Program(negotiator.main),
    "schedd": Program(schedd.main, serves_tools=True, spawns=True),
    "shadow": Program(shadow.main, listens=False),
    "startd": Program(startd.main, spawns=True),
    "starter": Program(starter.main),
}


def main(arguments: list[str]) -> int:
    match arguments:
        case ["master", folder]:
            spawner.start_master(PoolFolder(folder), PROGRAMS)
        case ["spawner", folder]:
            spawner.replace_spawner(PoolFolder(folder), PROGRAMS)
        case ["sweep", folder]:
            trio.run(families.clear_all, PoolFolder(folder))
        case _:
            sys.exit("The `minicondor` command runs this program; see `minicondor --help`.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
