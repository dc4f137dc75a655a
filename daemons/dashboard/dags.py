"""A DAG's graph, in columns, with each node's state."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from statistics import fmean

from minicondor.classad import ClassAd
from minicondor.dag import Dag, DagFiles, Options, State, read_dag
from minicondor.dag.dagman_arguments import MODULE, read_arguments
from minicondor.dag.journal import Failure, Record, read_journal
from minicondor.errors import MinicondorError
from minicondor.htcondor.job_records import JobRecords
from minicondor.model.arguments import job_arguments
from minicondor.model.jobs import JobId, JobStatus, id_of
from minicondor.trace.redaction import redact_text
from minicondor.wire.queue import Selection

from .jobs import ROW_ATTRIBUTES, Row, row_of
from .pool_client import PoolClient

RightsOf = Callable[[str], AbstractContextManager[None]]
"""Lets this thread touch files with no more rights than a user has."""

MAX_DAGS = 30
MAX_COLUMN_HEIGHT = 24
"""A taller one has a box for each state instead of each node."""
MAX_COLUMNS = 100
MAX_NODES_LISTED = 100
_STATE_NAMES = {
    State.NOT_READY: "waiting",
    State.READY: "ready",
    State.PRERUN: "script",
    State.SUBMITTED: "idle",
    State.POSTRUN: "script",
    State.DONE: "done",
    State.ERROR: "failed",
    State.FUTILE: "futile",
}


@dataclass
class NodeView:
    name: str
    state: str
    job: str | None = None
    detail: str = ""
    step: str | None = None
    """The part of it that failed."""
    file: str = ""
    """That part's script or submit file."""


@dataclass
class Box:
    nodes: list[NodeView]
    """The first few."""
    size: int


@dataclass
class Drawing:
    job: Row
    columns: list[list[Box]]
    links: list[tuple[list[tuple[int, int]], list[tuple[int, int]]]]
    """Parents and children, each as a column and a row."""
    counts: dict[str, int]
    is_cut: bool
    failures: list[NodeView]
    later_run: str | None = None
    """The DAGMan job that has run this DAG since."""


class Dags:
    def __init__(self, client: PoolClient, rights_of: RightsOf) -> None:
        self._client = client
        self._rights_of = rights_of
        self._read = functools.lru_cache(8)(_read)

    def list_dags(self) -> list[tuple[str, str]]:
        selection = Selection(constraint="JobUniverse == 7 && DAG_NodesTotal isnt undefined")
        ads = self._client.queued(selection, ROW_ATTRIBUTES, MAX_DAGS)
        ads += self._client.finished(selection, ROW_ATTRIBUTES, MAX_DAGS)
        rows = map(row_of, sorted(ads, key=id_of, reverse=True))
        return [(row.id, f"{row.name} ({row.label.lower()})") for row in rows]

    def drawing(self, job: JobId) -> Drawing:
        ad = JobRecords(self._client.schedd.peer).ad(job)
        words, folder = job_arguments(ad), ad.text("Iwd", "/")
        if "DAG_NodesTotal" not in ad and MODULE not in words:
            raise MinicondorError(f"job {job} is not a DAG")
        options, run = read_arguments(words), ad.text("GlobalJobId")
        with self._rights_of(ad.text("Owner", "")):
            dag, columns = self._read(options, folder, run)
            past = read_journal(DagFiles.of(options, folder).journal)
        row = row_of(ad)
        is_over = row.status in ("Completed", "Removed")
        is_own = past and past.began.job == run
        if is_over and not is_own:
            drawing = _drawing(row, dag, columns, _nodes_in_ad(ad, dag, columns))
            drawing.later_run = (
                past.began.job.rpartition("#")[0].rpartition("#")[2] if past else None
            )
            return drawing
        started = Selection(constraint=f"DAGManJobId is {job.cluster} && JobStatus != 1")
        busy = {
            node.text("DAGNodeName"): "held" if node["JobStatus"] == JobStatus.HELD else "running"
            for node in self._client.queued(started, ["DAGNodeName", "JobStatus"], 10_000)
        }
        records = past.records if past and is_own else {}
        nodes = {n: _node(records.get(n) or Record(n), busy.get(n), is_over) for n in dag.nodes}
        return _drawing(row, dag, columns, nodes)


