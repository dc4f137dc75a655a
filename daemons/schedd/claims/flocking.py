"""Flocking: the pools in which a schedd looks for slots. Its own comes first, then FLOCK_TO's."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from minicondor.config import Config
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.address import COLLECTOR_PORT, Address
from minicondor.wire.collector import Listing

from ...host.interface import Host
from ...service.advertiser import Advertiser

HOME = "home"


@dataclass(frozen=True)
class FlockTarget:
    capability: Capability
    """For that pool's negotiator alone. Its subject names the pool."""
    advertiser: Advertiser
    delay: float
    """How long a job waits before it is offered here."""


def flock_targets(
    host: Host, config: Config, ads: Callable[[Capability], Iterable[Listing]]
) -> dict[str, FlockTarget]:
    found = {}
    for rank, name in enumerate(dict.fromkeys([HOME, *config.words("FLOCK_TO")])):
        capability = host.new_capability(Level.NEGOTIATION, name)
        collector = Address.parse(name, COLLECTOR_PORT) if rank else None
        advertiser = Advertiser(host, config, functools.partial(ads, capability), at=collector)
        found[name] = FlockTarget(capability, advertiser, rank * config.real("FLOCK_DELAY"))
    return found
