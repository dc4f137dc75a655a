"""minicondor report: what became of a sweep's jobs or a DAG's nodes."""

import contextlib
import shlex
import sys
import time

from minicondor.errors import MinicondorError
from minicondor.htcondor.job_records import JobRecords
from minicondor.model.jobs import JobId
from minicondor.sweeps.report import Report, build_report
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, warn
from minicondor.tools.pool.flags import DIR
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd
from minicondor.tools.views.report_text import counts_line, report_lines
from minicondor.tools.views.table import print_lines, printable
from minicondor.wire.codec import to_json

COMMAND = Command(
    "minicondor report",
    usage="[FLAG ...] [CLUSTER | BATCH | LOG | DAG]",
    summary="Say how many jobs succeeded, and which failed and why. By default, your latest.",
    flags=[
        Flag("w|ait", "first wait until no job runs or waits to"),
        Flag("a|ll", "list every failed job"),
        Flag("j|son", "print it as JSON, with every failed job"),
        DIR,
        *SCHEDD_FLAGS,
    ],
    epilogue="Exit status: 0 if all succeeded, 2 if any failed, 3 if none failed but some are not\n"
    "done, and 1 if there is no report.",
)
MIN_POLL_INTERVAL = 0.25


@COMMAND.main
def main(args: Arguments) -> int:
    if len(args.words) > 1:
        raise UsageError("name one cluster, batch, log or DAG")
    records, target = JobRecords(chosen_schedd(args).peer), next(iter(args.words), None)
    report = build_report(records, target)
    if target is None:  # a later submission must not change what is waited for
        target = report.title.split()[1]
    if "wait" in args and not report.is_over:
        report = _wait(records, target, report, args.value("pool"))
    if "json" in args:
        print(to_json(report).decode())
    else:
        print_lines(map(printable, report_lines(report, shlex.quote(target), whole="all" in args)))
        if warning := _why_stuck(records, report, args.value("pool")):
            warn(warning)
    if report.failed or report.groups:
        return 2
    return 0 if report.succeeded == report.total and report.is_over else 3


def _why_stuck(records: JobRecords, report: Report, pool: str | None) -> str | None:
    if report.first_waiting and not (report.running or report.pool_is_down):
        from minicondor.tools.jobs.unmatchable import unmatchable_warning

        with contextlib.suppress(MinicondorError):  # the job has just left
            ad = records.ad(JobId.parse(report.first_waiting))
            if warning := unmatchable_warning(report.first_waiting, ad, pool):
                return f"{warning}\nChange it with mc_qedit, or remove it with mc_rm."
    return None


def _wait(records: JobRecords, target: str, report: Report, pool: str | None) -> Report:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    console, was_down, took = Console(stderr=True), False, 0.0
    with Progress(
        *columns, console=console, transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("")
        warning = None
        while not report.is_over:
            if not warning and (warning := _why_stuck(records, report, pool)):
                console.print(f"Still waiting, but {warning}", markup=False, soft_wrap=True)
            if report.pool_is_down and not was_down:
                console.print("The pool is down. Still waiting; `minicondor up` starts it.")
            was_down, ended = report.pool_is_down, report.succeeded + report.failed
            bar.update(task, description=counts_line(report), total=report.total, completed=ended)
            time.sleep(max(MIN_POLL_INTERVAL, 5 * took))  # so as not to keep the schedd busy
            began = time.monotonic()
            report = build_report(records, target)
            took = time.monotonic() - began
    return report
