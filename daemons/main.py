"""The program through which the `minicondor` command reaches the daemons' code."""

import sys

import trio

from minicondor.config import PoolFolder
from minicondor.tools.cli import run

from .linux import families, spawner
from .programs import PROGRAMS


def main(arguments: list[str]) -> int:
    match arguments:
        case ["master", folder]:
            spawner.start_master(PoolFolder(folder), PROGRAMS)
        case ["spawner", folder]:
            spawner.replace_spawner(PoolFolder(folder), PROGRAMS)
        case ["sweep", folder]:
            trio.run(families.clear_all, PoolFolder(folder))
        case ["hunt", first, end, workers]:
            from .simulation.hunt import hunt

            return run(lambda: hunt(range(int(first), int(end)), int(workers)))
        case ["replay", seed, detail]:
            from .simulation.hunt import replay

            return run(lambda: replay(int(seed), verbose=detail == "verbose"))
        case _:
            sys.exit("The `minicondor` command runs this program; see `minicondor --help`.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
