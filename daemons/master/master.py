"""The master's whole life: start each daemon, restart it when it dies, and stop them in order."""

import functools

from minicondor.config import Config
from minicondor.model.daemons import MANAGED_DAEMONS
from minicondor.wire.collector import AdType, Listing

from ..auth.authenticator import Authenticator
from ..host.interface import Host
from ..rpc.server import serve
from ..rpc.session import Commands
from ..service.advertiser import Advertiser, daemon_ad
from ..service.supervision import keep_alive
from ..tasks import background_tasks
from .admin_commands import AdminCommands
from .configuration import ConfigChecks, Configuration
from .supervisor import Supervisor


async def main(host: Host, config: Config, spawn_args: bytes, checks: ConfigChecks) -> None:
    host.log.info("started")
    configuration = Configuration(host, config, checks)
    supervisor = Supervisor(host, configuration)
    listing = Listing(daemon_ad(host, config, AdType.MASTER))
    listing.ad["DetectedCpus"] = config.integer("DETECTED_CPUS")
    listing.ad["DetectedMemory"] = config.integer("DETECTED_MEMORY")
    async with background_tasks(
        lambda: keep_alive(host, config), lambda: serve(host, Authenticator(host), Commands())
    ) as tasks:
        admin = AdminCommands(supervisor, configuration, tasks)
        tasks.start_soon(Advertiser(host, config, lambda: [listing], admin.obey).run)
        async with background_tasks(
            *(functools.partial(supervisor.keep_running, n) for n in supervisor.names)
        ):
            await host.processes.stop_requested()
        for name in reversed(MANAGED_DAEMONS):
            await supervisor.stop(name)
    host.log.info("stopped")
