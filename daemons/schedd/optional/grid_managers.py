"""The schedd's side of the grid: it spawns the grid managers and the job router, and answers them.

An owner has a grid manager while it has attempts. Neither kind of process keeps any state.
The table `grid_attempts` has a copy of each such job, so that an attempt is cleared even if
`mc_rm -forcex` takes its job out of the queue.
"""

import itertools
from typing import Any

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.accounts import Account
from minicondor.model.jobs import HoldCode, JobId, Universe
from minicondor.wire import grid
from minicondor.wire.codec import from_json, to_json
from minicondor.wire.message import Done
from minicondor.wire.queue import Ads
from minicondor.wire.runs import Failed

from ...host.interface import Host
from ...host.tracing import record_death
from ...rpc.session import Commands, Exchange
from ...tasks import Notifier, background_tasks
from ..job_queue import JobQueue
from ..state import effects, events
from ..state.grid_attempts import attempt_of
from ..state.records import Cluster, Job
from ..store.spool_folder import make_owners_folder
from .children import Children, require_caller

ROUTER = "job_router"
LINGER = 10.0
"""Seconds that a grid manager with no job waits for its owner's next."""
GIVE_UP_AFTER = 30 * 86400
"""Seconds after which the attempt of a job that has left the queue is not loaded again."""


class GridManagers:
    def __init__(
        self, host: Host, config: Config, queue: JobQueue, children: Children, tasks: trio.Nursery
    ) -> None:
        self._host = host
        self._config = config
        self._queue = queue
        self._tasks = tasks
        self._children = children
        self._attempts: dict[str, dict[JobId, Job]] = {}
        """For each grid manager's name, its jobs."""
        self._unsent: dict[str, dict[JobId, Job]] = {}
        self._changed = Notifier()
        queue.on(effects.TellGridManager, lambda effect: self._save_and_tell(effect.job))
        self._load_attempts()
        if config.words("JOB_ROUTER_ROUTE_NAMES"):
            tasks.start_soon(children.keep_running, ROUTER)

    def register(self, commands: Commands) -> None:
        commands.on(grid.WatchGridJobs, self._watch).on(grid.UpdateGridJob, self._update)
        commands.on(grid.ListRoutableJobs, self._list_routable).on(grid.RouteJob, self._route)

    def _load_attempts(self) -> None:
        db = self._queue.store.db
        for cluster, proc, ad, changed in db.read("SELECT * FROM grid_attempts").fetchall():
            if job := self._queue.state.job(id := JobId(cluster, proc)):
                self._tell(job)
            elif self._host.now() < changed + GIVE_UP_AFTER:
                self._tell(Job.from_ad(Cluster(cluster, ClassAd()), from_json(ad, ClassAd)))
            else:
                self._delete(id)

    def _save(self, job: Job) -> None:
        row = *job.id, to_json(job.ad), self._host.now()
        self._queue.store.db.write("REPLACE INTO grid_attempts VALUES (?, ?, ?, ?)", *row)

    def _delete(self, id: JobId) -> None:
        self._queue.store.db.write("DELETE FROM grid_attempts WHERE cluster = ? AND proc = ?", *id)

    def _save_and_tell(self, job: Job) -> None:
        self._save(job)
        self._tell(job)

    def _tell(self, job: Job) -> None:
        if not (owner := self._host.accounts.find(job.owner)):
            self._tasks.start_soon(self._give_up, job)
            return
        if (name := f"gridmanager.{owner.uid}") not in self._attempts:
            self._attempts[name], self._unsent[name] = {}, {}
            self._tasks.start_soon(self._run_while_needed, name, owner)
        self._attempts[name][job.id] = self._unsent[name][job.id] = job
        self._changed.notify()

    async def _give_up(self, job: Job) -> None:
        code, reason = HoldCode.FAILED_TO_ACCESS_USER_ACCOUNT, f"{job.owner} has no account here"
        self._delete(job.id)
        if attempt := attempt_of(job):
            for update in (grid.GridEnded(Failed(code, 0, reason)), grid.GridCleared()):
                self._queue.apply(events.GridUpdated(job.id, attempt.name, update))

    async def _run_while_needed(self, name: str, owner: Account) -> None:
        jobs = self._attempts[name]
        make_owners_folder(self._config, owner)
        while jobs:
            async with background_tasks(lambda: self._children.keep_running(name, owner)):
                while jobs:
                    await self._changed.until(lambda: not jobs)
                    with trio.move_on_after(LINGER):
                        await self._changed.until(lambda: jobs)
            if process := self._host.processes.find(name):
                await process.kill()
                record_death(self._host, name, "it has no job left", "is dismissed")
        del self._attempts[name], self._unsent[name]
        self._children.forget(name)

    async def _watch(self, request: grid.WatchGridJobs, manager: Exchange[Any]) -> Done:
        jobs, unsent = self._jobs_of(manager), self._unsent[manager.peer.name]
        unsent.update(jobs)
        while True:
            await self._changed.until(lambda: unsent)
            taken = [unsent.pop(id) for id in list(itertools.islice(unsent, 100))]
            news = [grid.GridJob(j.id, j.ad.copy(), it) for j in taken if (it := attempt_of(j))]
            await self._queue.store.db.saved()
            for message in news:
                await manager.send(message)

    async def _update(self, request: grid.UpdateGridJob, manager: Exchange[Any]) -> Done:
        if job := (jobs := self._jobs_of(manager)).get(request.job):
            self._queue.apply(events.GridUpdated(job.id, request.name, request.update))
            has_left = self._queue.state.job(job.id) is not job
            if not job.is_on_grid or (has_left and isinstance(request.update, grid.GridCleared)):
                del jobs[job.id]
                self._delete(job.id)
                self._changed.notify()
            else:
                self._save(job)
        await self._queue.store.db.saved()
        return Done()

    async def _list_routable(self, request: grid.ListRoutableJobs, router: Exchange[Any]) -> Done:
        require_caller(router, ROUTER.__eq__)
        await self._queue.indexed()
        routed = [j for jobs in self._attempts.values() for j in jobs.values()]
        autoclusters = [
            each
            for each in self._queue.state.autoclusters.values()
            if each.universe == Universe.VANILLA
        ]
        autoclusters.sort(key=lambda each: each.position())
        waiting = (job for each in autoclusters for job in list(each.jobs.values()))
        for job in itertools.chain((j for j in routed if "RouteName" in j.ad), waiting):
            await router.send(Ads([job.ad.copy()]))
            await trio.lowlevel.checkpoint()
        return Done()

    async def _route(self, request: grid.RouteJob, router: Exchange[Any]) -> grid.Routed:
        require_caller(router, ROUTER.__eq__)
        if not ((job := self._queue.state.job(request.job)) and job.autocluster):
            return grid.Routed(False)
        self._queue.apply(events.SendToGrid(job.id, request.route, request.changes))
        return grid.Routed(True)

    def _jobs_of(self, manager: Exchange[Any]) -> dict[JobId, Job]:
        require_caller(manager, self._attempts.__contains__)
        return self._attempts[manager.peer.name]
