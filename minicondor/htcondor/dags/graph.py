"""A DAG of layers. A layer stands for DAGMan nodes that share a submit description and edges."""

import enum
import fnmatch
import functools
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from minicondor.htcondor.dags.edges import BaseEdge, ManyToMany
from minicondor.htcondor.dags.exceptions import (
    DAGsException,
    DuplicateNodeName,
    UnrecognizedWalkOrder,
)
from minicondor.htcondor.dags.settings import DAGAbortCondition, DotConfig, NodeStatusFile, Script
from minicondor.htcondor.submit import Submit

N = TypeVar("N", bound="BaseNode")


class WalkOrder(enum.Enum):
    DEPTH_FIRST = "DEPTH"
    BREADTH_FIRST = "BREADTH"


class _NodeGroup(Iterable["BaseNode"]):
    """What one node and several have in common. HTCondor calls `edge` `type` for several."""

    def add_children(
        self, *nodes: "_Nested", edge: BaseEdge | None = None, type: BaseEdge | None = None
    ) -> Self:
        for parent, child in itertools.product(self, Nodes(*nodes)):
            if parent not in child.dag or child not in child.dag:
                raise DAGsException(f"{parent} and {child} are not in one DAG, or one is final")
            parent.edge_to[child] = child.edge_from[parent] = edge or type or ManyToMany()
        return self

    def add_parents(
        self, *nodes: "_Nested", edge: BaseEdge | None = None, type: BaseEdge | None = None
    ) -> Self:
        Nodes(*nodes).add_children(self, edge=edge or type)
        return self

    def remove_children(self, *nodes: "_Nested") -> Self:
        for parent, child in itertools.product(self, Nodes(*nodes)):
            parent.edge_to.pop(child, None)
            child.edge_from.pop(parent, None)
        return self

    def remove_parents(self, *nodes: "_Nested") -> Self:
        Nodes(*nodes).remove_children(self)
        return self

    def child_layer(self, edge: BaseEdge | None = None, **options: Any) -> "NodeLayer":
        edge = options.pop("type", edge)
        return self._dag().layer(**options).add_parents(self, edge=edge)

    def parent_layer(self, edge: BaseEdge | None = None, **options: Any) -> "NodeLayer":
        edge = options.pop("type", edge)
        return self._dag().layer(**options).add_children(self, edge=edge)

    def child_subdag(self, edge: BaseEdge | None = None, **options: Any) -> "SubDAG":
        edge = options.pop("type", edge)
        return self._dag().subdag(**options).add_parents(self, edge=edge)

    def parent_subdag(self, edge: BaseEdge | None = None, **options: Any) -> "SubDAG":
        edge = options.pop("type", edge)
        return self._dag().subdag(**options).add_children(self, edge=edge)

    def walk_ancestors(self, order: WalkOrder = WalkOrder.DEPTH_FIRST) -> Iterator["BaseNode"]:
        return _walk(Nodes(n.edge_from for n in self), lambda node: node.edge_from, order)

    def walk_descendants(self, order: WalkOrder = WalkOrder.DEPTH_FIRST) -> Iterator["BaseNode"]:
        return _walk(Nodes(n.edge_to for n in self), lambda node: node.edge_to, order)

    def _dag(self) -> "DAG":
        for node in self:
            return node.dag
        raise DAGsException("no node is selected, so there is none to connect a new one to")


@functools.total_ordering
@dataclass(eq=False, repr=False)
class BaseNode(_NodeGroup):
    """`noop` and `done` are for the whole node, or a mapping by the index within a layer."""

    dag: "DAG"
    _: KW_ONLY
    name: str
    dir: Path | None = None
    noop: bool | Mapping[int, bool] = False
    done: bool | Mapping[int, bool] = False
    retries: int | None = None
    retry_unless_exit: int | None = None
    pre: Script | None = None
    post: Script | None = None
    pre_skip_exit_code: int | None = None
    priority: int = 0
    category: str | None = None
    abort: DAGAbortCondition | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[^\s/]+", self.name):
            raise DAGsException(f"{self.name!r} cannot name a node; use no blank and no slash")
        self.dir = Path(self.dir) if self.dir else None
        self.noop, self.done = (_by_index(each, len(self)) for each in (self.noop, self.done))
        self.edge_to: dict[BaseNode, BaseEdge] = {}
        self.edge_from: dict[BaseNode, BaseEdge] = {}

    def __iter__(self) -> Iterator["BaseNode"]:
        yield self

    def __len__(self) -> int:
        return 1

    def __lt__(self, other: "BaseNode") -> bool:
        return self.name < other.name

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name = {self.name})"

    @property
    def children(self) -> "Nodes":
        return Nodes(self.edge_to)

    @property
    def parents(self) -> "Nodes":
        return Nodes(self.edge_from)


class NodeLayer(BaseNode):
    """One job for each mapping in `vars`. A Path names a submit file that exists already."""

    def __init__(
        self,
        dag: "DAG",
        *,
        submit_description: Submit | Path | None = None,
        vars: Iterable[Mapping[str, object]] | None = None,
        **options: Any,
    ) -> None:
        self.submit_description = Submit() if submit_description is None else submit_description
        self.vars = [{}] if vars is None else list(vars)
        if not all(isinstance(each, Mapping) for each in self.vars):
            raise DAGsException("vars is a list with a dict for each job, such as [{'x': 1}]")
        super().__init__(dag, **options)

    def __len__(self) -> int:
        return len(self.vars)


class SubDAG(BaseNode):
    def __init__(self, dag: "DAG", *, dag_file: Path, **options: Any) -> None:
        super().__init__(dag, **options)
        self.dag_file = dag_file


