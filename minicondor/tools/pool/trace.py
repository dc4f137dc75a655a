"""minicondor trace: one job's story, across every daemon and host."""

import dataclasses
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable

from minicondor.config.process_records import daemons_command
from minicondor.htcondor.job_trace import fetch_job_trace
from minicondor.htcondor.selection import one_job
from minicondor.model.jobs import JobId
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.pool.daemon_flags import chosen_daemons
from minicondor.tools.pool.flags import DIR
from minicondor.tools.sources import SCHEDD_FLAGS
from minicondor.tools.views.table import screen_width
from minicondor.trace.diagram import Diagram, DiagramStep, mermaid
from minicondor.trace.job_trace import DAEMONS, JobTrace, summary, title, whole_diagram
from minicondor.trace.summaries import printable

COMMAND = Command(
    "minicondor trace",
    usage="[FLAG ...] JOB",
    summary="Tell one job's story: each message and change of state, and where the time went.",
    flags=[
        Flag("f|ollow", "go on until the job has ended"),
        Flag("v|erbose", "show the ads and other fields, and every routine message"),
        Flag("j|son", "print a list of steps; with --follow, one step on each line"),
        Flag("m|ermaid", "print the diagram in Mermaid's language"),
        Flag("seed", "tell of a job in the run of `minicondor simulate --seed S`", "S"),
        DIR,
        *SCHEDD_FLAGS,
    ],
    epilogue="JOB is CLUSTER.PROC, or CLUSTER for its first job. It may be queued or finished.",
)
POLL_INTERVAL = 0.25


@COMMAND.main
def main(args: Arguments) -> int:
    job = _job(args)
    args.one_of("json", "mermaid")
    args.one_of("follow", "mermaid")
    if (seed := args.integer("seed", least=0)) is not None:
        for other in ("follow", "dir", "name", "pool", "addr"):
            args.one_of("seed", other)
        flags = [f"--{use.name}" for use in args.uses if use.name != "seed"]
        command = daemons_command("trace", seed, job, *flags)
        os.execv(command[0], command)
    schedd, collector = chosen_daemons(args)
    if "follow" in args:
        _follow(lambda: fetch_job_trace(job, schedd, collector), args)
    else:
        show(fetch_job_trace(job, schedd, collector), args)
    return 0


def show(story: JobTrace, args: Arguments) -> None:
    verbose = "verbose" in args
    if "json" in args:
        print(json.dumps([_plain(step, verbose) for step in story.steps], indent=1))
    elif "mermaid" in args:
        print(mermaid(f"Job {story.job}", story.lanes, story.steps, verbose=verbose))
    else:
        print(whole_diagram(story, _width(), colour=_in_colour(), verbose=verbose))
    _show_notes(story.notes)


def _follow(fetch: Callable[[], JobTrace], args: Arguments) -> None:
    story, verbose = fetch(), "verbose" in args
    began, diagram, last_look = story.steps[0].time, None, False
    shown: Counter[tuple[object, ...]] = Counter()
    if "json" not in args:
        print(title(story))
    while True:
        news = _unshown(story.steps, shown)
        if "json" in args:
            sys.stdout.writelines(f"{json.dumps(_plain(step, verbose))}\n" for step in news)
        else:
            if not (diagram and set(story.lanes) <= set(diagram.lanes)):
                lanes = [lane for lane in story.lanes if lane not in DAEMONS[1:]]
                diagram = Diagram([*lanes, *DAEMONS[1:]], began, _width(), colour=_in_colour())
                print("", *diagram.heading(), sep="\n")
            sys.stdout.writelines(f"{row}\n" for row in diagram.rows(news, verbose=verbose))
        sys.stdout.flush()
        if last_look:
            break
        last_look = any(step.name in ("005 terminated", "009 aborted") for step in story.steps)
        time.sleep(POLL_INTERVAL)
        asked = time.monotonic()
        story = fetch()
        time.sleep(min(5, 3 * (time.monotonic() - asked)) * (not last_look))  # spare the schedd
    if "json" not in args:
        print("", *summary(story), sep="\n")
    _show_notes(story.notes)


def _unshown(steps: list[DiagramStep], shown: Counter[tuple[object, ...]]) -> list[DiagramStep]:
    """Steps are told apart by counting, since a skewed host's times shift at each asking."""
    met: Counter[tuple[object, ...]] = Counter()
    news = []
    for step in steps:
        key = step.sender, step.receiver, step.name, step.claim
        met[key] += 1
        if met[key] > shown[key]:
            news.append(step)
    shown |= met
    return news


def _job(args: Arguments) -> JobId:
    if len(args.words) != 1:
        raise UsageError("name one job, such as 12.0")
    word = args.words[0]
    try:
        return one_job(word)
    except ValueError:
        raise UsageError(f"{word!r} is not a job id such as 12.0") from None


def _plain(step: DiagramStep, verbose: bool) -> dict[str, object]:
    return dataclasses.asdict(step if verbose else dataclasses.replace(step, fields=None))


def _show_notes(notes: Iterable[str]) -> None:
    sys.stdout.flush()
    for note in notes:
        print(printable(note), file=sys.stderr)


def _width() -> int:
    return screen_width() or 120


def _in_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")
