"""One negotiation cycle, with no I/O: from slots and demands to matches and recalls."""

import itertools
from collections.abc import Iterator

from minicondor.classad import World
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.negotiation import ClaimInUse, Match, Matches

from .accountant import Accountant
from .ad_cache import AdCache
from .cycle_usage import CycleUsage, Reports, ResourceRequest
from .parallel_jobs import ParallelJobs, ParallelWaits
from .preemption import Preemption
from .recalls import KeptSlots, Recalls
from .slot_index import SlotIndex
from .slot_offers import FreeResources


class Cycle:
    def __init__(
        self,
        config: Config,
        world: World,
        accountant: Accountant,
        cache: AdCache,
        reports: Reports,
        kept: KeptSlots,
        waits: ParallelWaits | None = None,
    ) -> None:
        """`kept` and `waits` are the last cycle's. No match is carried over, so none can leak."""
        self.index = index = SlotIndex(cache, config, world)
        self.usage = usage = CycleUsage(config, accountant, index, reports)
        self._preemption = Preemption(config, index, usage)
        self.recalls = Recalls(config, index, usage, kept)
        self.parallel = ParallelJobs(config, index, usage, {} if waits is None else waits)
        self._matches: dict[str, dict[FreeResources, Match]] = {schedd: {} for schedd in reports}
        self._searches: dict[ResourceRequest, Iterator[None]] = {}
        self._unmet: list[ResourceRequest] = []
        self._paged = [each for each in usage.all_requests() if each.is_paged]

    def run(self) -> dict[str, Matches]:
        self.usage.shares.distribute(self._serve)
        self.parallel.keep_slots(self.recalls)
        self.recalls.decide(each for each in self._unmet if not each.demand.nodes)
        return self.finish()

    def match_parallel_jobs(self) -> None:
        """For a policy's cycle. A policy is not shown them."""
        for request in self.parallel.requests:
            with self.index.failures.caught(request):
                self._match_nodes(request)
        self.parallel.keep_slots(self.recalls)

    def match(self, request: ResourceRequest, slot: FreeResources) -> bool:
        """Make a match that a policy has chosen, if the slot, the limits and the quotas allow."""
        if slot.is_full or slot.kept_for in self.parallel.kept:
            return False
        if not (allocation := request.matcher.allocation_for(slot)):
            return False
        return self._add_match(request, slot, slot.claim_for(allocation, request.limits_on(slot)))

    def finish(self) -> dict[str, Matches]:
        decided = {
            schedd: Matches(list(matches.values()), self.recalls.by_schedd.get(schedd, []))
            for schedd, matches in self._matches.items()
        }
        for request in self._paged:
            verdicts = decided[request.schedd].unmatchable
            verdicts[request.demand.group] = True  # also if its expressions fail
            with self.index.failures.caught(request):
                is_matched = 0 < request.count < request.demand.count
                verdicts[request.demand.group] = not is_matched and request.is_unmatchable()
        return decided

    def statistics(self) -> dict[str, int]:
        matches = [match for own in self._matches.values() for match in own.values()]
        matched = sum(len(match.claims) for match in matches)
        return {
            "TotalSlots": len(self.index.slots),
            "NumSchedulers": len(self._matches),
            "ActiveSubmitterCount": len({request.submitter for request in self._searches}),
            "NumIdleJobs": matched + sum(request.count for request in self._unmet),
            "Matches": matched,
            "Rejections": len(self._unmet),
        }

    @property
    def kept(self) -> KeptSlots:
        return {request.key: slot.offer.name for request, slot in self.recalls.kept.items()}

    @property
    def next_cycle(self) -> float:
        """When another cycle could come out differently, though nothing has happened."""
        return min(self._preemption.next_cycle, self.recalls.next_cycle, self.parallel.next_cycle)

    def _serve(self, submitter: str) -> bool:
        """Make one match for the first of its requests that can have one."""
        requests = self.usage.requests.get(submitter)
        while requests:
            request = requests[0]
            if request not in self._searches:
                self._searches[request] = self._search(request)
            try:
                for _ in self._searches[request]:
                    return True
            except Exception as error:
                self.index.failures.add(str(request), error)
                request.count = 0
            if requests.popleft().count > 0:
                self._unmet.append(request)
        return False

    def _search(self, request: ResourceRequest) -> Iterator[None]:
        """Makes one match at each step. A slot that is passed over never fits later in a cycle."""
        self.usage.limits.exceeded_by(request.fixed_limits or "")  # so that they are published
        if request.demand.nodes:
            if self._match_nodes(request):
                yield
            return
        for slot in self._candidates(request):
            while not slot.is_full and (allocation := request.matcher.allocation_for(slot)):
                if request.count <= 0:
                    return
                limits = request.limits_on(slot)
                try:
                    claim = slot.claim_for(allocation, limits)
                except MinicondorError as error:
                    self.index.failures.add(f"{request} on {slot.offer.name}", error)
                    break
                if not self._add_match(request, slot, claim):
                    request.fits_free_slot |= slot.offer.is_open
                    if request.fits_free_slot and self._is_over_limit(request):
                        return
                    break
                self.recalls.served(request)
                yield
            if request.count <= 0:
                return

    def _match_nodes(self, request: ResourceRequest) -> bool:
        if placement := self.parallel.place(request):
            for slot, claim in placement:
                self._add_match(request, slot, claim)
            request.count = 0
            self.parallel.served(request)
        return bool(placement)

    def _candidates(self, request: ResourceRequest) -> Iterator[FreeResources]:
        preemption, avoid = self._preemption, request.demand.avoid
        ranked = self.index.best_first(request.demand.ad, claimed_too=preemption.is_possible)
        if not ranked:
            return
        may_match = request.matcher.may_match
        usable = (
            (rank, slot)
            for rank, slot in ranked
            if may_match[slot.number]
            and not slot.is_full
            and slot.kept_for in (None, request)
            and slot.offer.name not in avoid
        )
        if not preemption.is_possible:
            yield from (slot for _, slot in usable)
            return
        for (*_, is_open), alike in itertools.groupby(usable, key=lambda each: each[0]):
            slots = (slot for _, slot in alike)
            yield from slots if is_open else preemption.victims(request, slots)

    def _add_match(self, request: ResourceRequest, slot: FreeResources, claim: ClaimInUse) -> bool:
        """Record a match, and charge for it. False if a limit, a quota or a ceiling forbids it."""
        usage, offer, current = self.usage, slot.offer, slot.offer.current
        if current:
            usage.charge(usage.holder(current), current.claim, -1)
        if not usage.allows(request.submitter, claim):
            if current:
                usage.charge(usage.holder(current), current.claim)
            return False
        if current:  # the preempted job holds its limits until it has gone
            usage.limits.charge(current.claim.concurrency_limits)
        slot.take(claim.share)
        usage.charge(request.submitter, claim)
        request.count -= 1
        matches = self._matches[request.schedd]
        if slot not in matches:
            address = offer.ad.text("MyAddress", "")
            matches[slot] = Match(offer.name, address, offer.capability, [], bool(current))
        matches[slot].claims.append((request.demand.group, claim))
        return True

    def _is_over_limit(self, request: ResourceRequest) -> bool:
        least = min(1, request.cpus)
        return not self.usage.allows(
            request.submitter, ClaimInUse("", least, request.fixed_limits or "")
        )
