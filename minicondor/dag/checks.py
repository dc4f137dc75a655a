"""Looking, at submission, for the files that a DAG's nodes will need."""

import functools
import os
from collections.abc import Collection, Iterator

from minicondor.dag.graph import Dag, Node, When
from minicondor.macros.source import SourceError, SourceLocation, Warn

_MOST_WARNINGS = 10


def check_files(dag: Dag, done: Collection[str], warn: Warn) -> None:
    """A missing file is an error, or only a warning if something runs first that may write it."""
    for report in filter(None, (dag.dot, dag.status_file, dag.jobstate_log)):
        if not os.path.isdir(folder := os.path.dirname(report.path) or "."):
            problem = f"the folder {folder} does not exist; make it, or correct the name"
            raise SourceError(problem, report.place)
    exists = functools.cache(os.path.exists)
    doubts: dict[str, SourceLocation] = {}
    for node in dag.nodes.values():
        for what, path, after_pre in () if node.name in done else _needs(node):
            if exists(path):
                continue
            if after_pre or node.is_final or any(p not in done for p in dag.parents(node)):
                doubts.setdefault(f"the {what} {path}", node.place)
            else:
                problem = f"the {what} {path} of node {node.name} does not exist"
                raise SourceError(f"{problem}; make it, or correct the name", node.place)
    for missing, place in list(doubts.items())[:_MOST_WARNINGS]:
        warn(f"{place}: {missing} does not exist; this node fails unless an earlier step makes it")
    if len(doubts) > _MOST_WARNINGS:
        warn(f"{len(doubts) - _MOST_WARNINGS:,} more files do not exist yet")


def _needs(node: Node) -> Iterator[tuple[str, str, bool]]:
    """What each file is, its path, and whether a step of the node's own comes before its use."""
    has_pre = When.PRE in node.scripts
    if not (node.noop or node.inline):
        what = "DAG file" if node.is_subdag else "submit file"
        yield what, os.path.join(node.folder, node.file), has_pre
    for when, script in node.scripts.items():
        yield f"{when} script", os.path.join(node.folder, script.words[0]), when is not When.PRE
