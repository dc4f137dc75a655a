"""The host's load average, as one of its facts."""

from collections.abc import Iterable
from typing import NoReturn

import trio

from minicondor.config import Config

from ..host.interface import Host
from .machine_attributes import MachineAttributes
from .slot import Slot

_NAMES = ("LoadAvg", "TotalLoadAvg")


async def keep_measuring(
    host: Host, config: Config, facts: MachineAttributes, slots: Iterable[Slot]
) -> NoReturn:
    """Often only if policy depends on it, since each change is advertised."""
    policies = [ad for slot in slots for ad in (slot.configured, slot.private)]
    matters = any(name.lower() in ad.references(ad) for ad in policies for name in _NAMES)
    while True:
        facts.publish("load", dict.fromkeys(_NAMES, round(host.processes.load_average(), 2)))
        await trio.sleep(config.real("POLLING_INTERVAL" if matters else "UPDATE_INTERVAL"))
