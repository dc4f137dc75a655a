"""Why a job is idle."""

from collections import Counter
from collections.abc import Iterator

from minicondor.analysis.clauses import conjuncts, count_matches, verdict
from minicondor.analysis.parallel import lacking_in_pool, lacking_now
from minicondor.analysis.pool_ads import PoolAds, WholeSlot
from minicondor.analysis.results import Analysis, Obstacle, Reason
from minicondor.analysis.unmatchable import explain, is_suitable, too_expensive
from minicondor.classad import ClassAd, ExprTree, World
from minicondor.model.concurrency_limits import parse_limits
from minicondor.model.grid import GRID_ATTEMPT
from minicondor.model.jobs import ENDED_STATUSES, SLOT_UNIVERSES, JobStatus, Universe, id_of
from minicondor.model.matching import matching_time
from minicondor.model.reservations import admission_test, time_allowed
from minicondor.model.slots import State, allocate
from minicondor.model.submitters import group_of, submitter_of
from minicondor.words import date_and_time

_MAX_NAMED = 3
_MAX_REASONS = 8


def analyze(job: ClassAd, pool: PoolAds, world: World) -> Analysis:
    if job.integer("JobStatus") == JobStatus.IDLE and GRID_ATTEMPT in job:
        return Analysis([Reason(Obstacle.SCHEDD, _at_grid_resource(job))])
    reasons = list(_in_the_queue(job, pool, world))
    has_started = job.integer("JobStatus", 1) not in (JobStatus.IDLE, JobStatus.HELD)
    if has_started or job.integer("JobUniverse") not in SLOT_UNIVERSES:
        return Analysis(
            reasons or [Reason(Obstacle.NONE, "it needs no slot, and is about to start")]
        )
    if runaway := too_expensive(job):
        return Analysis(reasons + runaway)
    if not (slots := list(pool.slots())):
        return Analysis([*reasons, Reason(Obstacle.NO_SLOTS, "the pool has no slots")])
    empty = [slot.empty for slot in slots]
    clauses, passing = count_matches(job, empty, world)
    found: dict[Reason, list[WholeSlot]] = {}
    rules = [ad.lookup("SlotConstraint") for ad in pool.of("Negotiator") if "SlotConstraint" in ad]
    for slot in slots:
        if is_suitable(job, slot.empty, world):
            reason = _left_out(slot, rules, world) or _obstacle_on(job, slot, world)
            found.setdefault(reason, []).append(slot)
    counts = Counter({Obstacle.REQUIREMENTS: len(slots) - sum(map(len, found.values()))})
    for reason, alike in found.items():
        counts[reason.obstacle] += len(alike)
    is_parallel = job.integer("JobUniverse") == Universe.PARALLEL
    if not found:
        reasons += explain(job, empty, clauses, passing)
    elif is_parallel and (lacking := lacking_in_pool(job, empty, world)):
        reasons += lacking
    elif job.integer("JobStatus") == JobStatus.IDLE:
        free = found.pop(Reason(Obstacle.NONE, "free"), [])
        busy = found.pop(Reason(Obstacle.BUSY, "busy"), [])
        on_hosts = [Reason(r.obstacle, f"{_subject(alike)} {r.text}") for r, alike in found.items()]
        on_hosts.sort(key=lambda reason: -counts[reason.obstacle])
        if is_parallel:
            reasons.append(lacking_now(job, (slot.now for slot in free), world))
        if not (free or busy):
            reasons += on_hosts
        reasons += _limits(job, pool)
        if free or busy:
            reasons += _competition(job, pool, free, busy, is_held_back=bool(reasons))
            reasons += on_hosts
    return Analysis(reasons[:_MAX_REASONS], clauses, dict(+counts))


def _at_grid_resource(job: ClassAd) -> str:
    resource = job.text("RoutedToResource") or job.text("GridResource", "")
    if why := job.text("GridResourceUnavailableReason"):
        return f"it waits for the grid resource `{resource}`, which is down: {why}"
    if remote := job.text("GridJobId"):
        return f"it waits in the queue of `{resource}`, as job {remote.rpartition(' ')[2]}"
    return f"it is being submitted to `{resource}`"


