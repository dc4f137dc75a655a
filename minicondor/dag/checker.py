"""Finding every mistake in a DAG without running it, and measuring its graph."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from minicondor.config import Config
from minicondor.dag.graph import CycleError, Dag, Inline, Node
from minicondor.dag.node_description import node_cluster, node_macros
from minicondor.dag.options import Options
from minicondor.dag.parser import read_dag
from minicondor.errors import MinicondorError
from minicondor.macros.source import SourceError, SourceLocation, Warn
from minicondor.submit import Description


class Checks(NamedTuple):
    """Which of the files that a DAG names are looked at."""

    usedagdir: bool = False
    submit_files: bool = False
    subdags: bool = False
    scripts: bool = False
    strict: bool = False
    """Whether a missing submit file or sub-DAG is a mistake, though a node might yet write it."""
    names: bool = False
    """Whether a name with a `+` is one, as it is to HTCondor."""


class Findings(NamedTuple):
    dag: Dag
    errors: list[SourceError]

    def statistics(self, *, joins: bool) -> dict[str, object]:
        """Under the names of HTCondor's checker, which leaves out what is 0."""
        dag, nodes = self.dag, self.dag.nodes.values()
        join_nodes = sum(link.is_many_to_many for link in dag.links) * joins
        found: dict[str, object] = {
            "NumNodes": sum(not (node.is_special or node.is_subdag) for node in nodes),
            "NumSubDAGs": sum(node.is_subdag for node in nodes),
            "NumServiceNodes": sum(node.is_service for node in nodes),
            "NumJoinNodes": join_nodes,
            "NumSplices": dag.splices,
            "NumArcs": dag.edges(joins=joins),
            "FinalNode": dag.final and dag.final.name,
            "ProvisionerNode": dag.provisioner and dag.provisioner.name,
        }
        try:
            widths = dag.levels(joins=joins)
        except CycleError as cycle:
            found |= {"IsCyclic": True, "DetectedCycle": " -> ".join(cycle.names)}
        else:
            found |= {"GraphHeight": len(widths), "GraphWidth": max(widths, default=0)}
            found["WidthByDepth"] = widths
        return {"TotalNodes": len(nodes) + join_nodes} | {k: v for k, v in found.items() if v}


class Checker:
    def __init__(self, checks: Checks, config: Config, warn: Warn) -> None:
        self._checks = checks
        self._config = config
        self._warn = warn
        self._open: list[str] = []

    def check(self, file: str, folder: str = "") -> Findings:
        errors: list[SourceError] = []
        options = Options((file,), usedagdir=self._checks.usedagdir)
        dag = read_dag(options, self._warn, folder or ".", errors.append)
        if dag.config and not os.path.exists(os.path.join(folder, dag.config[0])):
            errors.append(_missing("CONFIG file", *dag.config))
        self._open.append(os.path.realpath(os.path.join(folder, file)))
        for node in dag.nodes.values():
            errors += self._node_errors(dag, node, os.path.join(folder, node.folder))
        self._open.pop()
        used = {node.inline for node in dag.nodes.values()}
        for inline in dag.descriptions if self._checks.submit_files else ():
            if inline not in used:
                errors += self._job_errors(dag, _stand_in(inline), folder)
        unique = {(error.problem, error.place): error for error in errors}
        return Findings(dag, list(unique.values()))

    def _node_errors(self, dag: Dag, node: Node, folder: str) -> Iterator[SourceError]:
        checks = self._checks
        if checks.names and "+" in "".join(node.place.text.split()[: 2 + node.is_subdag]):
            problem = "a `+` in a name is for the nodes of splices; choose another name"
            yield SourceError(problem, node.place)
        for when, script in node.scripts.items() if checks.scripts else ():
            if not os.path.exists(path := os.path.join(folder, script.words[0])):
                yield _missing(f"{when} script", path, script.place)
        if node.noop or not (checks.subdags if node.is_subdag else checks.submit_files):
            return
        path = os.path.join(folder, node.file)
        if not (node.inline or os.path.exists(path)):
            if checks.strict:
                yield _missing("DAG file" if node.is_subdag else "submit file", path, node.place)
        elif not node.is_subdag:
            yield from self._job_errors(dag, node, folder)
        elif os.path.realpath(path) in self._open:
            yield SourceError(f"{path} would contain itself; remove this line", node.place)
        else:
            for error in self.check(node.file, folder).errors:
                yield SourceError(_first_line(error), node.place)

    def _job_errors(self, dag: Dag, node: Node, folder: str) -> Iterator[SourceError]:
        macros = node_macros(dag, node, dagman=1, log=os.devnull)
        description = Description(self._config, folder=folder, warn=self._warn, macros=macros)
        append = self._config.boolean("DAGMAN_DEFAULT_APPEND_VARS")
        try:
            node_cluster(node, node.file, description, lambda: 1, append_vars=append)
        except MinicondorError as error:
            yield SourceError(_first_line(error), node.place)


def _stand_in(inline: Inline) -> Node:
    """A node for a description that none uses."""
    opening = SourceLocation(inline.start.source, inline.start.line - 1, "SUBMIT-DESCRIPTION")
    return Node("node", "the description", opening, inline=inline)


def _missing(what: str, path: str, place: SourceLocation) -> SourceError:
    return SourceError(f"the {what} {path} does not exist; make it, or correct the name", place)


def _first_line(error: MinicondorError) -> str:
    return str(error).partition("\n")[0]
