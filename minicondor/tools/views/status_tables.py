"""mc_status's tables: slots, machines and daemons, and the totals beneath them."""

import re
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.tools.views.table import Column, date, duration, printable, table

Group = list[ClassAd]


class Totals(NamedTuple):
    """Sums for each group of ads, then for all."""

    group: Callable[[ClassAd], str]
    columns: list[Column[Group]]

    def lines(self, ads: Sequence[ClassAd]) -> list[str]:
        groups: dict[str, Group] = {}
        for ad in ads:
            groups.setdefault(self.group(ad), []).append(ad)
        labelled = [*sorted(groups.items(), key=lambda item: item[0]), ("Total", list(ads))]
        width = max(14, *(len(label) for label in groups))
        heading, *rows = table(self.columns, [group for _, group in labelled])
        *parts, total = (
            label.rjust(width) + (row if label else "")
            for (label, _), row in zip(labelled, rows, strict=True)
        )
        return ["", " " * width + heading, "", *parts, *([""] if any(groups) else []), total]


class View(NamedTuple):
    columns: list[Column[ClassAd]]
    totals: Totals | None = None


def natural_order(ad: ClassAd) -> list[str | int]:
    """By machine and then by name, so that slot2 comes before slot10."""
    name = ad.text("Name", "").partition("@")[0]
    words = re.split(r"([0-9]{1,18})", f"{ad.text('Machine', '')} {name}".lower())
    return [int(word) if place % 2 else word for place, word in enumerate(words)]


def _text(heading: str, width: int, name: str = "") -> Column[ClassAd]:
    return Column(heading, width, lambda ad: ad.text(name or heading, ""))


def _number(heading: str, width: int, name: str = "") -> Column[ClassAd]:
    return Column(heading, width, lambda ad: ad.integer(name or heading, 0))


def _real(heading: str, width: int, name: str, digits: int, unit: int = 1) -> Column[ClassAd]:
    return Column(heading, width, lambda ad: f"{ad.real(name, 0) / unit:.{digits}f}")


def _since(heading: str, width: int, name: str) -> Column[ClassAd]:
    return Column(heading, width, lambda ad: duration(time.time() - ad.real(name, time.time())))


def _sum(heading: str, width: int, name: str = "") -> Column[Group]:
    return Column(heading, width, lambda ads: sum(ad.integer(name or heading, 0) for ad in ads))


def _in_state(heading: str, width: int, state: str = "") -> Column[Group]:
    return Column(heading, width, lambda ads: sum(_state(ad) == (state or heading) for ad in ads))


def _state(slot: ClassAd) -> str:
    idle_backfill = slot.boolean("BackfillSlot") and slot.text("State") == "Unclaimed"
    return "BkIdle" if idle_backfill else slot.text("State", "")


def _system(slot: ClassAd) -> str:
    return f"{slot.text('Arch', '')}/{slot.text('OpSys', '')}"


def _platform(slot: ClassAd) -> str:
    arch = slot.text("Arch", "")
    return f"{'x64' if arch == 'X86_64' else arch}/{slot.text('OpSysAndVer') or slot.text('OpSys')}"


def _version(daemon: ClassAd) -> str:
    return [*daemon.text("CondorVersion", "").split()[1:], ""][0]


def _load(slot: ClassAd) -> float:
    return slot.real("CondorLoadAvg", slot.real("LoadAvg", 0))


def _mean_load(slots: Group) -> str:
    return f"{sum(map(_load, slots)) / len(slots):.3f}"


def _is_off(slot: ClassAd) -> bool:
    return slot.boolean("Offline", False) and slot.text("State") == "Drained"


