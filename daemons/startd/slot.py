"""One configured slot, and the part of its ad that claims do not change."""

from dataclasses import dataclass

from minicondor.classad import ClassAd, ExprTree
from minicondor.config import Config

from . import policy
from .resources import MachineResources
from .slot_types import SlotPlan
from .states import SlotStatus

_BUILT_IN = ("Cpus", "Memory", "Disk")


@dataclass(eq=False)
class Slot:
    plan: SlotPlan
    standing: SlotStatus
    configured: ClassAd
    private: ClassAd
    """The policy that is not advertised."""

    @property
    def has_moving_policy(self) -> bool:
        """If not, nothing but an event can change its phase, and nothing needs polling."""
        rules = [*self.private.values(), self.configured.get("MaxJobRetirementTime")]
        return any(isinstance(rule, ExprTree) for rule in rules)


def configured_ad(config: Config, inventory: MachineResources, plan: SlotPlan) -> ClassAd:
    ad = ClassAd({"SlotID": plan.id, "SlotTypeID": plan.type})
    ad["MachineResources"] = " ".join(inventory.whole.amounts)
    for name, total in inventory.whole.amounts.items():
        ad[f"Total{name}"], ad[f"TotalSlot{name}"] = total, plan.share.amounts[name]
        rounding = plan.partitionable and name in _BUILT_IN
        rule = config.expression(f"MODIFY_REQUEST_EXPR_REQUEST{name}") if rounding else None
        ad[f"Consumption{name}"] = (
            ExprTree(f"ceiling(TARGET.Request{name} ?: 0)") if rule is None else rule
        )
    lists = "STARTD_ATTRS", f"SLOT{plan.id}_STARTD_ATTRS", f"SLOT_TYPE_{plan.type}_STARTD_ATTRS"
    listed = {name.lstrip("+"): name.lstrip("+") for knob in lists for name in config.words(knob)}
    ad.update(_read(config, plan, listed | policy.KNOBS))
    return ad


def private_ad(config: Config, plan: SlotPlan) -> ClassAd:
    return _read(config, plan, {knob: knob for knob in policy.PRIVATE_KNOBS})


def _read(config: Config, plan: SlotPlan, knobs: dict[str, str]) -> ClassAd:
    rules = {name: config.expression(plan.knob(config, knob)) for name, knob in knobs.items()}
    return ClassAd({name: rule for name, rule in rules.items() if rule is not None})
