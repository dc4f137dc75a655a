"""The master's whole life: start each daemon, restart it when it dies, and stop them in order."""

import functools

from minicondor.config import Config
from minicondor.model.daemons import MASTERS_DAEMONS
from minicondor.wire.collector import AdType, Listing

from ..core.advertising import Advertiser, daemon_ad
from ..core.gate import Gate
from ..core.host import Host
from ..core.serving import serve
from ..core.session import Commands
from ..core.supervision import keep_alive
from ..core.tasks import alongside
from .orders import Checks, Orders
from .wards import Wards


async def main(host: Host, config: Config, brief: bytes, checks: Checks) -> None:
    host.log.note("started")
    wards = Wards(host, config)
    listing = Listing(daemon_ad(host, config, AdType.MASTER))
    listing.ad["DetectedCpus"] = config.integer("DETECTED_CPUS")
    listing.ad["DetectedMemory"] = config.integer("DETECTED_MEMORY")
    async with alongside(
        lambda: keep_alive(host, config), lambda: serve(host, Gate(host), Commands())
    ) as tasks:
        orders = Orders(host, wards, checks, tasks)
        tasks.start_soon(Advertiser(host, config, lambda: [listing], orders.obey).run)
        async with alongside(*(functools.partial(wards.keep_running, n) for n in wards.names)):
            await host.processes.stop_requested()
        for name in reversed(MASTERS_DAEMONS):
            await wards.stop(name)
    host.log.note("stopped")
