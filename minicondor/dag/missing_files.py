"""Which of the files that a DAG names are missing at submission, and whether that matters."""

import functools
import os
from collections.abc import Callable, Collection, Iterator

from minicondor.dag.graph import Dag, Node, When
from minicondor.macros.source import SourceError, SourceLocation, Warn

_MAX_WARNINGS = 10


def check_files(
    dag: Dag, done: Collection[str], warn: Warn, on_error: Callable[[SourceError], None]
) -> None:
    """A missing file is an error only if nothing may write it first, and the DAG needs it."""
    for report in filter(None, (dag.dot, dag.status_file, dag.jobstate_log)):
        if not os.path.isdir(folder := os.path.dirname(report.path) or "."):
            problem = f"the folder {folder} does not exist; make it, or correct the name"
            on_error(SourceError(problem, report.place))
    exists = functools.cache(os.path.exists)
    warnings: dict[str, SourceLocation] = {}
    for node in dag.nodes.values():
        for what, path, after_pre in () if node.name in done else _needs(node):
            if exists(path):
                continue
            if (
                after_pre
                or _may_do_without(dag, node)
                or any(p not in done for p in dag.parents(node))
            ):
                warnings.setdefault(f"the {what} {path}", node.place)
            else:
                problem = f"the {what} {path} of node {node.name} does not exist"
                on_error(SourceError(f"{problem}; make it, or correct the name", node.place))
    for missing, place in list(warnings.items())[:_MAX_WARNINGS]:
        warn(f"{place}: {missing} does not exist; this node fails unless an earlier step makes it")
    if len(warnings) > _MAX_WARNINGS:
        warn(f"{len(warnings) - _MAX_WARNINGS:,} more files do not exist yet")


def _may_do_without(dag: Dag, node: Node) -> bool:
    """Whether some node starts before it anyway, or its failure need not stop anything."""
    is_later = node.is_final or (dag.provisioner is not None and not node.is_provisioner)
    is_forgiven = When.POST in node.scripts or any(dag.links[n].weak for n in node.below)
    return is_later or is_forgiven or node.is_service


def _needs(node: Node) -> Iterator[tuple[str, str, bool]]:
    """What each file is, its path, and whether a step of the node's own comes before its use."""
    has_pre = When.PRE in node.scripts
    if not (node.noop or node.inline):
        what = "DAG file" if node.is_subdag else "submit file"
        yield what, os.path.join(node.folder, node.file), has_pre
    for when, script in node.scripts.items():
        yield f"{when} script", os.path.join(node.folder, script.words[0]), when is not When.PRE
