"""Slot states, and the arithmetic of what a job takes from a slot."""

from enum import StrEnum

from minicondor.classad import ClassAd

Resources = dict[str, int]
"""Amounts by name: Cpus, Memory in MiB, Disk in KiB, and whatever else a machine counts."""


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


def resources_of(slot: ClassAd) -> Resources:
    return {name: slot.integer(name, 0) for name in slot.text("MachineResources", "").split()}


def consumption(job: ClassAd, slot: ClassAd) -> Resources | None:
    """What the job would take, rounded up as the slot says; None if that does not fit."""
    taken = {}
    for name, there in resources_of(slot).items():
        amount = slot.integer(f"Consumption{name}", target=job)
        if amount is None or not 0 <= amount <= there:
            return None
        taken[name] = amount
    return taken
