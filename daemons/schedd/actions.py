"""What users do to queued jobs: hold, release, remove, vacate, suspend, continue and edit."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import trio

from minicondor.classad import ClassAd, ClassAdException
from minicondor.classad.wire import check
from minicondor.config import Config
from minicondor.eventlog import events
from minicondor.model.jobs import PROTECTED, HoldCode, JobStatus
from minicondor.security.levels import Principal
from minicondor.wire.message import Cause, Refused
from minicondor.wire.queue import Action, ActOnJobs, EditJobs, Outcome, Outcomes, Selection
from minicondor.wire.runs import Stop

from ..core.host import Host
from ..core.listing import parse_constraint
from ..core.session import Exchange
from . import lifecycle
from .accounting import ACCOUNTING_ATTRIBUTES, why_forbidden
from .ad_size import size_of, why_too_large
from .job import COMPLETED, HELD, IDLE, REMOVED, RUNNING, SUSPENDED, Job
from .queue import JOBS_PER_TURN, Queue
from .rights import Rights

ACTIONS: dict[Action, tuple[tuple[JobStatus, ...], JobStatus | None, str]] = {
    Action.HOLD: ((IDLE, RUNNING, SUSPENDED), HELD, "condor_hold"),
    Action.RELEASE: ((HELD,), None, "condor_release"),
    Action.REMOVE: ((IDLE, RUNNING, SUSPENDED, HELD, COMPLETED), REMOVED, "condor_rm"),
    Action.FORCE_REMOVE: ((REMOVED,), None, "condor_rm"),
    Action.VACATE: ((RUNNING, SUSPENDED), None, "condor_vacate_job"),
    Action.VACATE_FAST: ((RUNNING, SUSPENDED), None, "condor_vacate_job"),
    Action.SUSPEND: ((RUNNING,), SUSPENDED, "condor_suspend"),
    Action.CONTINUE: ((SUSPENDED,), None, "condor_continue"),
}
"""The statuses that an action applies to, the one in which it is done already, and its tool."""


class Actions:
    def __init__(self, host: Host, config: Config, queue: Queue) -> None:
        self._host = host
        self._config = config
        self._queue = queue
        self._rights = Rights(host, config)

    async def act(self, request: ActOnJobs, tool: Exchange[Any]) -> Outcomes:
        applies_to, done, via = ACTIONS[request.action]
        reason = f"{request.reason or f'via {via}'} (by user {tool.peer.user})"
        selection = request.selection

        def act_on(job: Job) -> Outcome:
            if job.status not in applies_to:
                return Outcome.ALREADY_DONE if job.status is done else Outcome.BAD_STATUS
            if (
                request.action is Action.REMOVE
                and job.cluster.dormant
                and _is_whole(selection, job)
            ):
                self._queue.drop_dormant(job.cluster)
            self._apply(request, job, reason)
            return Outcome.SUCCESS

        return await self._for_each(selection, tool.peer, act_on)

    async def edit(self, request: EditJobs, tool: Exchange[Any]) -> Outcomes:
        queue, changes = self._queue, request.changes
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
            priority = job.ad.integer("JobPrio", 0)
            values = changes
            if request.evaluate:
                values = ClassAd({n: changes.lookup(n).eval(job.ad, world=world) for n in changes})
            edited = job.ad.copy()
            edited.update(values)
            if why := why_too_large(edited, size_of(edited)):
                raise Refused(Cause.INVALID, f"job {job.id} and later ones were not changed: {why}")
            job.ad.update(values)
            if "JobPrio" in changes and (new := job.ad.integer("JobPrio", 0)) != priority:
                queue.log(job, events.AttributeChanged("JobPrio", str(priority), str(new)))
            queue.save(job)
            lifecycle.order(queue, job)  # new orders bring the starter the new ad
            lifecycle.apply_periodic_policy(queue, job)
            return Outcome.SUCCESS

        world = self._host.world
        return await self._for_each(request.selection, tool.peer, edit_one)

    def _apply(self, request: ActOnJobs, job: Job, reason: str) -> None:
        queue = self._queue
        match request.action:
            case Action.HOLD:
                lifecycle.hold(queue, job, reason, HoldCode.USER_REQUEST, request.subcode)
            case Action.RELEASE:
                lifecycle.release(queue, job, reason)
            case Action.REMOVE:
                lifecycle.remove(queue, job, reason)
            case Action.FORCE_REMOVE:
                lifecycle.force_out(queue, job)
            case Action.VACATE:
                lifecycle.order(queue, job, stop=Stop.SOFT)
            case Action.VACATE_FAST:
                lifecycle.order(queue, job, stop=Stop.HARD)
            case Action.SUSPEND | Action.CONTINUE:
                suspend = request.action is Action.SUSPEND
                queue.set_status(job, SUSPENDED if suspend else RUNNING)
                lifecycle.order(queue, job, suspend=suspend)
                queue.save(job)

    async def _for_each(
        self, selection: Selection, user: Principal, change: Callable[[Job], Outcome]
    ) -> Outcomes:
        queue, world = self._queue, self._host.world
        if trouble := queue.store.db.trouble:
            raise Refused(Cause.UNAVAILABLE, f"{trouble}; nothing was changed")
        constraint = parse_constraint(selection.constraint)
        named = dict.fromkeys(selection.jobs, Outcome.NOT_FOUND)
        totals: Counter[Outcome] = Counter()
        for count, job in enumerate(queue.candidates(selection), 1):
            if constraint is None or constraint.holds(self._rights.view(user, job.ad), world=world):
                allowed = self._rights.may_change(user, job)
                outcome = change(job) if allowed else Outcome.PERMISSION_DENIED
                totals[outcome] += 1
                if job.id in named:
                    named[job.id] = outcome
            if count % JOBS_PER_TURN == 0:
                await trio.lowlevel.checkpoint()
        totals.update(outcome for outcome in named.values() if outcome is Outcome.NOT_FOUND)
        if not await queue.settled():
            trouble = queue.store.db.trouble
            raise Refused(Cause.UNAVAILABLE, f"{trouble}; the change takes effect once it can")
        return Outcomes(dict(totals), list(named.items()))


def _is_whole(selection: Selection, job: Job) -> bool:
    """Whether the selection means the job's whole cluster, and so its dormant jobs too."""
    if job.id in selection.jobs:
        return False
    constraint = parse_constraint(selection.constraint)
    return constraint is None or constraint.holds(job.cluster.ad)
