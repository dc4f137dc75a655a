"""Dividing the machine into slots, as SLOT_TYPE_<N> and NUM_SLOTS_TYPE_<N> say."""

import re
from fractions import Fraction
from typing import NamedTuple

from minicondor.config import Config
from minicondor.model.slots import Resources, SlotAllocation
from minicondor.words import split_list

_TYPE = re.compile(r"NUM_SLOTS_TYPE_(\d+)", re.IGNORECASE)
_SHARE = re.compile(r"(?P<percent>\d+(?:\.\d+)?)%|(?P<fraction>\d+/[1-9]\d*)|(?P<amount>\d+)")
_ALIASES = {
    **dict.fromkeys(("c", "cpu"), "cpus"),
    **dict.fromkeys(("m", "mem", "r", "ram"), "memory"),
    "d": "disk",
}
_SWAP = ("s", "swap", "v", "virt", "virtualmemory")


class SlotPlan(NamedTuple):
    id: int
    type: int
    partitionable: bool
    share: SlotAllocation

    def knob(self, config: Config, name: str) -> str:
        """The knob that gives this slot its `name`: its own, its type's, or the machine's."""
        own = f"SLOT{self.id}_{name}", f"SLOT_TYPE_{self.type}_{name}"
        return next((knob for knob in own if config.get(knob)), name)


def plan_slots(config: Config, whole: SlotAllocation) -> list[SlotPlan]:
    numbers = sorted(int(found[1]) for found in map(_TYPE.fullmatch, config.names()) if found)
    types = [n for n in numbers for _ in range(config.integer(f"NUM_SLOTS_TYPE_{n}", 0))]
    if not (types := types or [0] * config.integer("NUM_SLOTS", 0)):
        return [SlotPlan(1, 0, True, whole)]
    fixed = [_fixed_amounts(config, number, whole.amounts) for number in types]
    knob = f"SLOT_TYPE_{types[-1]}" if types[-1] else "NUM_SLOTS"
    automatic = {}
    for name, total in whole.amounts.items():
        asked = sum(amounts.get(name, 0) for amounts in fixed)
        sharers = sum(name not in amounts for amounts in fixed)
        if (least := asked + (sharers if name in ("Cpus", "Memory") else 0)) > total:
            problem = f"the slots need {least} {name} in all, and this host has {total}"
            raise config.error(knob, f"{problem}; make them fewer or smaller")
        automatic[name] = (total - asked) // max(1, sharers)
    unassigned = {name: iter(ids) for name, ids in whole.items.items()}
    plans = []
    for id, (number, given) in enumerate(zip(types, fixed, strict=True), 1):
        amounts = automatic | given
        items = {
            name: [next(ids) for _ in range(amounts[name])] for name, ids in unassigned.items()
        }
        partitionable = config.boolean(f"SLOT_TYPE_{number}_PARTITIONABLE", False)
        plans.append(SlotPlan(id, number, partitionable, SlotAllocation(amounts, items)))
    return plans


def _fixed_amounts(config: Config, number: int, totals: Resources) -> Resources:
    """What a type says of each resource. Those left out share what the others leave."""
    knob, names = f"SLOT_TYPE_{number}", {name.lower(): name for name in totals}
    shares: dict[str, str] = {}
    rest = "auto"
    for part in split_list(re.sub(r"\s*=\s*", "=", config.text(knob))):
        typed, _, share = part.lower().rpartition("=")
        if not typed:
            rest = share
        elif name := names.get(_ALIASES.get(typed, typed)):
            shares[name] = share
        elif typed not in _SWAP:
            raise config.error(knob, f"this host has no {typed}; it has {', '.join(totals)}")
    amounts = {}
    for name, total in totals.items():
        if (share := shares.get(name, rest)) == "auto":
            continue
        found = _SHARE.fullmatch(share)
        if not found or (found["amount"] and name not in shares):
            example = "write it like `cpus=2, memory=25%, disk=1/4` or `auto`"
            raise config.error(knob, f"{knob} has the share {share!r}; {example}")
        if found["amount"]:
            amounts[name] = int(share)
        else:
            part_of = Fraction(found["fraction"] or Fraction(found["percent"]) / 100)
            amounts[name] = max(int(total * part_of), 1 if name == "Cpus" else 0)
    return amounts
