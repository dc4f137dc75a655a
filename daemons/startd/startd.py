"""The startd's whole life: take up its claims again, advertise its slots, and grant new claims."""

from minicondor.config import Config
from minicondor.wire.claims import ActivateClaim, RequestClaim

from ..core.advertising import Advertiser
from ..core.gate import Gate
from ..core.host import Host
from ..core.serving import serve
from ..core.session import Commands
from ..core.supervision import keep_alive
from ..core.tasks import alongside
from ..transfer.plugins import transfer_attributes
from .claims import Claims
from .keys import Keys
from .machine import Machine
from .store import Store


async def main(host: Host, config: Config, brief: bytes) -> None:
    store = Store(host, config)
    async with alongside(lambda: keep_alive(host, config), store.db.run) as tasks:
        keys = Keys(host, await store.root_secret())
        machine = Machine(host, config, keys, await transfer_attributes(host, config))
        advertiser = Advertiser(host, config, machine.listings)
        claims = Claims(host, config, store, keys, machine, advertiser, tasks)
        commands = Commands().on(RequestClaim, claims.grant).on(ActivateClaim, claims.activate)
        tasks.start_soon(serve, host, Gate(host, keys.find), commands)
        tasks.start_soon(advertiser.run)
        host.log.note(f"started at {host.network.address} with {len(machine.claims)} claims")

        await host.processes.stop_requested()
        await claims.end_all()
