"""A DAG as its files describe it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from minicondor.macros.source import SourceError, SourceLocation

_MAX_CYCLE_SHOWN = 12


class CycleError(SourceError):
    def __init__(self, problem: str, place: SourceLocation, names: list[str]) -> None:
        super().__init__(problem, place)
        self.names = names


class When(StrEnum):
    PRE = "PRE"
    POST = "POST"
    HOLD = "HOLD"


class Script(NamedTuple):
    words: tuple[str, ...]
    place: SourceLocation
    defer_status: int | None = None
    defer_seconds: int = 0
    debug_file: str = ""
    debug_streams: str = ""
    """STDOUT, STDERR or ALL."""


class Variable(NamedTuple):
    name: str
    value: str
    append: bool | None
    """Whether it overrides the submit file's own definition; None uses the configuration."""


class Inline(NamedTuple):
    """A submit description that stands in a DAG file."""

    text: str
    start: SourceLocation


class Abort(NamedTuple):
    status: int
    exit_code: int


class Tolerance(NamedTuple):
    """How many of a node's jobs may fail."""

    failures: int = 0
    is_percentage: bool = False
    fail_fast: bool | None = None
    """Whether one failure more removes the other jobs; None uses the configuration."""

    def allows(self, failures: int, jobs: int) -> bool:
        return failures <= (jobs * self.failures // 100 if self.is_percentage else self.failures)


class Link(NamedTuple):
    """Every child waits for every parent. Pairs are never spelled out: there may be millions."""

    parents: tuple[str, ...]
    children: tuple[str, ...]
    place: SourceLocation
    weak: bool = False
    """Whether the children also run after a parent has failed."""

    @property
    def is_many_to_many(self) -> bool:
        return len(self.parents) > 1 and len(self.children) > 1


@dataclass(slots=True, eq=False)
class Node:
    name: str
    file: str
    """Its submit file, or the DAG file of a sub-DAG, as seen from `folder`."""
    place: SourceLocation
    folder: str = ""
    inline: Inline | None = None
    is_subdag: bool = False
    is_final: bool = False
    noop: bool = False
    done: bool = False
    variables: dict[str, Variable] = field(default_factory=dict)
    scripts: dict[When, Script] = field(default_factory=dict)
    pre_skip: int | None = None
    retries: int = 0
    unless_exit: int | None = None
    abort: Abort | None = None
    priority: int = 0
    category: str = ""
    host_of: tuple[str, SourceLocation] | None = None
    """The node on whose host it must run, and the line that says so."""
    above: list[int] = field(default_factory=list)
    """The links in which it is a child, as positions in `Dag.links`."""
    below: list[int] = field(default_factory=list)
    is_service: bool = False
    is_provisioner: bool = False
    tolerance: Tolerance | None = None
    save_file: str = ""

    @property
    def is_special(self) -> bool:
        """Such a node has no links, and takes part in every run."""
        return self.is_final or self.is_service or self.is_provisioner


class Report(NamedTuple):
    """A file that is kept up to date during a run."""

    path: str
    place: SourceLocation
    interval: int | None = None
    """The least seconds between updates; None if it is written only once."""
    always: bool = False
    numbered: bool = False
    header: str = ""


@dataclass
class Dag:
    nodes: dict[str, Node] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)
    final: Node | None = None
    limits: dict[str, int] = field(default_factory=dict)
    """The most nodes of each category that may be in the queue."""
    config: tuple[str, SourceLocation] | None = None
    dot: Report | None = None
    status_file: Report | None = None
    jobstate_log: Report | None = None
    submit_lines: list[SourceLocation] = field(default_factory=list)
    """What SET_JOB_ATTR adds to DAGMan's own job."""
    getenv: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    provisioner: Node | None = None
    splices: int = 0
    descriptions: list[Inline] = field(default_factory=list)
    """Those of SUBMIT-DESCRIPTION."""

    def link(self, link: Link) -> None:
        for parent in link.parents:
            self.nodes[parent].below.append(len(self.links))
        for child in link.children:
            self.nodes[child].above.append(len(self.links))
        self.links.append(link)

    def parents(self, node: Node) -> Iterator[str]:
        """A parent that several lines name comes more than once."""
        return (name for number in node.above for name in self.links[number].parents)

    def descendants(self, names: Iterable[str]) -> Iterator[str]:
        """Nearest first, and some more than once."""
        crossed: set[int] = set()
        reached = list(names)
        for name in reached:
            for number in self.nodes[name].below:
                if number not in crossed:
                    crossed.add(number)
                    reached += self.links[number].children
                    yield from self.links[number].children

    def precedes(self, name: str, node: Node) -> bool:
        return name in self.parents(node) or node.name in self.descendants([name])

    def levels(self, *, joins: bool = False) -> list[int]:
        """How many nodes lie at each depth. With `joins`, a many-to-many link is a node too."""
        widths: Counter[int] = Counter()
        depths: dict[str, int] = {}
        below_link: dict[int, int] = {}
        for node in self.in_order():
            for number in set(node.above) - below_link.keys():
                link = self.links[number]
                below_link[number] = 1 + max(depths[name] for name in link.parents)
                if joins and link.is_many_to_many:
                    widths[below_link[number]] += 1
                    below_link[number] += 1
            depths[node.name] = max((below_link[number] for number in node.above), default=0)
            widths[depths[node.name]] += not node.is_special
        return [width for _, width in sorted(widths.items()) if width]

    def edges(self, *, joins: bool = False) -> int:
        return sum(
            len(link.parents) + len(link.children)
            if joins and link.is_many_to_many
            else len(link.parents) * len(link.children)
            for link in self.links
        )

    def in_order(self) -> list[Node]:
        """Parents before their children. A cycle is a SourceError."""
        parents_left = [len(link.parents) for link in self.links]
        links_left = {name: len(node.above) for name, node in self.nodes.items()}
        order = [node for node in self.nodes.values() if not node.above]
        for node in order:
            for number in node.below:
                parents_left[number] -= 1
                for child in () if parents_left[number] else self.links[number].children:
                    links_left[child] -= 1
                    if not links_left[child]:
                        order.append(self.nodes[child])
        if len(order) < len(self.nodes):
            raise self._cycle([name for name, left in links_left.items() if left])
        return order

    def _cycle(self, stuck: list[str]) -> SourceError:
        """Each stuck node has a stuck parent, so a walk upwards must meet itself."""
        among, name = set(stuck), stuck[0]
        walked: dict[str, int] = {}
        while name not in walked:
            walked[name], name = next(
                (number, parent)
                for number in self.nodes[name].above
                for parent in self.links[number].parents
                if parent in among
            )
        path = list(walked)
        cycle = path[path.index(name) :]
        names = [name, *reversed(cycle)]
        if len(names) > _MAX_CYCLE_SHOWN:
            names[5:-5] = ["..."]
        closing = self.links[max(walked[each] for each in cycle)]
        problem = f"this line closes a cycle: {' -> '.join(names)}; remove one of those links"
        return CycleError(problem, closing.place, names)
