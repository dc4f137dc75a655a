"""mc_userlog: how much of the time that jobs were given went into their results."""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeAlias

from minicondor.htcondor.selection import from_ids
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.jobs.logged_jobs import LoggedRun, logged_jobs
from minicondor.tools.views.table import Column, date, duration, print_lines, table

COMMAND = Command(
    "mc_userlog",
    usage="[FLAG ...] LOG ...",
    summary="Sum up the runs in job event logs, by host and by job. It needs no pool.",
    flags=[
        Flag("t|otal", "only the sums"),
        Flag("r|aw", "only the runs"),
        Flag("e|vict", "only runs that ended before their job did"),
        Flag("j", "only this cluster or job; may be repeated", takes="ID"),
        Flag("a|ll", "every job (the default)"),
        Flag("ho|stname", "name hosts, where the log does, instead of their addresses"),
    ],
    unsupported="debug",
)

Group: TypeAlias = tuple[str, list[LoggedRun]]


def _minutes(seconds: float) -> str:
    return duration(seconds)[:-3]


def _wall(runs: list[LoggedRun]) -> int:
    return sum(run.seconds for run in runs)


def _good(runs: list[LoggedRun]) -> int:
    return _wall([run for run in runs if run.is_completed])


def _cpu(runs: list[LoggedRun]) -> int:
    return sum(run.cpu_seconds for run in runs if run.is_completed)


def _average(runs: list[LoggedRun]) -> str:
    return _minutes(_wall(runs) / max(1, len(runs)))


def _percent(part: float, whole: float) -> str:
    return f"{100 * part / whole if whole else 0:.1f}%"


_TIMES = [
    Column[Group]("Wall Time", 9, lambda group: _minutes(_wall(group[1]))),
    Column[Group]("Good Time", 9, lambda group: _minutes(_good(group[1]))),
    Column[Group]("CPU Usage", 9, lambda group: _minutes(_cpu(group[1]))),
]
_RUNS = [
    Column[Group]("Job", -15, lambda group: group[1][0].job),
    Column[Group]("Host", -15, lambda group: group[0]),
    Column[Group]("Start Time", 11, lambda group: date(group[1][0].began)),
    Column[Group]("Evict Time", 11, lambda group: date(group[1][0].ended)),
    *_TIMES,
]
_SUMS = [
    Column[Group]("Host/Job", -15, lambda group: group[0]),
    *_TIMES,
    Column[Group]("Avg Alloc", 9, lambda group: _average(group[1])),
    Column[Group]("Avg Lost", 9, lambda g: _average([run for run in g[1] if not run.is_completed])),
    Column[Group]("Goodput", 7, lambda group: _percent(_good(group[1]), _wall(group[1]))),
    Column[Group]("Util.", 6, lambda group: _percent(_cpu(group[1]), _good(group[1]))),
]


@COMMAND.main
def main(args: Arguments) -> None:
    if not args.words:
        raise UsageError("name a job event log")
    only, wanted = args.one_of("total", "raw"), from_ids(args.values("j"))
    everything = args.one_of("all", "j") != "j"
    runs = [
        run
        for job in logged_jobs(args.words)
        for run in job.runs
        if run.ended and not (run.is_completed and "evict" in args)
        if everything or run.job in wanted.jobs or run.job.cluster in wanted.clusters
    ]
    runs.sort(key=lambda run: (run.job, run.began))

    def place(run: LoggedRun) -> str:
        return run.host if "hostname" in args else run.address

    if only != "total":
        print_lines(table(_RUNS, [(place(run), [run]) for run in runs]))
    if only != "raw":
        hosts, jobs = _grouped(runs, place), _grouped(runs, lambda run: str(run.job))
        heading, *rows, total = table(_SUMS, [*hosts, *jobs, ("Total", runs)])
        print_lines([""] * (only != "total"))
        print_lines([heading, "", *rows[: len(hosts)], "", *rows[len(hosts) :], "", total])


def _grouped(runs: list[LoggedRun], key: Callable[[LoggedRun], str]) -> list[Group]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return list(groups.items())
