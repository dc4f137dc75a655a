"""The schedd's whole life: load the queue, take up its claims again, and answer until stopped."""

from minicondor.classad import ClassAd, World
from minicondor.config import Config
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.admin_commands import DaemonOffSpawnArgs
from minicondor.wire.codec import from_json

from ..auth.authenticator import Authenticator
from ..host.interface import Host
from ..rpc.server import serve
from ..rpc.session import Commands
from ..service.supervision import keep_alive
from ..tasks import background_tasks
from .claims.claim_manager import ClaimManager
from .claims.local_universe import LocalUniverse
from .claims.negotiation import Negotiation
from .claims.transfer_queue import TransferQueue
from .commands.act import Actions
from .commands.admission import Admission
from .commands.job_access import JobAccess
from .commands.query import Queries
from .commands.spool import Spool
from .commands.submit import Submissions
from .job_queue import JobQueue
from .optional.services import OptionalServices


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    queue = JobQueue(host, config)
    async with background_tasks(lambda: keep_alive(host, config), queue.store.db.run) as tasks:
        await queue.load(tasks)
        claims = ClaimManager(host, config, queue, tasks)
        negotiation = Negotiation(host, config, queue, claims, tasks)
        local_universe = LocalUniverse(host, config, queue, claims, tasks)

        commands = Commands()
        optional = OptionalServices(host, config, queue, commands, tasks)
        Submissions(host, config, queue, optional.check_credentials).register(commands)
        Actions(host, config, queue).register(commands)
        Queries(host, config, queue).register(commands)
        Spool(host, config, queue, tasks).register(commands)
        JobAccess(host, config, queue, claims).register(commands)
        TransferQueue(config).register(commands)
        negotiation.register(commands)
        claims.register(commands)

        def capability(level: Level, subject: str) -> Capability | None:
            if level is Level.NEGOTIATION:
                return negotiation.capability(subject)
            return claims.capability(level, subject) or optional.capability(level, subject)

        tasks.start_soon(serve, host, Authenticator(host, capability, users=config), commands)
        tasks.start_soon(negotiation.advertise)
        tasks.start_soon(local_universe.start_jobs)
        if spawn_args:
            tasks.start_soon(claims.turn_off, from_json(spawn_args, DaemonOffSpawnArgs).order.pace)
        host.log.info(f"started at {host.network.address} with {queue.state.job_count} jobs")

        await host.processes.stop_requested()
        claims.is_closing = True
        await local_universe.stop()
        await queue.settled()


def check(config: Config) -> None:
    """Raises if the transforms or submit requirements have a mistake."""
    Admission(config, World(float, float), ClassAd())
