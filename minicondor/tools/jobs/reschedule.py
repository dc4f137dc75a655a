"""mc_reschedule: ask for a negotiation cycle now."""

from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import AdType, Collector, DaemonType
from minicondor.htcondor.daemon_client import LOCATION
from minicondor.htcondor.schedd import Schedd
from minicondor.htcondor.selection import all_of
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd

COMMAND = Command(
    "mc_reschedule",
    usage="[FLAG ...] [HOST | <HOST:PORT> ...]",
    summary="Have a schedd ask for a negotiation cycle. A new job or a free slot does that too.",
    flags=[
        *SCHEDD_FLAGS,
        Flag("al|l", "every schedd of the pool"),
        Flag("c|onstraint", "every schedd for which EXPR is true", takes="EXPR"),
    ],
    unsupported="debug",
)


@COMMAND.main
def main(args: Arguments) -> None:
    for name, schedd in _schedds(args):
        schedd.reschedule()
        print(f'Sent "Reschedule" command to {name}')


def _schedds(args: Arguments) -> list[tuple[str, Schedd]]:
    named = [*args.words, *args.values("name"), *args.values("addr")]
    if not ((by := args.one_of("all", "constraint")) or named):
        return [("local schedd", chosen_schedd(args))]
    if by and named:
        raise UsageError(f"-{by} chooses the schedds, so {named[0]} cannot be named too")
    collector = Collector(args.value("pool"))
    places = [
        {"MyAddress": name}
        if name.startswith("<") or name in args.values("addr")
        else dict(collector.locate(DaemonType.Schedd, name))
        for name in named
    ]
    if by:
        wanted = all_of(args.values("constraint"))
        places += map(dict, collector.query(AdType.Schedd, wanted, LOCATION))
    if not places:
        raise MinicondorError("no schedd matches")
    return [(f"schedd {each.get('Name', each['MyAddress'])}", Schedd(each)) for each in places]
