"""`minicondor compare`: read a workload, run it under each policy, and show the figures."""

import contextlib
import json
import sys
from collections import Counter
from pathlib import Path

from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import Collector
from minicondor.htcondor.schedd import Schedd
from minicondor.tools.cli import Arguments, UsageError
from minicondor.tools.pool.compare import COMMAND
from minicondor.tools.pool.flags import existing_pool
from minicondor.tools.sources import ads_in_file
from minicondor.tools.views.table import Column, printable, table
from minicondor.words import counted, rough_duration

from ..negotiator.policies.built_in import BUILT_IN
from ..negotiator.policies.loading import PolicyFailed
from .figures import Figures
from .history import from_ads, read_pool
from .model import run_on_model
from .on_daemons import NEGOTIATORS_OWN, run_on_daemons
from .plots import plot
from .swf import read_swf
from .workload import AMPLE_MEMORY, HostSize, Start, Workload, sample

MAX_HOSTS = 100_000
MAX_SAMPLE = 1_000_000
_SAMPLE_JOBS, _SAMPLE_HOSTS = 2000, [HostSize(8)] * 10


@COMMAND.main
def main(args: Arguments) -> int:
    policies = list(dict.fromkeys(args.values("policy") or BUILT_IN))
    if NEGOTIATORS_OWN in policies and "daemons" not in args:
        raise UsageError("the policy `default` needs --daemons; `user-priority` is close to it")
    workload, remarks = _fitted(_read(args), args)
    run = run_on_daemons if "daemons" in args else run_on_model
    results: dict[str, list[Start]] = {}
    errors: dict[str, str] = {}
    for name in policies:
        try:
            with contextlib.redirect_stdout(sys.stderr):  # a policy may print
                results[name] = run(workload, name)
        except PolicyFailed as error:
            errors[name] = str(error)
            print(printable(f"minicondor compare: {name} failed: {error}"), file=sys.stderr)
    cores = sum(host.cpus for host in workload.hosts)
    figures = {name: Figures.of(starts, cores) for name, starts in results.items()}
    if "json" in args:
        rows = {name: each._asdict() for name, each in figures.items()}
        sizes = {"jobs": len(workload.jobs), "hosts": len(workload.hosts), "cores": cores}
        print(json.dumps({**sizes, "remarks": remarks, "policies": rows, "errors": errors}))
    elif figures:
        print(_heading(workload), *remarks, "", *_table(figures), sep="\n")
    if results and (path := args.value("plots") or ("json" not in args and "comparison.svg")):
        try:
            Path(path).write_text(plot(results, cores), encoding="utf-8", errors="replace")
        except OSError as error:
            raise MinicondorError(f"cannot write {path}: {error.strerror}") from None
        print(f"\nThe plots are in {path}.", file=sys.stderr if "json" in args else sys.stdout)
    return int(bool(errors))


def _read(args: Arguments) -> Workload:
    if len(args.words) + ("history" in args) + ("ads" in args) > 1:
        raise UsageError("give one workload: an SWF file, --history or --ads FILE")
    if args.words:
        return read_swf(args.words[0])
    if "ads" in args:
        return from_ads(ads_in_file(args, "ads"))
    if "history" in args:
        pool = existing_pool(args)
        return read_pool(Schedd(pool=pool), Collector(pool))
    if (count := args.integer("jobs", minimum=1) or _SAMPLE_JOBS) > MAX_SAMPLE:
        raise UsageError(f"the sample workload has at most {MAX_SAMPLE} jobs")
    return sample(count, _hosts(args, _SAMPLE_HOSTS, _SAMPLE_HOSTS[0].cpus))


def _hosts(args: Arguments, known: list[HostSize], widest_job: int) -> list[HostSize]:
    count, cpus, memory = (args.integer(flag, minimum=1) for flag in ("hosts", "cpus", "memory"))
    if count and count > MAX_HOSTS:
        raise UsageError(f"a pool has at most {MAX_HOSTS} hosts")
    if count or not known:
        return [HostSize(cpus or widest_job, memory or AMPLE_MEMORY)] * (count or 1)
    return [HostSize(cpus or host.cpus, memory or host.memory) for host in known]


def _fitted(workload: Workload, args: Arguments) -> tuple[Workload, list[str]]:
    """With its hosts, and without the jobs that none of them could run."""
    if not (jobs := workload.jobs[: args.integer("jobs", minimum=1)]):
        raise MinicondorError("the workload has no job that ever ran")
    is_sample = not (args.words or "ads" in args or "history" in args)
    widest = max(job.cpus for job in jobs)
    hosts = workload.hosts if is_sample else _hosts(args, workload.hosts, widest)
    sizes = set(hosts)
    kept = [j for j in jobs if any(j.cpus <= h.cpus and j.memory <= h.memory for h in sizes)]
    if not kept:
        raise MinicondorError("no job fits on one host; raise --cpus or --memory")
    left_out = {
        "never ran, needed no slot, or lacked a time or a size": workload.unusable,
        "no one host could hold": len(jobs) - len(kept),
    }
    remarks = [f"Left out: {counted(n, 'job')} that {why}." for why, n in left_out.items() if n]
    return Workload(kept, hosts), remarks


def _heading(workload: Workload) -> str:
    sizes = Counter(host.cpus for host in workload.hosts)
    hosts = ", ".join(f"{count} x {cpus} cores" for cpus, count in sizes.items())
    users = len({job.user for job in workload.jobs})
    return f"{counted(len(workload.jobs), 'job')} of {counted(users, 'user')} on {hosts}"


def _table(figures: dict[str, Figures]) -> list[str]:
    columns: list[Column[str]] = [
        Column("Policy", -15, str),
        Column("Mean wait", 10, lambda name: rough_duration(figures[name].mean_wait)),
        Column("Median", 9, lambda name: rough_duration(figures[name].median_wait)),
        Column("95%", 9, lambda name: rough_duration(figures[name].wait_95)),
        Column("Longest", 9, lambda name: rough_duration(figures[name].longest_wait)),
        Column("Slowdown", 9, lambda name: f"{figures[name].mean_slowdown:.1f}"),
        Column("Utilisation", 12, lambda name: f"{figures[name].utilisation:.1%}"),
        Column("Fairness", 9, lambda name: f"{figures[name].fairness:.2f}"),
    ]
    return table(columns, figures)


if __name__ == "__main__":
    sys.exit(main())
