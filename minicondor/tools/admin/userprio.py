"""mc_userprio: each submitter's priority and usage, and the groups' quotas."""

import time

from minicondor.classad import ClassAd
from minicondor.htcondor.collector import AdType, Collector
from minicondor.htcondor.selection import all_of
from minicondor.tools.cli import POOL_FLAG, Arguments, Command, Flag, UsageError, Use
from minicondor.tools.views.output import OUTPUT_FLAGS, Output
from minicondor.tools.views.table import Column, date, print_lines, table
from minicondor.wire.admin_commands import AdjustAccount, Administer

ACTIVE_WINDOW = 86400
_SETTERS = {
    "setfactor": ("factor", "priority factor"),
    "setprio": ("priority", "real priority"),
    "setfloor": ("floor", "floor"),
    "setceiling": ("ceiling", "ceiling"),
}

COMMAND = Command(
    "mc_userprio",
    summary="Show the submitters who have used the pool in the last day. Lower is better.",
    flags=[
        Flag("allusers", "also those who have not"),
        Flag("all", "every column"),
        Flag("most flat hierarchical", "the usual columns, each user beneath its group"),
        Flag("pr|iority", "the columns about priority"),
        Flag("u|sage", "the columns about usage"),
        Flag("q|uotas", "the groups and their quotas"),
        Flag("c|onstraint", "only those for whom EXPR is true", takes="EXPR"),
        *OUTPUT_FLAGS,
        Flag("setfactor", "set a priority factor; twice the factor, half the share", "USER N"),
        Flag("setprio", "set a real priority", takes="USER N"),
        Flag("setfloor", "serve this user first until it has N cores", takes="USER N"),
        Flag("setceil|ing", "give this user at most N cores; -1 lifts it", takes="USER N"),
        Flag("resetusage", "set a user's accumulated usage to zero", takes="USER"),
        Flag("resetall", "set everybody's accumulated usage to zero"),
        Flag("delete", "forget a user's account", takes="USER"),
        POOL_FLAG,
    ],
    unsupported="activefrom debug getreslist grouporder grouprollup inputfile legacy modular name "
    "negotiator order setaccum setbegin setlast",
)


def _number(heading: str, name: str, digits: int = 2, unit: int = 1) -> Column[ClassAd]:
    def cell(ad: ClassAd) -> str:
        value = ad.real(name)
        return "" if value is None or value < 0 else f"{value / unit:.{digits}f}"

    return Column(heading, len(heading) + 1, cell)


def _name(ad: ClassAd) -> str:
    is_member = not ad.boolean("IsAccountingGroup") and ad.text("AccountingGroup") != "<none>"
    return "  " * is_member + ad.text("Name", "")


_NAME = Column("User Name", -20, _name)
_EFFECTIVE = _number("Effective Priority", "Priority")
_FACTOR = _number("Factor", "PriorityFactor")
_IN_USE = _number("In Use", "WeightedResourcesUsed", 0)
_HOURS = _number("Total Hours", "WeightedAccumulatedUsage", 2, 3600)
_LAST = Column[ClassAd]("Last Used", 12, lambda ad: date(ad.real("LastUsageTime")))
_FIRST = Column[ClassAd]("First Used", 12, lambda ad: date(ad.real("BeginUsageTime")))
_SURPLUS = {True: "yes", False: "no", None: ""}
_QUOTA = [
    _number("Quota", "EffectiveQuota"),
    Column[ClassAd]("Surplus", 8, lambda ad: _SURPLUS[ad.boolean("AcceptSurplus")]),
]
_PRIORITY = [_EFFECTIVE, _number("Real Priority", "RealPriority"), _FACTOR]
_BOUNDS = [_number("Floor", "Floor", 0), _number("Ceiling", "Ceiling", 0)]
_VIEWS = {
    "most": [_EFFECTIVE, _FACTOR, _IN_USE, _HOURS, _LAST],
    "priority": _PRIORITY,
    "usage": [_IN_USE, _HOURS, _FIRST, _LAST],
    "quotas": [*_QUOTA, _IN_USE],
    "all": [*_PRIORITY, *_QUOTA, *_BOUNDS, _IN_USE, _HOURS, _FIRST, _LAST],
}


@COMMAND.main
def main(args: Arguments) -> int:
    args.expect_no_words("choose users with -constraint")
    output, collector = Output(args), Collector(args.value("pool"))
    if changes := [change for use in args.uses if (change := _change(use))]:
        for request, sentence in changes:
            print(sentence.format(collector.peer.call(Administer(None, request)).text))
        return 0
    ads = collector.query(AdType.Accounting, all_of(args.values("constraint")))
    ads = sorted((ad for ad in ads if "allusers" in args or _is_active(ad)), key=_sort_key)
    if output:
        output.show(ads)
        return 0
    views = [name for name in _VIEWS if name in args] or ["most"]
    if views == ["quotas"]:
        ads = [ad for ad in ads if ad.boolean("IsAccountingGroup")]
    columns = dict.fromkeys(column for name in views for column in _VIEWS[name])
    users = [ad for ad in ads if not ad.boolean("IsAccountingGroup")]
    print_lines(map(str.rstrip, table([_NAME, *columns], ads)), output.width)
    if views != ["quotas"]:
        print(f"Number of users: {len(users)}")
    return 0


def _change(use: Use) -> tuple[AdjustAccount, str] | None:
    """The request, and what to say when it is done."""
    if use.name in ("resetall", "resetusage"):
        request = AdjustAccount(next(iter(use.values), None), reset_usage=True)
        return request, "The accumulated usage of {} was reset"
    if use.name == "delete":
        return AdjustAccount(use.values[0], delete=True), "The account of {} was deleted"
    if use.name not in _SETTERS:
        return None
    (name, typed), (field, words) = use.values, _SETTERS[use.name]
    whole = field in ("floor", "ceiling")
    try:
        value = int(typed) if whole else float(typed)
        if not abs(value) < 2**53:
            raise ValueError(typed)
    except ValueError:
        raise UsageError(f"-{use.name} needs a {'whole ' * whole}number, not {typed!r}") from None
    setattr(request := AdjustAccount(name), field, value)
    return request, f"The {words} of {{}} was set to {value:g}"


def _is_active(ad: ClassAd) -> bool:
    is_waiting = ad.real("SubmitterShare", 0) > 0 or ad.real("WeightedResourcesUsed", 0) > 0
    used_lately = ad.real("LastUsageTime", 0) > time.time() - ACTIVE_WINDOW
    return is_waiting or used_lately or ad.boolean("IsAccountingGroup", False)


def _sort_key(ad: ClassAd) -> tuple[str, float, str]:
    name = ad.text("Name", "")
    group = name if ad.boolean("IsAccountingGroup") else ad.text("AccountingGroup", "")
    return group, ad.real("Priority", 0), name
