"""Rescue files, and the choice of the nodes that a new run leaves out."""

import os
from collections.abc import Collection
from pathlib import Path

from minicondor.atomic import replace_file
from minicondor.dag.files import DagFiles
from minicondor.dag.graph import Dag
from minicondor.dag.journal import Record, State
from minicondor.dag.line import Line
from minicondor.dag.options import Options
from minicondor.errors import MinicondorError
from minicondor.macros.source import Lines, SourceLocation, Warn, read_file
from minicondor.words import did_you_mean


def chosen_rescue(options: Options, files: DagFiles, automatic: bool) -> int:
    """The number of the rescue file that a new run goes on from, or 0."""
    if options.dorescuefrom:
        return options.dorescuefrom
    return max(files.rescue_numbers(), default=0) if automatic and not options.start_at else 0


def already_done(dag: Dag, options: Options, files: DagFiles, rescue: int, warn: Warn) -> set[str]:
    done = {name for name, node in dag.nodes.items() if node.done}
    if rescue:
        done |= _read(files.rescue(rescue), dag, warn)
    if options.start_at:
        for name in options.start_at:
            if name not in dag.nodes:
                hint = did_you_mean(name, list(dag.nodes), cutoff=0.7)
                raise MinicondorError(f"cannot start at {name}: there is no such node{hint}")
        wanted = {*options.start_at, *dag.descendants(options.start_at)}
        done = (done | (dag.nodes.keys() - wanted)) - set(options.start_at)
    return done - {dag.final.name} if dag.final else done


def write_rescue(path: str, dag: Dag, records: Collection[Record]) -> None:
    done = [r.name for r in records if r.state is State.DONE and not dag.nodes[r.name].is_final]
    lines = [
        "# Submitting the DAG again runs the nodes that this file does not list.",
        "# Rescue DAG version: 2.0.1",
        f"# {len(done)} of {len(records)} nodes are done.",
        *(f"# {r.name} failed: {r.detail}" for r in records if r.state is State.ERROR),
        "",
        *(f"DONE {name}" for name in done),
    ]
    replace_file(path, "".join(f"{line}\n" for line in lines), sync=True)


def rename_old_rescues(files: DagFiles, after: int) -> None:
    for number in files.rescue_numbers():
        if number > after:
            os.replace(files.rescue(number), f"{files.rescue(number)}.old")


def _read(path: str, dag: Dag, warn: Warn) -> set[str]:
    done = set()
    for place in Lines(read_file(path, Path(), warn), SourceLocation(path, 1)):
        line = Line(place)
        line.usage = "DONE node"
        # HTCondor also notes the retries that were left, and by default resets them, as we do.
        if line.choice("DONE", "RETRY") == "DONE":
            if (name := line.word("a node")) in dag.nodes:
                done.add(name)
            else:
                warn(f"{place}: the DAG no longer has a node named {name}")
    return done
