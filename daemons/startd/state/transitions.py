"""The table that the startd runs on, and `apply`, the only way to change a slot or a claim.

`apply` takes one event. A change in the host, or an evaluation of the policy, raises triggers. The
table says whether the slot's state and activity allow a trigger, which come next, and which action
does the rest. The caller gets the effects to carry out.

A partitionable slot is never claimed itself. Each claim on it is a dynamic slot, which starts as
Claimed/Idle and is deleted where a static slot would become Unclaimed again.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from minicondor.wire.admin_commands import Pace
from minicondor.wire.claims import SlotOrders, StarterStatus

from . import events
from .events import Effect, Event, Trigger
from .policy import EvictionRequest, JobOnSlot
from .records import Claim, SlotStatus
from .records import StateActivity as S


def _end_suspension(claim: Claim, now: float) -> None:
    if claim.current is S.SUSPENDED:
        claim.time_suspended += now - claim.activity_since


def _vacate(claim: Claim, now: float) -> None:
    if claim.eviction and claim.orders and not (claim.orders.vacate or claim.orders.kill):
        reason, _, subcode = claim.eviction
        claim.orders = SlotOrders(
            reason, retire=True, vacate=True, hold_subcode=subcode, usage=claim.orders.usage
        )


def _kill(claim: Claim, now: float) -> None:
    _vacate(claim, now)
    claim.orders = claim.orders and replace(claim.orders, kill=True)


class Row(NamedTuple):
    trigger: Trigger
    sources: tuple[S, ...]
    target: S
    action: Callable[[Claim, float], None] | None = None
    """Runs before the state changes."""


RUNNING = S.BUSY, S.SUSPENDED, S.RETIRING
PREEMPTING = S.VACATING, S.KILLING

SLOT_TABLE = (
    Row(Trigger.OWNER_ARRIVED, (S.UNCLAIMED,), S.OWNER),
    Row(Trigger.OWNER_LEFT, (S.OWNER,), S.UNCLAIMED),
    Row(Trigger.DRAIN, (S.UNCLAIMED, S.OWNER), S.DRAINING),
    Row(Trigger.DRAIN_DONE, (S.DRAINING,), S.DRAINED),
    Row(Trigger.CANCEL_DRAIN, (S.DRAINING, S.DRAINED), S.UNCLAIMED),
    Row(Trigger.CLAIM, (S.UNCLAIMED,), S.CLAIMED),
    Row(Trigger.JOB_STARTED, (S.CLAIMED,), S.BUSY),
    Row(Trigger.JOB_EXITED, RUNNING, S.CLAIMED, _end_suspension),
    Row(Trigger.SUSPEND, (S.BUSY, S.RETIRING), S.SUSPENDED),
    Row(Trigger.CONTINUE, (S.SUSPENDED,), S.BUSY, _end_suspension),
    Row(Trigger.RETIRE, (S.BUSY,), S.RETIRING),
    Row(Trigger.UNRETIRE, (S.RETIRING,), S.BUSY),
    Row(Trigger.RETIREMENT_EXPIRED, (S.BUSY, S.SUSPENDED), S.RETIRING, _end_suspension),
    Row(Trigger.VACATE, (S.RETIRING,), S.VACATING, _vacate),
    Row(Trigger.KILL, (S.RETIRING, S.VACATING), S.KILLING, _kill),
    Row(Trigger.CLAIM_ENDED, (S.CLAIMED, *RUNNING, *PREEMPTING), S.UNCLAIMED),
)

_ROWS = {(source, row.trigger): row for row in SLOT_TABLE for source in row.sources}


def apply(slot: SlotStatus, event: Event, now: float) -> list[Effect]:
    """An event that does not apply in the slot's state changes nothing."""
    match event, slot:
        case Trigger() as trigger, _:
            return _fire(slot, trigger, now)
        case events.HostChanged() as host, _:
            return [effect for each in _host_triggers(host) for effect in _fire(slot, each, now)]
        case events.StarterReported(status), Claim() as claim:
            return _starter_reported(claim, status)
        case events.PreemptionChanged(preempting), Claim() as claim:
            claim.preempting = preempting
        case events.EvaluatePolicy() as evaluation, Claim() as claim:
            return _evaluate_policy(claim, evaluation, now)
    return []


