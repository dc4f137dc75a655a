"""The startd's capabilities, all derived from one stored secret.

It can therefore prove itself even to the holder of a claim that it has forgotten, so its word that
a claim is over can be trusted.
"""

from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import Level

from ..core.host import Host

OFFER_PERIOD = 1800
"""An offer is good for one to two of these periods, in seconds."""


class Keys:
    def __init__(self, host: Host, root: Secret) -> None:
        self._host = host
        self._root = root

    def offer(self, slot_id: int) -> Capability:
        """The power to ask for a claim on this slot, which the negotiator passes to a schedd."""
        return Capability.derive(self._root, Level.MATCH, f"{slot_id}/{self._period()}")

    def claim(self, id: str) -> Capability:
        return Capability.derive(self._root, Level.CLAIM, id)

    def supervision(self, id: str) -> Capability:
        return Capability.derive(self._root, Level.SUPERVISION, id)

    def find(self, purpose: Level, subject: str) -> Capability | None:
        recent = (str(self._period()), str(self._period() - 1))
        if purpose is Level.CLAIM or (
            purpose is Level.MATCH and subject.partition("/")[2] in recent
        ):
            return Capability.derive(self._root, purpose, subject)
        return None

    def _period(self) -> int:
        return int(self._host.now() // OFFER_PERIOD)


def offered_slot(subject: str) -> int:
    return int(subject.partition("/")[0])