def notices(slots: Sequence[ClassAd]) -> list[str]:
    """A line for each host that starts no jobs, to say why."""
    lines = {}
    for slot in slots:
        machine = slot.text("Machine", "")
        for prefix, what in (("Drain", "drained"), ("Offline", "offline")):
            if reason := slot.text(f"{prefix}Reason"):
                signed = (
                    f"{slot.text(f'{prefix}Author')}, {date(slot.real(f'{prefix}Time')).strip()}"
                )
                lines[machine, what] = f"{machine} is {what}: {reason} ({signed})"
        if fault := slot.text("OutOfOrderReason"):
            lines[machine, ""] = f"{machine} is out of order: {fault}"
        elif limit := slot.text("JobLimitReason"):
            lines[machine, ""] = f"{machine} takes no more jobs: {limit}"
    return ["", *map(printable, lines.values())] if lines else []


def roll_up(slots: Sequence[ClassAd], dynamic: Sequence[ClassAd]) -> list[ClassAd]:
    """One ad for each machine, with the sums that the compact table shows."""
    machines: dict[str, Group] = {}
    for slot in (*slots, *dynamic):
        machines.setdefault(slot.text("Machine", ""), []).append(slot)
    return [_machine(group) for group in machines.values()]


def _machine(slots: Group) -> ClassAd:
    machine = slots[0].copy()
    free = [slot for slot in slots if slot.text("State") == "Unclaimed"]
    parts = [slot for slot in slots if not slot.boolean("PartitionableSlot")]
    usable = [*parts, *(slot for slot in slots if slot.integer("Cpus") and slot not in parts)]
    states = {slot.text("State", "?")[:1] for slot in usable or slots}
    activities = {slot.text("Activity", "?")[:1].lower() for slot in usable or slots}
    machine.update(
        Slots=len(parts),
        FreeCpus=sum(slot.integer("Cpus", 0) for slot in free),
        FreeMemory=sum(slot.integer("Memory", 0) for slot in free),
        LoadPerCpu=machine.real("TotalLoadAvg", 0) / (machine.real("TotalCpus") or 1),
        ST="".join(seen.pop() if len(seen) == 1 else "*" for seen in (states, activities)),
        LargestSlot=max((slot.integer("Memory", 0) for slot in parts), default=0),
    )
    return machine


_LOAD = Column[ClassAd]("LoadAv", 6, lambda slot: f"{_load(slot):.3f}")
_MACHINES = Column[Group]("Machines", 9, len)
_STATES = [
    Column[Group]("Total", 6, len),
    *(_in_state(state, 5) for state in ("Owner", "Claimed", "Unclaimed", "Matched", "Preempting")),
    _in_state("Drain", 6, "Drained"),
    _in_state("Backfill", 8),
    _in_state("BkIdle", 6),
]
_PLACE = [_text("Name", -17), _text("OpSys", -11), _text("Arch", -6), _LOAD]

