"""mc_status: the slots and daemons of a pool."""

from typing import NamedTuple

from minicondor.classad import ClassAd, quote
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import AdType, Collector
from minicondor.htcondor.selection import all_of, name_or_host
from minicondor.tools.cli import POOL_FLAG, Arguments, Command, Flag, UsageError
from minicondor.tools.sources import ads_in_file
from minicondor.tools.views import status_tables
from minicondor.tools.views.autoformat import Field
from minicondor.tools.views.output import OUTPUT_FLAGS, Output
from minicondor.tools.views.table import print_lines, table
from minicondor.wire.collector import AdType as MyType
from minicondor.wire.collector import QueryAds


class Subject(NamedTuple):
    flag: Flag
    ad_type: AdType | str
    view: status_tables.View


_SLOTS = Subject(Flag("slot startd", "slots (the default)"), MyType.SLOT, status_tables.SLOTS)
_SUBJECTS = {
    subject.flag.name: subject
    for subject in (
        _SLOTS,
        Subject(Flag("sc|hedd", "schedds"), MyType.SCHEDD, status_tables.SCHEDDS),
        Subject(
            Flag("subm|itters", "users who have jobs"), MyType.SUBMITTER, status_tables.SUBMITTERS
        ),
        Subject(Flag("m|aster", "masters"), MyType.MASTER, status_tables.MASTERS),
        Subject(Flag("n|egotiator", "negotiators"), MyType.NEGOTIATOR, status_tables.NEGOTIATORS),
        Subject(Flag("col|lector", "collectors"), MyType.COLLECTOR, status_tables.COLLECTORS),
        Subject(
            Flag("generic", "ads that tools have advertised"), AdType.Generic, status_tables.ANY
        ),
        Subject(Flag("an|y", "ads of every type"), AdType.Any, status_tables.ANY),
    )
}
_SLOT_VIEWS = {
    "compact": status_tables.COMPACT,
    "state": status_tables.STATE,
    "server": status_tables.SERVER,
    "claimed": status_tables.CLAIMED,
    "offline": status_tables.OFFLINE,
}
_SLOT_FILTERS = {
    "available": 'State == "Unclaimed" && Cpus > 0',
    "claimed": 'State == "Claimed"',
    "offline": "Offline",
    "gpus": "GPUs > 0",
    "compact": "DynamicSlot =!= true",
}

COMMAND = Command(
    "mc_status",
    usage="[FLAG ...] [NAME | HOST ...]",
    summary="Show the slots of the pool, or its daemons.",
    flags=[
        Flag("con|straint", "only ads for which EXPR is true; may be repeated", takes="EXPR"),
        Flag("av|ailable", "slots that could take a job"),
        Flag("cl|aimed", "claimed slots, and who has them"),
        Flag("off|line", "hosts that were turned off: why, by whom and when"),
        Flag("gpus", "slots that have GPUs"),
        Flag("annex annex-name", "the slots of this annex", takes="NAME"),
        Flag("com|pact", "a row for each machine"),
        Flag("state", "how long each slot has been in its state"),
        Flag("server", "each slot's memory and disk"),
        *(subject.flag for subject in _SUBJECTS.values()),
        Flag("r|un", "how many jobs each schedd is running"),
        Flag("subsystem", "ads whose MyType is TYPE", takes="TYPE"),
        Flag("t|otal totals", "only the totals"),
        Flag("so|rt", "sort by EXPR first; may be repeated", takes="EXPR"),
        Flag("li|mit", "at most N ads", takes="N"),
        *OUTPUT_FLAGS,
        Flag("target", "evaluate -af and -format against the ad in FILE", takes="FILE"),
        POOL_FLAG,
        Flag("dir|ect", "only the daemon on this host, which is asked for fresh ads", takes="NAME"),
        Flag("ads", "read ads from a file instead", takes="FILE", modifiers="FORM"),
    ],
    unsupported="absent accounting annex-slots ckptsrvr cod data debug defrag "
    "diagnose expert grid java license merge natural print-format statistics storage vm",
)


