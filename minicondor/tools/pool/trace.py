"""minicondor trace: one job's messages and state changes, across every daemon and host."""

import dataclasses
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable

from minicondor.htcondor.collector import Collector
from minicondor.htcondor.job_trace import fetch_job_trace
from minicondor.htcondor.selection import one_job
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.pool.delegation import run_with_daemons
from minicondor.tools.pool.flags import DIR
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd
from minicondor.tools.views.table import screen_width
from minicondor.trace.diagram import Diagram, DiagramStep, mermaid
from minicondor.trace.job_trace import DAEMONS, JobTrace, summary, title, whole_diagram
from minicondor.trace.summaries import mark_unprintable

COMMAND = Command(
    "minicondor trace",
    usage="[FLAG ...] JOB",
    summary="Trace one job: each message and change of state, and where the time went.",
    flags=[
        Flag("f|ollow", "go on until the job has ended"),
        Flag("v|erbose", "show the ads and other fields, and every routine message"),
        Flag("j|son", "print a list of steps; with --follow, one step on each line"),
        Flag("m|ermaid", "print the diagram in Mermaid's language"),
        Flag("seed", "trace a job in the run of `minicondor simulate --seed S`", "S"),
        DIR,
        *SCHEDD_FLAGS,
    ],
    epilogue="JOB is CLUSTER.PROC, or CLUSTER for its first job. It may be queued or finished.",
)
POLL_INTERVAL = 0.25


@COMMAND.main
def main(args: Arguments) -> None:
    if len(args.words) != 1:
        raise UsageError("name one job, such as 12.0")
    job = one_job(args.words[0])
    args.one_of("json", "mermaid")
    args.one_of("follow", "mermaid")
    args.excludes("seed", "follow", "dir", "name", "pool", "addr")
    if "seed" in args:
        run_with_daemons("simulation.commands", args, "trace")
    schedd = chosen_schedd(args)
    collector = Collector(args.value("pool") or schedd.peer.pool)
    if "follow" in args:
        _follow(lambda: fetch_job_trace(job, schedd, collector), args)
    else:
        show(fetch_job_trace(job, schedd, collector), args)


def show(job_trace: JobTrace, args: Arguments) -> None:
    verbose = "verbose" in args
    if "json" in args:
        print(json.dumps([_as_dict(step, verbose) for step in job_trace.steps], indent=1))
    elif "mermaid" in args:
        print(mermaid(f"Job {job_trace.job}", job_trace.lanes, job_trace.steps, verbose=verbose))
    else:
        print(whole_diagram(job_trace, _width(), colour=_in_colour(), verbose=verbose))
    _show_notes(job_trace.notes)


def _follow(fetch: Callable[[], JobTrace], args: Arguments) -> None:
    job_trace, verbose = fetch(), "verbose" in args
    began, diagram, last_poll = job_trace.steps[0].time, None, False
    shown: Counter[tuple[object, ...]] = Counter()
    if "json" not in args:
        print(title(job_trace))
    while True:
        new_steps = _new_steps(job_trace.steps, shown)
        if "json" in args:
            sys.stdout.writelines(f"{json.dumps(_as_dict(step, verbose))}\n" for step in new_steps)
        else:
            if not (diagram and set(job_trace.lanes) <= set(diagram.lanes)):
                lanes = [lane for lane in job_trace.lanes if lane not in DAEMONS[1:]]
                diagram = Diagram([*lanes, *DAEMONS[1:]], began, _width(), colour=_in_colour())
                print("", *diagram.heading(), sep="\n")
            sys.stdout.writelines(f"{row}\n" for row in diagram.rows(new_steps, verbose=verbose))
        sys.stdout.flush()
        if last_poll:
            break
        last_poll = any(step.name in ("005 terminated", "009 aborted") for step in job_trace.steps)
        time.sleep(POLL_INTERVAL)
        asked = time.monotonic()
        job_trace = fetch()
        time.sleep(min(5, 3 * (time.monotonic() - asked)) * (not last_poll))  # limit schedd load
    if "json" not in args:
        print("", *summary(job_trace), sep="\n")
    _show_notes(job_trace.notes)


def _new_steps(steps: list[DiagramStep], shown: Counter[tuple[object, ...]]) -> list[DiagramStep]:
    """Steps are counted, not compared by time: clock skew corrections differ between fetches."""
    seen: Counter[tuple[object, ...]] = Counter()
    new_steps = []
    for step in steps:
        key = step.sender, step.receiver, step.name, step.claim
        seen[key] += 1
        if seen[key] > shown[key]:
            new_steps.append(step)
    shown |= seen
    return new_steps


def _as_dict(step: DiagramStep, verbose: bool) -> dict[str, object]:
    return dataclasses.asdict(step if verbose else dataclasses.replace(step, fields=None))


def _show_notes(notes: Iterable[str]) -> None:
    sys.stdout.flush()
    for note in notes:
        print(mark_unprintable(note), file=sys.stderr)


def _width() -> int:
    return screen_width() or 120


def _in_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")
