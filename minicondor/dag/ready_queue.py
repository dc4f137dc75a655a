"""The nodes whose jobs may be submitted, in order of priority and within the limits."""

import heapq
import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Mapping

from minicondor.dag.graph import Node
from minicondor.dag.settings import Settings

_Entry = tuple[int, int, Node]


class ReadyQueue:
    def __init__(self, settings: Settings, limits: Mapping[str, int]) -> None:
        self.max_jobs = settings.max_jobs
        self._limits = limits
        self._turns = itertools.count(0, -1 if settings.depth_first else 1)
        self._heap: list[_Entry] = []
        # These last as long as the DAG, so under a limit they would keep the others out for good.
        self._first: deque[Node] = deque()
        # A node whose category is full is set aside, so that it is not scanned repeatedly.
        self._aside: defaultdict[str, list[_Entry]] = defaultdict(list)
        self._queued: set[Node] = set()
        self._of_category: Counter[str] = Counter()

    def add(self, node: Node) -> None:
        if node.is_service or node.is_provisioner:
            self._first.append(node)
        else:
            heapq.heappush(self._heap, (-node.priority, next(self._turns), node))

    def take(self) -> Node | None:
        if self._first:
            return self._first.popleft()
        while self._heap and not 0 < self.max_jobs <= len(self._queued):
            *_, node = entry = heapq.heappop(self._heap)
            if 0 < self._limits.get(node.category, 0) <= self._of_category[node.category]:
                heapq.heappush(self._aside[node.category], entry)
            else:
                self.occupy(node)
                return node
        return None

    def occupy(self, node: Node) -> None:
        if not (node.is_service or node.is_provisioner):
            self._queued.add(node)
            self._of_category[node.category] += 1

    def release(self, node: Node) -> None:
        if node in self._queued:
            self._queued.remove(node)
            self._of_category[node.category] -= 1
            if aside := self._aside.get(node.category):
                heapq.heappush(self._heap, heapq.heappop(aside))

    def clear(self) -> None:
        self._first.clear()
        self._heap.clear()
        self._aside.clear()
