"""Rescue files, and the choice of the nodes that a new run leaves out."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from minicondor.atomic import replace_file
from minicondor.dag.files import DagFiles, save_file_path
from minicondor.dag.graph import Dag, Node
from minicondor.dag.journal import Record, State
from minicondor.dag.line import Line
from minicondor.dag.options import Options
from minicondor.errors import MinicondorError
from minicondor.macros.source import Lines, SourceLocation, Warn, read_file
from minicondor.words import did_you_mean


class Rescue(NamedTuple):
    """A rescue file or save point that a new run goes on from. Only DAGMan's own have numbers."""

    path: str = ""
    number: int = 0


def chosen_rescue(options: Options, files: DagFiles, automatic: bool) -> Rescue:
    if options.load_save:
        folder = os.path.dirname(options.dag[0]) if options.usedagdir else ""
        return Rescue(save_file_path(options.load_save, folder))
    if options.rescuefile:
        numbers = {os.path.abspath(files.rescue(n)): n for n in files.rescue_numbers()}
        return Rescue(options.rescuefile, numbers.get(os.path.abspath(options.rescuefile), 0))
    latest = max(files.rescue_numbers(), default=0) if automatic and not options.start_at else 0
    number = options.dorescuefrom or latest
    return Rescue(files.rescue(number), number) if number else Rescue()


def names_a_start(options: Options) -> bool:
    """Whether the user has chosen where to begin, in place of where the last run ended."""
    return any((options.start_at, options.dorescuefrom, options.rescuefile, options.load_save))


def already_done(dag: Dag, options: Options, rescue: Rescue, warn: Warn) -> set[str]:
    done = {name for name, node in dag.nodes.items() if node.done}
    if rescue.path:
        done |= _read(rescue.path, dag, warn)
    if options.start_at:
        for name in options.start_at:
            if name not in dag.nodes:
                hint = did_you_mean(name, list(dag.nodes), cutoff=0.7)
                raise MinicondorError(f"cannot start at {name}: there is no such node{hint}")
        wanted = {*options.start_at, *dag.descendants(options.start_at)}
        done = (done | (dag.nodes.keys() - wanted)) - set(options.start_at)
    return {name for name in done if not dag.nodes[name].is_special}


def finished_nodes(dag: Dag, records: Iterable[Record]) -> list[str]:
    """Those that a later run leaves out: done, or failed with only weak links to children."""
    return [
        record.name
        for record in records
        if not (node := dag.nodes[record.name]).is_special
        and (
            record.state is State.DONE
            or (record.state is State.ERROR and {dag.links[n].weak for n in node.below} == {True})
        )
    ]


def write_save_point(node: Node, done: Iterable[str]) -> None:
    path = node.save_file
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if os.path.exists(path):
        os.replace(path, f"{path}.old")
    lines = [f"# What was done when {node.name} began. Use it with -load_save.", ""]
    lines += [f"DONE {name}" for name in done]
    replace_file(path, "".join(f"{line}\n" for line in lines), sync=True)


def write_rescue(path: str, dag: Dag, records: Collection[Record]) -> None:
    done = finished_nodes(dag, records)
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


def refuse_recovery(options: Options, files: DagFiles) -> None:
    """For a DAG with no journal, where `-dorecovery` would run the finished nodes again."""
    if options.dorecovery and os.path.exists(files.nodes_log):
        raise MinicondorError(
            f"cannot recover: there is no {files.journal}, and {files.nodes_log} will not do\n"
            "Mark the finished nodes DONE and leave out -dorecovery; the others will run again."
        )