SLOTS = View(
    [
        *(_text("Name", -18), _text("OpSys", -10), _text("Arch", -6)),
        Column("State", -9, lambda ad: "Offline" if _is_off(ad) else ad.text("State", "")),
        *(_text("Activity", -8), _LOAD, _number("Mem ", 4, "Memory")),
        _since("ActvtyTime", 11, "EnteredCurrentActivity"),
    ],
    Totals(_system, _STATES),
)
OFFLINE = View(
    [
        _text("Machine", -18),
        Column("Jobs", -9, lambda ad: "gone" if ad.text("Activity") == "Idle" else "finishing"),
        Column("Since", -11, lambda ad: date(ad.real("OfflineTime"))),
        *(_text("By", -12, "OfflineAuthor"), _text("Reason", 0, "OfflineReason")),
    ]
)
CLAIMED = View(
    [*_PLACE, _text("RemoteUser", -20), _text("ClientMachine", -16)],
    Totals(
        _system,
        [
            _MACHINES,
            _sum("MIPS", 12),
            _sum("KFLOPS", 12),
            Column("  AvgLoadAvg", 0, lambda slots: f"  {_mean_load(slots)}"),
        ],
    ),
)
STATE = View(
    [
        *(_text("Name", -17), _number("Cpu", 3, "Cpus"), _number("Mem ", 5, "Memory"), _LOAD),
        Column("KbdIdle   ", 11, lambda slot: duration(slot.real("KeyboardIdle", 0))),
        *(_text("State", -9), _since("StateTime ", 12, "EnteredCurrentState")),
        *(_text("Activ", -5, "Activity"), _since("ActvtyTime", 12, "EnteredCurrentActivity")),
    ],
    Totals(lambda slot: slot.text("Activity", ""), _STATES),
)
SERVER = View(
    [*_PLACE, _number("Memory  ", 8, "Memory"), _number("Disk     ", 9, "Disk")],
    Totals(_system, [_MACHINES, _sum("Memory", 11), _sum("Disk", 11)]),
)
COMPACT = View(
    [
        *(_text("Machine", -12), Column("Platform", -12, _platform), _number("Slots", 5)),
        *(_number("Cpus", 4, "TotalCpus"), _number("Gpus", 4, "TotalGPUs")),
        *(_real("TotalGb", 8, "TotalMemory", 2, 1024), _number("FreCpu", 6, "FreeCpus")),
        *(_real("FreeGb ", 8, "FreeMemory", 2, 1024), _real("CpuLoad", 7, "LoadPerCpu", 2)),
        *(_text("ST", -2), _real("Jobs/Min", 8, "RecentJobStarts", 2, 20)),
        _real("MaxSlotGb", 9, "LargestSlot", 2, 1024),
    ],
    Totals(_platform, _STATES),
)
SCHEDDS = View(
    [
        *(_text("Name", -15), _text("Machine", -12)),
        *(_number(f"{s}Jobs", 10, f"Total{s}Jobs") for s in ("Running", "Idle", "Held")),
    ],
    Totals(lambda ad: "", [_sum(f"Total{s}Jobs", 18) for s in ("Running", "Idle", "Held")]),
)
SCHEDD_ACTIVITY = View(
    [
        *(_text("Name", -15), _number("TotalJobs", 9, "TotalJobAds")),
        _number("Shadows", 7, "ShadowsRunning"),
        _number("ActiveDAGs", 10, "TotalSchedulerJobsRunning"),
        _number("IdleDAGs", 8, "TotalSchedulerJobsIdle"),
        _number("RcntDone", 8, "RecentJobsCompleted"),
        _number("RcntStart", 9, "RecentJobsStarted"),
    ]
)
SUBMITTERS = View(
    [
        *(_text("Name", -15), _text("Machine", -12)),
        *(_number(f"{state}Jobs", 10) for state in ("Running", "Idle", "Held")),
    ],
    Totals(
        lambda submitter: submitter.text("Name", ""),
        [_sum(f"{state}Jobs", 10) for state in ("Running", "Idle", "Held")],
    ),
)
MASTERS = View(
    [
        *(_text("Name", -14), Column("Version", -14, _version), _number("Cpus", 4, "DetectedCpus")),
        Column("Memory  ", 10, lambda ad: f"{ad.real('DetectedMemory', 0) / 1024:.1f} GB"),
        _since("Uptime    ", 13, "DaemonStartTime"),
    ]
)
NEGOTIATORS = View(
    [
        _text("Name", -14),
        Column("LastCycleEnd", 12, lambda ad: date(ad.real("LastNegotiationCycleEnd0"))),
        *(
            _number(heading, width, f"LastNegotiationCycle{name}0")
            for heading, width, name in (
                ("(Sec)", 5, "Duration"),
                ("Slots", 7, "TotalSlots"),
                ("Submitrs", 8, "ActiveSubmitterCount"),
                ("Schedds", 7, "NumSchedulers"),
                ("Jobs", 7, "NumIdleJobs"),
                ("Matches", 7, "Matches"),
                ("Rejections", 10, "Rejections"),
            )
        ),
    ]
)
COLLECTORS = View(
    [
        *(_text("Name", -18), _text("Machine", -18)),
        *(_number(name, 8) for name in ("RunningJobs", "IdleJobs", "HostsTotal")),
    ]
)
ANY = View(
    [
        _text("MyType", -18),
        Column("TargetType", -18, lambda ad: ad.text("TargetType") or "None"),
        _text("Name", -41),
    ]
)