def _read(options: Options, folder: str, run: str | None) -> tuple[Dag, list[list[str]]]:
    """Each node stands one column after its last parent, and near the middle of its parents."""
    dag = read_dag(options, folder=folder)

    @functools.cache
    def after(link: int) -> int:
        return 1 + max(depths[parent] for parent in dag.links[link].parents)

    @functools.cache
    def middle(link: int) -> float:
        return fmean(heights[parent] for parent in dag.links[link].parents)

    depths: dict[str, int] = {}
    for node in dag.in_order():
        depths[node.name] = max(map(after, node.above), default=0)
    if dag.final and len(depths) > 1:
        depths[dag.final.name] = max(depths.values()) + 1
    columns: list[list[str]] = [[] for _ in range(max(depths.values(), default=-1) + 1)]
    for name in dag.nodes:
        columns[depths[name]].append(name)
    heights: dict[str, float] = {}
    for column in columns:
        column.sort(key=lambda name: fmean([*map(middle, dag.nodes[name].above)] or [0]))
        heights |= {name: row - len(column) / 2 for row, name in enumerate(column)}
    return dag, columns


def _node(record: Record, activity: str | None, is_over: bool) -> NodeView:
    state = (record.state is State.SUBMITTED and activity) or _STATE_NAMES[record.state]
    _, step, job, reason = Failure.of(record)
    if record.state is State.ERROR:
        return NodeView(record.name, state, job, reason, step)
    if is_over and record.state not in (State.DONE, State.FUTILE):
        state = "not run" if record.state in (State.NOT_READY, State.READY) else "removed"
    return NodeView(record.name, state, job, f"retry {record.retry}" if record.retry else "")


def _nodes_in_ad(ad: ClassAd, dag: Dag, columns: list[list[str]]) -> dict[str, NodeView]:
    """For a run whose journal is gone. The ad names the failures, and only counts the rest."""
    listed, nodes = ad.get("DAG_FailedNodes"), {}
    for each in listed if isinstance(listed, list) else ():
        if isinstance(each, ClassAd) and (name := each.text("Node", "")) in dag.nodes:
            cause = each.text("FailedJob"), each.text("Reason", ""), each.text("FailedStep")
            nodes[name] = NodeView(name, "failed", *cause)

    @functools.cache
    def is_broken(link: int) -> bool:
        return any(parent in nodes for parent in dag.links[link].parents)

    for name in (name for column in columns for name in column):
        if name not in nodes and any(map(is_broken, dag.nodes[name].above)):
            nodes[name] = NodeView(name, "futile")
    rest = "done" if len(dag.nodes) - len(nodes) == ad.integer("DAG_NodesDone") else "unknown"
    return {name: nodes.get(name) or NodeView(name, rest) for name in dag.nodes}


def _drawing(job: Row, dag: Dag, columns: list[list[str]], nodes: dict[str, NodeView]) -> Drawing:
    failures = [node for node in nodes.values() if node.state == "failed"]
    for node in failures:
        own = dag.nodes[node.name]
        script = next((each for when, each in own.scripts.items() if when.name == node.step), None)
        node.file = redact_text(" ".join(script.words)) if script else own.file
        node.detail = redact_text(node.detail)
    drawing: list[list[Box]] = []
    places: dict[str, tuple[int, int]] = {}
    for number, column in enumerate(columns[:MAX_COLUMNS]):
        groups: dict[str, list[str]] = defaultdict(list)
        for name in column:
            groups[nodes[name].state if len(column) > MAX_COLUMN_HEIGHT else name].append(name)
        drawing.append([])
        for row, names in enumerate(groups.values()):
            drawing[-1].append(Box([nodes[n] for n in names[:MAX_NODES_LISTED]], len(names)))
            places |= dict.fromkeys(names, (number, row))

    def placed(names: tuple[str, ...]) -> tuple[tuple[int, int], ...]:
        return tuple(sorted({places[name] for name in names if name in places}))

    links = dict.fromkeys((placed(link.parents), placed(link.children)) for link in dag.links)
    whole = [(list(parents), list(children)) for parents, children in links if parents and children]
    counts = Counter(node.state for node in nodes.values())
    is_cut = len(columns) > MAX_COLUMNS
    return Drawing(job, drawing, whole, dict(counts), is_cut, failures[:MAX_NODES_LISTED])
