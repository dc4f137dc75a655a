"""The ways in which the nodes of one layer can be the parents of those of another."""

import abc
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass

from minicondor.htcondor.dags.exceptions import (
    IncompatibleGrouper,
    OneToOneEdgeNeedsSameNumberOfVars,
)


@dataclass(frozen=True)
class JoinNode:
    """A node that does nothing. With it, M parents of N children take M + N links, not M * N."""

    id: int


class JoinFactory:
    def __init__(self) -> None:
        self.joins: list[JoinNode] = []

    def get_join_node(self) -> JoinNode:
        self.joins.append(JoinNode(len(self.joins)))
        return self.joins[-1]


End = tuple[int, ...] | JoinNode
"""Indexes in a layer, or a join."""
Links = Iterable[tuple[End, End]]


class BaseEdge(abc.ABC):
    @abc.abstractmethod
    def get_edges(self, parent: Sized, child: Sized, join_factory: JoinFactory) -> Links:
        """Pairs of parents and their children."""


@dataclass(eq=False)
class ManyToMany(BaseEdge):
    """Every child waits for every parent."""

    def get_edges(self, parent: Sized, child: Sized, join_factory: JoinFactory) -> Links:
        return _all_to_all(tuple(range(len(parent))), tuple(range(len(child))), join_factory)


@dataclass(eq=False)
class OneToOne(BaseEdge):
    """Each child waits for the parent with its own index."""

    def get_edges(self, parent: Sized, child: Sized, join_factory: JoinFactory) -> Links:
        if len(parent) != len(child):
            raise OneToOneEdgeNeedsSameNumberOfVars(
                f"OneToOne needs layers of one size, but {parent} has {len(parent)} nodes "
                f"and {child} has {len(child)}"
            )
        return Slicer().get_edges(parent, child, join_factory)


@dataclass(eq=False)
class Grouper(BaseEdge):
    """Both layers are cut into chunks, and each chunk of children waits for one of parents."""

    parent_chunk_size: int = 1
    child_chunk_size: int = 1

    def get_edges(self, parent: Sized, child: Sized, join_factory: JoinFactory) -> Links:
        above = _chunks(parent, self.parent_chunk_size)
        below = _chunks(child, self.child_chunk_size)
        if len(above) != len(below):
            raise IncompatibleGrouper(
                f"{self} makes {len(above)} chunks of {parent} but {len(below)} of {child}"
            )
        for parents, children in zip(above, below, strict=True):
            yield from _all_to_all(parents, children, join_factory)


class Slicer(BaseEdge):
    """The nodes in the two slices are paired in order, until one slice ends."""

    def __init__(self, parent_slice: slice = slice(None), child_slice: slice = slice(None)) -> None:
        self.parent_slice, self.child_slice = parent_slice, child_slice

    def __repr__(self) -> str:
        return f"Slicer({self.parent_slice}, {self.child_slice})"

    def get_edges(self, parent: Sized, child: Sized, join_factory: JoinFactory) -> Links:
        parents = range(len(parent))[self.parent_slice]
        children = range(len(child))[self.child_slice]
        return [((one,), (other,)) for one, other in zip(parents, children, strict=False)]


def _all_to_all(
    parents: tuple[int, ...], children: tuple[int, ...], joins: JoinFactory
) -> Iterator[tuple[End, End]]:
    if len(parents) == 1 or len(children) == 1:
        yield parents, children
    else:
        yield parents, (join := joins.get_join_node())
        yield join, children


def _chunks(layer: Sized, size: int) -> list[tuple[int, ...]]:
    if size < 1 or len(layer) % size:
        raise IncompatibleGrouper(f"the {len(layer)} nodes of {layer} make no chunks of {size}")
    return [tuple(range(start, start + size)) for start in range(0, len(layer), size)]
