"""What a process is told by the daemon that spawns it. These cross no network."""

import functools

from minicondor.classad import ClassAd
from minicondor.model.accounts import Account
from minicondor.security.capabilities import Capability
from minicondor.wire.address import Address
from minicondor.wire.message import Message


class ScheddChildSpawnArgs(Message):
    capability: Capability
    schedd: Address


class ClaimSpec(Message, dict=True):
    """The first entry in a claim's journal, which is how a starter learns of the claim."""

    capability: Capability
    supervision: Capability | None
    slot: ClassAd
    account: Account
    """Who the claim's jobs run as."""
    scratch: str
    """A folder for the starter to make its sandboxes in. Its supervisor removes it."""

    @functools.cached_property
    def slot_text(self) -> str:
        return self.slot.printOld()
