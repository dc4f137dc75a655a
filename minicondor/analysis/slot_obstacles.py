"""Why a slot that suits a job does not take it."""

import time

from minicondor.analysis.clauses import conjuncts, verdict
from minicondor.analysis.pool_ads import WholeSlot
from minicondor.analysis.results import Obstacle, Reason
from minicondor.classad import ClassAd, ExprTree, World
from minicondor.model.reservations import admission_test, time_allowed
from minicondor.model.slots import State, allocate


def obstacle_on(job: ClassAd, slot: WholeSlot, world: World) -> Reason:
    """Its text completes "the slot is ..."."""
    ad = slot.now
    if ad.boolean("Offline"):
        return Reason(Obstacle.OFFLINE, f"turned off {_notice(ad, 'Offline')}")
    if fault := ad.text("OutOfOrderReason"):
        return Reason(Obstacle.OUT_OF_ORDER, f"out of order: {fault}")
    if ad.boolean("Draining"):
        return Reason(Obstacle.DRAIN, f"being drained {_notice(ad, 'Drain')}")
    if refusal := _refusal(job, slot.empty, world):
        return refusal
    if ad.text("State") == State.OWNER:
        return Reason(Obstacle.OWNER, "kept from the pool by IS_OWNER")
    if booking := _booking_in_the_way(job, ad, world):
        return booking
    if "PublicClaimId" not in ad and ad.symmetricMatch(job, world=world) and allocate(job, ad):
        return Reason(Obstacle.NONE, "free")
    if slot.claimed:
        return Reason(Obstacle.BUSY, "busy")
    return _refusal(job, ad, world, "Requirements") or Reason(Obstacle.BUSY, "busy")


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(min(max(moment, 0), 2**37)))


def _notice(ad: ClassAd, prefix: str) -> str:
    author, since = ad.text(f"{prefix}Author", "?"), when(ad.real(f"{prefix}Time", 0))
    return f"by {author} since {since}: {ad.text(f'{prefix}Reason', '')}"


def _refusal(job: ClassAd, slot: ClassAd, world: World, rule: str = "Start") -> Reason | None:
    for clause in conjuncts(slot, rule) if rule in slot else ():
        if not clause.holds(slot, job, world=world):
            found = verdict(clause, slot, job, world, is_jobs=False)
            reads = ", ".join(f"{name} is {value}" for name, value in found.reads.items())
            text = f"refusing the job by START, which needs {found.text}"
            return Reason(Obstacle.START, text + (f" ({reads})" if reads else ""))
    return None


def _booking_in_the_way(job: ClassAd, slot: ClassAd, world: World) -> Reason | None:
    bookings = slot.get("Reservations")
    for each in bookings if isinstance(bookings, list) else ():
        if not isinstance(each, ClassAd):
            continue
        start, end = each.integer("StartTime", 0), each.integer("EndTime", 0)
        users = list(filter(None, each.text("Users", "").split(",")))
        if not ExprTree(admission_test(start, end, users)).holds(slot, job, world=world):
            purpose = ", ".join(users) or "maintenance"
            text = f"reserved for {purpose} from {when(start)} to {when(end)}"
            if reason := each.text("Reason"):
                text += f" ({reason})"
            if (left := start - world.now()) > 0:
                allowed = time_allowed(job, 0)
                text += f", which the job's {allowed:.0f} s would run into" if allowed else ""
                text += f"; a job with allowed_job_duration under {left:.0f} could start"
            return Reason(Obstacle.RESERVATION, text)
    return None
