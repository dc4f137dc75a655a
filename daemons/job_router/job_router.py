"""The job router's whole life: at each poll, give waiting jobs to the first route that takes them.

It makes no copy of a job. The schedd takes the job itself out of matchmaking and hands it to a grid
manager, so it has one id and one log, and cannot run in both places. The router keeps no state.
"""

import re
from collections import Counter

import trio

from minicondor.classad import ClassAd, ClassAdException, World
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.grid import GRID_ATTEMPT
from minicondor.model.jobs import JobStatus, id_of
from minicondor.wire.codec import from_json
from minicondor.wire.grid import ListRoutableJobs, RouteJob
from minicondor.wire.message import Done
from minicondor.wire.queue import Ads
from minicondor.wire.spawn_args import ScheddChildSpawnArgs

from ..host.interface import Host
from ..rpc.client import dial
from ..rpc.session import Session
from ..service.supervision import keep_alive
from ..tasks import background_tasks
from .routes import Route, read_routes

TIMESLICE = 0.1
"""However long the queue is, polls take no more than this fraction of the time."""


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    args, routes = from_json(spawn_args, ScheddChildSpawnArgs), read_routes(config, host.world)
    period = max(0.1, config.real("JOB_ROUTER_POLLING_PERIOD"))

    async def keep_polling() -> None:
        async with (
            dial(host, args.schedd, args.capability) as schedd,
            background_tasks(schedd.fail_when_closed),
        ):
            while True:
                began = trio.current_time()
                await _poll(host, config, routes, schedd)
                await trio.sleep(max(period, (trio.current_time() - began) / TIMESLICE))

    async with background_tasks(lambda: keep_alive(host, config), keep_polling):
        await host.processes.stop_requested()


def check(config: Config) -> None:
    """Raises if a route has a mistake."""
    read_routes(config, World(float, float))


async def _poll(host: Host, config: Config, routes: list[Route], schedd: Session) -> None:
    constraint = config.expression("JOB_ROUTER_SOURCE_JOB_CONSTRAINT")
    jobs, idle = Counter[str](), Counter[str]()
    with schedd.open(ListRoutableJobs()) as listing:
        while isinstance(part := await listing.receive(Ads, Done), Ads):
            for job in part.ads:
                free = [each for each in routes if each.has_room(jobs[each.name], idle[each.name])]
                if not free:
                    return
                if GRID_ATTEMPT in job:
                    name = job.text("RouteName")
                elif constraint is None or constraint.holds(job, world=host.world):
                    name = await _route(host, job, free, schedd)
                else:
                    continue
                if name:
                    jobs[name] += 1
                    idle[name] += job.integer("JobStatus") == JobStatus.IDLE


async def _route(host: Host, job: ClassAd, routes: list[Route], schedd: Session) -> str | None:
    """Gives the name of the route that took the job."""
    for route in routes:
        try:
            changes = route.changes_to(job)
        except (MinicondorError, ClassAdException, re.error) as error:
            host.log.info(f"{route.knob} fails on job {id_of(job)}: {error}")
            continue
        if changes is not None:
            answer = await schedd.call(RouteJob(id_of(job), route.name, changes))
            return route.name if answer.is_routed else None
    return None
