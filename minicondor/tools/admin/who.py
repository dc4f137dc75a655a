"""mc_who: whose jobs are running on this host."""

from minicondor.classad import ClassAd
from minicondor.config import PoolFolder, load_config
from minicondor.config.process_records import LiveProcess, live_processes
from minicondor.htcondor.collector import Collector
from minicondor.htcondor.selection import all_of
from minicondor.tools.cli import Arguments, Command, Flag
from minicondor.tools.views.output import OUTPUT_FLAGS, Output
from minicondor.tools.views.table import Column, duration, print_lines, table
from minicondor.wire.address import Address
from minicondor.wire.collector import AdType, QueryAds
from minicondor.wire.gateway_address import LOOPBACK, ready_ad

COMMAND = Command(
    "mc_who",
    summary="Show whose jobs are running on this host, as its startd knows now.",
    flags=[
        Flag("d|aemons", "this host's daemons instead"),
        Flag("q|uickdaemons", "their states and process ids, as an ad"),
        Flag("sn|apshot", "every slot, also those with no job"),
        Flag("c|onstraint", "only slots for which EXPR is true; may be repeated", takes="EXPR"),
        Flag("li|mit", "at most N slots", takes="N"),
        *OUTPUT_FLAGS,
    ],
    unsupported="address allpids banner-format diagnostic jobs logdir ospool pid print-format "
    "startd statistics verbose wait-for-ready",
)

_SLOTS = [
    Column[ClassAd]("OWNER", -24, lambda slot: slot.text("RemoteOwner", "")),
    Column[ClassAd]("CLIENT", -16, lambda slot: slot.text("ClientMachine", "")),
    Column[ClassAd]("SLOT", 4, lambda s: s.text("Name", "").partition("@")[0].removeprefix("slot")),
    Column[ClassAd]("JOB", -7, lambda slot: slot.text("JobId", "")),
    Column[ClassAd]("RUNTIME", 10, lambda slot: duration(slot.real("TotalJobRunTime", 0))),
    Column[ClassAd]("ACTIVITY", 0, lambda slot: slot.text("Activity", "")),
]
_DAEMONS = [
    Column[LiveProcess]("Daemon", -10, lambda process: process.daemon.title()),
    Column[LiveProcess]("PID", 7, lambda process: process.pid),
    Column[LiveProcess]("Address", 0, lambda process: process.address),
]


@COMMAND.main
def main(args: Arguments) -> None:
    args.expect_no_words()
    output, pool = Output(args), PoolFolder.locate()
    if "quickdaemons" in args:
        args.excludes("quickdaemons", *(u.name for u in args.uses if u.name != "quickdaemons"))
        print(_ready_ad(pool).printOld())
        return
    if "daemons" in args:
        args.excludes("daemons", *(u.name for u in args.uses if u.name not in ("daemons", "wide")))
        print_lines(table(_DAEMONS, live_processes(pool)), output.width)
        return
    wanted = all_of(
        [*args.values("constraint"), None if "snapshot" in args else "JobId isnt undefined"]
    )
    limit, here = args.integer("limit", minimum=1), load_config(pool).text("FULL_HOSTNAME")
    request = QueryAds(AdType.SLOT, wanted, output.projection(), limit, direct=here)
    slots = Collector(pool).peer.ads(request)[0]
    if output:
        output.show(slots)
    elif slots:
        print_lines(table(_SLOTS, slots), output.width)


def _ready_ad(pool: PoolFolder) -> ClassAd:
    """`htcondor server status` looks the daemons up by the addresses that the gateway shows."""
    live = {process.daemon: process for process in live_processes(pool)}
    found = live.get("gateway")
    gateway = (
        Address.parse(found.address)._replace(host=LOOPBACK) if found and found.address else None
    )
    return ready_ad(load_config(pool), {name: each.pid for name, each in live.items()}, gateway)
