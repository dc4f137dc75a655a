"""The table of daemons, and the program that the `minicondor` command runs to start them."""

import sys

import trio

from minicondor.config import Config, PoolFolder

from .collector import collector
from .core.host import Host, Program
from .linux import families, spawner
from .master import master
from .negotiator import negotiator
from .schedd import schedd
from .shadow import shadow
from .startd import startd
from .starter import starter


async def gateway(host: Host, config: Config, brief: bytes) -> None:
    """Imported after the fork, so that a pool with no gateway spends nothing on it."""
    from .gateway.gateway import main

    await main(host, config, brief)


PROGRAMS = {
    "master": Program(master.main, spawns=True),
    "collector": Program(collector.main, serves_tools=True),
    "negotiator": Program(negotiator.main),
    "schedd": Program(schedd.main, serves_tools=True, spawns=True),
    "shadow": Program(shadow.main, listens=False),
    "startd": Program(startd.main, spawns=True),
    "starter": Program(starter.main),
    "gateway": Program(gateway, speaks_plainly=True),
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
