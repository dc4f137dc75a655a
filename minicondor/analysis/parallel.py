"""How many slots a parallel job has, and how many it lacks."""

from collections import Counter
from collections.abc import Iterable

from minicondor.analysis.results import Obstacle, Reason
from minicondor.classad import ClassAd, World
from minicondor.model.parallel import node_count, scheduling_group
from minicondor.model.slots import allocate, resources_of


def lacking_in_pool(job: ClassAd, empty: Iterable[ClassAd], world: World) -> list[Reason]:
    """The reason, if these slots could not run the job even with nothing else on them."""
    if (have := _room(job, empty, world)) >= (needed := node_count(job)):
        return []
    text = f"{_needs(job)}, but even an empty pool has only {have}, so it lacks {needed - have}"
    return [Reason(Obstacle.REQUIREMENTS, f"{text}. Lower machine_count or its requests")]


def lacking_now(job: ClassAd, free: Iterable[ClassAd], world: World) -> Reason:
    if (have := _room(job, free, world)) < (needed := node_count(job)):
        return Reason(
            Obstacle.BUSY, f"{_needs(job)}: it has {have} free, and lacks {needed - have}"
        )
    text = f"{_needs(job)}, and has them free"
    if job.integer("TotalSubmitProcs", 1) > 1:
        text += "; it starts when the cluster's other procs have theirs as well"
    return Reason(Obstacle.NONE, text)


def _needs(job: ClassAd) -> str:
    count, is_grouped = node_count(job), job.boolean("WantParallelSchedulingGroups", False)
    where = " in one ParallelSchedulingGroup" * is_grouped
    return f"it needs {count} slot{'s' * (count > 1)} at once{where}"


def _room(job: ClassAd, slots: Iterable[ClassAd], world: World) -> int:
    """How many of its nodes fit the best scheduling group, or at least enough."""
    needed, nodes = node_count(job), Counter[str]()
    for slot in slots:
        if (group := scheduling_group(job, slot)) is None:
            continue
        left = ClassAd().chained_to(slot)
        while nodes[group] < needed and left.symmetricMatch(job, world=world):
            if not (share := allocate(job, left)):
                break
            nodes[group] += 1
            free = {name: n - share.amounts.get(name, 0) for name, n in resources_of(left).items()}
            if not slot.boolean("PartitionableSlot", False) or free.get("Cpus", 0) <= 0:
                break
            left.update(free)
    return max(nodes.values(), default=0)
