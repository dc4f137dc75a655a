"""What users do to queued jobs: hold, release, remove, vacate, suspend, continue and edit."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import trio

from minicondor.classad import ClassAd, ClassAdException, World
from minicondor.classad.wire import check
from minicondor.config import Config
from minicondor.model.jobs import PROTECTED, HoldCode, JobId, JobStatus
from minicondor.security.levels import Principal
from minicondor.wire.message import Cause, Refused
from minicondor.wire.queue import Action, ActOnJobs, EditJobs, Outcome, Outcomes, Selection
from minicondor.wire.runs import Stop

from ...host.interface import Host
from ...rpc.query_results import parse_constraint
from ...rpc.session import Commands, Exchange
from ..job_queue import JOBS_PER_TURN, JobQueue
from ..state import events
from ..state.records import Job
from ..state.transitions import row_for
from .accounting import ACCOUNTING_ATTRIBUTES, why_forbidden
from .ad_size import size_of, why_too_large
from .rights import Rights

_TOOLS = {
    Action.REMOVE: "condor_rm",
    Action.HOLD: "condor_hold",
    Action.RELEASE: "condor_release",
}
_ALREADY_DONE = {
    Action.REMOVE: JobStatus.REMOVED,
    Action.HOLD: JobStatus.HELD,
    Action.SUSPEND: JobStatus.SUSPENDED,
}


class Actions:
    def __init__(self, host: Host, config: Config, queue: JobQueue) -> None:
        self._host = host
        self._config = config
        self._queue = queue
        self._rights = Rights(host, config)

    def register(self, commands: Commands) -> None:
        commands.on(ActOnJobs, self.act).on(EditJobs, self.edit)

    async def act(self, request: ActOnJobs, tool: Exchange[Any]) -> Outcomes:
        usual = f"via {_TOOLS.get(request.action)}{' -transfer' * request.transfer}"
        reason = f"{request.reason or usual} (by user {tool.peer.user})"

        is_limited = request.action is Action.RELEASE and not self._rights.is_superuser(tool.peer)

        def act_on(job: Job) -> Outcome:
            event = _event_for(request, job, reason, self._host.world)
            if not row_for(job.status, type(event)):
                is_done = job.status is _ALREADY_DONE.get(request.action)
                return Outcome.ALREADY_DONE if is_done else Outcome.BAD_STATUS
            if request.action is Action.SUSPEND and not job.run:  # it runs at a grid resource
                return Outcome.BAD_STATUS
            if is_limited and not self._queue.state.policy.may_release(job):
                return Outcome.LIMIT_EXCEEDED
            self._queue.apply(event)
            return Outcome.SUCCESS

        async with self._queue.nothing_sent_ahead():
            return await self._for_each(request.selection, tool.peer, act_on, whole=True)

    async def edit(self, request: EditJobs, tool: Exchange[Any]) -> Outcomes:
        changes = request.changes
        try:
            check(changes)
        except ClassAdException as error:
            raise Refused(Cause.INVALID, str(error)) from None
        if barred := [name for name in changes if name.lower() in PROTECTED]:
            raise Refused(Cause.PERMISSION, f"only the schedd may set {barred[0]}")
        if not self._rights.is_superuser(tool.peer):
            for name in ACCOUNTING_ATTRIBUTES:
                if why := why_forbidden(self._config, tool.peer.user, changes, name):
                    raise Refused(Cause.PERMISSION, f"nothing was changed: {why}")

        def edit_one(job: Job) -> Outcome:
            values = changes
            if request.evaluate:
                values = ClassAd({n: changes.lookup(n).eval(job.ad, world=world) for n in changes})
            edited = job.ad.copy()
            edited.update(values)
            if why := why_too_large(edited, size_of(edited)):
                raise Refused(Cause.INVALID, f"job {job.id} and later ones were not changed: {why}")
            self._queue.apply(events.Edit(job.id, values))
            return Outcome.SUCCESS

        world = self._host.world
        async with self._queue.nothing_sent_ahead():
            return await self._for_each(request.selection, tool.peer, edit_one)

    async def _for_each(
        self,
        selection: Selection,
        user: Principal,
        change: Callable[[Job], Outcome],
        *,
        whole: bool = False,
    ) -> Outcomes:
        """With `whole`, a change to one proc of a parallel job is one to them all."""
        queue, world = self._queue, self._host.world
        if trouble := queue.store.db.write_error:
            raise Refused(Cause.UNAVAILABLE, f"{trouble}; nothing was changed")
        constraint = parse_constraint(selection.constraint)
        named = dict.fromkeys(selection.jobs, Outcome.NOT_FOUND)
        totals: Counter[Outcome] = Counter()
        done: set[JobId] = set()
        for count, job in enumerate(queue.state.select(selection), 1):
            if done and job.id in done:
                continue
            if constraint is None or constraint.holds(self._rights.view(user, job.ad), world=world):
                ids = [job.id]
                if whole and job.cluster.is_parallel:
                    done.update(ids := [proc.id for proc in job.cluster.jobs.values()])
                allowed = self._rights.may_change(user, job)
                outcome = change(job) if allowed else Outcome.PERMISSION_DENIED
                totals[outcome] += len(ids)
                named.update((id, outcome) for id in ids if id in named)
            if count % JOBS_PER_TURN == 0:
                await trio.lowlevel.checkpoint()
        totals.update(outcome for outcome in named.values() if outcome is Outcome.NOT_FOUND)
        await queue.settle_or_refuse("the change takes effect once it can")
        return Outcomes(dict(totals), list(named.items()))


def _event_for(request: ActOnJobs, job: Job, reason: str, world: World) -> events.JobEvent:
    match request.action:
        case Action.HOLD:
            return events.Hold(job.id, reason, HoldCode.USER_REQUEST, request.subcode)
        case Action.RELEASE:
            return events.Release(job.id, reason)
        case Action.REMOVE:
            whole = bool(job.cluster.unmaterialized) and _is_whole(request.selection, job, world)
            return events.Remove(job.id, reason, whole_cluster=whole, transfer=request.transfer)
        case Action.FORCE_REMOVE:
            return events.ForceRemove(job.id)
        case Action.VACATE:
            return events.Vacate(job.id, Stop.SOFT)
        case Action.VACATE_FAST:
            return events.Vacate(job.id, Stop.HARD)
        case Action.SUSPEND:
            return events.Suspend(job.id)
        case Action.CONTINUE:
            return events.Continue(job.id)


def _is_whole(selection: Selection, job: Job, world: World) -> bool:
    """Whether the selection means the job's whole cluster, and so its unmaterialized jobs too."""
    if job.id in selection.jobs:
        return False
    constraint = parse_constraint(selection.constraint)
    return constraint is None or constraint.holds(job.cluster.ad, world=world)
