"""`minicondor simulate`, `search`, `replay` and `trace --seed`, which need the daemons' code."""

import contextlib
import os
import sys

from minicondor.htcondor.selection import one_job
from minicondor.tools.cli import Arguments
from minicondor.tools.pool import replay as replay_command
from minicondor.tools.pool import search as search_command
from minicondor.tools.pool import simulate as simulate_command
from minicondor.tools.pool import trace as trace_command
from minicondor.tools.pool.flags import chosen_settings
from minicondor.tools.views.table import printable

from .pool import SimulatedPool
from .scenario import play
from .scenarios import SCENARIOS, named_scenario
from .seed_search import replay_seed, search_seeds
from .stepping.steps import Step
from .timeline import Line


@simulate_command.COMMAND.main
def simulate(args: Arguments) -> int:
    if (seed := args.integer("seed", minimum=0)) is not None:
        return replay_seed(seed, verbose="verbose" in args)
    first, count = args.integer("first", minimum=0) or 0, args.integer("seeds", minimum=1) or 20
    workers = args.integer("jobs", minimum=1) or os.cpu_count() or 1
    return search_seeds(range(first, first + count), workers)


@trace_command.COMMAND.main
def trace(args: Arguments) -> None:
    seed, job = args.integer("seed", minimum=0) or 0, one_job(args.words[0])
    play(seed, afterwards=lambda pool: trace_command.show(pool.trace(job), args))


@search_command.COMMAND.main
def search(args: Arguments) -> int:
    scenarios = {name: named_scenario(name) for name in args.words or SCENARIOS}
    pairs = args.integer("pairs", minimum=0)
    for name, scenario in scenarios.items():
        report = scenario.search(
            singles=args.integer("singles", minimum=0),
            pairs=100 if pairs is None else pairs,
            seconds=args.integer("seconds", minimum=1),
            replay=args.value("output") or f"{name}.replay.json",
            bugs=[bug] if (bug := args.value("bug")) else [],
            **_settings(args),
        )
        print(f"{name}: {report}", flush=True)
        if report.failure:
            return 1
    return 0


def _settings(args: Arguments) -> dict[str, object]:
    knobs = {name.upper(): value for name, value in chosen_settings(args).items()}
    return {"seed": args.integer("seed", minimum=0) or 0, **knobs}


@replay_command.COMMAND.main
def replay(args: Arguments) -> int:
    (name,), last = args.words, args.integer("step", minimum=0)
    if name in SCENARIOS:
        pool = SCENARIOS[name].start(policy=args.value("policy"))
    else:
        pool = SimulatedPool.load(name, last, policy=args.value("policy"))
    with pool:
        if name in SCENARIOS:
            with contextlib.suppress(AssertionError):
                SCENARIOS[name].finish(pool)
            if last is not None:
                pool.go_to(last)
        for step in pool.steps:
            if "verbose" in args or _is_about_a_job(step):
                print(*map(printable, _lines(step)), sep="\n")
        if last is not None:
            for process, state in pool.states().items():
                print(f"\n{process}", *map(printable, _outline(state, "  ")), sep="\n")
        elif pool.note:
            print(f"\n{printable(pool.note)}")
    return 0


def _is_about_a_job(step: Step) -> bool:
    is_news = any(not line.is_message and not _is_start_up(line) for line in step.lines)
    return bool(step.faults or is_news or (step.message and step.message.job))


def _is_start_up(line: Line) -> bool:
    return line.elapsed < 1


def _lines(step: Step) -> list[str]:
    logged = [f"    {line}" for text in step.log for line in text.splitlines()]
    return [*(f"FAULT: {fault}" for fault in step.faults), str(step), *logged]


def _outline(state: dict[str, object], indent: str) -> list[str]:
    lines = []
    for name, value in state.items():
        if isinstance(value, dict) and any(isinstance(each, dict) for each in value.values()):
            lines += [f"{indent}{name}", *_outline(value, indent + "  ")]
        elif isinstance(value, dict):
            lines.append(f"{indent}{name}: " + ", ".join(f"{k} {v}" for k, v in value.items()))
        elif value:
            lines.append(f"{indent}{name}: {value}")
    return lines


if __name__ == "__main__":
    commands = {"simulate": simulate, "trace": trace, "search": search, "replay": replay}
    sys.exit(commands[sys.argv[1]](sys.argv[2:]))