def _fire(slot: SlotStatus, trigger: Trigger, now: float) -> list[Effect]:
    if not (row := _ROWS.get((old := slot.current, trigger))):
        return []
    if row.action and isinstance(slot, Claim):
        row.action(slot, now)
    if row.target.state is not old.state:
        slot.state_since = now
    slot.current, slot.activity_since = row.target, now
    return [events.StateChanged(old, row.target)]


def _host_triggers(host: events.HostChanged) -> list[Trigger]:
    if host.is_draining:
        return [Trigger.DRAIN] if host.has_claims else [Trigger.DRAIN, Trigger.DRAIN_DONE]
    return [Trigger.CANCEL_DRAIN, Trigger.OWNER_ARRIVED if host.is_owner else Trigger.OWNER_LEFT]


def _starter_reported(claim: Claim, status: StarterStatus) -> list[Effect]:
    before, claim.report = claim.report, status
    if status.began != before.began:
        claim.time_suspended, claim.suspended_by_policy = 0, False
    if claim.orders is None:
        orders = claim.orders = status.orders
        claim.suspended_by_policy = orders.suspend
        if orders.vacate or orders.kill:
            pace = Pace.FAST if orders.kill else Pace.QUICK
            claim.policy_eviction = EvictionRequest(orders.reason, pace, orders.hold_subcode)
        if claim.is_recovered:  # the earlier startd counted the starts so far
            return []
    return [events.CountJobStarts(status.runs_begun - before.runs_begun)]


def _evaluate_policy(claim: Claim, event: events.EvaluatePolicy, now: float) -> list[Effect]:
    """Takes one step at most, because the expressions may read the slot's new activity."""
    job, began, old_orders = event.job, claim.report.began, claim.orders
    claim.eviction = None
    if job and claim.current is not S.CLAIMED:
        was_suspended = claim.suspended_by_policy
        retirement = job.retirement_left(Pace.GRACEFUL, run_time=0)
        claim.retirement_ends = began + claim.time_suspended + retirement if retirement else 0
        claim.policy_eviction = claim.policy_eviction or job.eviction(was_suspended)
        claim.suspended_by_policy = job.wants_suspension(was_suspended)
        preemption = claim.preempting and EvictionRequest(claim.preempting.reason, Pace.GRACEFUL)
        requests = claim.policy_eviction, preemption, *event.admin_orders.evictions(job, began, now)
        claim.eviction = job.most_urgent(filter(None, requests), claim.run_time(now))
    effects: list[Effect] = []
    for trigger in _policy_triggers(claim, job, now):
        if effects := _fire(claim, trigger, now):
            break
    effects += map(events.EvaluateAfter, [0] if effects else _deadlines(claim, event, now))
    if claim.orders and not claim.orders.kill and claim.current not in PREEMPTING:
        retire = event.is_last_job or claim.preempting or claim.policy_eviction or claim.eviction
        usage = (began, event.usage) if event.usage else None
        claim.orders = SlotOrders(
            retire=bool(retire), suspend=claim.suspended_by_policy, usage=usage
        )
    return effects if claim.orders == old_orders else [*effects, events.SendOrders()]


def _policy_triggers(claim: Claim, job: JobOnSlot | None, now: float) -> Iterator[Trigger]:
    """The triggers whose cause holds now. The first that the table allows is taken."""
    if job is None:
        yield Trigger.JOB_EXITED
        return
    yield Trigger.JOB_STARTED
    eviction = claim.eviction
    is_fast = eviction is not None and eviction.pace is Pace.FAST
    if claim.current is S.VACATING:
        if is_fast or now - claim.activity_since >= job.vacate_time or job.is_true("KILL"):
            yield Trigger.KILL
    elif eviction and job.retirement_left(eviction.pace, claim.run_time(now)) <= 0:
        yield Trigger.RETIREMENT_EXPIRED
        yield Trigger.VACATE if job.is_true("WANT_VACATE") and not is_fast else Trigger.KILL
    elif claim.suspended_by_policy or claim.report.suspended:
        yield Trigger.SUSPEND
    else:
        yield Trigger.CONTINUE
        yield Trigger.RETIRE if eviction else Trigger.UNRETIRE


def _deadlines(claim: Claim, event: events.EvaluatePolicy, now: float) -> Iterator[float]:
    """Seconds until time alone can change the claim's state."""
    if job := event.job:
        yield event.admin_orders.next_eviction(job, claim.report.began, now) - now
        if claim.current is S.VACATING:
            yield claim.activity_since + job.vacate_time - now
        elif claim.eviction and claim.current is S.RETIRING:
            yield job.retirement_left(claim.eviction.pace, claim.run_time(now))
