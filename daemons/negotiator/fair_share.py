"""Whose turn it is.

Groups and submitters form a tree. Each match goes down it, at every level to the branch that has
least for its share. A branch that wants no more drops out, so what it leaves goes to its siblings
first, in proportion. That divides the pool as HTCondor's spinning of the pie does, in one pass.
"""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from minicondor.model.submitters import NO_GROUP, group_of

from .accountant import Account, Accountant
from .quotas import Quota

_NEXT_TO_NOTHING = 1e-30
_ROUNDING = 1e-6


@dataclass(eq=False, slots=True)
class ShareNode:
    name: str
    share: float
    cap: float = math.inf
    floor: float = 0
    usage: float = 0
    path: list["ShareNode"] = field(default_factory=list)
    """From below the root down to itself."""
    capped: list["ShareNode"] = field(default_factory=list)
    """Those on that path that have a cap."""
    children: list["ShareNode"] = field(default_factory=list)

    def sprout(self, name: str, share: float, cap: float = math.inf) -> "ShareNode":
        child = ShareNode(name, max(share, _NEXT_TO_NOTHING), cap)
        child.path = [*self.path, child]
        child.capped = [branch for branch in child.path if branch.cap < math.inf]
        self.children.append(child)
        return child

    @property
    def standing(self) -> tuple[bool, float, str]:
        """Lowest goes first. The half rounds each share to the nearest whole core."""
        return self.usage >= self.floor, (self.usage + 0.5) / self.share, self.name

    def charge(self, weight: float) -> None:
        for branch in self.path:
            branch.usage += weight

    def admits(self, weight: float) -> bool:
        return all(branch.usage + weight <= branch.cap + _ROUNDING for branch in self.capped)

    def precedes(self, other: "ShareNode", benefit: float = 1) -> bool:
        """Whether it would be served first, as things stand."""
        for mine, theirs in zip(self.path, other.path, strict=False):
            if mine is not theirs:
                above_floor, load, name = mine.standing
                return (above_floor, load / benefit, name) < theirs.standing
        return False


class FairShare:
    def __init__(
        self,
        accountant: Accountant,
        accounts: Iterable[Account],
        quotas: list[Quota],
        pool_weight: float,
    ) -> None:
        self.groups = {NO_GROUP: ShareNode(NO_GROUP, pool_weight)}
        self.submitters: dict[str, ShareNode] = {}
        for quota in quotas:
            cap = math.inf if quota.accepts_surplus else quota.amount
            self.groups[quota.group] = self.groups[quota.parent].sprout(
                quota.group, quota.amount, cap
            )
        members: dict[str, list[Account]] = {}
        for account in accounts:
            members.setdefault(group_of(account.name, self.groups), []).append(account)
        for name, own in members.items():
            group = self.groups[name]
            if group.children:  # its own members share what its subgroups are not promised
                group = group.sprout(name, group.share - sum(c.share for c in group.children))
            for account, share in zip(own, accountant.shares(own), strict=True):
                cap = math.inf if account.ceiling is None else account.ceiling
                leaf = self.submitters[account.name] = group.sprout(account.name, share, cap)
                leaf.floor = account.floor

    def take_turns(self, serve: Callable[[str], bool]) -> None:
        """`serve` makes one match for a submitter, and charges for it, or says that it cannot."""
        queues: dict[ShareNode, list[tuple[tuple[bool, float, str], ShareNode]]] = {}

        def turn(branch: ShareNode) -> bool:
            if not branch.children:
                return branch is self.submitters.get(branch.name) and serve(branch.name)
            if branch not in queues:
                queues[branch] = sorted((child.standing, child) for child in branch.children)
            queue = queues[branch]
            while queue:
                if turn(child := queue[0][1]):
                    heapq.heapreplace(queue, (child.standing, child))
                    return True
                heapq.heappop(queue)
            return False

        while turn(self.groups[NO_GROUP]):
            pass
