"""Fair share and group quotas: which submitter gets the next match.

Groups and submitters form a tree. Each match goes down it, at every level to the node that has
least usage for its share. A node that wants no more drops out, so its surplus goes to its siblings
first, in proportion. That divides the pool as HTCondor's "spinning the pie" does, in one pass.
"""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from minicondor.config import Config
from minicondor.model.submitters import NO_GROUP, group_of

from .accountant import Accountant, SubmitterAccount

_MIN_SHARE = 1e-30
_ROUNDING = 1e-6


class Quota(NamedTuple):
    group: str
    parent: str
    amount: float
    accepts_surplus: bool


def group_quotas(config: Config, pool_weight: float) -> list[Quota]:
    """Parents come before their children. Fractions that add up to more than 1 are scaled down."""
    names = sorted({name.lower(): name for name in config.words("GROUP_NAMES")}.values(), key=len)
    parents = {name: group_of(name.rpartition(".")[0], names) for name in names}
    fractions = {name: max(0, config.real(f"GROUP_QUOTA_DYNAMIC_{name}", 0)) for name in names}
    amounts, found = {NO_GROUP: pool_weight}, []
    for name, parent in parents.items():
        siblings = sum(fractions[other] for other in names if parents[other] == parent)
        dynamic = amounts[parent] * fractions[name] / max(1, siblings)
        amounts[name] = max(0, config.real(f"GROUP_QUOTA_{name}", dynamic))
        surplus = config.boolean("GROUP_ACCEPT_SURPLUS")
        surplus = config.boolean(f"GROUP_ACCEPT_SURPLUS_{name}", surplus)
        found.append(Quota(name, parent, amounts[name], surplus))
    return found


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

    def add_child(self, name: str, share: float, cap: float = math.inf) -> "ShareNode":
        child = ShareNode(name, max(share, _MIN_SHARE), cap)
        child.path = [*self.path, child]
        child.capped = [node for node in child.path if node.cap < math.inf]
        self.children.append(child)
        return child

    @property
    def sort_key(self) -> tuple[bool, float, str]:
        """Lowest goes first. Adding 0.5 rounds each share to the nearest whole core."""
        return self.usage >= self.floor, (self.usage + 0.5) / self.share, self.name

    def charge(self, weight: float) -> None:
        for node in self.path:
            node.usage += weight

    def admits(self, weight: float) -> bool:
        return all(node.usage + weight <= node.cap + _ROUNDING for node in self.capped)

    def precedes(self, other: "ShareNode", benefit: float = 1) -> bool:
        """Whether it would be served first, with its share multiplied by `benefit`."""
        for mine, theirs in zip(self.path, other.path, strict=False):
            if mine is not theirs:
                above_floor, load, name = mine.sort_key
                return (above_floor, load / benefit, name) < theirs.sort_key
        return False


class FairShare:
    def __init__(
        self,
        accountant: Accountant,
        accounts: Iterable[SubmitterAccount],
        quotas: list[Quota],
        pool_weight: float,
    ) -> None:
        self.groups = {NO_GROUP: ShareNode(NO_GROUP, pool_weight)}
        self.submitters: dict[str, ShareNode] = {}
        for quota in quotas:
            cap = math.inf if quota.accepts_surplus else quota.amount
            self.groups[quota.group] = self.groups[quota.parent].add_child(
                quota.group, quota.amount, cap
            )
        members: dict[str, list[SubmitterAccount]] = {}
        for account in accounts:
            members.setdefault(group_of(account.name, self.groups), []).append(account)
        for name, own in members.items():
            group = self.groups[name]
            if group.children:  # its own members share what its subgroups are not promised
                group = group.add_child(name, group.share - sum(c.share for c in group.children))
            for account, share in zip(own, fair_shares(accountant, own), strict=True):
                cap = math.inf if account.ceiling is None else account.ceiling
                leaf = self.submitters[account.name] = group.add_child(account.name, share, cap)
                leaf.floor = account.floor

    def distribute(self, serve: Callable[[str], bool]) -> None:
        """`serve` makes one match for a submitter, and charges for it, or says that it cannot."""
        queues: dict[ShareNode, list[tuple[tuple[bool, float, str], ShareNode]]] = {}

        def turn(node: ShareNode) -> bool:
            if not node.children:
                return node is self.submitters.get(node.name) and serve(node.name)
            if node not in queues:
                queues[node] = sorted((child.sort_key, child) for child in node.children)
            queue = queues[node]
            while queue:
                if turn(child := queue[0][1]):
                    heapq.heapreplace(queue, (child.sort_key, child))
                    return True
                heapq.heappop(queue)
            return False

        while turn(self.groups[NO_GROUP]):
            pass


def fair_shares(accountant: Accountant, accounts: list[SubmitterAccount]) -> list[float]:
    """Each submitter's fraction of its group. With equal factors it varies as 1 / priority.

    By that rule alone, usage would settle in proportion to the square roots of the factors,
    since having more worsens a priority in turn. So the factor also weighs the usage itself,
    from not at all for a newcomer to in full for whoever has averaged one core.
    """
    best = min(map(accountant.factor, accounts), default=1)
    weights = [
        (best / accountant.factor(each)) ** min(1, 2 * each.real_priority - 1)
        / accountant.priority(each)
        for each in accounts
    ]
    total = sum(weights)
    return [weight / total for weight in weights]
