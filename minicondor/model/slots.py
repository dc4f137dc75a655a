"""Slot states, and the arithmetic of what a job takes from a slot."""

from collections.abc import Container, Iterable
from enum import StrEnum
from typing import NamedTuple

from minicondor.classad import ClassAd, Value, World

Resources = dict[str, int]
"""Amounts by name: Cpus, Memory in MiB, Disk in KiB, and whatever else a machine counts."""

_OF_CHILDREN = (
    *("Name", "State", "Activity", "EnteredCurrentState", "Cpus", "Memory", "Disk", "CurrentRank"),
    *("RemoteUser", "RemoteOwner", "AccountingGroup", "RetirementTimeRemaining"),
)
CHILD_LISTS = frozenset(f"child{name.lower()}" for name in _OF_CHILDREN) | {
    "pslotrollupinformation"
}


class State(StrEnum):
    OWNER = "Owner"
    UNCLAIMED = "Unclaimed"
    CLAIMED = "Claimed"
    PREEMPTING = "Preempting"
    DRAINED = "Drained"


class Activity(StrEnum):
    IDLE = "Idle"
    BUSY = "Busy"
    SUSPENDED = "Suspended"
    RETIRING = "Retiring"
    VACATING = "Vacating"
    KILLING = "Killing"


class SlotAllocation(NamedTuple):
    """The resources that a slot or a claim has."""

    amounts: Resources
    items: dict[str, list[str]]
    """For each named resource, such as GPUs, which ones."""


def resources_of(slot: ClassAd) -> Resources:
    return {name: slot.integer(name, 0) for name in slot.text("MachineResources", "").split()}


def allocation_of(slot: ClassAd) -> SlotAllocation:
    amounts = resources_of(slot)
    assigned = {name: slot.text(f"Assigned{name}") for name in amounts}
    return SlotAllocation(amounts, {name: ids.split(",") for name, ids in assigned.items() if ids})


def consumption(job: ClassAd, slot: ClassAd) -> Resources | None:
    """What the job would take, rounded up as the slot says; None if that does not fit."""
    taken = {}
    for name, there in resources_of(slot).items():
        amount = slot.integer(f"Consumption{name}", target=job)
        if amount is None or amount < 0:
            return None
        # Rounding must not keep a job from the last of a resource.
        if amount > there and not 0 < job.real(f"Request{name}", 0, target=slot) <= there:
            return None
        taken[name] = min(amount, there)
    return taken


def allocate(job: ClassAd, slot: ClassAd) -> SlotAllocation | None:
    """As `consumption`, with items that pass the job's test for them, such as RequireGPUs."""
    if (amounts := consumption(job, slot)) is None:
        return None
    items = {}
    for name, amount in amounts.items():
        if amount and f"Available{name}" in slot:
            items[name] = suitable_items(job, slot, name)[:amount]
            if len(items[name]) < amount:
                return None
    return SlotAllocation(amounts, items)


def items_of(slot: ClassAd, resource: str) -> list[ClassAd]:
    items = slot.get(f"Available{resource}")
    return [item for item in items if isinstance(item, ClassAd)] if isinstance(items, list) else []


def suitable_items(job: ClassAd, slot: ClassAd, resource: str) -> list[str]:
    test = f"Require{resource}"
    return [
        item.text("Id", "")
        for item in items_of(slot, resource)
        if job.get(test, Value.Undefined) is Value.Undefined
        or job.lookup(test).holds(item.copy().chained_to(job), slot)
    ]


def is_worth_reusing(taken: Resources, held: Resources) -> bool:
    """Cores that a job would leave idle are better given back to the partitionable slot."""
    return all(taken[name] == held[name] for name in held if name not in ("Memory", "Disk"))


def with_claims_released(slot: ClassAd, dynamic_slots: Iterable[ClassAd]) -> ClassAd:
    """A partitionable slot's ad as it would be if these claims on it had ended."""
    ad = slot.copy()
    for part in dynamic_slots:
        for name, amount in resources_of(part).items():
            ad[name] = ad.integer(name, 0) + amount
            if items := items_of(part, name):
                ad[f"Available{name}"] = items_of(ad, name) + items
    return ad


def child_lists(
    dynamic_slots: Iterable[ClassAd], world: World, wanted: Container[str] = CHILD_LISTS
) -> dict[str, object]:
    """A partitionable slot's `Child*` attributes, which have an entry for each dynamic slot."""
    children = list(dynamic_slots)
    lists: dict[str, object] = {
        f"Child{name}": [ad.eval(name, world=world) if name in ad else None for ad in children]
        for name in _OF_CHILDREN
        if f"child{name.lower()}" in wanted
    }
    return lists | {"PslotRollupInformation": True}


def parent_name(slot: ClassAd) -> str:
    """For a dynamic slot, the name of the slot that it was carved from; for others, their own."""
    name = slot.text("Name", "")
    if not slot.boolean("DynamicSlot", False):
        return name
    prefix, at, machine = name.partition("@")
    return prefix.rpartition("_")[0] + at + machine
