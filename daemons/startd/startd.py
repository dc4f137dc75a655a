"""The startd's whole life: take up its claims again, advertise its slots, and grant new claims."""

from typing import NoReturn

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.wire.admin_commands import DaemonOffSpawnArgs
from minicondor.wire.claims import ActivateClaim, RequestClaim
from minicondor.wire.codec import from_json

from ..auth.authenticator import Authenticator
from ..host.interface import Host
from ..rpc.server import serve
from ..rpc.session import Commands
from ..service.advertiser import Advertiser
from ..service.supervision import keep_alive
from ..tasks import background_tasks
from ..transfer.plugins import transfer_attributes
from .admin_commands import AdminCommands
from .capabilities import enforcement, try_containers
from .claim_ids import ClaimIds
from .claim_requests import ClaimRequests
from .claims import Claims
from .cron import cron_jobs, keep_running
from .gpus import find_gpus
from .health_check import Health
from .load_average import keep_measuring
from .machine import Machine
from .machine_attributes import MachineAttributes
from .resources import detect_resources
from .slot import configured_ad, private_ad
from .slot_types import plan_slots
from .store import Store


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    store = Store(host, config)
    async with background_tasks(lambda: keep_alive(host, config), store.db.run) as tasks:
        keys = ClaimIds(host, await store.root_secret())
        facts = MachineAttributes()
        facts.publish("transfer", await transfer_attributes(host, config))
        facts.publish("limits", enforcement(config, host.families.cgroup_support()))
        health, gpus = Health(host, config, facts), await find_gpus(host, config, facts)
        await health.check()
        machine = Machine(host, config, keys, detect_resources(config, gpus), facts)
        orders = AdminCommands(
            host,
            config,
            store,
            machine,
            from_json(spawn_args, DaemonOffSpawnArgs) if spawn_args else None,
        )
        advertiser = Advertiser(host, config, machine.listings, orders.obey)
        claims = Claims(host, config, store, keys, machine, advertiser, health, tasks)
        machine.reconsider()
        granting = ClaimRequests(host, config, keys, machine, claims, advertiser)
        commands = Commands().on(RequestClaim, granting.grant).on(ActivateClaim, claims.activate)
        tasks.start_soon(serve, host, Authenticator(host, keys.find), commands)
        tasks.start_soon(advertiser.run)
        tasks.start_soon(orders.keep_watch, advertiser)
        tasks.start_soon(health.keep_checking)
        tasks.start_soon(try_containers, host, config, facts)
        tasks.start_soon(keep_measuring, host, config, facts, machine.slots.values())
        tasks.start_soon(keep_figures_fresh, config, machine, advertiser)
        tasks.start_soon(orders.shut_down_when_unused)
        for job in cron_jobs(config):
            tasks.start_soon(keep_running, host, config, job, facts)
        host.log.info(f"started at {host.network.address} with {len(machine.claims)} claims")

        await host.processes.stop_requested()
        await claims.end_all()


async def keep_figures_fresh(config: Config, machine: Machine, advertiser: Advertiser) -> NoReturn:
    while True:
        await trio.sleep(config.real("POLLING_INTERVAL"))
        if machine.measure():
            advertiser.refresh()


def check(config: Config) -> None:
    """Nothing is probed here, so the slots may have any likely number of GPUs."""
    inventory = detect_resources(config, {"GPUs": [ClassAd({"Id": str(n)}) for n in range(256)]})
    for plan in plan_slots(config, inventory.whole):
        configured_ad(config, inventory, plan)
        private_ad(config, plan)
    cron_jobs(config)