@COMMAND.main
def main(args: Arguments) -> None:
    output = Output(args, next(iter(ads_in_file(args, "target")), None))
    ad_type, view = _subject(args)
    keys = [Field(text) for text in args.values("sort") if text != "no"]
    projection = output.projection() if output else None
    if projection:
        projection = [*projection, "Name", "Machine", *(n for k in keys for n in k.attributes())]
    ads = _query(args, ad_type, _constraint(args), projection)
    if not ads and "constraint" not in args and "direct" not in args:
        _check_hosts(args)
    ads.sort(
        key=lambda ad: ([_sort_key(key.value(ad)) for key in keys], status_tables.natural_order(ad))
    )
    ads = ads[: args.integer("limit", minimum=0)]
    if output:
        output.show(ads)
    elif ads:
        print_lines(_lines(args, view, ads), output.width)


def _subject(args: Arguments) -> tuple[AdType | str, status_tables.View]:
    chosen = args.one_of(*_SUBJECTS, "subsystem")
    slot_flags = [flag for flag in (*_SLOT_VIEWS, *_SLOT_FILTERS) if flag in args]
    if slot_flags and ("run" in args or chosen not in (None, "slot")):
        raise UsageError(
            f"-{slot_flags[0]} is about slots, so it cannot go with -{chosen or 'run'}"
        )
    if "run" in args:
        if chosen not in (None, "schedd"):
            raise UsageError(f"-run is about schedds, so it cannot go with -{chosen}")
        return MyType.SCHEDD, status_tables.SCHEDD_ACTIVITY
    if my_type := args.value("subsystem"):
        return my_type, status_tables.ANY
    subject = _SUBJECTS[chosen or "slot"]
    views = (view for flag, view in _SLOT_VIEWS.items() if flag in args)
    return subject.ad_type, next(views, subject.view)


def _constraint(args: Arguments) -> str | None:
    names = [name_or_host(name) for name in args.words]
    filters = [test for flag, test in _SLOT_FILTERS.items() if flag in args]
    filters += [f"AnnexName == {quote(name)}" for name in args.values("annex")]
    return all_of([*args.values("constraint"), *filters, " || ".join(names) or None])


def _query(
    args: Arguments, ad_type: AdType | str, constraint: str | None, projection: list[str] | None
) -> list[ClassAd]:
    if args.one_of("ads", "direct") == "direct":
        if not isinstance(ad_type, str):
            raise UsageError("-direct asks one daemon, so it cannot go with -any or -generic")
        request = QueryAds(ad_type, constraint, projection, direct=args.value("direct"))
        return Collector(args.value("pool")).peer.ads(request)[0]
    if args.one_of("ads", "pool") != "ads":
        return Collector(args.value("pool")).query(ad_type, constraint, projection)
    if isinstance(ad_type, str):
        constraint = all_of([constraint, f"MyType is undefined || MyType == {quote(ad_type)}"])
    return ads_in_file(args, "ads", constraint)


def _check_hosts(args: Arguments) -> None:
    """A slot may come and go, but a host that no ad mentions is a mistake."""
    for host in (word for word in args.words if "@" not in word):
        mentions = name_or_host(host)
        if not _query(args, AdType.Any, mentions, ["Name"]):
            raise MinicondorError(f"mc_status: unknown host {host}")


def _sort_key(value: object) -> tuple[int, float, str]:
    """Numbers, then strings, then the rest."""
    if isinstance(value, int | float):
        return 0, value, ""
    return (1, 0, value.lower()) if isinstance(value, str) else (2, 0, "")


def _lines(args: Arguments, view: status_tables.View, ads: list[ClassAd]) -> list[str]:
    rows = ads
    if view is status_tables.COMPACT:
        machines = {ad.text("Machine") for ad in ads}
        dynamic = _query(args, MyType.SLOT, "DynamicSlot", None)
        dynamic = [slot for slot in dynamic if slot.text("Machine") in machines]
        rows, ads = status_tables.roll_up(ads, dynamic), ads + dynamic
    if view is status_tables.OFFLINE:
        rows = list({ad.text("Machine"): ad for ad in ads}.values())
    totals = view.totals.lines(ads) if view.totals else []
    if "total" in args:
        return totals
    heading, *lines = table(view.columns, rows)
    has_notices = view is status_tables.SLOTS or view is status_tables.SERVER
    return [heading, "", *lines, *totals, *(status_tables.notices(ads) if has_notices else [])]
