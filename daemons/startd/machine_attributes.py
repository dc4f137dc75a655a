"""What probes have found out about the machine. It may change at any time."""

from collections.abc import Iterable, Mapping
from typing import NoReturn

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config

from ..host.interface import Host
from ..tasks import Notifier
from .platform_attributes import clock_attributes
from .slot_types import Slot

_LOAD_NAMES = ("LoadAvg", "TotalLoadAvg")


class MachineAttributes:
    def __init__(self) -> None:
        self.changed = Notifier()
        self._attributes: dict[str, ClassAd] = {}
        self.out_of_order = ""
        """While there is a reason here, the host starts no job."""

    def publish(self, source: str, attributes: Mapping[str, object]) -> None:
        """Put these in every slot's ad, in place of what `source` said before."""
        if (ad := ClassAd(attributes)) != self._attributes.get(source):
            self._attributes[source] = ad
            self.changed.notify()

    def ad(self) -> ClassAd:
        merged = ClassAd()
        for attributes in self._attributes.values():
            merged.update(attributes)
        if self.out_of_order:
            merged["OutOfOrderReason"] = self.out_of_order
        return merged


async def measure_load(
    host: Host, config: Config, attributes: MachineAttributes, slots: Iterable[Slot]
) -> NoReturn:
    """Often only if policy depends on it, since each change is advertised."""
    matters = any(slot.policy_reads(frozenset(map(str.lower, _LOAD_NAMES))) for slot in slots)
    while True:
        attributes.publish("clock", clock_attributes(host.now()))  # summer time may have begun
        load = round(host.processes.load_average(), 2)
        attributes.publish("load", dict.fromkeys(_LOAD_NAMES, load))
        await trio.sleep(config.real("POLLING_INTERVAL" if matters else "UPDATE_INTERVAL"))
