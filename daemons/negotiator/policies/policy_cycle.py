"""A negotiation cycle in which a policy chooses, and the negotiator checks each choice."""

import math
from collections.abc import Callable

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.numbers import clamp
from minicondor.wire.negotiation import ClaimInUse, Matches, Negotiate, Recall

from ...host.interface import Host
from ..cycle import Cycle
from ..cycle_usage import Reports, ResourceRequest, reported_claims
from ..slot_offers import FreeResources
from .loading import PolicyFailed, PolicyLost
from .runner import PolicyRunner, ProcessRunner
from .snapshot import ClaimData, RequestData, SlotData, Snapshot

RunnerFactory = Callable[[str, float], PolicyRunner]
TIME_LIMIT = "AllowedExecuteDuration"
SETTLING_TIME = 3.0
"""Seconds for which a cycle may be put off, until new claims show their jobs in their ads."""
SETTLING_CHECK = 0.25
MAX_JOBS_SHOWN = 1000
"""Of one autocluster."""
MAX_AUTOCLUSTERS_SHOWN = 1000
"""Of one submitter."""


class PolicyCycles:
    def __init__(self, host: Host, config: Config, make_runner: RunnerFactory | None) -> None:
        self.error = ""
        """Why the negotiator's own rule is used for now, if it is."""
        self.is_lost = False
        self._significant = ["qdate", TIME_LIMIT.lower()]
        self.next_cycle = math.inf
        self._host = host
        self._name = config.text("NEGOTIATOR_POLICY")
        timeout = config.real("NEGOTIATOR_POLICY_TIMEOUT")
        self._runner = (make_runner or ProcessRunner)(self._name, timeout)
        self._last_matched = -math.inf

    async def start(self) -> None:
        try:
            wanted = await self._host.disk.run_blocking(self._runner.start)
        except PolicyFailed as error:
            self._report(error)
        else:
            self._significant += map(str.lower, wanted)
            self._host.log.info(f"using the policy {self._name}")

    def stop(self) -> None:
        self._runner.stop()

    def widen(self, request: Negotiate) -> Negotiate:
        """A policy tells more jobs apart than slots do, and may pick one from far down a queue."""
        if not self.is_lost:
            request.significant = sorted({*request.significant, *self._significant})
            request.page = max(request.page, MAX_AUTOCLUSTERS_SHOWN)
        return request

    async def run(self, cycle: Cycle, reports: Reports) -> dict[str, Matches] | None:
        """None if the policy has failed. The cycle is then as it was."""
        now, self.next_cycle = self._host.now(), math.inf
        if self.is_lost:
            return None
        if now < self._last_matched + SETTLING_TIME and not _is_settled(cycle, reports):
            self.next_cycle = now + SETTLING_CHECK
            return _with_every_claim_recalled(cycle.finish(), reports)
        snapshot, requests = _snapshot(cycle, reports)
        try:
            decisions = await self._host.disk.run_blocking(lambda: self._runner.decide(snapshot))
        except PolicyFailed as error:
            self._report(error)
            return None
        finally:
            for line in self._runner.take_output().splitlines():
                self._host.log.info(f"the policy prints: {line}")
        self.error = ""
        for index, name in decisions:
            with cycle.index.failures.caught(requests[index]):
                if cycle.match(requests[index], cycle.index.by_name[name]):
                    self._last_matched = now
        cycle.match_parallel_jobs()
        return _with_every_claim_recalled(cycle.finish(), reports)

    def _report(self, error: PolicyFailed) -> None:
        self.is_lost = isinstance(error, PolicyLost)
        until = "until it is restarted" if self.is_lost else "in this cycle"
        if self.is_lost:
            self._runner.stop()
        if self.error != (text := f"the policy {self._name} failed: {error}"):
            self._host.log.info(f"{text}; the negotiator uses its own rule {until}")
        self.error = text


def _is_settled(cycle: Cycle, reports: Reports) -> bool:
    running = {
        current.claim.id
        for slot in cycle.index.slots
        if (current := slot.offer.current) and "JobStart" in slot.offer.ad
    }
    return all(claim.id in running for _, claim in reported_claims(reports))


def _with_every_claim_recalled(decided: dict[str, Matches], reports: Reports) -> dict[str, Matches]:
    """A claim that was reused would start a job that the policy has not chosen."""
    for schedd, parts in reports.items():
        ids = [claim.id for part in parts for claim in part.claims if claim.id]
        decided[schedd].recalls = [Recall(ids, len(ids))] if ids else []
    return decided


