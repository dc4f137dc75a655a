"""The startd's whole life: take up its claims again, advertise its slots, and grant new claims."""

from typing import NoReturn

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.wire.administration import LeaveBrief
from minicondor.wire.claims import ActivateClaim, RequestClaim
from minicondor.wire.codec import from_json

from ..core.advertising import Advertiser
from ..core.gate import Gate
from ..core.host import Host
from ..core.serving import serve
from ..core.session import Commands
from ..core.supervision import keep_alive
from ..core.tasks import alongside
from ..transfer.plugins import transfer_attributes
from .abilities import enforcement, try_containers
from .claims import Claims
from .cron import cron_jobs, keep_running
from .facts import Facts
from .gpus import find_gpus
from .granting import Granting
from .health import Health
from .inventory import take_inventory
from .keys import Keys
from .layout import lay_out
from .load import keep_measuring
from .machine import Machine
from .orders import Orders
from .slot import configured_ad, private_ad
from .store import Store


async def main(host: Host, config: Config, brief: bytes) -> None:
    store = Store(host, config)
    async with alongside(lambda: keep_alive(host, config), store.db.run) as tasks:
        keys = Keys(host, await store.root_secret())
        facts = Facts()
        facts.publish("transfer", await transfer_attributes(host, config))
        facts.publish("limits", enforcement(config, host.families.powers()))
        health, gpus = Health(host, config, facts), await find_gpus(host, config, facts)
        await health.check()
        machine = Machine(host, config, keys, take_inventory(config, gpus), facts)
        orders = Orders(
            host, config, store, machine, from_json(brief, LeaveBrief) if brief else None
        )
        advertiser = Advertiser(host, config, machine.listings, orders.obey)
        claims = Claims(host, config, store, keys, machine, advertiser, health, tasks)
        machine.reconsider()
        granting = Granting(host, config, keys, machine, claims, advertiser)
        commands = Commands().on(RequestClaim, granting.grant).on(ActivateClaim, claims.activate)
        tasks.start_soon(serve, host, Gate(host, keys.find), commands)
        tasks.start_soon(advertiser.run)
        tasks.start_soon(orders.keep_watch, advertiser)
        tasks.start_soon(health.keep_checking)
        tasks.start_soon(try_containers, host, config, facts)
        tasks.start_soon(keep_measuring, host, config, facts, machine.slots.values())
        tasks.start_soon(keep_figures_fresh, config, machine, advertiser)
        tasks.start_soon(orders.shut_down_when_unused)
        for job in cron_jobs(config):
            tasks.start_soon(keep_running, host, config, job, facts)
        host.log.note(f"started at {host.network.address} with {len(machine.claims)} claims")

        await host.processes.stop_requested()
        await claims.end_all()


async def keep_figures_fresh(config: Config, machine: Machine, advertiser: Advertiser) -> NoReturn:
    while True:
        await trio.sleep(config.real("POLLING_INTERVAL"))
        if machine.measure():
            advertiser.refresh()


def check(config: Config) -> None:
    """Nothing is probed here, so the slots may have any likely number of GPUs."""
    inventory = take_inventory(config, {"GPUs": [ClassAd({"Id": str(n)}) for n in range(256)]})
    for plan in lay_out(config, inventory.whole):
        configured_ad(config, inventory, plan)
        private_ad(config, plan)
    cron_jobs(config)
