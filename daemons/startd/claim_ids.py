"""The startd's capabilities, all derived from one stored secret.

So the startd can authenticate to the holder of a claim that it has forgotten, and that holder can
trust its answer that the claim is over.
"""

from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import Level

from ..host.interface import Host

MATCH_PERIOD = 1800
"""A capability to claim a slot is valid for one to two of these periods, in seconds."""


class ClaimIds:
    def __init__(self, host: Host, root: Secret) -> None:
        self._host = host
        self._root = root

    def match(self, slot_id: int, occupant: str = "") -> Capability:
        """The capability to claim this slot, in place of the claim `occupant` if there is one."""
        return Capability.derive(self._root, Level.MATCH, f"{slot_id}/{occupant}/{self.period()}")

    def claim(self, id: str) -> Capability:
        return Capability.derive(self._root, Level.CLAIM, id)

    def supervision(self, id: str) -> Capability:
        return Capability.derive(self._root, Level.SUPERVISION, id)

    def find(self, purpose: Level, subject: str) -> Capability | None:
        recent = (str(self.period()), str(self.period() - 1))
        match, _, schedd = subject.partition("|")
        if purpose is Level.MATCH and match.rpartition("/")[2] in recent:
            return Capability.derive(self._root, purpose, match).for_holder(schedd)
        return self.claim(subject) if purpose is Level.CLAIM else None

    def period(self) -> int:
        return int(self._host.now() // MATCH_PERIOD)


def parse_match(subject: str) -> tuple[int, str, str]:
    """The slot, its occupant, and the identity of the schedd that the negotiator chose."""
    match, _, schedd = subject.partition("|")
    slot_id, occupant, _ = match.split("/")
    return int(slot_id), occupant, schedd