class FinalNode(BaseNode):
    def __init__(
        self, dag: "DAG", submit_description: Submit | Path | None = None, **options: Any
    ) -> None:
        super().__init__(dag, **options)
        self.submit_description = Submit() if submit_description is None else submit_description


_Nested = BaseNode | Iterable["_Nested"]


class Nodes(_NodeGroup):
    """A set of nodes, in the order in which they were given."""

    def __init__(self, *nodes: _Nested) -> None:
        self._nodes: dict[BaseNode, None] = {}
        for each in nodes:
            if isinstance(each, str):
                raise TypeError(f"{each!r} is a name; dag.glob() finds its node")
            self._nodes |= {each: None} if isinstance(each, BaseNode) else Nodes(*each)._nodes

    def __iter__(self) -> Iterator[BaseNode]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def __contains__(self, node: object) -> bool:
        if isinstance(node, str):
            return any(each.name == node for each in self)
        return node in self._nodes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Nodes) and self._nodes == other._nodes

    def __repr__(self) -> str:
        return f"Nodes({', '.join(map(repr, sorted(self)))})"


class DAG:
    def __init__(
        self,
        dagman_config: Mapping[str, object] | None = None,
        dagman_job_attributes: Mapping[str, object] | None = None,
        max_jobs_by_category: Mapping[str, int] | None = None,
        dot_config: DotConfig | None = None,
        jobstate_log: Path | None = None,
        node_status_file: NodeStatusFile | None = None,
    ) -> None:
        self.dagman_config = dict(dagman_config or {})
        self.dagman_job_attrs = dict(dagman_job_attributes or {})
        self.max_jobs_per_category = dict(max_jobs_by_category or {})
        self.dot_config = dot_config
        self.jobstate_log = jobstate_log
        self.node_status_file = node_status_file
        self.final_node: FinalNode | None = None
        self._nodes: dict[str, BaseNode] = {}

    def layer(self, **options: Any) -> NodeLayer:
        return self._add(NodeLayer(self, **options))

    def subdag(self, **options: Any) -> SubDAG:
        return self._add(SubDAG(self, **options))

    def final(self, **options: Any) -> FinalNode:
        """Replaces an earlier final node."""
        self.final_node = self._with_unused_name(FinalNode(self, **options))
        return self.final_node

    def __contains__(self, node: BaseNode | str) -> bool:
        return node in self._nodes if isinstance(node, str) else self._nodes.get(node.name) is node

    def select(self, selector: Callable[[BaseNode], bool]) -> Nodes:
        return Nodes(node for node in self.nodes if selector(node))

    def glob(self, pattern: str) -> Nodes:
        return self.select(lambda node: fnmatch.fnmatchcase(node.name, pattern))

    @property
    def nodes(self) -> Nodes:
        return Nodes(self._nodes.values())

    @property
    def roots(self) -> Nodes:
        return self.select(lambda node: not node.edge_from)

    @property
    def leaves(self) -> Nodes:
        return self.select(lambda node: not node.edge_to)

    @property
    def edges(self) -> dict[tuple[BaseNode, BaseNode], BaseEdge]:
        return {(node, child): edge for node in self.nodes for child, edge in node.edge_to.items()}

    @property
    def node_to_children(self) -> dict[BaseNode, Nodes]:
        return {node: node.children for node in self.nodes}

    @property
    def node_to_parents(self) -> dict[BaseNode, Nodes]:
        return {node: node.parents for node in self.nodes}

    def walk(self, order: WalkOrder = WalkOrder.DEPTH_FIRST) -> Iterator[BaseNode]:
        return _walk(self.roots, lambda node: node.edge_to, order)

    def walk_ancestors(
        self, node: BaseNode, order: WalkOrder = WalkOrder.DEPTH_FIRST
    ) -> Iterator[BaseNode]:
        return node.walk_ancestors(order)

    def walk_descendants(
        self, node: BaseNode, order: WalkOrder = WalkOrder.DEPTH_FIRST
    ) -> Iterator[BaseNode]:
        return node.walk_descendants(order)

    def describe(self) -> str:
        rows = [("Type", "Name", "# Nodes", "# Children", "Parents")]
        for node in self.walk(WalkOrder.BREADTH_FIRST):
            kind = "Layer" if isinstance(node, NodeLayer) else "SubDAG"
            parents = ", ".join(f"{p.name}[{type(e).__name__}]" for p, e in node.edge_from.items())
            rows.append((kind, node.name, str(len(node)), str(len(node.edge_to)), parents))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _add(self, node: N) -> N:
        if self.final_node and self.final_node.name == node.name:
            raise DuplicateNodeName(f"{node.name} is the name of the DAG's final node")
        self._nodes[node.name] = self._with_unused_name(node)
        return node

    def _with_unused_name(self, node: N) -> N:
        if node.name in self._nodes:
            raise DuplicateNodeName(f"the DAG has a node named {node.name} already")
        return node


def _by_index(choice: bool | Mapping[int, bool], count: int) -> dict[int, bool]:
    if isinstance(choice, Mapping):
        return dict(choice)
    return dict.fromkeys(range(count), True) if choice else {}


def _walk(
    first: Nodes, next_of: Callable[[BaseNode], Iterable[BaseNode]], order: WalkOrder
) -> Iterator[BaseNode]:
    if not isinstance(order, WalkOrder):
        raise UnrecognizedWalkOrder(f"{order!r} is not a WalkOrder")
    pending, seen = deque(first), set()
    while pending:
        node = pending.pop() if order is WalkOrder.DEPTH_FIRST else pending.popleft()
        if node not in seen:
            seen.add(node)
            yield node
            pending.extend(next_of(node))