def _in_the_queue(job: ClassAd, pool: PoolAds, world: World) -> Iterator[Reason]:
    status = job.integer("JobStatus", JobStatus.IDLE)
    schedd = pool.named("Scheduler", job.text("GlobalJobId", "").partition("#")[0])
    if status == JobStatus.HELD:
        yield Reason(Obstacle.NOT_IDLE, f"it is held: {job.text('HoldReason', '')}")
    elif status in ENDED_STATUSES and job.boolean("LeaveJobInQueue", world=world):
        text = f"it is {JobStatus(status).name.lower()}, and stays in the queue while this is true:"
        text += f" leave_in_queue = {job.lookup('LeaveJobInQueue')}"
        fix = f"`mc_qedit {id_of(job)} LeaveJobInQueue false` lets it go"
        yield Reason(Obstacle.NOT_IDLE, f"{text}. {fix}")
    elif status != JobStatus.IDLE:
        word = JobStatus(status).name.lower() if status in tuple(JobStatus) else "not idle"
        place = f" on {host}" if (host := job.text("RemoteHost")) else ""
        yield Reason(Obstacle.NOT_IDLE, f"it is {word}{place}")
    elif "DeferralTime" in job and (ready := matching_time(job)) > world.now():
        yield Reason(
            Obstacle.DEFERRED,
            f"by its deferral_time it wants no slot before {date_and_time(ready)}",
        )
    elif job.integer("JobUniverse") not in SLOT_UNIVERSES:
        if (limit := schedd.integer("MaxRunningLocalJobs")) is not None:
            text = (
                f"it needs no slot, but only {limit} like it run at once (MAX_RUNNING_LOCAL_JOBS)"
            )
            yield Reason(Obstacle.SCHEDD, text)
    elif schedd.integer("TotalRunningJobs", 0) >= (limit := schedd.integer("MaxJobsRunning", 1)):
        yield Reason(Obstacle.SCHEDD, f"the schedd runs {limit} jobs at most (MAX_JOBS_RUNNING)")
    elif not pool.of("Negotiator"):
        yield Reason(Obstacle.NO_NEGOTIATOR, "the pool has no negotiator to match it")


def _limits(job: ClassAd, pool: PoolAds) -> Iterator[Reason]:
    for name, amount in parse_limits(job.text("ConcurrencyLimits", "")):
        ad = pool.named("ConcurrencyLimit", name)
        in_use, limit = ad.real("InUse", 0), ad.real("Limit")
        if limit is not None and in_use + amount > limit:
            text = f"the concurrency limit {name} is {limit:g}, of which {in_use:g} is in use"
            yield Reason(Obstacle.CONCURRENCY_LIMIT, f"{text}, and the job needs {amount:g}")
    submitter, cores = submitter_of(job), job.real("RequestCpus", 1)
    for ad in pool.of("Accounting"):
        name, in_use = ad.text("Name", ""), ad.real("WeightedResourcesUsed", 0)
        use = f"of which {in_use:g} is in use, and the job needs {cores:g}"
        if ad.boolean("IsAccountingGroup") and group_of(submitter, [name]):
            quota = ad.real("EffectiveQuota", 0)
            if not ad.boolean("AcceptSurplus") and in_use + cores > quota:
                yield Reason(Obstacle.QUOTA, f"the group {name} has a quota of {quota:g}, {use}")
        elif name == submitter and 0 <= (ceiling := ad.integer("Ceiling", -1)) < in_use + cores:
            yield Reason(Obstacle.QUOTA, f"{name} has a ceiling of {ceiling}, {use}")


def _competition(
    job: ClassAd, pool: PoolAds, free: list[WholeSlot], busy: list[WholeSlot], *, is_held_back: bool
) -> Iterator[Reason]:
    own, kept = submitter_of(job), _kept_slots(pool)
    if any(slot.now["Name"] not in kept for slot in free):
        if not is_held_back:
            yield Reason(Obstacle.NONE, f"{_subject(free)} free, so it should start in a moment")
        return
    for name in [name for slot in free + busy if (name := slot.now["Name"]) in kept][:_MAX_NAMED]:
        yield Reason(Obstacle.KEPT, f"{name} is being emptied for a large job of {kept[name]}")
    held: Counter[str] = Counter()
    for ad in (ad for slot in busy for ad in slot.claimed):
        held[ad.text("AccountingGroup", "")] += ad.integer("SlotWeight", 1)
    if set(held) - {own}:
        users = dict.fromkeys([own, *(name for name, _ in held.most_common(_MAX_NAMED))])
        priorities = {name: pool.named("Accounting", name).real("Priority", 0) for name in users}
        shares = "; ".join(
            f"{name} holds {held[name]} at priority {priorities[name]:.0f}" for name in users
        )
        text = f"{_subject(busy)} busy. By fair share, where a lower priority is better, {shares}"
        yield Reason(Obstacle.FAIR_SHARE, text)
    elif busy:
        yield Reason(Obstacle.BUSY, f"{_subject(busy)} busy with other jobs of {own}")


