"""A report as text that fits one screen."""

import os
import textwrap
from collections.abc import Callable, Iterator

from minicondor.sweeps.report import FailedJob, Group, Report, Usage
from minicondor.words import counted, rough_duration

MAX_GROUPS, JOBS_PER_GROUP, WIDTH = 4, 3, 100


def counts_line(report: Report) -> str:
    counts = {
        "succeeded": report.succeeded,
        "failed": report.failed,
        "running": report.running,
        "waiting": report.waiting,
        "held": report.held,
        "not run": report.not_run,
    }
    parts = [f"{count:,} {word}" for word, count in counts.items() if count or word == "succeeded"]
    return f"{counted(report.total, report.unit)}: {', '.join(parts)}"


def report_lines(report: Report, target: str, *, whole: bool) -> Iterator[str]:
    yield f"{report.title}, {counts_line(report)}"
    groups = report.groups if whole else report.groups[:MAX_GROUPS]
    for group in groups:
        yield ""
        yield from _group(group, report.unit, None if whole else JOBS_PER_GROUP)
    if others := report.groups[len(groups) :]:
        count = counted(sum(len(group.jobs) for group in others), report.unit)
        yield from (
            "",
            f"{count} failed in {counted(len(others), 'other way')}; --all shows them.",
        )
    if report.seconds or report.memory_mb:
        yield ""
    if usage := report.seconds:
        fits = f"; try allowed_execute_duration = {usage.fits:.0f}" if usage.fits else ""
        yield f"Time    {_usage(usage, rough_duration)}{fits}"
    if usage := report.memory_mb:
        was_stopped = any(group.cause.endswith("out of memory") for group in report.groups)
        request = f"request_memory = {usage.fits or 0:.0f}MB"
        fits = f"; try {request}" if was_stopped else f"; {request} would fit"
        yield f"Memory  {_usage(usage, lambda mb: f'{mb:,.0f} MB')}{fits if usage.fits else ''}"
    if report.pool_is_down and not report.is_over:
        yield from ("", "The pool is down, so nothing is running now; `minicondor up` starts it.")
    elif report.groups and report.unit == "job":
        yield from ("", f"To run the failed jobs again: minicondor rerun {target}".rstrip())
    elif report.groups and report.is_over:
        yield from ("", "To run what is left, submit the DAG again with mc_submit_dag.")


def _group(group: Group, unit: str, limit: int | None) -> Iterator[str]:
    yield f"{counted(len(group.jobs), unit)}: {group.cause}"
    if group.reason:
        yield from textwrap.wrap(group.reason, WIDTH, initial_indent="  ", subsequent_indent="  ")
    shown = group.jobs[:limit]
    yield from (f"  {_job(job)}".rstrip() for job in shown)
    if rest := len(group.jobs) - len(shown):
        yield f"  and {rest:,} more; --all lists them"
    if group.stderr_tail:
        yield f"  {_short(shown[0].stderr or '')} ends with:"
        yield from (f"    {line}" for line in group.stderr_tail)
    for job, line in list(group.other_errors.items())[:limit]:
        yield from (f"  The stderr of job {job} ends otherwise:", f"    {line}")


def _job(job: FailedJob) -> str:
    name = ", ".join(filter(None, (job.node and f"node {job.node}", job.job and f"job {job.job}")))
    return f"{name if job.node else job.job:8} {'  '.join(f'{k}={v}' for k, v in job.row.items())}"


def _short(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)


def _usage(usage: Usage, form: Callable[[float], str]) -> str:
    asked = f", asked {form(usage.asked)}" if usage.asked else ""
    measured = counted(sum(usage.histogram), "job")
    return f"median {form(usage.median)}, most {form(usage.most)} ({measured} measured){asked}"
