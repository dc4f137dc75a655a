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
from .preemption import Preemption
from .recalls import Kept, Recalls
from .slot_index import SlotIndex
from .slot_offers import FreeResources


class Cycle:
    def __init__(
        self,
        config: Config,
        world: World,
        accountant: Accountant,
        mirror: AdCache,
        reports: Reports,
        kept: Kept,
    ) -> None:
        """`kept` is the last cycle's. Nothing else is carried over, so no match can be leaked."""
        self._market = market = SlotIndex(mirror, config, world)
        self.ledger = ledger = CycleUsage(config, accountant, market, reports)
        self._preemption = Preemption(config, market, ledger)
        self.recalls = Recalls(config, market, ledger, kept)
        self._matches: dict[str, dict[FreeResources, Match]] = {schedd: {} for schedd in reports}
        self._searches: dict[ResourceRequest, Iterator[None]] = {}
        self._unmet: list[ResourceRequest] = []

    def run(self) -> dict[str, Matches]:
        self.ledger.shares.take_turns(self._serve)
        self.recalls.make_way(self._unmet)
        return {
            schedd: Matches(list(matches.values()), self.recalls.by_schedd.get(schedd, []))
            for schedd, matches in self._matches.items()
        }

    def figures(self) -> dict[str, int]:
        matches = [match for own in self._matches.values() for match in own.values()]
        matched = sum(len(match.claims) for match in matches)
        return {
            "TotalSlots": len(self._market.rooms),
            "NumSchedulers": len(self._matches),
            "ActiveSubmitterCount": len({request.submitter for request in self._searches}),
            "NumIdleJobs": matched + sum(request.count for request in self._unmet),
            "Matches": matched,
            "Rejections": len(self._unmet),
        }

    @property
    def kept(self) -> Kept:
        return {request.key: room.offer.name for request, room in self.recalls.kept.items()}

    @property
    def next_chance(self) -> float:
        """When another cycle could come out differently, though nothing has happened."""
        return min(self._preemption.next_chance, self.recalls.next_chance)

    def _serve(self, submitter: str) -> bool:
        """Make one match for the first of its requests that can have one."""
        requests = self.ledger.requests.get(submitter)
        while requests:
            request = requests[0]
            if request not in self._searches:
                self._searches[request] = self._search(request)
            try:
                for _ in self._searches[request]:
                    return True
            except Exception as error:
                self._market.failures.add(str(request), error)
                request.count = 0
            if requests.popleft().count > 0:
                self._unmet.append(request)
        return False

    def _search(self, request: ResourceRequest) -> Iterator[None]:
        """Makes one match at each step. A slot that is passed over never fits later in a cycle."""
        ledger, submitter = self.ledger, request.submitter
        ledger.limits.exceeded_by(request.fixed_limits or "")  # so that they are published
        for room in self._candidates(request):
            while not room.is_spent and (share := request.fitting.share_of(room)):
                if request.count <= 0:
                    return
                name, limits = room.offer.name, request.limits_on(room)
                try:
                    claim = ClaimInUse("", room.weight_of(share), limits, name, share)
                except MinicondorError as error:
                    self._market.failures.add(f"{request} on {name}", error)
                    break
                if not self._book(request, room, claim):
                    request.has_room |= room.offer.is_open
                    if request.has_room and self._is_held_back_everywhere(request):
                        return
                    break
                ledger.charge(submitter, claim)
                request.count -= 1
                self.recalls.served(request)
                yield
            if request.count <= 0:
                return

    def _candidates(self, request: ResourceRequest) -> Iterator[FreeResources]:
        preemption, avoid = self._preemption, request.demand.avoid
        if not (
            ranked := self._market.best_first(request.demand.ad, claimed_too=preemption.is_possible)
        ):
            return
        welcome = request.fitting.is_welcome
        usable = (
            (rank, room)
            for rank, room in ranked
            if welcome[room.index]
            and not room.is_spent
            and room.kept_for in (None, request)
            and room.offer.name not in avoid
        )
        if not preemption.is_possible:
            yield from (room for _, room in usable)
            return
        for (*_, is_open), alike in itertools.groupby(usable, key=lambda each: each[0]):
            rooms = (room for _, room in alike)
            yield from rooms if is_open else preemption.victims(request, rooms)

    def _book(self, request: ResourceRequest, room: FreeResources, claim: ClaimInUse) -> bool:
        """False if a concurrency limit, a quota or a ceiling forbids it."""
        ledger, offer, tenant = self.ledger, room.offer, room.offer.tenant
        if tenant:
            ledger.charge(ledger.shares.submitters[tenant.submitter], tenant.claim, -1)
        if not ledger.allows(request.submitter, claim):
            if tenant:
                ledger.charge(ledger.shares.submitters[tenant.submitter], tenant.claim)
            return False
        if tenant:  # its job holds them until it has gone
            ledger.limits.charge(tenant.claim.concurrency_limits)
        room.take(claim.share)
        matches = self._matches[request.schedd]
        if room not in matches:
            address = offer.ad.text("MyAddress", "")
            matches[room] = Match(offer.name, address, offer.capability, [], bool(tenant))
        matches[room].claims.append((request.demand.group, claim))
        return True

    def _is_held_back_everywhere(self, request: ResourceRequest) -> bool:
        least = min(1, request.cpus)
        return not self.ledger.allows(
            request.submitter, ClaimInUse("", least, request.fixed_limits or "")
        )
