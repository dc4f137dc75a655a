"""What the machine has to offer: counted resources, and named ones such as GPUs."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.slots import SlotAllocation

Items = Mapping[str, Sequence[ClassAd] | int]
"""For each resource a count, or an ad of properties for each item. An `Id` survives a restart."""

_PREFIX = "MACHINE_RESOURCE_"
INVENTORY = _PREFIX + "INVENTORY_"
_NOT_RESOURCES = re.compile(r"NAMES|INVENTORY_\w+", re.IGNORECASE)


@dataclass(frozen=True)
class MachineResources:
    whole: SlotAllocation
    properties: dict[str, dict[str, ClassAd]]
    """By resource, and then by the item's id."""
    offline: dict[str, list[str]]

    def describe(self, allocation: SlotAllocation) -> dict[str, object]:
        """The attributes of a slot that holds this allocation."""
        attributes: dict[str, object] = dict.fromkeys(self.whole.amounts, 0)
        attributes |= allocation.amounts
        for name, known in self.properties.items():
            ids = allocation.items.get(name, [])
            items = attributes[f"Available{name}"] = [known[id] for id in ids if id in known]
            if ids:
                attributes[f"Assigned{name}"] = ",".join(ids)
            for key, value in items[0].items() if items else ():
                if key != "Id" and all(item.get(key) == value for item in items):
                    attributes[f"{name}_{key}"] = value
        return attributes


def detect_resources(config: Config, probed: Items) -> MachineResources:
    """What MACHINE_RESOURCE_<NAME> says overrides what a probe found."""
    amounts = {
        "Cpus": config.integer("NUM_CPUS"),
        "Memory": config.integer("MEMORY") - config.integer("RESERVED_MEMORY"),
        "Disk": usable_disk(config) or 0,
    }
    for prefix in (_PREFIX, INVENTORY):
        for name in (name for name in amounts if config.get(prefix + name)):
            problem = f"{name} is built in; set NUM_CPUS, MEMORY or DISK instead"
            raise config.error(prefix + name, problem)
    properties = {}
    for name, ads in probed.items():
        if isinstance(ads, int):
            amounts[name] = ads
        else:
            properties[name] = {ad.text("Id", ""): ad for ad in ads}
    for name in _configured_names(config, _PREFIX):
        knob = _PREFIX + name
        name = next((known for known in properties if known.lower() == name.lower()), name)
        found = properties.pop(name, {})
        if re.fullmatch(r"[\d\s.*/+()-]+", config.text(knob)) and not _is_list(config.text(knob)):
            amounts[name] = config.integer(knob)
            if found:
                properties[name] = dict(list(found.items())[: amounts[name]])
        else:
            ids = [word.strip('"') for word in config.words(knob)]
            if len(set(ids)) < len(ids):
                raise config.error(knob, f"{knob} names an item twice; give each its own name")
            properties[name] = {id: found.get(id) or ClassAd({"Id": id}) for id in ids}
    offline = {}
    for name, known in properties.items():
        unusable = config.words(f"OFFLINE_MACHINE_RESOURCE_{name}")
        offline[name] = [id for id in unusable if known.pop(id, None) is not None]
    amounts |= {name: len(items) for name, items in properties.items()}
    items = {name: list(known) for name, known in properties.items()}
    return MachineResources(SlotAllocation(amounts, items), properties, offline)


def usable_disk(config: Config, in_sandboxes: int = 0) -> int | None:
    """KiB for all slots together, including what their jobs have written already."""
    if not (disk := config.integer("DISK", 0)):
        try:
            disk = (shutil.disk_usage(config.path("EXECUTE")).free >> 10) + in_sandboxes
        except OSError:
            return None  # the host is out of order, and says so
    return max(0, disk - (config.integer("RESERVED_DISK") << 10))


def _is_list(numbers: str) -> bool:
    return bool(re.search(r"\d\s+\d", numbers))


def inventory_names(config: Config) -> list[str]:
    return _configured_names(config, INVENTORY)


def _configured_names(config: Config, prefix: str) -> list[str]:
    chosen = [name.lower() for name in config.words("MACHINE_RESOURCE_NAMES")]
    names = [knob[len(prefix) :] for knob in config.names() if knob.upper().startswith(prefix)]
    return [
        name
        for name in names
        if config.get(prefix + name)
        and not _NOT_RESOURCES.fullmatch(name)
        and (not chosen or name.lower() in chosen)
    ]
