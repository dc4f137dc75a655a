"""Which attributes an expression needs, sorted into those an ad has and those it lacks."""

from __future__ import annotations

from . import tree
from .attributes import Attributes, fill
from .program import Program
from .scopes import LimitExceeded, Scope
from .tree import Node
from .unparser import unparse
from .values import UNDEFINED, fold


class Trace:
    """Follows references from attribute to attribute, visiting each once."""

    def __init__(self, root: Node, scope: Scope) -> None:
        self._top = scope.outermost()
        self._internal: dict[str, str] = {}
        self._external: dict[str, str] = {}
        self._visited: dict[tuple[int, str], Scope] = {}  # holds each ad, so its id stays its own
        self._pending = [(root, scope)]
        self.nodes_visited = 0
        while self._pending:
            self.nodes_visited += 1
            self._visit(*self._pending.pop())

    def internal(self) -> list[str]:
        return [name for _, name in sorted(self._internal.items())]

    def external(self) -> list[str]:
        return [name for _, name in sorted(self._external.items())]

    def _visit(self, node: Node, scope: Scope) -> None:
        match node:
            case tree.Name(name, absolute):
                self._follow(name, self._top if absolute else scope)
            case tree.Select(base, name):
                self._select(base, name, scope)
            case _:
                if isinstance(node, tree.Record):
                    fill(ad := Attributes(), node)
                    scope = scope.inner(ad)
                self._pending += [(child, scope) for child in reversed(tree.children(node))]

    def _select(self, base: Node, name: str, scope: Scope) -> None:
        try:
            owner = scope.evaluate(Program(base))
        except (LimitExceeded, RecursionError):
            owner = UNDEFINED
        if isinstance(base, tree.Name) and scope.holder(fold(base.name)) is self._top:
            self._internal.setdefault(fold(base.name), base.name)
        if isinstance(owner, Scope):
            self._follow(name, owner)
        elif owner is UNDEFINED:
            full_name = f"{unparse(base)}.{name}"
            self._external.setdefault(fold(full_name), full_name)
        else:
            self._pending.append((base, scope))

    def _follow(self, name: str, scope: Scope) -> None:
        holder = scope.holder(key := fold(name))
        if holder is None:
            if scope.find(key) is None:
                self._external.setdefault(key, name)
            return
        if holder is self._top:
            self._internal.setdefault(key, name)
        stored, place = holder.stored(key), (id(holder.ad), key)
        if isinstance(stored, Program) and place not in self._visited:
            self._visited[place] = holder
            self._pending.append((stored.node, holder))
