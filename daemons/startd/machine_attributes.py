"""What probes and cron jobs have found out about the machine. It may change at any time."""

from collections.abc import Mapping

from minicondor.classad import ClassAd

from ..tasks import Notifier


class MachineAttributes:
    def __init__(self) -> None:
        self.changed = Notifier()
        self._attributes: dict[str, ClassAd] = {}
        self._faults: dict[str, str] = {}

    def publish(self, source: str, attributes: Mapping[str, object]) -> None:
        """Put these in every slot's ad, in place of what `source` said before."""
        if (ad := ClassAd(attributes)) != self._attributes.get(source):
            self._attributes[source] = ad
            self.changed.notify()

    def report_fault(self, source: str, reason: str | None) -> None:
        """While any source has a reason, the host is out of order and starts no job."""
        if self._faults.get(source, "") != (reason or ""):
            self._faults[source] = reason or ""
            self.changed.notify()

    @property
    def out_of_order(self) -> str:
        return "; ".join(filter(None, self._faults.values()))

    def ad(self, sources: str = "") -> ClassAd:
        """What has been published by the sources whose names begin so."""
        merged = ClassAd()
        for source, attributes in self._attributes.items():
            if source.startswith(sources):
                merged.update(attributes)
        if self.out_of_order:
            merged["OutOfOrderReason"] = self.out_of_order
        return merged
