"""The schedd and the collector that a subcommand's flags select."""

from minicondor.htcondor.collector import Collector
from minicondor.htcondor.schedd import Schedd
from minicondor.tools.cli import Arguments
from minicondor.tools.pool.flags import chosen_pool
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd


def chosen_daemons(args: Arguments) -> tuple[Schedd, Collector]:
    elsewhere = [flag.name for flag in SCHEDD_FLAGS if flag.name in args]
    for name in elsewhere:
        args.one_of("dir", name)
    if elsewhere:
        return chosen_schedd(args), Collector(args.value("pool"))
    pool = chosen_pool(args)
    return Schedd(pool=pool), Collector(pool)
