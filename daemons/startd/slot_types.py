"""Slots, as SLOT_TYPE_<N> and NUM_SLOTS_TYPE_<N> divide the machine, and their base ads."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from minicondor.classad import ClassAd, ExprTree
from minicondor.config import Config
from minicondor.model.slots import Resources, SlotAllocation
from minicondor.words import split_list

from .resources import MachineResources
from .state import policy
from .state.records import SlotStatus

_TYPE = re.compile(r"NUM_SLOTS_TYPE_(\d+)", re.IGNORECASE)
_SHARE = re.compile(r"(?P<percent>\d+(?:\.\d+)?)%|(?P<fraction>\d+/[1-9]\d*)|(?P<amount>\d+)")
_ALIASES = {
    **dict.fromkeys(("c", "cpu"), "cpus"),
    **dict.fromkeys(("m", "mem", "r", "ram"), "memory"),
    "d": "disk",
}
_BUILT_IN = ("Cpus", "Memory", "Disk")
_SWAP = ("s", "swap", "v", "virt", "virtualmemory")


class SlotPlan(NamedTuple):
    id: int
    type: int
    partitionable: bool
    allocation: SlotAllocation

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
        each, left_over = divmod(total - asked, max(1, sharers))
        spare = 0 if name in _BUILT_IN else left_over  # or 4 GPUs would give 16 slots none
        automatic[name] = iter([each + (place < spare) for place in range(sharers)])
    unassigned = {name: iter(ids) for name, ids in whole.items.items()}
    plans = []
    for id, (number, given) in enumerate(zip(types, fixed, strict=True), 1):
        amounts = {
            name: given[name] if name in given else next(automatic[name]) for name in automatic
        }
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
            # With no disk at all the host is out of order, which is no mistake in the knob.
            amounts[name] = 0 if name == "Disk" and not total else int(share)
        else:
            part_of = Fraction(found["fraction"] or Fraction(found["percent"]) / 100)
            amounts[name] = max(int(total * part_of), 1 if name == "Cpus" else 0)
    return amounts


@dataclass(eq=False)
class Slot:
    plan: SlotPlan
    status: SlotStatus
    configured: ClassAd
    private: ClassAd
    """The policy that is not advertised."""

    def policy_reads(self, names: frozenset[str]) -> bool:
        """The names are in lower case."""
        return any(names & ad.references(ad) for ad in (self.configured, self.private))

    @property
    def needs_polling(self) -> bool:
        """A policy of constants changes its answer only on an event."""
        rules = [*self.private.values(), self.configured.get("MaxJobRetirementTime")]
        return any(isinstance(rule, ExprTree) for rule in rules)


def make_slots(config: Config, resources: MachineResources, now: float) -> dict[int, Slot]:
    slots = {}
    for plan in plan_slots(config, resources.whole):
        public = configured_ad(config, resources, plan)
        private = _read(config, plan, {knob: knob for knob in policy.PRIVATE_KNOBS})
        slots[plan.id] = Slot(plan, SlotStatus(now, now), public, private)
    return slots


def configured_ad(config: Config, resources: MachineResources, plan: SlotPlan) -> ClassAd:
    ad = ClassAd({"SlotID": plan.id, "SlotTypeID": plan.type})
    ad["MachineResources"] = " ".join(resources.whole.amounts)
    for name, total in resources.whole.amounts.items():
        ad[f"Total{name}"], ad[f"TotalSlot{name}"] = total, plan.allocation.amounts[name]
        if name not in ("Cpus", "Memory"):
            offline = resources.offline.get(name, [])
            ad[f"Detected{name}"] = total + len(offline)
            ad.update({f"Offline{name}": ",".join(offline)} if offline else {})
        rounding = plan.partitionable and name in _BUILT_IN
        rule = config.expression(f"MODIFY_REQUEST_EXPR_REQUEST{name}") if rounding else None
        ad[f"Consumption{name}"] = (
            ExprTree(f"ceiling(TARGET.Request{name} ?: 0)") if rule is None else rule
        )
    lists = "STARTD_ATTRS", f"SLOT{plan.id}_STARTD_ATTRS", f"SLOT_TYPE_{plan.type}_STARTD_ATTRS"
    listed = {name.lstrip("+"): name.lstrip("+") for knob in lists for name in config.words(knob)}
    ad.update(_read(config, plan, listed | policy.KNOBS))
    return ad


def _read(config: Config, plan: SlotPlan, knobs: dict[str, str]) -> ClassAd:
    rules = {name: config.expression(plan.knob(config, knob)) for name, knob in knobs.items()}
    return ClassAd({name: rule for name, rule in rules.items() if rule is not None})
