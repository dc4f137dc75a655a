"""The startd's whole life: recover its claims, advertise its slots, and grant new claims."""

from typing import NoReturn

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.wire.admin_commands import DaemonOffSpawnArgs
from minicondor.wire.claims import ActivateClaim, RequestClaim
from minicondor.wire.codec import from_json

from ..auth.authenticator import Authenticator
from ..execute.default_environment import default_environment
from ..execute.java import java_attributes
from ..host.interface import Host
from ..rpc.server import serve
from ..rpc.session import Commands
from ..service.advertiser import Advertiser
from ..service.supervision import keep_alive
from ..tasks import background_tasks
from ..transfer.plugins import transfer_attributes
from .admin_commands import AdminCommands
from .claim_ids import MATCH_PERIOD, ClaimIds
from .claim_manager import ClaimManager
from .claim_requests import ClaimRequests
from .cron import cron_jobs, run_cron_job
from .gpus import find_gpus
from .health_check import HealthCheck
from .inventory import take_inventory
from .isolation_attributes import enforcement, probe_containers
from .machine import Machine
from .machine_attributes import MachineAttributes, measure_load
from .platform_attributes import clock_attributes, platform_attributes
from .resources import detect_resources, inventory_names
from .slot_types import make_slots
from .store import Store


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    store = Store(host, config)
    async with background_tasks(lambda: keep_alive(host, config), store.db.run) as tasks:
        claim_ids = ClaimIds(host, await store.root_secret())
        attributes = MachineAttributes()
        attributes.publish("transfer", await transfer_attributes(host, config))
        attributes.publish("java", java_attributes(config))
        attributes.publish("limits", enforcement(config, host.families.cgroup_support()))
        health = HealthCheck(host, config, attributes)
        attributes.publish("platform", platform_attributes(config))
        attributes.publish("clock", clock_attributes(host.now()))
        gpus = await find_gpus(host, config, attributes)
        found = await take_inventory(host, config, attributes, gpus)
        await health.check()
        machine = Machine(host, config, claim_ids, detect_resources(config, found), attributes)

        off_command = from_json(spawn_args, DaemonOffSpawnArgs) if spawn_args else None
        admin = AdminCommands(host, config, store, machine, off_command)
        advertiser = Advertiser(host, config, machine.listings, admin.obey)
        claims = ClaimManager(host, config, store, machine, advertiser, health, tasks)
        machine.rebuild_ads()
        requests = ClaimRequests(host, config, machine, claims, advertiser)
        commands = Commands().on(RequestClaim, requests.grant).on(ActivateClaim, claims.activate)

        tasks.start_soon(serve, host, Authenticator(host, claim_ids.find), commands)
        tasks.start_soon(advertiser.run)
        tasks.start_soon(admin.run, advertiser)
        tasks.start_soon(health.run)
        tasks.start_soon(probe_containers, host, config, attributes)
        tasks.start_soon(measure_load, host, config, attributes, machine.slots.values())
        tasks.start_soon(poll_machine, config, machine, advertiser)
        tasks.start_soon(renew_capabilities, advertiser)
        tasks.start_soon(admin.shut_down_when_unused)
        for job in cron_jobs(config):
            tasks.start_soon(run_cron_job, host, config, job, machine.take_cron_ad)
        host.log.info(f"started at {host.network.address} with {len(machine.claims)} claims")

        await host.processes.stop_requested()
        await claims.end_all()


async def poll_machine(config: Config, machine: Machine, advertiser: Advertiser) -> NoReturn:
    while True:
        await trio.sleep(config.real("POLLING_INTERVAL"))
        if machine.measure():
            advertiser.refresh()


async def renew_capabilities(advertiser: Advertiser) -> NoReturn:
    """The capabilities in the slots' ads expire, however long UPDATE_INTERVAL is."""
    while True:
        await trio.sleep(MATCH_PERIOD / 2)
        advertiser.refresh()


def check(config: Config) -> None:
    """Nothing is probed here, so the slots may have any likely number of GPUs and the like."""
    plenty = [ClassAd({"Id": str(n)}) for n in range(256)]
    probed = {name.lower(): name for name in (*inventory_names(config), "GPUs")}
    make_slots(config, detect_resources(config, dict.fromkeys(probed.values(), plenty)), 0)
    cron_jobs(config)
    default_environment(config)