def _snapshot(cycle: Cycle, reports: Reports) -> tuple[Snapshot, list[ResourceRequest]]:
    index, usage = cycle.index, cycle.usage
    whole = [slot for slot in index.slots if not slot.offer.is_dynamic]
    described: dict[ResourceRequest, RequestData] = {}
    # Autoclusters are numbered as they come, which orders jobs that came within one second.
    for request in sorted(usage.all_requests(), key=lambda each: each.key):
        with index.failures.caught(request):
            if not request.demand.nodes and (data := _request_data(cycle, request, whole)).slots:
                described[request] = data
    accounts = usage.accountant.accounts
    submitters = [
        (name, usage.priority(node), float(accounts[name].total_usage), float(node.usage))
        for name, node in usage.shares.submitters.items()
    ]
    slots = [_slot_data(cycle, slot, reports) for slot in whole]
    return Snapshot(index.world.now(), submitters, slots, list(described.values())), [*described]


def _slot_data(cycle: Cycle, slot: FreeResources, reports: Reports) -> SlotData:
    offer, now = slot.offer, cycle.index.world.now()
    claims, listed = [], set()
    for claimed in cycle.index.claims_on(slot):
        ad, current = claimed.offer.ad, claimed.offer.current
        assert current
        listed.add(current.claim.id)
        times = clamp(ad.real("JobStart", now)), _time_limit(ad)
        name = claimed.offer.name if current.is_evictable and not claimed.is_full else ""
        claims.append(ClaimData(current.submitter, *_size(claimed.offer.resources), *times, name))
    claims += (
        ClaimData(submitter, *_size(claim.share.amounts if claim.share else offer.resources), now)
        for submitter, claim in reported_claims(reports)
        if claim.slot == offer.name and claim.id not in listed and not offer.current
    )
    is_taken = offer.current or (slot.is_full and not offer.partitionable)
    free = (0.0, 0.0) if is_taken else _size(slot.free)
    return SlotData(offer.name, *free, not offer.partitionable, _plain(offer.ad), claims)


def _request_data(
    cycle: Cycle, request: ResourceRequest, whole: list[FreeResources]
) -> RequestData:
    index, job, matcher = cycle.index, request.demand.ad, request.matcher
    cpus, memory = max(1.0, request.cpus), clamp(job.real("RequestMemory", 0))
    usable = []
    least = ClaimInUse("", min(1, cpus), request.fixed_limits or "")
    for slot in whole if cycle.usage.allows(request.submitter, least) else ():
        if not matcher.may_match[slot.number] or slot.offer.name in request.demand.avoid:
            continue
        if not request.fits_when_empty(slot):
            continue
        if not slot.offer.partitionable:
            usable.append(slot)
            continue
        emptied = index.emptied_ad(slot)
        memory = max(
            memory, min(emptied.real("ConsumptionMemory", 0, target=job), emptied["Memory"])
        )
        free_cpus, free_memory = _size(slot.free)
        # A policy counts only cores and memory. It would wait in vain for what else is short.
        if free_cpus < cpus or free_memory < memory or matcher.allocation_for(slot):
            usable.append(slot)
    pre, rank, post = index.ranks(job)
    usable.sort(key=lambda each: (-pre[each.number], -rank[each.number], -post[each.number]))
    return RequestData(
        request.submitter.name,
        min(request.count, MAX_JOBS_SHOWN),
        cpus,
        memory,
        clamp(job.real("QDate", 0)),
        _time_limit(job),
        [slot.offer.name for slot in usable],
        _plain(job),
    )


def _size(amounts: dict[str, int]) -> tuple[float, float]:
    return float(max(0, amounts.get("Cpus", 0))), float(max(0, amounts.get("Memory", 0)))


def _time_limit(ad: ClassAd) -> float | None:
    return max(0, clamp(ad.real(TIME_LIMIT, 0))) or None


def _plain(ad: ClassAd) -> dict[str, object]:
    """The attributes that are numbers, booleans or text."""
    values = {name: ad[name] for name in ad}
    return {
        name: value.encode(errors="replace").decode() if isinstance(value, str) else value
        for name, value in values.items()
        if type(value) in (bool, int, float, str)
    }
