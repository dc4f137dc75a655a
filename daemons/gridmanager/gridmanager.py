"""A grid manager's whole life: call the schedd, and take each attempt to its end in a task.

It keeps no state. Each step is committed by the schedd before the next begins, so a successor
repeats at most one. If it loses the schedd it ends, and the next schedd spawns another.
"""

from collections import deque
from collections.abc import Callable

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.grid import GridResource
from minicondor.wire import grid
from minicondor.wire.codec import from_json
from minicondor.wire.runs import Exited
from minicondor.wire.spawn_args import ScheddChildSpawnArgs

from ..host.interface import Host
from ..rpc.client import dial
from ..rpc.session import MAX_OPEN_REQUESTS, Session
from ..service.supervision import keep_alive
from ..tasks import Notifier, background_tasks, backoff
from .backend import Backend, JobRefused, RemoteJob, ResourceDown
from .condor import Condor
from .slurm import Slurm

BACKENDS: dict[str, Callable[[Host, Config, GridResource], Backend]] = {
    "slurm": Slurm,
    "condor": Condor,
}


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    args = from_json(spawn_args, ScheddChildSpawnArgs)
    async with background_tasks(lambda: keep_alive(host, config)) as tasks:

        async def serve_schedd() -> None:
            async with dial(host, args.schedd, args.capability) as schedd:
                await GridManager(host, config, schedd).run()

        tasks.start_soon(serve_schedd)
        await host.processes.stop_requested()


class GridManager:
    def __init__(self, host: Host, config: Config, schedd: Session) -> None:
        self._host = host
        self._config = config
        self._schedd = schedd
        self._interval = max(0.1, config.real("GRIDMANAGER_JOB_PROBE_INTERVAL"))
        self._backends: dict[GridResource, Backend] = {}
        self._jobs: dict[str, tuple[RemoteJob, Notifier]] = {}
        self._cleared: deque[str] = deque(maxlen=1000)
        """The names of the latest ended attempts, of which a late GridJob may still come."""
        self._requests = trio.CapacityLimiter(MAX_OPEN_REQUESTS // 2)

    async def run(self) -> None:
        async with background_tasks() as tasks:
            with self._schedd.open(grid.WatchGridJobs()) as watch:
                while True:
                    news = await watch.receive(grid.GridJob)
                    if (name := news.attempt.name) in self._jobs:
                        job, stopped = self._jobs[name]
                        job.attempt.is_stopping |= news.attempt.is_stopping
                        stopped.notify()
                    elif name not in self._cleared:
                        news.ad.update(news.attempt.changes)
                        self._jobs[name] = RemoteJob(news.ad, news.attempt), Notifier()
                        tasks.start_soon(self._see_through, news)

    async def _see_through(self, news: grid.GridJob) -> None:
        """Take steps until the attempt is cleared, and wait out a resource that is down."""
        job, stopped = self._jobs[name := news.attempt.name]
        why_down = job.ad.text("GridResourceUnavailableReason", "")
        pauses = backoff(0.1, self._interval)
        last: grid.GridUpdate | None = None

        async def report(update: grid.GridUpdate) -> None:
            async with self._requests:
                await self._schedd.call(grid.UpdateGridJob(news.job, name, update))

        while not isinstance(last, grid.GridCleared):
            was_stopping, update, problem = job.attempt.is_stopping, None, ""
            try:
                update = await self._step(job)
            except ResourceDown as error:
                problem = str(error)
            if problem != why_down:
                await report(grid.GridAvailability(why_down := problem))
            if update is None or update == last:
                with trio.move_on_after(next(pauses)):
                    if job.attempt.is_stopping == was_stopping:
                        await stopped.wait()
                continue
            if isinstance(update, grid.GridEnded) and isinstance(update.ending, Exited):
                await report(grid.GridStatus(is_running=True))  # it may have run between two polls
            await report(last := update)
            pauses = backoff(0.1, self._interval)
        self._cleared.append(name)
        del self._jobs[name]

    async def _step(self, job: RemoteJob) -> grid.GridUpdate | None:
        """The attempt's next step. What it gives is committed before the one after."""
        attempt, is_over = job.attempt, job.attempt.is_stopping or job.attempt.ending
        if is_over and not attempt.reservation:
            return grid.GridCleared()
        try:
            resource = GridResource.parse(job.ad.text("GridResource", ""))
            if resource not in self._backends:
                made = BACKENDS[resource.kind](self._host, self._config, resource)
                self._backends[resource] = made
            backend = self._backends[resource]
            if is_over:
                return grid.GridCleared() if await backend.clear(job) else None
            if not attempt.reservation:
                if why := resource.why_unsuitable(job.ad):
                    raise JobRefused(why)
                attempt.reservation = await backend.reserve(job)
                return grid.GridReserved(attempt.reservation)
            if not attempt.remote_id:
                attempt.remote_id = await backend.submit(job)
                return grid.GridSubmitted(attempt.remote_id)
            update = await backend.poll(job)
        except JobRefused as refusal:
            update = grid.GridEnded(refusal.ending)
        except ResourceDown:
            raise
        except Exception as error:  # one odd job must not end the manager of all the others
            if not isinstance(error, MinicondorError | OSError):
                self._host.log.bug(f"managing {attempt.name}", error)
            if is_over:
                raise ResourceDown(str(error)) from None
            update = grid.GridEnded(JobRefused(str(error)).ending)
        if isinstance(update, grid.GridEnded):
            attempt.ending = update.ending
        return update