def _kept_slots(pool: PoolAds) -> dict[str, str]:
    lists = (ad.get("SlotsKept") for ad in pool.of("Negotiator"))
    kept = (each for found in lists if isinstance(found, list) for each in found)
    return {each["Slot"]: each["Submitter"] for each in kept if isinstance(each, ClassAd)}


def _subject(slots: list[WholeSlot]) -> str:
    first = slots[0].now.text("Name", "")
    return f"{first} is" if len(slots) == 1 else f"{first} and {len(slots) - 1} more are"


def _left_out(slot: WholeSlot, rules: list[ExprTree], world: World) -> Reason | None:
    if not rules or any(rule.holds(slot.now, world=world) for rule in rules):
        return None
    return Reason(Obstacle.SLOT_CONSTRAINT, f"left out by NEGOTIATOR_SLOT_CONSTRAINT = {rules[0]}")


def _obstacle_on(job: ClassAd, slot: WholeSlot, world: World) -> Reason:
    """Its text completes "the slot is ..."."""
    ad = slot.now
    if ad.boolean("Offline"):
        return Reason(Obstacle.OFFLINE, f"turned off {_notice(ad, 'Offline')}")
    if fault := ad.text("OutOfOrderReason"):
        return Reason(Obstacle.OUT_OF_ORDER, f"out of order: {fault}")
    if limit := ad.text("JobLimitReason"):
        return Reason(Obstacle.OUT_OF_ORDER, f"taking no more jobs: {limit}")
    if ad.boolean("Draining"):
        return Reason(Obstacle.DRAIN, f"being drained {_notice(ad, 'Drain')}")
    if refusal := _refusal(job, slot.empty, world):
        return refusal
    if ad.text("State") == State.OWNER:
        return Reason(Obstacle.OWNER, "kept from the pool by IS_OWNER")
    if reservation := _blocking_reservation(job, ad, world):
        return reservation
    if "PublicClaimId" not in ad and ad.symmetricMatch(job, world=world) and allocate(job, ad):
        return Reason(Obstacle.NONE, "free")
    if slot.claimed:
        return Reason(Obstacle.BUSY, "busy")
    return _refusal(job, ad, world, "Requirements") or Reason(Obstacle.BUSY, "busy")


def _notice(ad: ClassAd, prefix: str) -> str:
    author, since = ad.text(f"{prefix}Author", "?"), date_and_time(ad.real(f"{prefix}Time", 0))
    return f"by {author} since {since}: {ad.text(f'{prefix}Reason', '')}"


def _refusal(job: ClassAd, slot: ClassAd, world: World, rule: str = "Start") -> Reason | None:
    for clause in conjuncts(slot, rule) if rule in slot else ():
        if not clause.holds(slot, job, world=world):
            found = verdict(clause, slot, job, world, is_jobs=False)
            reads = ", ".join(f"{name} is {value}" for name, value in found.reads.items())
            text = f"refusing the job by START, which needs {found.text}"
            return Reason(Obstacle.START, text + (f" ({reads})" if reads else ""))
    return None


def _blocking_reservation(job: ClassAd, slot: ClassAd, world: World) -> Reason | None:
    reservations = slot.get("Reservations")
    for each in reservations if isinstance(reservations, list) else ():
        if not isinstance(each, ClassAd):
            continue
        start, end = each.integer("StartTime", 0), each.integer("EndTime", 0)
        users = list(filter(None, each.text("Users", "").split(",")))
        if not ExprTree(admission_test(start, end, users)).holds(slot, job, world=world):
            purpose = ", ".join(users) or "maintenance"
            text = f"reserved for {purpose} from {date_and_time(start)} to {date_and_time(end)}"
            if reason := each.text("Reason"):
                text += f" ({reason})"
            if (left := start - world.now()) > 0:
                allowed = time_allowed(job, 0)
                text += f", which the job's {allowed:.0f} s would run into" if allowed else ""
                text += f"; a job with allowed_job_duration under {left:.0f} could start"
            return Reason(Obstacle.RESERVATION, text)
    return None
